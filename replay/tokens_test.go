package replay_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/mutex"
)

type trace []*decode.Event

func readTrace(t *testing.T, name string) (events trace) {
	t.Helper()
	src, err := capture.Open("../testdata/token/" + name)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	for e, err := range decode.Events(t.Context(), src, decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		if e.Token != nil && !e.Repeat {
			events = append(events, e.Clone())
		}
	}
	return events
}

func (tr trace) check(params mutex.Params) replay.Result {
	checker := replay.NewChecker(replay.Config{Mutex: params})
	for _, e := range tr {
		checker.Observe(e)
	}
	return checker.Finish()
}

// find returns the place of a node's first message of a type in a phase.
func (tr trace) find(kind token.Type, sender token.ID, phase uint16) int {
	return slices.IndexFunc(tr, func(e *decode.Event) bool {
		return e.Token.Type == kind && e.Token.Sender == sender && e.Token.Phase == phase
	})
}

func (tr trace) each(from uint16, f func(*decode.Event)) {
	for _, e := range tr {
		if e.Token.Phase >= from {
			f(e)
		}
	}
}

var recordedParams = map[string]mutex.Params{
	"fig1-chen-welch-a": mutex.NewParams(mutex.ChenWelch, 8, 10*time.Millisecond, 0),
	"fig1-nishikawa-a":  mutex.NewParams(mutex.Nishikawa, 8, 10*time.Millisecond, 0),
	"mobile-a":          mutex.NewParams(mutex.Nishikawa, 14, 10*time.Millisecond, 0),
	"arp-stall":         mutex.NewParams(mutex.Nishikawa, 11, 10*time.Millisecond, 0),
	"fragmented-b":      mutex.NewParams(mutex.ChenWelch, 160, 10*time.Millisecond, 0),
}

func TestNoLossOrLateStartBlamesATokenNode(t *testing.T) {
	for name, params := range recordedParams {
		whole := readTrace(t, name)
		if r := whole.check(params); r.Verdict != replay.Conforms || len(r.Stretches) > 0 || r.Unstable.Frame != 0 {
			t.Errorf("%s: %+v", name, r)
		}
		for seed := range uint64(min(300, 3000/params.HopLimit)) {
			random := rand.New(rand.NewPCG(seed, 1))
			loss, from, hole := []float64{0, 0.01, 0.1, 0.5}[seed%4], random.IntN(len(whole))*int(seed/4%2), random.IntN(len(whole))
			var part trace
			for i, e := range whole {
				if i >= from && random.Float64() >= loss && (seed%3 != 0 || i < hole || i > hole+int(seed)/4) {
					part = append(part, e)
				}
			}
			if r := part.check(params); len(r.Violations) > 0 || r.Unstable.Frame != 0 {
				t.Fatalf("%s, seed %d: unstable %+v, %+v", name, seed, r.Unstable, r.Violations)
			}
		}
	}
}

