package measure_test

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/measure"
)

func numbers(phases []measure.Phase) (ns []uint16) {
	for _, p := range phases {
		ns = append(ns, p.Number)
	}
	return ns
}

func TestWhichPhasesThereAre(t *testing.T) {
	for _, tc := range []struct {
		story string
		want  []uint16
		play  func(*scene.Ring)
	}{
		{"the capture ends as p0 enters", []uint16{1, 2, 3}, func(r *scene.Ring) { r.Begin(0, 1) }},
		{"a phase is not captured", []uint16{1, 2, 4}, func(r *scene.Ring) {
			r.Unseen(func() { r.Phase(0, 1) })
			r.Phase(0, 1)
		}},
		{"p0 starts afresh", []uint16{1, 2, 1, 2}, func(r *scene.Ring) {
			r.Wait(2 * time.Minute)
			again := scene.NewRing()
			again.Scene = r.Scene
			again.Phase(0, 1)
			again.Phase(0, 1)
		}},
		{"a token is held up for long", []uint16{1, 2, 3, 4, 5}, func(r *scene.Ring) {
			r.Mint()
			stale := r.Token
			stale.Receiver, stale.Hop = 1, 1
			for range 2 {
				r.Phase(0, 1)
				r.Wait(3 * time.Second)
			}
			r.Say(stale)
			r.Wait(3 * time.Second)
			r.Phase(0, 1)
		}},
		{"a corrupt token claims the next phase", []uint16{1, 2}, func(r *scene.Ring) {
			r.Say(token.Message{Type: token.Token, Sender: 1, Phase: 3, Serial: 1 << 20, Hop: 5, Ring: []token.ID{1}})
		}},
	} {
		r := scene.NewRing()
		r.Phase(0, 1)
		r.Phase(0, 1)
		tc.play(r)
		if phases, _ := measured(t, r.Source(), nil); !slices.Equal(numbers(phases), tc.want) {
			t.Errorf("%s: phases %v, want %v", tc.story, numbers(phases), tc.want)
		}
	}
}

func TestWaitIsTimeInOperationOverEntries(t *testing.T) {
	r := scene.NewRing()
	r.Phase(0, 1, 2)
	left := r.Frames[r.Last()-1].Time
	r.Begin(0, 1, 2)
	r.Serve(1)
	r.Hop(0)
	r.Wait(time.Second)
	came := r.Now
	r.Ask(3)
	r.Phase(0, 1, 3)
	end := r.Frames[r.Last()-1].Time
	_, s := measured(t, r.Source(), nil)
	var sum time.Duration
	for id, want := range []time.Duration{(end - scene.Start) / 3, (end - scene.Start) / 3, left - scene.Start, end - came} {
		if got, _ := s.Nodes[id].Wait(); got != want || s.Nodes[id].Gone != (id == 2) {
			t.Errorf("%+v waits %v, want %v", s.Nodes[id], got, want)
		}
		sum += want
	}
	if mean, worst, who := s.Fairness(); mean != sum/4 || worst != (end-scene.Start)/3 || len(who) != 1 {
		t.Errorf("mean %v, worst %v of %v", mean, worst, who)
	}
}

func TestPhasesComeWhileTheCaptureRuns(t *testing.T) {
	r := scene.NewRing()
	for range 1000 {
		r.Phase(0, 1)
	}
	count := 0
	m := measure.NewTokens(func(measure.Phase) { count++ })
	for e, err := range decode.Events(t.Context(), r.Source(), decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		m.Observe(e)
	}
	if count < 700 {
		t.Errorf("%d phases before the end", count)
	}
	idle := decode.Event{Kind: decode.Tick}
	idle.Frame.Time = r.Now + 3*time.Second
	if m.Observe(&idle); count != 999 {
		t.Errorf("%d phases after an idle while, want all but the last", count)
	}
}

// FuzzTokens feeds well-formed messages in any order. Every hop must be counted once.
func FuzzTokens(f *testing.F) {
	random := rand.New(rand.NewPCG(3, 4))
	for range 40 {
		seed := make([]byte, 3000)
		for i := range seed {
			seed[i] = byte(random.Uint32())
		}
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		hops, e := 0, decode.Event{Kind: decode.Other}
		m := measure.NewTokens(func(p measure.Phase) { hops += p.Hops })
		ids := []token.ID{0, 2, 1, 3}
		for ; len(b) >= 5; b = b[5:] {
			e.Frame.Number++
			e.Frame.Time += time.Duration(int(b[0]>>4)-2) * 20 * time.Millisecond
			e.Token = &token.Message{
				Type: token.Type(1 + b[0]&3), Sender: token.ID(b[1] & 3), Receiver: token.ID(b[1] >> 2 & 3), Origin: token.ID(b[1] >> 6),
				Phase: uint16(b[2]&15) - 4, Serial: uint32(b[2] >> 4), Hop: uint16(1 + b[3]&1), Clock: uint64(b[3]) << 56,
				Ring: ids[b[4]>>7 : 1+b[4]&3], Visit: ids[:b[4]>>2&3], Route: ids[:b[4]>>4&3],
			}
			m.Observe(&e)
		}
		m.Flush()
		if s := m.Summary(); hops+s.StrayHops != s.TokenHops {
			t.Errorf("%d hops in phases, and %+v", hops, s)
		}
	})
}

// BenchmarkStrayTokens is the worst case of the search for the next phase: no token follows another.
func BenchmarkStrayTokens(b *testing.B) {
	random, m := rand.New(rand.NewPCG(5, 6)), measure.NewTokens(func(measure.Phase) {})
	e := decode.Event{Kind: decode.Other, Token: &token.Message{Type: token.Token, Sender: 1, Hop: 2, Ring: []token.ID{0, 1}}}
	for b.Loop() {
		e.Frame.Number, e.Frame.Time = e.Frame.Number+1, e.Frame.Time+time.Millisecond
		e.Token.Phase, e.Token.Serial = uint16(random.Uint32()), random.Uint32()
		m.Observe(&e)
	}
}
