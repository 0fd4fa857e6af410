package hwlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/labdir"
)

// answer is how long a node stays off in the warm-up after its session has
// ended, so that an announcement is seen to answer its will.
const answer = 2 * time.Second

// warmUp finds out which node is which, and which one leads. Boards that were running before
// the capture may never say, so those are switched off and on in turn until both are known.
func (r *run) warmUp(ctx context.Context) error {
	if _, ok := r.bench.Judge().(*election); !ok {
		return nil
	}
	await := func(what string, limit time.Duration, missing func(*election) string) error {
		return r.watch.await(ctx, what, limit, 0, func(j Judge) string { return missing(j.(*election)) })
	}
	r.say("waiting for %d nodes to show in the capture", len(r.nodes))
	err := await("the nodes to connect", r.Settle, func(e *election) string { return e.absent(r.wireNames()) })
	if err != nil {
		return err
	}
	var next *node
	tried := map[*node]bool{}
	unknown := func(e *election) string {
		r.rename(e)
		i := slices.IndexFunc(r.nodes, func(n *node) bool { return !tried[n] && e.find(n.wire) == nil })
		if i < 0 && e.arbiter == "" {
			i = slices.IndexFunc(r.nodes, func(n *node) bool { return !tried[n] })
		}
		if i < 0 {
			return ""
		}
		next = r.nodes[i]
		return next.Name
	}
	for patience := r.Listen; ; patience = min(r.Listen, answer) {
		err := await("", patience, unknown)
		if _, still := errors.AsType[*Timeout](err); !still {
			return err
		}
		tried[next] = true
		if err := r.introduce(ctx, next, await); err != nil {
			return err
		}
	}
}

// introduce needs no profile: the node is the client that goes and comes with its power.
func (r *run) introduce(ctx context.Context, n *node, await func(string, time.Duration, func(*election) string) error) error {
	r.say("switching %s off and on, to learn who is who and who leads", n.Name)
	off, err := r.flip(ctx, n, n.Power, labdir.PowerOff)
	if err != nil {
		return err
	}
	err = await(fmt.Sprintf("the broker to miss %s", n.Name), r.Recover, func(e *election) string {
		if len(e.endedAfter(off.Asked)) == 0 {
			return "no session has ended; does the switch cut its power, and was it connected?"
		}
		return ""
	})
	if err == nil {
		err = pause(ctx, answer)
	}
	if err != nil {
		return err
	}
	on, err := r.flip(ctx, n, n.Power, labdir.PowerOn)
	if err != nil {
		return err
	}
	return await(fmt.Sprintf("%s to come back", n.Name), r.Settle, func(e *election) string {
		gone, back := e.endedAfter(off.Asked), e.returned(off.Asked, on.Asked)
		switch {
		case len(back) == 0:
			return fmt.Sprintf("%d sessions ended, and none of their clients has connected again", len(gone))
		case len(back) > 1:
			return fmt.Sprintf("%s and %s both came back; does one switch feed both?", back[0].Name(), back[1].Name())
		}
		r.identify(n, back[0])
		return ""
	})
}

// rename moves from a client id or an address to the name in messages, once that is known.
func (r *run) rename(e *election) {
	for _, n := range r.nodes {
		if s := e.find(n.wire); s != nil && s.Node != "" {
			r.identify(n, s.Connection)
		}
	}
}

func (r *run) identify(n *node, c *decode.Connection) {
	if n.wire = c.Name(); n.wire != cmp.Or(n.noted, n.Name) {
		n.noted = n.wire
		r.note(labdir.Event{Kind: labdir.Identified, Node: n.Name, Detail: n.wire})
		r.say("%s is %s in the capture", n.Name, n.wire)
	}
}
