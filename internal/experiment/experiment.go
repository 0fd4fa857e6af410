// Package experiment repeats section 5 of Nishikawa et al. on the simulator.
package experiment

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"

	"gonum.org/v1/gonum/stat"

	"github.com/willshark/willshark/internal/sim/manet"
	"github.com/willshark/willshark/replay/mutex"
)

const (
	// The paper's values (section 5.2).
	speed         = 0.01
	departureRate = 1.0 / 1_620_000
	sidePerNode   = 10

	maxPairs = 100_000
)

var variants = [2]mutex.Variant{mutex.ChenWelch, mutex.Nishikawa}

// Settings decide every result.
type Settings struct {
	Nodes  []int       `json:"nodes"`
	Runs   int         `json:"runs"` // for each size and variant
	Rounds int         `json:"rounds"`
	Seed   uint64      `json:"seed"` // of the first run
	Pause  manet.Pause `json:"pause"`
	Field  float64     `json:"field"` // its side; 0 is the paper's 10n
}

// Paper returns the paper's settings.
func Paper() Settings {
	return Settings{Nodes: []int{100, 120, 140, 160, 180, 200}, Runs: 100, Rounds: 1_620_000, Seed: 1, Pause: manet.PerRound}
}

// Check says what is wrong with s, if anything.
func (s Settings) Check() error {
	if len(s.Nodes) == 0 {
		return errors.New("nodes must list at least one size")
	}
	if most := maxPairs / len(s.Nodes); s.Runs < 1 || s.Runs > most {
		return fmt.Errorf("runs must be from 1 to %d", most)
	}
	for _, n := range s.Nodes {
		if err := s.config(Trial{n, variants[0], s.Seed}).Check(); err != nil {
			return err
		}
	}
	return nil
}

// Trial names one run. The two variants meet the same movement and departures under one seed.
type Trial struct {
	Nodes   int           `json:"nodes"`
	Variant mutex.Variant `json:"variant"`
	Seed    uint64        `json:"seed"`
}

// trials takes the sizes in turn, so that progress is even.
func (s Settings) trials() (all []Trial) {
	for run := range uint64(s.Runs) {
		for _, n := range s.Nodes {
			for _, v := range variants {
				all = append(all, Trial{n, v, s.Seed + run})
			}
		}
	}
	return all
}

func (s Settings) config(t Trial) manet.Config {
	c := manet.Config{
		Variant: t.Variant, Nodes: t.Nodes, Seed: t.Seed, Rounds: s.Rounds, FirstPhase: 1,
		Field: s.Field, Speed: speed, Pause: s.Pause, DepartureRate: departureRate,
	}
	if c.Field == 0 {
		c.Field = float64(sidePerNode * t.Nodes)
	}
	return c
}

// Result is what a run gave. Waits are in rounds.
type Result struct {
	Trial
	Mean     float64 `json:"mean_wait"`
	Worst    float64 `json:"worst_wait"` // the mean of the worst 5% of nodes
	LeftOut  int     `json:"left_out"`   // nodes that never entered, and so have no wait
	Timeouts int     `json:"timeouts"`
	Removed  int     `json:"removed"`
	Overlaps int     `json:"overlaps"`
}

func (r Result) gap() float64 { return r.Worst - r.Mean }

// result measures as section 5.1 does: a node's wait is the rounds it ran over its entries.
func result(t Trial, c manet.Counts) Result {
	var waits []float64 // never empty, as p0 enters at once
	for id, entries := range c.Entries {
		if entries > 0 {
			waits = append(waits, float64(c.Rounds[id])/float64(entries))
		}
	}
	slices.Sort(waits)
	worst := waits[len(waits)-(len(waits)+19)/20:]
	return Result{t, stat.Mean(waits, nil), stat.Mean(worst, nil), t.Nodes - len(waits), c.Timeouts, c.Removed, c.Overlaps}
}

// Finish does the runs that j lacks, on all cores, and calls progress after each.
func (j *Journal) Finish(ctx context.Context, progress func()) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	missing := make(chan Trial, j.Total())
	for _, t := range j.settings.trials() {
		if _, done := j.results[t]; !done {
			missing <- t
		}
	}
	close(missing)
	var workers sync.WaitGroup
	var writing sync.Mutex
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for t := range missing {
				counts, err := manet.Count(ctx, j.settings.config(t))
				if err == nil {
					writing.Lock()
					err = j.add(result(t, counts))
					progress()
					writing.Unlock()
				}
				if err != nil {
					fail(err)
					return
				}
			}
		})
	}
	workers.Wait()
	return context.Cause(ctx)
}
