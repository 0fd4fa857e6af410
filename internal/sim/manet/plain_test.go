package manet

import (
	"fmt"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// plainRun takes no short cut: in every round it moves every node and wakes
// every node, and for every step it measures every distance.
func plainRun(c Config, watch func(time.Duration, token.ID, *mutex.Output)) {
	w := newWorld(c)
	w.watch = watch
	w.switchOn()
	lives, places := lives(&c), make([]point, c.Nodes)
	step := func(now time.Duration, id token.ID, m *mutex.Message) {
		if w.nodes[id] == nil {
			return
		}
		var near []token.ID
		for other, at := range places {
			if other != int(id) && w.nodes[other] != nil && math.Hypot(at.x-places[id].x, at.y-places[id].y) <= radius {
				near = append(near, token.ID(other))
			}
		}
		for _, o := range w.nodes[id].Step(now, mutex.Input{Message: m, Neighbours: near}, nil) {
			w.apply(now, id, &o)
		}
	}
	for ; w.round < c.Rounds; w.round++ {
		for id, l := range lives {
			places[id] = w.graph.walkers[id].at(w.round)
			if w.round == l.until {
				w.nodes[id] = nil
			} else if w.round == l.from && l.from > 0 {
				w.add(token.ID(id), mutex.Start{Newcomer: true})
			}
		}
		for _, f := range w.arriving {
			step(clock(w.round), f.to, f.message)
		}
		for _, id := range w.graph.present {
			step(clock(w.round), id, nil)
		}
		for _, id := range w.inside {
			step(clock(w.round)+c.Section, id, nil)
		}
		w.arriving, w.flying, w.inside = w.flying, nil, nil
	}
}

func TestShortCutsChangeNothing(t *testing.T) {
	configs := []Config{{Variant: mutex.Nishikawa, Nodes: 100, Rounds: 8000, Field: 1000, Speed: 0.01, Pause: PerRound, DepartureRate: 1e-5}}
	for seed := range *seeds / 4 {
		c := randomConfig(seed)
		c.Corrupt = seed%3 == 0
		configs = append(configs, c)
	}
	for _, c := range configs {
		logTo := func(log *[]string) func(time.Duration, token.ID, *mutex.Output) {
			return func(now time.Duration, id token.ID, o *mutex.Output) {
				*log = append(*log, fmt.Sprint(now, id, o.Kind, o.To, o.Phase, o.Nodes))
			}
		}
		var fast, plain []string
		plainRun(c, logTo(&plain))
		w := newWorld(c)
		w.watch = logTo(&fast)
		w.run(t.Context())
		if !slices.Equal(fast, plain) || len(fast) == 0 {
			t.Errorf("%+v: the %d outputs differ from the plain run's %d", c, len(fast), len(plain))
		}
	}
}

func TestNeighboursAreThoseInReach(t *testing.T) {
	for _, speed := range []float64{0.01, 0.3, 3, 200} {
		c := Config{Nodes: 40, Field: 700, Speed: speed, Pause: PerRound}
		fast, plain := newGraph(&c), newGraph(&c)
		for id := range token.ID(c.Nodes) {
			fast.add(id)
		}
		for r := range 10_000 {
			id, want := token.ID(r%c.Nodes), []token.ID{}
			for other := range token.ID(c.Nodes) {
				at := plain.walkers[other].at(r)
				if at.x < 0 || at.y < 0 || at.x > c.Field || at.y > c.Field {
					t.Fatalf("speed %v, round %d: node %d is outside the field, at %v", speed, r, other, at)
				}
				if other != id && at.reaches(plain.walkers[id].at(r)) {
					want = append(want, other)
				}
			}
			if got := slices.Sorted(slices.Values(fast.neighbours(id, r))); !slices.Equal(got, want) {
				t.Fatalf("speed %v, round %d: node %d has neighbours %v, want %v", speed, r, id, got, want)
			}
		}
	}
}

// Legs and pauses are drawn whole. They must last as long as tossing a coin in each round would make them.
func TestWalkHasThePapersRates(t *testing.T) {
	for pause, wantPause := range map[Pause]float64{PerRound: 600.5 + 99, PerPause: 600.5 * 100} {
		const legs = 20_000
		w := walker{rng: stream(1, forWalks), config: &Config{Field: 2000, Speed: 0.01, Pause: pause}}
		var paused, moved, speeds float64
		for range legs {
			w.turn()
			paused += float64(w.end - w.start)
			w.turn()
			moved += float64(w.end - w.start)
			speeds += math.Hypot(w.velocity.x, w.velocity.y)
		}
		for name, ratio := range map[string]float64{"pause": paused / wantPause, "leg": moved / 600, "speed": speeds / 0.005} {
			if math.Abs(ratio/legs-1) > 0.03 {
				t.Errorf("%s: the mean %s is %.3f of what it should be", pause, name, ratio/legs)
			}
		}
	}
}

func TestFailuresAreGeometric(t *testing.T) {
	rng := stream(1, 0)
	if sure, hopeless := failures(rng, 1), failures(rng, 0); sure != 0 || hopeless != never {
		t.Errorf("got %d failures for a chance of 1, and %d for 0", sure, hopeless)
	}
	const draws = 50_000
	for _, p := range []float64{0.5, 1.0 / 600, 1.0 / 1_620_000} {
		survived := 0.0
		for range draws {
			if failures(rng, p) >= int(1/p) {
				survived++
			}
		}
		if want := math.Pow(1-p, 1/p); math.Abs(survived/draws-want) > 0.01 {
			t.Errorf("chance %g: %.3f last 1/p tries, want %.3f", p, survived/draws, want)
		}
	}
}
