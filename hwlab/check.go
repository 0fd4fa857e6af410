package hwlab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
)

// Check tries each part of the testbed, and tells report what it found or how to mend it. It
// switches every node on, after switching it off if cycle is set. No part takes longer than limit.
func (t *Testbed) Check(ctx context.Context, ask Prompt, cycle bool, limit time.Duration, report func(part, found string, err error)) error {
	r := t.newRig(ask)
	try := func(part string, attempt func(context.Context) (string, error)) {
		limited, cancel := context.WithTimeout(ctx, limit)
		defer cancel()
		if ctx.Err() == nil {
			found, err := attempt(limited)
			report(part, found, err)
		}
	}
	try("broker", func(ctx context.Context) (string, error) {
		if err := r.startBroker(ctx); err != nil {
			return "", err
		}
		return "logged in at " + r.Broker.Address, r.logIn(ctx)
	})
	for i := range r.Nodes {
		node, err := r.openNode(&r.Nodes[i])
		if path := r.Nodes[i].Serial; path != "" {
			report(node.Name+" serial", "opened "+path, err)
		}
		try(node.Name+" power", func(ctx context.Context) (string, error) { return trySwitch(ctx, node.Power, cycle, limit) })
	}
	try("capture", r.tryTraffic)
	return errors.Join(ctx.Err(), r.close())
}

func trySwitch(ctx context.Context, s Switch, cycle bool, limit time.Duration) (string, error) {
	switch {
	case s == nil:
		return "", errors.New("it needs a part that failed above")
	case cycle:
		err := s.Off(ctx)
		if err == nil {
			_ = pause(ctx, time.Second) // an interruption only shortens it
		}
		restoring, cancel := context.WithTimeout(context.WithoutCancel(ctx), limit)
		defer cancel()
		return s.Kind() + " switched off and on", cmp.Or(s.On(restoring), err)
	case s.Kind() == "manual":
		return "by hand, so there is nothing to try", nil
	}
	return s.Kind() + " switched on", s.On(ctx)
}

// tryTraffic listens until as many clients publish as there are nodes.
func (r *rig) tryTraffic(ctx context.Context) (string, error) {
	live, err := capture.Listen(ctx, r.bench.Capture)
	if err != nil {
		return "", err
	}
	defer live.Close()
	e, nodes := newElection().(*election), make([]string, len(r.Nodes))
	for event, err := range decode.Events(context.WithoutCancel(ctx), live, decode.Config{Profile: cmp.Or(r.Profile, &arbiter.Profile{})}) {
		if err != nil {
			return "", err
		}
		if e.Observe(event); event.Kind == decode.MQTT && e.absent(nodes) == "" && (r.Profile == nil || e.understood) {
			return fmt.Sprintf("%d clients publish on %s", len(nodes), r.Interface), nil
		}
	}
	return "", errors.New(cmp.Or(e.absent(nodes), "no message fits the profile; leave it out to have one inferred"))
}
