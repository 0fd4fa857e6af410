package measure_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/sim/manet"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/replay/mutex"
)

// measured analyses the messages that pass keep, which may change them. A nil keep passes all.
func measured(t *testing.T, src capture.Source, keep func(*decode.Event) bool) (phases []measure.Phase, s measure.TokenSummary) {
	t.Helper()
	m := measure.NewTokens(func(p measure.Phase) { phases = append(phases, p) })
	for e, err := range decode.Events(t.Context(), src, decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		if e.Token == nil || keep == nil || keep(e) {
			m.Observe(e)
		}
	}
	m.Flush()
	return phases, m.Summary()
}

func simulated(t *testing.T, c manet.Config, keep func(*decode.Event) bool) (*manet.Record, []measure.Phase, measure.TokenSummary) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.pcapng")
	file, err := os.Create(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	record, err := manet.Run(t.Context(), c, file)
	if err != nil {
		t.Fatal(err)
	}
	src, err := capture.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	phases, s := measured(t, src, keep)
	return record, phases, s
}

func entered(p measure.Phase) (ids []token.ID) {
	for _, e := range p.Entries {
		ids = append(ids, e.Node)
	}
	return ids
}

func removed(p measure.Phase) (ids []token.ID) {
	for _, r := range p.Removed {
		ids = append(ids, r.Node)
	}
	return ids
}

func config(seed int) manet.Config {
	return manet.Config{
		Variant: []mutex.Variant{mutex.ChenWelch, mutex.Nishikawa}[seed%2], Nodes: 5 + seed%7, Rounds: 600 + seed, Seed: uint64(seed),
		Field: []float64{200, 350, 500}[seed%3], Speed: 2, Pause: manet.PerRound, Connected: true, Joins: seed / 2 % 2, Departures: seed / 3 % 3,
		Loss: []float64{0, 0.01, 0.05, 0, 0}[seed%5], Section: 4 * time.Millisecond, FirstPhase: 65530, Notes: true,
	}
}

const seeds = 24

// agrees checks all that a phase states against the simulator's record of it.
func agrees(t *testing.T, c manet.Config, p measure.Phase, want manet.Phase) {
	t.Helper()
	if p.Ring != nil && !slices.Equal(p.Ring, want.Ring) ||
		p.Ending != measure.Unseen && (p.Ending == measure.TimedOut) != want.Timeout ||
		p.Removed != nil && !slices.Equal(removed(p), want.Removed) ||
		p.Admitted != nil && !slices.Equal(p.Admitted, want.Admitted) ||
		len(p.Overlaps) > 0 || slices.ContainsFunc(p.Entries, func(e measure.Entry) bool { return e.Breach != "" || !slices.Contains(want.Entered, e.Node) }) {
		t.Fatalf("seed %d: got %+v\nwant %+v", c.Seed, p, want)
	}
}

func TestTokensEqualTheSimulatorsRecord(t *testing.T) {
	timeouts := 0
	for seed := range seeds {
		c, largest := config(seed), uint16(65535)
		if seed%4 == 3 {
			c.FirstPhase, largest = 1, uint16(7+seed)
		}
		wrap := func(phase uint16) uint16 { return uint16(int(phase) % (int(largest) + 1)) }
		record, phases, s := simulated(t, c, func(e *decode.Event) bool {
			e.Token.Phase = wrap(e.Token.Phase)
			return true
		})
		if len(phases) != len(record.Phases) || s.TokenHops != record.TokenHops || s.JoinHops != record.JoinHops || s.StrayHops > 0 ||
			s.Variant != "" && string(s.Variant) != string(c.Variant) {
			t.Fatalf("seed %d: %+v, want %d phases and %d hops", seed, s, len(record.Phases), record.TokenHops)
		}
		for i, want := range record.Phases {
			p, last := phases[i], i == len(phases)-1
			agrees(t, c, p, want)
			if p.Number != wrap(want.Phase) || p.Hops != want.Hops || !slices.Equal(entered(p), want.Entered) || p.Timed == last ||
				p.Ring != nil && (p.Ending == measure.Unseen) != last || !last && p.Duration != record.Phases[i+1].Start-want.Start {
				t.Fatalf("seed %d: got %+v\nwant %+v", seed, p, want)
			}
		}
		for _, n := range s.Nodes {
			if n.Entries != record.Entries[n.ID] {
				t.Errorf("seed %d: %+v, want %d entries", seed, n, record.Entries[n.ID])
			}
		}
		timeouts += s.Timeouts
	}
	if timeouts < seeds {
		t.Errorf("the runs hold only %d timeouts", timeouts)
	}
}

func TestPartialCapturesStateNothingFalse(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, tc := range []struct {
		name string
		keep func(*decode.Event) bool
	}{
		{"no notes", func(e *decode.Event) bool { return e.Token.Type < token.Enter }},
		{"some notes", func(e *decode.Event) bool {
			return e.Token.Type < token.Enter || e.Token.Sender != 2 && random.IntN(2) == 0
		}},
		{"a late start", func(e *decode.Event) bool { return e.Frame.Number > 100 }},
		{"a quarter lost", func(*decode.Event) bool { return random.IntN(4) > 0 }},
		{"one node's view", func(e *decode.Event) bool { return e.Token.Sender == 1 || e.Token.Receiver == 1 }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			found, total := 0, 0
			for seed := range seeds / 2 {
				c := config(seed)
				record, phases, _ := simulated(t, c, tc.keep)
				for _, p := range phases {
					agrees(t, c, p, record.Phases[p.Number-c.FirstPhase])
					found += len(p.Entries)
				}
				for _, n := range record.Entries {
					total += n
				}
			}
			if found < total*9/10 {
				t.Errorf("%d entries of %d", found, total)
			}
		})
	}
}

func TestCorruptStartsMakeNoPhantomPhases(t *testing.T) {
	for seed := range seeds {
		c := config(seed)
		c.Corrupt = true
		record, phases, s := simulated(t, c, nil)
		if !slices.EqualFunc(phases, record.Phases, func(p measure.Phase, want manet.Phase) bool {
			return p.Number == want.Phase && (p.Ring == nil || slices.Equal(p.Ring, want.Ring))
		}) || s.TokenHops != record.TokenHops {
			t.Errorf("seed %d: %+v, want %d phases and %d hops", seed, s, len(record.Phases), record.TokenHops)
		}
	}
}
