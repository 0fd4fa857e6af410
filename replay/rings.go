package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

const (
	// A token may be this many phases or serials from p0's latest, and still be its own.
	nearby = 64
	// Past these limits a phase's end is not checked.
	maxUnsure    = 8
	maxComebacks = 256
	maxTokens    = 256
)

// phase is what the capture shows of one of p0's phases.
type phase struct {
	number uint16
	ring   []token.ID
	start  decode.Mark
	serial uint32 // of its latest token
	walks  []*walk
	backs  []*comeback
	whole  bool // no token of it, and no hop before a token's last seen, is missing
	first  bool // p0's state before it is unknown
}

// comeback is a hop to p0. Sent is not received, unless p0 then forwarded it.
type comeback struct {
	visit, route []token.ID
	sure         bool
}

func (p *phase) made(w *walk) bool { return p != nil && slices.Contains(p.walks, w) }

func (x *tokens) state() string {
	if x.phase == nil {
		return "no phase seen yet"
	}
	return fmt.Sprintf("phase %d, ring %s", x.phase.number, shortened(fmt.Sprint(x.phase.ring)))
}

// ahead returns how many phases b comes after a, modulo M+1.
func (x *tokens) ahead(a, b uint16) int {
	m := int(x.variants[0].MaxPhase) + 1
	return ((int(b)-int(a))%m + m) % m
}

// adopt places a token that is seen for the first time, and reports whether p0's phases account for it.
func (x *tokens) adopt(w *walk, m *token.Message, at decode.Mark) bool {
	p, fresh := x.phase, m.Hop == 1 && m.Sender == 0
	switch {
	case p == nil && !fresh:
		// A late start: the tokens must at least agree with each other.
		last := x.latest
		x.latest = m
		return last == nil || min(x.ahead(last.Phase, m.Phase), x.ahead(m.Phase, last.Phase)) <= nearby && (last.Phase != m.Phase || slices.Equal(last.Ring, m.Ring))
	case p != nil && m.Phase == p.number && !slices.Equal(m.Ring, p.ring):
		if fresh && !p.first {
			x.blame(0, at, ruleOneRing, "the phase's ring", "ring "+shortened(fmt.Sprint(m.Ring)), x.state())
		}
		p.whole = false
		return false
	case p != nil && m.Phase == p.number:
		p.whole = p.whole && m.Serial == p.serial+1 && len(p.walks) < maxTokens
	case fresh && (p == nil || m.Serial > p.serial || m.Serial == 1), p != nil && m.Serial-p.serial <= nearby && x.ahead(p.number, m.Phase) <= nearby:
		p = x.begin(m, at)
	default:
		if f := x.former; f != nil && f.number == m.Phase {
			return slices.Equal(f.ring, m.Ring)
		}
		return x.ahead(m.Phase, p.number) <= nearby && p.serial-m.Serial <= nearby
	}
	if fresh || m.Serial-p.serial <= nearby {
		p.serial = m.Serial
	}
	if len(p.walks) < maxTokens {
		p.walks = append(p.walks, w)
	}
	return true
}

func (x *tokens) begin(m *token.Message, at decode.Mark) *phase {
	p := x.phase
	next := &phase{number: m.Phase, ring: m.Ring, start: at, serial: m.Serial, whole: m.Serial == 1 && m.Phase == 1 && x.latest == nil, first: p == nil}
	result := "its first ring is unknown"
	if p != nil {
		next.whole = m.Serial == p.serial+1
		p.whole = p.whole && next.whole
		x.judgeEntries(next)
		result = x.checkRing(p, next)
	}
	if x.result.Unstable.Frame > x.result.Stabilized.Frame {
		x.result.Stabilized = at
	}
	x.phase, x.former = next, p
	x.trace(0, at, fmt.Sprintf("starts ring %v", m.Ring), result, false)
	return next
}

// tokenHop notes what a token's hop means to p0 and to its receiver.
func (x *tokens) tokenHop(w *walk, at decode.Mark) {
	m, p := w.last, x.phase
	if w.back = nil; w.foreign {
		x.unsettle(at)
	}
	if p == nil || x.ahead(p.number, m.Phase) != 0 && x.ahead(p.number, m.Phase) <= 2 {
		x.restless = at
	}
	if m.Receiver != 0 {
		x.offer(w, at)
	} else if p != nil && m.Phase == p.number {
		if p.whole = p.whole && len(p.backs) < maxComebacks; len(p.backs) < maxComebacks {
			w.back = &comeback{visit: m.Visit, route: m.Route}
			p.backs = append(p.backs, w.back)
		}
	}
}

func (x *tokens) joinHop(m *token.Message) { x.member(m.Origin).asked = true }

