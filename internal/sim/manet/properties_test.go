package manet

import (
	"flag"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

var seeds = flag.Uint64("seeds", 80, "scales the number of seeds that each property is tried with")

// randomConfig is a small, clean run with any mix of movement, loss, departures and joins.
func randomConfig(seed uint64) Config {
	rng := rand.New(rand.NewPCG(seed, 0))
	c := Config{
		Variant: []mutex.Variant{mutex.ChenWelch, mutex.Nishikawa}[seed%2], Nodes: 2 + rng.IntN(14), Rounds: 2000, Seed: seed,
		Field: 100 + 800*rng.Float64(), Speed: []float64{0, 0.01, 0.5, 20}[rng.IntN(4)], Pause: []Pause{PerRound, PerRound, PerPause}[rng.IntN(3)],
		Connected: rng.IntN(2) == 0, Loss: []float64{0, 0, 0.005, 0.1}[rng.IntN(4)], DepartureRate: []float64{0, 1e-4}[rng.IntN(2)],
		Section: []time.Duration{0, 4 * time.Millisecond}[rng.IntN(2)], FirstPhase: []uint16{1, 65530}[rng.IntN(2)],
	}
	c.Joins = rng.IntN(c.Nodes) / 2
	c.Departures = rng.IntN(c.Nodes-c.Joins) / 2
	return c
}

// withWrap gives every other pair of seeds the fewest phase numbers that are safe, so that they wrap often.
// A phase takes two rounds or more, and M+1 must exceed three plus those that can start in a token's life.
func withWrap(c Config) Config {
	if c.Seed/2%2 == 0 {
		c.maxPhase, c.FirstPhase = uint16(3+(3*c.Nodes+1)/2), 1
	}
	return c
}

// history is what the nodes did, kept apart from the simulator's own counts.
type history struct {
	lastOverlap time.Duration // -1 if there was none
	phases      []Phase
}

func play(t *testing.T, c Config) history {
	t.Helper()
	if err := c.Check(); err != nil {
		t.Fatal(err)
	}
	w, h := newWorld(c), history{lastOverlap: -1}
	record, inside, left := newRecord(w), 0, time.Duration(-1)
	w.watch = func(now time.Duration, id token.ID, o *mutex.Output) {
		switch o.Kind {
		case mutex.Enter:
			if inside++; inside > 1 || left == now {
				h.lastOverlap = now
			}
		case mutex.Leave:
			inside, left = inside-1, now
		case mutex.Send:
			return
		}
		record.note(now, id, o, nil)
	}
	w.run(t.Context())
	if (w.Overlaps > 0) != (h.lastOverlap >= 0) {
		t.Errorf("%+v: %d overlaps are counted, but the last is at %v", c, w.Overlaps, h.lastOverlap)
	}
	h.phases = record.Phases
	return h
}

func TestCleanStartsExclude(t *testing.T) {
	wraps, timeouts := 0, 0
	for seed := range 4 * *seeds {
		c := withWrap(randomConfig(seed))
		h := play(t, c)
		if h.lastOverlap >= 0 {
			t.Errorf("%+v: two nodes are inside at %v", c, h.lastOverlap)
		}
		for _, p := range h.phases {
			if len(p.Entered) > len(p.Ring) || !slices.Equal(p.Entered, p.Ring[:len(p.Entered)]) {
				t.Fatalf("%+v: entries out of the ring's order in %+v", c, p)
			}
			if p.Phase == 0 {
				wraps++
			}
			if p.Timeout {
				timeouts++
			}
		}
	}
	if wraps == 0 || timeouts == 0 {
		t.Errorf("the runs had %d wraps and %d timeouts", wraps, timeouts)
	}
}

// Whatever the network does, exclusion holds a few W after a corrupt start.
func TestCorruptStartsRegainExclusion(t *testing.T) {
	harmed, latest := 0, 0.0
	for seed := range 4 * *seeds {
		c := withWrap(randomConfig(seed))
		c.Corrupt = true
		p := c.params()
		if h := play(t, c); h.lastOverlap >= 0 {
			after := float64(h.lastOverlap) / float64(p.Window())
			if harmed, latest = harmed+1, max(latest, after); after > 3 {
				t.Errorf("%+v: two nodes are inside after %.1f W", c, after)
			}
		}
	}
	if t.Logf("%d runs had an overlap, the latest after %.2f W", harmed, latest); harmed == 0 {
		t.Error("no corrupt start did any harm")
	}
}

// Where all hear each other, every node then has its turn in every phase, and nobody else is in the ring.
func TestCorruptStartsRegainTheWholeRing(t *testing.T) {
	for seed := range 2 * *seeds {
		c := withWrap(randomConfig(seed))
		c.Corrupt, c.Field, c.Loss, c.Joins, c.Departures, c.DepartureRate = true, 100, 0, 0, 0, 0
		p := c.params()
		c.Rounds = int(16 * p.Window() / round)
		phases := play(t, c).phases
		settled := phases[slices.IndexFunc(phases, func(q Phase) bool { return q.Start > 14*p.Window() }) : len(phases)-1]
		if i := slices.IndexFunc(settled, func(q Phase) bool { return q.Timeout || len(q.Ring) != c.Nodes || !slices.Equal(q.Entered, q.Ring) }); i >= 0 || len(settled) == 0 {
			t.Errorf("%+v: phase %d of %+v is not whole", c, i, settled)
		}
	}
}

func TestVariantsMeetTheSameWorld(t *testing.T) {
	c := Config{Variant: mutex.ChenWelch, Nodes: 20, Rounds: 5000, Field: 600, Speed: 1, Pause: PerRound, Joins: 3, Departures: 2, DepartureRate: 1e-4, Loss: 0.02}
	a := newWorld(c)
	c.Variant = mutex.Nishikawa
	b := newWorld(c)
	a.run(t.Context())
	b.run(t.Context())
	if !slices.Equal(a.Rounds, b.Rounds) || slices.Equal(a.Entries, b.Entries) {
		t.Errorf("lives must be equal and entries not:\n%+v\n%+v", a.Counts, b.Counts)
	}
	for id := range c.Nodes {
		if p, q := a.graph.walkers[id].at(c.Rounds), b.graph.walkers[id].at(c.Rounds); p != q {
			t.Errorf("node %d ends at %v and at %v", id, p, q)
		}
	}
}
