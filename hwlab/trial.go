package hwlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/willshark/willshark/internal/labdir"
)

const (
	// steady is how long agreement must last, since a rival may still announce.
	steady    = time.Second
	resetHold = 500 * time.Millisecond
)

func (r *run) experiment(ctx context.Context) error {
	for _, n := range r.nodes {
		if _, err := r.flip(ctx, n, n.Power, labdir.PowerOn); err != nil {
			return err
		}
	}
	if err := r.warmUp(ctx); err != nil {
		return err
	}
	order, err := r.settle(ctx)
	for r.trial < r.Trials && err == nil {
		r.trial++
		r.note(labdir.Event{Kind: labdir.TrialBegan})
		if err = r.try(ctx, order); err == nil {
			order, err = r.settle(ctx)
		}
		r.note(labdir.Event{Kind: labdir.TrialEnded, Detail: describe(err)})
	}
	return err
}

func (r *run) wireNames() (names []string) {
	for _, n := range r.nodes {
		names = append(names, n.wire)
	}
	return names
}

func (r *run) byWire(name string) *node {
	if i := slices.Index(r.wireNames(), name); i >= 0 {
		return r.nodes[i]
	}
	return &node{Node: Node{Name: name}}
}

func (r *run) settle(ctx context.Context) (order []string, err error) {
	r.say("waiting until all %d nodes agree", len(r.nodes))
	since := labdir.Now()
	err = r.watch.await(ctx, "all nodes to agree", r.Settle, steady, func(j Judge) (missing string) {
		if e, ok := j.(*election); ok {
			r.elects = true
			r.rename(e)
		}
		order, missing = j.Settled(r.wireNames(), since)
		return missing
	})
	return order, err
}

// try makes one cut, and stores its result even if it fails.
func (r *run) try(ctx context.Context, order []string) error {
	result := labdir.Trial{Number: r.trial}
	if r.elects {
		result.Previous = r.byWire(order[0]).Name
	}
	cut := r.victims(order, r.trial)
	var victims []*node
	for _, name := range cut {
		n := r.byWire(name)
		victims, result.Cut = append(victims, n), append(result.Cut, n.Name)
	}
	since := labdir.Now() // not CutFrom: a second victim may go before the first
	err := r.cut(ctx, victims, &result)
	if err == nil && r.Scenario == Reset {
		if err = pause(ctx, resetHold); err == nil {
			err = r.restore(ctx, victims)
		}
	}
	if err == nil {
		err = r.recover(ctx, cut, since, &result)
	}
	result.Error = describe(err)
	if err = errors.Join(err, r.dir.Trial(result)); err != nil {
		return err
	}
	return r.restore(ctx, victims)
}

// cut works all the switches at once.
func (r *run) cut(ctx context.Context, victims []*node, result *labdir.Trial) error {
	r.say("cutting %s", strings.Join(result.Cut, " and "))
	events, errs := make([]labdir.Event, len(victims)), make([]error, len(victims))
	var all sync.WaitGroup
	for i, n := range victims {
		s := n.Power
		if r.Scenario == Reset && n.Reset != nil {
			s = n.Reset
		}
		all.Go(func() { events[i], errs[i] = r.flip(ctx, n, s, labdir.PowerOff) })
	}
	all.Wait()
	result.Switch, result.CutFrom, result.CutTo = events[0].Switch, events[0].Asked, events[0].Time
	return errors.Join(errs...)
}

func (r *run) recover(ctx context.Context, cut []string, since time.Duration, result *labdir.Trial) error {
	var found Recovery
	what := "the others to recover from the loss of " + strings.Join(result.Cut, " and ")
	err := r.watch.await(ctx, what, r.Recover, steady, func(j Judge) (missing string) {
		found, missing = j.Recovered(r.wireNames(), cut, since)
		return missing
	})
	if err != nil {
		return err
	}
	result.Agreed, result.Frame, result.Leader = found.At.Time, found.At.Frame, r.byWire(found.Leader).Name
	narrow(result, found)
	r.note(labdir.Event{Kind: labdir.Recovered, Time: found.At.Time, Frame: found.At.Frame, Detail: result.Leader})
	r.say("recovered at frame %d", found.At.Frame)
	return nil
}

// narrow holds the switch's word against the capture. A node that outlived
// its switch's answer may have run until it was missed.
func narrow(t *labdir.Trial, found Recovery) {
	noticed := cmp.Or(found.Noticed, found.At.Time)
	if t.Outlived = found.Alive > t.CutTo; t.Outlived || noticed < t.CutTo {
		t.CutTo = noticed
	}
	t.CutFrom = min(max(t.CutFrom, found.Alive), t.CutTo)
}

// restore switches on those that may be off, and tries them all whatever fails.
func (r *run) restore(ctx context.Context, nodes []*node) (err error) {
	for _, n := range nodes {
		if n.held != nil {
			r.say("restoring %s", n.Name)
			if _, failed := r.flip(ctx, n, n.held, labdir.PowerOn); failed != nil {
				err = errors.Join(err, failed)
			}
		}
	}
	return err
}

// flip works a switch and records it. One that fails to switch off may have done so all the same.
func (r *run) flip(ctx context.Context, n *node, s Switch, to labdir.Kind) (labdir.Event, error) {
	act, word := s.On, "on"
	if to == labdir.PowerOff {
		act, word, n.held = s.Off, "off", s
	}
	limited, cancel := context.WithTimeout(ctx, r.Switch)
	defer cancel()
	e := labdir.Event{Kind: to, Node: n.Name, Switch: s.Kind(), Asked: labdir.Now()}
	err := act(limited)
	e.Time, e.Error = labdir.Now(), describe(err)
	r.note(e)
	switch {
	case err == nil && to == labdir.PowerOn:
		n.held = nil
	case err == nil:
	case ctx.Err() != nil:
		err = context.Cause(ctx)
	case limited.Err() != nil:
		err = &Timeout{Limit: r.Switch, For: fmt.Sprintf("%s to be switched %s", n.Name, word), Missing: err.Error()}
	default:
		err = fmt.Errorf("switching %s %s: %w", n.Name, word, err)
	}
	return e, err
}
