package measure

import (
	"cmp"
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

// entries fills in a phase's entries, and returns those that have notes.
func (m *Tokens) entries(p *Phase, next *draft) []*stay {
	d := m.current
	place := make(map[token.ID]int, len(d.ring))
	for i, id := range d.ring {
		place[id] = i
	}
	turns := m.judge(p, place)
	orderly := d.ring != nil
	for _, s := range d.stays {
		p.Entries, orderly = append(p.Entries, s.Entry), orderly && s.Breach == ""
		m.count(s)
	}
	ring := d.ring
	if ring == nil {
		ring = []token.ID{0}
	}
	// Turns come in ring order, so one that has come shows all before it.
	var proof decode.Mark
	if p.Ending == Completed {
		proof = p.End
	}
	waitedFor := len(ring)
	if len(p.Removed) > 0 {
		waitedFor = place[p.Removed[0].Node]
	}
	for i, id := range slices.Backward(ring) {
		part := d.of(id)
		if i == waitedFor-1 && len(p.Removed) > 0 {
			proof = cmp.Or(proof, next.seen)
		}
		if proof = cmp.Or(part.visited, proof); id == 0 {
			proof = cmp.Or(proof, p.Start)
		}
		if s := turns[id]; s != nil {
			if s.Breach == "" {
				proof = s.At()
			}
			continue
		}
		e := Entry{Node: id, Enter: part.offered, Leave: part.passed, Derived: true, Proof: proof}
		if id == 0 {
			e.Enter, e.Leave = m.returning, d.created
		} else if part.offeredAt == m.hopLimit && int(m.hopLimit) >= 3*len(ring) && p.Ending == TimedOut && m.summary.Notes == 0 {
			e.Proof = cmp.Or(proof, part.offered) // a token's last receiver processes it and leaves no mark; with notes, it would have said so
		}
		if e.Proof.Frame != 0 && (id == 0 || m.entered(p, id, part)) {
			p.Entries = append(p.Entries, e)
			m.node(id).serial++
		}
	}
	slices.SortStableFunc(p.Entries, func(a, b Entry) int {
		if orderly {
			return cmp.Compare(place[a.Node], place[b.Node])
		}
		return cmp.Or(cmp.Compare(min(a.Node, 1), min(b.Node, 1)), cmp.Compare(a.At().Frame, b.At().Frame), cmp.Compare(place[a.Node], place[b.Node]))
	})
	if p.Ending == TimedOut {
		for _, e := range p.Entries {
			if end := later(e.Enter, e.Leave); end.Frame < p.End.Frame {
				p.Stalled = later(p.Stalled, end)
			}
		}
	}
	return slices.Clone(d.stays)
}

// count keeps a node's entry serial, and learns how short a stay can be.
func (m *Tokens) count(s *stay) {
	r := m.node(s.Node)
	if r.serial = s.serial; s.whole() && s.to > s.from {
		m.section = min(cmp.Or(m.section, never), s.to-s.from)
	}
}

// entered decides for a node whose turn came without a note. It marks the
// token even if its own phase is wrong, and then does not enter.
func (m *Tokens) entered(p *Phase, id token.ID, part part) bool {
	if part.outOfStep {
		return false
	}
	if m.latest[id] != nil {
		for _, d := range m.drafts {
			if s := d.stayOf(id); s != nil && s.At().Frame > part.visited.Frame {
				return s.serial != m.node(id).serial+1
			}
		}
	}
	if m.summary.Notes == 0 || part.passed.Frame == 0 && (!m.corrupt || m.gappy(p)) {
		return true
	}
	hurried := part.offered.Frame != 0 && part.passed.Frame > part.offered.Frame && part.passed.Time-part.offered.Time < m.section/2
	return !m.corrupt && !hurried
}

// judge marks the stays that were out of turn, and returns the one that stands for each node's turn.
func (m *Tokens) judge(p *Phase, place map[token.ID]int) map[token.ID]*stay {
	d := m.current
	turns := make(map[token.ID]*stay, len(d.stays))
	for _, s := range d.stays {
		other := turns[s.Node]
		if turns[s.Node] = s; other == nil {
			continue
		}
		// The entry nearest to the node's mark is the rightful one.
		if mark := d.of(s.Node).visited; mark.Frame == 0 || (other.At().Time-mark.Time).Abs() < (s.At().Time-mark.Time).Abs() {
			turns[s.Node], s, other = other, other, s
		}
		other.Breach, other.Proof = Twice, s.At()
	}
	trusted := m.inOrder
	m.inOrder = len(turns) > 1
	for _, s := range d.stays {
		i, member := place[s.Node]
		part := d.of(s.Node)
		switch {
		case s.Breach != "" || d.ring == nil:
		case !member:
			s.Breach, s.Proof = Outsider, d.seen
		case i > 0:
			m.judgeTurn(p, s, turns[d.ring[i-1]], d.of(d.ring[i-1]), trusted)
		}
		if s.Breach == "" {
			s.chain, s.overstayed = m.chain, part.passed.Frame != 0 && s.Leave.Frame > part.passed.Frame
		}
	}
	return turns
}

// judgeTurn checks a member's only stay against the member before it.
func (m *Tokens) judgeTurn(p *Phase, s, before *stay, theirs part, trusted bool) {
	own := m.current.of(s.Node)
	ahead := before != nil && before.Breach == "" && s.Enter.Frame != 0 && before.Enter.Frame != 0 && s.from < before.from
	switch {
	case s.Enter.Frame != 0 && own.unmarked.Frame > s.Enter.Frame && own.offered.Frame > own.unmarked.Frame && !m.gappy(p) &&
		p.Tokens == 1 && (before == nil || ahead):
		// It entered, forwarded the token unmarked, and only then became its head.
		s.Breach, s.Proof = Early, own.offered
	case ahead && trusted && shareClock(s, before, before.from-s.from):
		s.Breach, s.Proof = Early, before.Enter
	case before == nil && theirs.visited.Frame == 0 && own.unmarked.Frame > s.At().Frame && own.passed.Frame == 0 && !m.gappy(p):
		s.Breach, s.Proof = Unadmitted, own.unmarked
	case before != nil && before.whole() && s.Enter.Frame != 0 && s.from < before.to:
		m.inOrder = false
	}
}
