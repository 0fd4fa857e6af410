// Package election simulates the arbiter election: nodes that drive
// replay/elect, their links, TCP and a broker. It serves `willshark sim`;
// docs/sim.md describes the model.
package election

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/replay/elect"
)

const disclaimer = "Simulated by willshark sim arbiter; not recorded from hardware"

const (
	maxNodes  = 500
	maxTrials = 10_000
	// warmUp covers a node's boot and its listening.
	warmUp = 6 * time.Second
	// refill is how long a mean RTT takes to forget an old link.
	refill = 10 * time.Second
)

// Config describes a run. It has no defaults.
type Config struct {
	Seed   uint64
	Rules  elect.Rules
	Nodes  int
	Trials int
	Faults []Fault // one a trial, in turn
	Broken Flaw
	// Duration is the least that the run lasts.
	Duration time.Duration

	Delay      time.Duration // one way, on the fastest link; the slowest takes twice as long
	Jitter     time.Duration // the most that a frame takes longer
	Loss       float64       // the share of frames lost, each way
	Nagle      bool
	DelayedACK time.Duration
	KeepAlive  time.Duration
}

// Check refuses a Config outside the limits, naming the flag at fault.
func (c Config) Check() error {
	unknown := slices.IndexFunc(c.Faults, func(f Fault) bool { return !slices.Contains(Faults(), f) })
	if unknown >= 0 || len(c.Faults) == 0 {
		return fmt.Errorf("--fault takes one or more of %s", strings.ReplaceAll(strings.Trim(fmt.Sprint(Faults()), "[]"), " ", ", "))
	}
	if slices.Contains(c.Faults, LateJoiner) && c.Nodes+c.Trials > maxNodes {
		return fmt.Errorf("with late joiners, --nodes and --trials must add up to at most %d", maxNodes)
	}
	if c.Nodes == 2 && (slices.Contains(c.Faults, Tie) || slices.Contains(c.Faults, DoubleFailure)) {
		return fmt.Errorf("%s and %s need at least 3 nodes", Tie, DoubleFailure)
	}
	if c.KeepAlive%time.Second != 0 {
		return fmt.Errorf("--keepalive must be whole seconds, not %v", c.KeepAlive)
	}
	return cmp.Or(
		within("nodes", c.Nodes, 2, maxNodes), within("trials", c.Trials, 0, maxTrials), within("loss", c.Loss, 0, 0.5),
		within("duration", c.Duration, 0, 30*24*time.Hour), within("keepalive", c.KeepAlive, time.Second, 10*time.Minute),
		within("delay", c.Delay, 10*time.Microsecond, 250*time.Millisecond), within("jitter", c.Jitter, 0, 250*time.Millisecond),
		within("delayed-ack", c.DelayedACK, 0, 500*time.Millisecond),
	)
}

func within[T int | float64 | time.Duration](name string, v, low, high T) error {
	if v >= low && v <= high {
		return nil
	}
	return fmt.Errorf("--%s must be from %v to %v, not %v", name, low, high, v)
}

// Run simulates the trials, and streams what the broker's host would capture to out, as pcapng.
func Run(ctx context.Context, config Config, out io.Writer) (Record, error) {
	if err := config.Check(); err != nil {
		return Record{}, err
	}
	return record(ctx, config, out, (*world).trials)
}

func record(ctx context.Context, config Config, out io.Writer, script func(*world)) (Record, error) {
	writer, err := capture.NewWriter(out, disclaimer)
	if err != nil {
		return Record{}, err
	}
	w := newWorld(ctx, config, writer)
	script(w)
	w.log.close()
	w.log.Duration = millis(w.now - w.log.start)
	return w.log.Record, w.err
}

func (w *world) trials() {
	w.run(warmUp)
	for i := 0; i < w.Trials && w.recover(); i++ {
		w.trial(w.Faults[i%len(w.Faults)])
	}
	w.run(w.Duration - w.now)
	w.runUntil(time.Second, 2*stall, func() bool { return !w.log.busy() })
	w.log.Ending = w.ending()
}

// recover waits for the fleet to agree. Failing that it restarts everything, as an operator would.
func (w *world) recover() bool {
	agreed := func() bool { return !w.log.busy() && w.ending() == Agreed }
	for range 3 {
		if w.runUntil(time.Second, stall, agreed) || w.err != nil {
			return w.err == nil
		}
		w.log.strike(restartAll)
		w.broker.restart(time.Second, false)
		w.log.announcer = nil
		w.run(time.Second)
		for _, n := range w.nodes {
			n.switchOff()
			n.switchOn(w.dice.upTo(time.Second / 2))
		}
		w.run(warmUp)
	}
	return agreed()
}

// trial strikes the arbiter, waits for the outcome, and switches the dead on again.
func (w *world) trial(fault Fault) {
	if live := w.live(); fault == Tie {
		defer w.level(live[1:min(3, len(live))])()
		w.run(refill)
	}
	w.run(w.dice.upTo(time.Second))
	lasts := time.Second/4 + w.dice.upTo(time.Second)
	if fault == Outage {
		lasts += w.timeout()
	}
	w.strike(fault, w.live(), lasts)
	w.run(w.timeout() + 2*time.Second)
	w.runUntil(time.Second, 2*stall, func() bool { return !w.log.busy() })
	for _, n := range w.nodes {
		n.switchOn(0)
	}
	w.run(warmUp)
}
