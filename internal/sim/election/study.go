package election

import (
	"context"
	"io"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/willshark/willshark/replay/elect"
)

const (
	maxSchedules = 10_000_000
	maxExamples  = 3
	// A schedule is judged this long after its last fault, of which the first lossFor are still lossy.
	aftermath = 40 * time.Second
	lossFor   = 8 * time.Second
	// An announcement in the last quiet of a schedule means that the nodes have not come to rest.
	quiet = 5 * time.Second
	// mixed stands for schedules of several kinds of fault.
	mixed Fault = "mixed"
)

// schedule is a random fleet and its faults. Its own dice give both rule sets the same.
type schedule struct {
	Config
	kind Fault
	dice dice
}

func newSchedule(seed uint64, rules elect.Rules) *schedule {
	const ms = time.Millisecond
	d := newDice(seed, 1)
	s := &schedule{dice: d, kind: pick(d, mixed, pick(d, Faults()...)), Config: Config{
		Seed: seed, Rules: rules, Broken: Sound, Nodes: 3 + d.below(4), KeepAlive: pick[time.Duration](d, 2, 4, 10) * time.Second,
		Delay: pick(d, ms, 3*ms, 20*ms), Jitter: pick(d, ms/10, ms, 10*ms), Loss: pick(d, 0, 0, 0.02, 0.1),
		Nagle: pick(d, false, true), DelayedACK: pick(d, 0, 200*ms),
	}}
	for range 1 + d.below(3) {
		s.Faults = append(s.Faults, s.kind)
	}
	if s.kind == mixed {
		s.Faults = nil
		for range 2 + d.below(5) {
			s.Faults = append(s.Faults, pick(d, Faults()...))
		}
	}
	return s
}

func (s *schedule) play(w *world) {
	d := s.dice
	if slices.Contains(s.Faults, Tie) {
		w.level(w.nodes[:3])
	}
	// During start-up, as the first announcement is due, or in calm.
	w.run(pick(d, time.Second+d.upTo(2*time.Second), 3*time.Second+d.upTo(time.Second), warmUp+d.upTo(time.Second)))
	for i, fault := range s.Faults {
		if i > 0 {
			s.pause(w)
		}
		// The arbiter, its successor or any node.
		live, first := w.live(), pick(d, 0, 0, 1, d.below(len(w.nodes)))
		if first < len(live) {
			live[0], live[first] = live[first], live[0]
		}
		w.strike(fault, live, d.upTo(pick(d, time.Second/2, 3*time.Second, lossFor)))
	}
	w.run(lossFor)
	w.loss = 0
	w.run(aftermath - lossFor)
	if w.log.Ending = w.ending(); w.log.Ending == Agreed && w.now-w.log.announced < quiet {
		w.log.Ending = Disagreement
	}
}

// pause waits for a random time, or until a will or an announcement is in flight.
func (s *schedule) pause(w *world) {
	wills, announced := w.log.wills, w.log.announced
	switch s.dice.below(4) {
	case 0:
		w.runUntil(w.Delay, w.timeout()+time.Second, func() bool { return w.log.wills != wills })
	case 1:
		w.runUntil(w.Delay, w.timeout()+time.Second, func() bool { return w.log.announced != announced })
	case 2:
		w.run(s.dice.upTo(time.Second))
	default:
		w.run(s.dice.upTo(warmUp))
	}
	w.run(s.dice.upTo(2 * w.Delay))
}

// RunSchedule is Run for one schedule of a Study.
func RunSchedule(ctx context.Context, seed uint64, rules elect.Rules, out io.Writer) (Record, error) {
	s := newSchedule(seed, rules)
	return record(ctx, s.Config, out, s.play)
}

// Tally is how the schedules of one kind of fault ended.
type Tally struct {
	Fault        Fault `json:"fault"` // or "mixed", or "all"
	Schedules    int   `json:"schedules"`
	Agreed       int   `json:"agreed"`
	NoArbiter    int   `json:"no_arbiter"`
	DeadArbiter  int   `json:"dead_arbiter"`
	Disagreement int   `json:"disagreement"`
	TwoAnnounced int   `json:"two_announced"`
	// Failed holds the first few schedules that did not end in agreement.
	Failed []uint64 `json:"failed"`
}

type result struct {
	kind   Fault
	ending Ending
	rivals bool
}

// Study runs the schedules from seed on, on all cores. Its last Tally is the sum of the others.
func Study(ctx context.Context, seed uint64, schedules int, rules elect.Rules) ([]Tally, error) {
	if err := within("schedules", schedules, 1, maxSchedules); err != nil {
		return nil, err
	}
	results := make([]result, schedules)
	var next atomic.Int64
	var workers sync.WaitGroup
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for i := next.Add(1) - 1; i < int64(schedules) && ctx.Err() == nil; i = next.Add(1) - 1 {
				s := newSchedule(seed+uint64(i), rules)
				w := newWorld(ctx, s.Config, nil)
				s.play(w)
				results[i] = result{s.kind, w.log.Ending, w.log.Rivals > 0}
			}
		})
	}
	if workers.Wait(); ctx.Err() != nil {
		return nil, ctx.Err()
	}
	var tallies []Tally
	for _, kind := range append(Faults(), mixed, "all") {
		t := Tally{Fault: kind, Failed: []uint64{}}
		for i, r := range results {
			if kind == r.kind || kind == "all" {
				t.add(seed+uint64(i), r)
			}
		}
		if t.Schedules > 0 {
			tallies = append(tallies, t)
		}
	}
	return tallies, nil
}

func (t *Tally) add(seed uint64, r result) {
	if t.Schedules++; r.rivals {
		t.TwoAnnounced++
	}
	switch r.ending {
	case Agreed:
		t.Agreed++
		return
	case NoArbiter:
		t.NoArbiter++
	case DeadArbiter:
		t.DeadArbiter++
	case Disagreement:
		t.Disagreement++
	}
	if len(t.Failed) < maxExamples {
		t.Failed = append(t.Failed, seed)
	}
}
