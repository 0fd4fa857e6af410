// Package power switches nodes off and on.
package power

import (
	"context"
	"fmt"
)

// Switch is one node's switch, of any kind.
type Switch struct {
	kind string
	set  func(ctx context.Context, on bool) error
}

// Off returns once the node is stopped, as far as the switch can tell.
func (s *Switch) Off(ctx context.Context) error { return s.set(ctx, false) }

// On is the reverse of Off.
func (s *Switch) On(ctx context.Context) error { return s.set(ctx, true) }

// Kind is the testbed's word for the switch.
func (s *Switch) Kind() string { return s.kind }

func choose[T any](on bool, ifOn, ifOff T) T {
	if on {
		return ifOn
	}
	return ifOff
}

// Reset holds a board in reset: RTS pulls EN low, and DTR stays released so that it boots from flash.
func Reset(setLines func(rts, dtr bool) error) *Switch {
	return &Switch{"reset", func(_ context.Context, on bool) error { return setLines(!on, false) }}
}

// Manual asks a person, who is taken to have plugged the node in beforehand.
func Manual(node string, ask func(context.Context, string) error) *Switch {
	pulled := false
	return &Switch{"manual", func(ctx context.Context, on bool) error {
		if on && !pulled {
			return nil
		}
		pulled = true // an unanswered prompt may have been obeyed
		err := ask(ctx, fmt.Sprintf(choose(on, "plug %s back in", "pull the plug of %s"), node))
		pulled = !on || err != nil
		return err
	}}
}