// unsettle notes a sign of a corrupt state.
func (x *tokens) unsettle(at decode.Mark) {
	if x.restless = at; at.Frame > x.result.Unstable.Frame {
		x.result.Unstable = at
	}
	if at.Frame >= x.result.Stabilized.Frame {
		x.result.Stabilized = decode.Mark{}
	}
}

// spent reports whether a walk can have gone no further than was captured.
func (x *tokens) spent(w *walk) bool {
	return w.last.Hop == x.Mutex.HopLimit || w.last.Receiver == 0 && mutex.NewRoll(w.last.Ring).Collect(w.last.Visit, nil)
}

// airtight reports whether the capture holds all that p0 can have heard in a phase.
func (x *tokens) airtight(p *phase) bool {
	return p.whole && !p.first && !x.disordered && x.restless.Frame < p.start.Frame &&
		!slices.ContainsFunc(p.walks, func(w *walk) bool { return !x.spent(w) })
}

// outcome is the reference's next ring under one guess at what p0 received.
type outcome struct {
	ring     []token.ID
	timedOut bool
	admitted []token.ID
}

func (p *phase) play(variant mutex.Variant, dropped int, next []token.ID) outcome {
	roll, o := mutex.NewRoll(p.ring), outcome{timedOut: true}
	for _, b := range p.backs {
		if !b.sure {
			skip := dropped&1 != 0
			if dropped >>= 1; skip {
				continue
			}
		}
		if roll.Collect(b.visit, b.route) {
			o.timedOut = false
			break
		}
	}
	kept := map[token.ID]bool{0: true}
	for _, id := range p.ring {
		kept[id] = true
	}
	if o.timedOut {
		for _, id := range roll.Expire(variant) {
			kept[id] = false
		}
	}
	// Any join request may have arrived unseen, and any that was seen may have been lost.
	for _, id := range next {
		if !kept[id] {
			roll.Ask(id)
			o.admitted = append(o.admitted, id)
		}
	}
	o.ring = roll.Next()
	return o
}

// checkRing looks for a course of the phase p under which the reference builds the next ring.
func (x *tokens) checkRing(p, next *phase) string {
	doubt := func(reason string) string {
		x.undecided = true
		x.doubt(Stretch{Token, "0", p.start, next.start, reason})
		return "cannot be judged"
	}
	if x.ahead(p.number, next.number) != 1 && next.number != 0 {
		return doubt(fmt.Sprintf("no token was captured between phases %d and %d", p.number, next.number))
	}
	// A timeout's draining lasts longer than any walk, so a prompt next phase shows that the token arrived.
	if w := p.walks[0]; p.whole && len(p.walks) == 1 && w.back != nil && x.spent(w) && next.start.Time-w.at.Time < w.at.Time-p.start.Time {
		w.back.sure = true
	}
	unsure := 0
	for _, b := range p.backs {
		if !b.sure {
			unsure++
		}
	}
	unasked := -1
	for dropped := range 1 << min(unsure, maxUnsure) {
		for i := range x.variants {
			o := p.play(x.variants[i].Variant, dropped, next.ring)
			if !slices.Equal(o.ring, next.ring) {
				continue
			}
			if at := slices.IndexFunc(o.admitted, func(id token.ID) bool { return !x.member(id).asked }); at >= 0 {
				unasked = int(o.admitted[at])
				continue
			}
			return x.checkDrain(p, next, &o)
		}
	}
	switch {
	case unasked >= 0:
		return doubt(fmt.Sprintf("the ring of phase %d holds node %d by a token or join request that was not captured", next.number, unasked))
	case unsure > maxUnsure || !x.airtight(p):
		return doubt(fmt.Sprintf("the tokens that were captured do not explain the ring of phase %d", next.number))
	}
	return x.blame(0, next.start, ruleNextRing, "ring "+shortened(fmt.Sprint(p.play(x.variants[0].Variant, 0, next.ring).ring)),
		"ring "+shortened(fmt.Sprint(next.ring)), x.state())
}

func (x *tokens) checkDrain(p, next *phase, o *outcome) string {
	// Each phase's first token leaves after p0's critical section, which is at most a hop long.
	took, least := next.start.Time-p.start.Time, x.Mutex.Window()-x.Mutex.Hop
	if o.timedOut && x.Mutex.Hop > 0 && took < least && x.airtight(p) {
		return x.blame(0, next.start, ruleDrain, fmt.Sprintf("%v from the start of a phase that times out to the next", x.Mutex.Window()),
			took.Round(time.Microsecond).String(), x.state())
	}
	if x.decided(); o.timedOut {
		return "as the reference, after a timeout"
	}
	return "as the reference"
}
