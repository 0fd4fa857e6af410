package hwlab

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"sync"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/labdir"
)

type run struct {
	Plan
	bench *Bench
	watch watch
	dir   *labdir.Writer
	fail  context.CancelCauseFunc

	nodes  []*node
	trial  int
	elects bool // the protocol has a leader
}

// node is a Node and what the run knows of it.
type node struct {
	Node
	wire  string // its name in the capture
	noted string // as last recorded
	held  Switch // the switch that may be off
}

// Run carries out a plan and records it in dir, which must be new or empty. However it
// ends, it restores the power, keeps what it recorded and closes the bench. A wait that
// reaches its limit gives a *Timeout.
func Run(ctx context.Context, bench Bench, plan Plan, dir string) (err error) {
	if bench.Close != nil {
		defer func() { err = errors.Join(err, bench.Close()) }()
	}
	if err := plan.complete(&bench); err != nil {
		return err
	}
	if bench.Judge == nil {
		bench.Judge = newElection
	}
	// A missing right to capture should not leave a folder that blocks the next try.
	if err := tryCapture(ctx, bench.Capture); err != nil {
		return err
	}
	r := &run{Plan: plan, bench: &bench}
	for _, n := range bench.Nodes {
		r.nodes = append(r.nodes, &node{Node: n, wire: cmp.Or(n.ID, n.Name)})
	}
	if r.dir, err = labdir.Create(dir, r.settings()); err != nil {
		return err
	}
	err = r.record(ctx, filepath.Join(dir, labdir.CaptureFile))
	return errors.Join(err, r.dir.Event(labdir.Event{Kind: labdir.RunEnded, Detail: describe(err)}), r.dir.Close())
}

func tryCapture(ctx context.Context, config capture.LiveConfig) error {
	config.Save = capture.Recording{}
	live, err := capture.Listen(ctx, config)
	if err != nil {
		return err
	}
	return live.Close()
}

func describe(err error) string {
	switch {
	case err == nil:
		return ""
	case errors.Is(err, context.Canceled):
		return "interrupted"
	}
	return err.Error()
}

func (r *run) settings() labdir.Settings {
	s := labdir.Settings{
		Started: labdir.Now(), Scenario: string(r.Scenario), Trials: r.Trials, Broker: r.bench.Broker, Interface: r.bench.Capture.Interface,
		Other: map[string]string{
			"settle_limit": r.Settle.String(), "recover_limit": r.Recover.String(), "switch_limit": r.Switch.String(), "listen": r.Listen.String(),
		},
		Versions: map[string]string{"go": runtime.Version(), "system": runtime.GOOS + "/" + runtime.GOARCH},
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		s.Versions["willshark"] = build.Main.Version
	}
	maps.Copy(s.Other, r.bench.Settings)
	maps.Copy(s.Versions, r.bench.Versions)
	for _, n := range r.nodes {
		s.Nodes = append(s.Nodes, labdir.Node{Name: n.Name, Power: n.Power.Kind()})
	}
	return s
}

// record runs the experiment between the start and the end of the capture and the serial logs.
func (r *run) record(ctx context.Context, path string) (err error) {
	if p := r.bench.Profile; p != nil {
		var text bytes.Buffer
		if err := cmp.Or(decode.WriteProfile(&text, &decode.Reading{Profile: *p}), r.dir.Profile(text.Bytes())); err != nil {
			return err
		}
	}
	// Recording outlasts an interruption, to show the power coming back.
	recording, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	config := r.bench.Capture
	config.Save = capture.Recording{Path: path, Application: config.Save.Application}
	live, err := capture.Listen(recording, config)
	if err != nil {
		return err
	}
	ctx, r.fail = context.WithCancelCause(ctx)
	defer r.fail(nil)
	r.watch.live, r.watch.path, r.watch.judge = live, path, r.bench.Judge()
	var recorders sync.WaitGroup
	recorders.Go(func() {
		if err := r.watch.follow(r.bench); err != nil || recording.Err() == nil {
			r.fail(fmt.Errorf("the capture ended early: %w", cmp.Or(err, io.EOF)))
		}
	})
	for _, n := range r.nodes {
		if n.Serial != nil {
			recorders.Go(func() { r.logSerial(recording, n) })
		}
	}
	err = r.experiment(ctx)
	restored := r.restore(context.WithoutCancel(ctx), r.nodes)
	stop()
	recorders.Wait()
	return errors.Join(cmp.Or(err, context.Cause(ctx)), restored, live.Close())
}

func (r *run) logSerial(ctx context.Context, n *node) {
	err := n.Serial(ctx, func(at time.Time, text string) {
		r.must(r.dir.Serial(n.Name, labdir.Line{Time: time.Duration(at.UnixNano()), Text: text}))
	})
	if err != nil && ctx.Err() == nil {
		r.fail(fmt.Errorf("following the output of %s: %w", n.Name, err))
	}
}

// must ends the run at its next wait if something could not be recorded.
func (r *run) must(err error) {
	if err != nil {
		r.fail(err)
	}
}

func (r *run) note(e labdir.Event) {
	e.Trial = r.trial
	r.must(r.dir.Event(e))
}

func (r *run) say(format string, args ...any) {
	stage := "warm-up"
	if r.trial > 0 {
		stage = fmt.Sprintf("trial %d of %d", r.trial, r.Trials)
	}
	r.Progress(stage + ": " + fmt.Sprintf(format, args...))
}
