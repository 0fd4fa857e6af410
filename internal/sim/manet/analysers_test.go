package manet

import (
	"bytes"
	"reflect"
	"slices"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/replay"
)

func seedsAnd(rare ...uint64) []uint64 {
	for seed := range *seeds / 2 {
		rare = append(rare, seed)
	}
	return rare
}

// observe simulates c, and shows its capture to each observer.
func observe(t *testing.T, c Config, observers ...func(*decode.Event)) *Record {
	t.Helper()
	var file bytes.Buffer
	record, err := Run(t.Context(), c, &file)
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range decode.Events(t.Context(), capture.NewReader("sim", &file), decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range observers {
			o(e)
		}
	}
	return record
}

// Every node runs the reference, so no network and no starting state may get one blamed.
func TestReplayBlamesNobody(t *testing.T) {
	conform, checks := 0, 0
	for _, seed := range seedsAnd(316, 737, 1445) { // in these a spare token meets the next phase's
		c := randomConfig(seed)
		c.Rounds, c.Notes, c.Corrupt = 800, seed/2%2 == 0, seed%5 == 4
		told, untold := replay.NewChecker(replay.Config{Mutex: c.params()}), replay.NewChecker(replay.Config{})
		record := observe(t, c, told.Observe, untold.Observe)
		for _, result := range []replay.Result{told.Finish(), untold.Finish()} {
			if len(result.Violations) > 0 {
				t.Errorf("%+v: %+v", c, result.Violations[0])
			}
			if !c.Corrupt && result.Unstable.Frame != 0 {
				t.Errorf("%+v: frame %d is taken for a sign of corruption", c, result.Unstable.Frame)
			}
			if c.Notes && record.Overlaps > 0 && c.Section > 0 && result.Unstable.Frame == 0 {
				t.Errorf("%+v: %d overlaps go unnoticed", c, record.Overlaps)
			}
			if checks++; result.Verdict == replay.Conforms {
				conform++
			}
		}
	}
	if conform < checks*3/4 {
		t.Errorf("only %d of %d checks could tell that the run conforms", conform, checks)
	}
}

// measured puts what tokens found of a phase into the form of want. What it calls unknown is taken from want.
func measured(p measure.Phase, want Phase) Phase {
	got := want
	got.Phase, got.Hops, got.Entered = p.Number, p.Hops, nil
	for _, e := range p.Entries {
		got.Entered = append(got.Entered, e.Node)
	}
	if p.Ring != nil || want.Hops > 0 {
		got.Ring = p.Ring
	}
	if p.Admitted != nil {
		got.Admitted = p.Admitted
	}
	if p.Ending != measure.Unseen {
		got.Timeout = p.Ending == measure.TimedOut
	}
	if p.Removed != nil {
		got.Removed = []token.ID{}
		for _, r := range p.Removed {
			got.Removed = append(got.Removed, r.Node)
		}
	}
	return got
}

// sameButLast allows for what no capture without notes can show: whether the last hop before a timeout let a node in.
func sameButLast(a, b []token.ID) bool {
	shorter := min(len(a), len(b))
	return len(a)+len(b) <= 2*shorter+1 && slices.Equal(a[:shorter], b[:shorter])
}

func TestTokensEqualsTheRecord(t *testing.T) {
	total, unknown, inexact := 0, 0, 0
	for _, seed := range seedsAnd(575, 1809, 2893) { // a JOIN crosses a phase's start; a token's very last hop is lost
		c := randomConfig(seed)
		c.Rounds, c.Notes = 800, seed/2%2 == 0
		var phases []measure.Phase
		m := measure.NewTokens(func(p measure.Phase) { phases = append(phases, p) })
		record := observe(t, c, m.Observe)
		m.Flush()
		heard := slices.DeleteFunc(slices.Clone(record.Phases), func(p Phase) bool { return !c.Notes && p.Hops == 0 })
		s := m.Summary()
		if len(phases) != len(heard) || s.TokenHops != record.TokenHops || s.JoinHops != record.JoinHops || s.StrayHops > 0 ||
			len(s.Signs) > 1 || s.Variant != "" && string(s.Variant) != string(c.Variant) {
			t.Errorf("%+v: got %+v, want %d phases and %d hops", c, s, len(heard), record.TokenHops)
			continue
		}
		for i, want := range heard {
			p, got := phases[i], measured(phases[i], want)
			if total++; p.Ending == measure.Unseen {
				unknown++
			}
			if !c.Notes && want.Timeout && !slices.Equal(got.Entered, want.Entered) && sameButLast(got.Entered, want.Entered) {
				got.Entered, inexact = want.Entered, inexact+1
			}
			if !reflect.DeepEqual(got, want) || len(p.Overlaps) > 0 || p.Timed && p.Duration != heard[i+1].Start-want.Start {
				t.Errorf("%+v:\n got %+v\nwant %+v", c, got, want)
			}
		}
		for _, n := range s.Nodes {
			if c.Notes && n.Entries != record.Entries[n.ID] {
				t.Errorf("%+v: got %+v, want %d entries", c, n, record.Entries[n.ID])
			}
		}
	}
	if t.Logf("of %d phases, %d have an unknown ending and %d another last entry", total, unknown, inexact); unknown*20 > total || inexact*1000 > total {
		t.Error("that is too many")
	}
}
