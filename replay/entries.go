package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// Nodes need not share a clock, and a note may be captured late. So an entry
// is placed between the hop that let it in and its note, and only its length
// is read from the node's clock.

const (
	// slack covers capture clocks that differ, and a node's clock that runs a little fast.
	slack      = 500 * time.Microsecond
	maxEntries = 1 << 16
	maxInside  = 16
	maxOffers  = 256
)

// member is what is known of one node.
type member struct {
	asked   bool     // it has asked to join since its last entry
	offers  []*offer // since its last entry, each phase's first token on which it was the head
	last    *entry
	skipped decode.Mark // it took its turn in the phase after that of last
}

type offer struct {
	phase uint16
	at    decode.Mark
	stale bool // the token was not of p0's running phase
}

// offerOf keeps phases apart: a spare token of the last can be on its way together with the next's.
func (n *member) offerOf(phase uint16) *offer {
	if i := slices.IndexFunc(n.offers, func(o *offer) bool { return o.phase == phase }); i >= 0 {
		return n.offers[i]
	}
	return nil
}

// entry is one critical section.
type entry struct {
	node    token.ID
	phase   uint16
	serial  uint32
	clock   uint64
	at      decode.Mark
	offer   *offer
	sent    decode.Mark // its node's first token after that
	length  time.Duration
	left    bool
	overlap string
}

func (x *tokens) member(id token.ID) *member {
	if x.members[id] == nil {
		x.members[id] = &member{}
	}
	return x.members[id]
}

// calm reports whether no odd token can have changed a node's phase since its entry.
func (x *tokens) calm(e *entry) bool {
	return e != nil && x.restless.Frame < e.at.Frame && !x.disordered
}

// memories returns the states that a node may be in, as far as they differ for a token of the given phase.
func (x *tokens) memories(p *mutex.Params, id token.ID, phase uint16) []mutex.Memory {
	if e := x.member(id).last; x.calm(e) && x.phase != nil && x.phase.number == phase && x.ahead(e.phase, phase) <= 1 && !x.member(id).asked {
		return []mutex.Memory{{Phase: e.phase}}
	}
	return []mutex.Memory{{Lost: true}, {Phase: uint16((int(phase) + 1) % (int(p.MaxPhase) + 1))}}
}

// offer notes a hop that may let its receiver in.
func (x *tokens) offer(w *walk, at decode.Mark) {
	m := w.last
	if !slices.Contains(m.Ring, m.Receiver) || slices.Contains(m.Visit, m.Receiver) {
		return
	}
	lost := mutex.Memory{Lost: true} // a lost node enters whenever it is the head
	if n := x.member(m.Receiver); n.offerOf(m.Phase) == nil && lost.Receive(&x.variants[0], m.Receiver, mutex.FromWire(m)) {
		o := &offer{m.Phase, at, !x.phase.made(w)}
		// The note may have overtaken this hop on the way to the capture.
		if e := n.last; e != nil && e.offer == nil && e.phase == m.Phase && at.Time-e.at.Time < slack {
			e.offer = o
		} else {
			n.offers = append(n.offers[max(0, len(n.offers)-maxOffers):], o)
		}
	}
}

// passed notes a hop that follows the rules.
func (x *tokens) passed(before, m *token.Message, at decode.Mark) {
	n := x.member(m.Sender)
	if e := n.last; e == nil || m.Type != token.Token {
		return
	} else if e.sent.Frame == 0 && e.phase == m.Phase && len(m.Visit) > len(before.Visit) {
		e.sent = at
	} else if x.ahead(e.phase, m.Phase) == 1 && len(m.Visit) > len(before.Visit) {
		n.skipped = at
	}
}

func (x *tokens) enter(m *token.Message, at decode.Mark) {
	n, result := x.member(m.Sender), ""
	e := &entry{node: m.Sender, phase: m.Phase, serial: m.Serial, clock: m.Clock, at: at, offer: n.offerOf(m.Phase)}
	last := n.last
	next := x.calm(last) && m.Serial == last.serial+1 && !n.asked
	switch {
	case next && n.skipped.Frame != 0 && x.ahead(last.phase, m.Phase) > 1:
		x.blame(e.node, n.skipped, ruleTurn, fmt.Sprintf("an entry on its turn, as it had entered in phase %d", last.phase),
			fmt.Sprintf("it passed the token on, and next entered in phase %d", m.Phase), x.state())
		fallthrough
	default:
		if len(x.entries) == maxEntries {
			x.judgeEntries(nil)
		}
		x.entries = append(x.entries, e)
	case next && last.phase == m.Phase && (last.offer != nil || e.node == 0) && x.phase != nil && x.phase.number == m.Phase:
		result = x.blame(e.node, at, ruleTurn, "one entry in a phase", fmt.Sprintf("a second, after that at frame %d", last.at.Frame), x.state())
	}
	*n = member{last: e}
	x.trace(e.node, at, fmt.Sprint("enters in phase ", m.Phase), result, false)
}