func TestTokenFaultsAreBlamed(t *testing.T) {
	params := recordedParams["fig1-nishikawa-a"]
	for _, c := range []struct {
		want   string
		tamper func(tr trace, p *mutex.Params) trace
	}{
		{"3 token-rules", func(tr trace, _ *mutex.Params) trace {
			m := tr[tr.find(token.Token, 3, 2)].Token
			m.Visit = append(m.Visit, 4)
			return tr
		}},
		{"3 token-rules", func(tr trace, _ *mutex.Params) trace {
			m := tr[tr.find(token.Token, 3, 2)].Token
			m.Route = m.Route[:3]
			return tr
		}},
		{"3 token-rules", func(tr trace, _ *mutex.Params) trace { tr[tr.find(token.Token, 3, 2)].Token.Phase++; return tr }},
		{"6 hops-chain", func(tr trace, _ *mutex.Params) trace { tr[tr.find(token.Token, 3, 2)].Token.Sender = 6; return tr }},
		{"3 hops-chain", func(tr trace, _ *mutex.Params) trace {
			i := tr.find(token.Token, 3, 2)
			fork := tr[i].Clone()
			fork.Token.Receiver = 7
			return slices.Insert(tr, i+1, fork)
		}},
		{"hop-limit", func(tr trace, p *mutex.Params) trace { p.HopLimit = 20; return tr }},
		{"0 drain", func(tr trace, p *mutex.Params) trace { p.Hop *= 2; return tr }},
		{"0 next-ring", func(tr trace, _ *mutex.Params) trace {
			tr.each(6, func(e *decode.Event) {
				e.Token.Ring = slices.DeleteFunc(e.Token.Ring, func(id token.ID) bool { return id == 7 })
			})
			return tr[:tr.find(token.Token, 1, 6)]
		}},
		{"0 one-ring-per-phase", func(tr trace, _ *mutex.Params) trace {
			tr.each(3, func(e *decode.Event) {
				if e.Token.Type == token.Token && e.Token.Serial == 4 {
					slices.Reverse(e.Token.Ring[2:])
				}
			})
			return tr
		}},
		{"3 hold-token", func(tr trace, _ *mutex.Params) trace {
			i := tr.find(token.Leave, 3, 2)
			tr[i].Token.Clock += 3e6
			tr[i], tr[i+1] = tr[i+1], tr[i]
			return tr
		}},
		{"3 enter-in-turn", func(tr trace, _ *mutex.Params) trace { // it skips its turn, and its serials show that no note was lost
			tr = slices.Delete(tr, tr.find(token.Enter, 3, 5), tr.find(token.Leave, 3, 5)+1)
			tr[tr.find(token.Enter, 3, 6)].Token.Serial--
			return tr
		}},
		{"3 enter-in-turn", func(tr trace, _ *mutex.Params) trace {
			again := tr[tr.find(token.Enter, 3, 2)].Clone()
			again.Token.Serial++
			return slices.Insert(tr, tr.find(token.Token, 5, 2), again)
		}},
	} {
		p := params
		r := c.tamper(readTrace(t, "fig1-nishikawa-a"), &p).check(p)
		if len(r.Violations) == 0 || !strings.HasSuffix(fmt.Sprint(r.Violations[0].Node, " ", r.Violations[0].Rule), c.want) {
			t.Errorf("want %s first in %+v", c.want, r.Violations)
		}
	}
}

func TestAnEntryOutOfTurn(t *testing.T) {
	v := readTrace(t, "faulty-a").check(mutex.Params{}).Violations
	if len(v) != 1 || v[0].Node != "4" || v[0].Rule != "enter-in-turn" || !strings.Contains(v[0].Observed, "while node 2 was inside") {
		t.Errorf("%+v", v)
	}
}

func TestAStrayTokenShowsWhenTheRunStabilized(t *testing.T) {
	tr := readTrace(t, "fig1-nishikawa-a")
	i := tr.find(token.Token, 3, 1)
	stray := tr[i].Clone()
	stray.Token.Phase, stray.Token.Serial = 9000, 77777
	r := slices.Insert(tr, i, stray).check(mutex.Params{})
	if r.Verdict != replay.Conforms || r.Unstable != stray.Mark() || r.Stabilized.Frame == 0 || r.Stabilized.Time-stray.Frame.Time > 30*time.Millisecond {
		t.Errorf("%+v", r)
	}
}

func TestASpareTokenDoesNotHideTheOneThatAdmits(t *testing.T) {
	tr := readTrace(t, "fig1-nishikawa-a")
	spare := tr[tr.find(token.Token, 0, 1)].Clone()
	enter := tr.find(token.Enter, spare.Token.Receiver, 2)
	spare.Token.Serial, spare.Token.Hop, spare.Token.Sender, spare.Frame = 0, 5, 3, tr[enter].Frame
	if r := slices.Insert(tr, enter, spare).check(mutex.Params{}); len(r.Violations) > 0 || slices.ContainsFunc(r.Stretches, func(s replay.Stretch) bool {
		return strings.Contains(s.Reason, "it entered")
	}) {
		t.Errorf("%+v", r)
	}
}

func TestAnOddFirstHopIsBlamedOnlyInP0sSeries(t *testing.T) {
	for serial, want := range map[uint32]int{1: 1, 77777: 0} {
		tr := readTrace(t, "fig1-nishikawa-a")
		odd := tr[tr.find(token.Token, 0, 1)]
		odd.Token.Serial, odd.Token.Visit = serial, []token.ID{3, 2}
		if r := (trace{odd}).check(mutex.Params{}); len(r.Violations) != want || want == 0 && r.Unstable != odd.Mark() {
			t.Errorf("serial %d: %+v", serial, r)
		}
	}
}