func (x *tokens) leave(m *token.Message, at decode.Mark) {
	e, result := x.member(m.Sender).last, ""
	if e == nil || e.serial != m.Serial || e.left || m.Clock < e.clock {
		return
	}
	e.length, e.left = time.Duration(min(m.Clock-e.clock, 1<<60)), true
	if e.offer != nil && e.sent.Frame != 0 && e.sent.Time+slack+e.length/100 < e.end() && !x.disordered {
		result = x.blame(e.node, e.sent, ruleHold, fmt.Sprintf("the token held for the %v of its critical section", e.length),
			fmt.Sprintf("it was sent on after %v", e.sent.Time-e.offer.at.Time), x.state())
		e.overlap = "blamed"
	}
	for _, other := range x.inside {
		if other.node != e.node && max(e.at.Time, other.at.Time)+slack < min(e.end(), other.end()) {
			result = x.overlap(other, e)
		}
	}
	x.inside = append(x.inside[max(0, len(x.inside)-maxInside):], e)
	x.trace(e.node, at, "leaves", result, true)
}

// end is the earliest time at which the section can have ended.
func (e *entry) end() time.Duration {
	if e.offer != nil {
		return e.offer.at.Time + e.length
	}
	return e.at.Time + e.length
}

// overlap takes two sections that were open at once.
func (x *tokens) overlap(a, b *entry) string {
	if a.at.Frame > b.at.Frame {
		a, b = b, a
	}
	unexplained := false
	for _, pair := range [][2]*entry{{a, b}, {b, a}} {
		if e, other := pair[0], pair[1]; e.offer == nil && e.node != 0 && e.overlap == "" {
			e.overlap = fmt.Sprintf(", while node %d was inside (frame %d)", other.node, other.at.Frame)
		}
		unexplained = unexplained || pair[0].overlap != ""
	}
	switch {
	case unexplained: // its entry is judged by itself
	case a.phase != b.phase || a.offer == nil || b.offer == nil || a.offer.stale || b.offer.stale || x.disordered || !x.phase.whole || x.restless.Frame > x.phase.start.Frame:
		x.undecided = true
		x.unsettle(b.at)
		x.doubt(Stretch{Token, name(b.node), a.at, b.at, fmt.Sprintf("exclusion failed with node %d, by a corrupt state or a token slower than d; neither broke a rule", a.node)})
	default:
		return x.blame(b.node, b.at, ruleExclusion, "one node inside at a time", fmt.Sprintf("node %d was inside too, since frame %d", a.node, a.at.Frame), x.state())
	}
	return "overlaps"
}

// judgeEntries settles the entries so far. By the start of the next phase, if there is one, the capture has shown where each token went.
func (x *tokens) judgeEntries(next *phase) {
	entries := x.entries
	x.entries = nil
	for _, e := range entries {
		p := x.phase
		if f := x.former; f != nil && f.number == e.phase {
			p = f
		}
		switch {
		case e.offer != nil, e.node == 0 && (p != nil && p.number == e.phase || next != nil && next.number == e.phase):
			x.decided()
		case e.node == 0: // p0 enters before it sends anything, and may have no neighbour
		case p == nil || p.number != e.phase || !x.unoffered(p, e):
			if x.undecided = true; e.overlap != "" {
				x.unsettle(e.at)
			}
			x.doubt(Stretch{Token, name(e.node), e.at, e.at, "it entered" + e.overlap + ", and no token that lets it in was captured"})
		default:
			x.blame(e.node, e.at, ruleTurn, "no entry until a token finds it first in the ring among those not visited",
				"it entered with no such token"+e.overlap, fmt.Sprintf("phase %d, ring %s", p.number, shortened(fmt.Sprint(p.ring))))
		}
	}
}

// unoffered reports whether the capture proves that no token of the phase let the node in.
func (x *tokens) unoffered(p *phase, e *entry) bool {
	if x.disordered || x.restless.Frame > p.start.Frame || p.first && !p.whole {
		return false
	}
	return !slices.Contains(p.ring, e.node) || p.whole && !slices.ContainsFunc(p.walks, func(w *walk) bool {
		return w.at.Frame < e.at.Frame && !x.spent(w)
	})
}
