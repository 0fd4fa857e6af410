package measure

import (
	"slices"
	"time"
)

const (
	// tokensPerPhase is the most that p0 is taken to make in a phase. The usual parameters give three.
	tokensPerPhase = 64
	// unsupported is the longest step between phase numbers that is believed with no serial to bear it out.
	unsupported = 8
)

// steps returns how many phases b began after a, or 0 if p0 cannot have run them in this order.
// The largest phase number is not transmitted, so the serials decide where they can.
func (m *Tokens) steps(a, b *draft) int {
	n := int(b.number - a.number)
	// A wrap at the highest number seen so far, for an M below 65535.
	early := 0
	if b.number < a.number {
		early = int(max(m.highest, a.number)-a.number) + 1 + int(b.number)
	}
	switch {
	case a.leader != nil && b.leader != nil:
		entries := int(int32(b.leader.serial - a.leader.serial))
		if n > 0 && entries >= n {
			return n
		}
		if early > 0 && entries > int(b.number) {
			return entries
		}
	case a.ring != nil && b.ring != nil:
		tokens := int(int32(b.first - a.last))
		for _, n := range []int{n, early} {
			if n > 0 && tokens >= n && tokens <= (n+1)*tokensPerPhase {
				return n
			}
		}
	default:
		if early == 1 {
			n = early
		}
		if n <= unsupported && (b.ring == nil || b.first > uint32(n)) && (b.leader == nil || b.leader.serial > uint32(n)) {
			return n
		}
	}
	return 0
}

// genuine reports whether a draft that came before p0's note can be p0's, rather than a corrupt token's.
func (m *Tokens) genuine(d *draft) bool {
	leadsTo := func(a *draft) bool { return a != nil && a.vouched() && a.ring != nil && m.steps(a, d) > 0 }
	return d.ring == nil || d.minted || d.first == 1 || leadsTo(m.current) || slices.ContainsFunc(m.drafts, leadsTo)
}

// settle emits the phases that have been over for long enough.
func (m *Tokens) settle(now time.Duration) {
	for {
		full := exceeds(m.drafts, 1)
		next, witness := m.successor()
		switch {
		case next == nil && full:
			// Searching is dear, so make room for many.
			for exceeds(m.drafts, 2) {
				m.reject(m.drafts[0])
			}
			continue
		case next == nil:
			m.due = never
			return
		case !full && witness.start().Time+hold > now:
			m.due = witness.start().Time + hold
			return
		}
		for _, d := range slices.Clone(m.drafts[:slices.Index(m.drafts, next)]) {
			if m.steps(next, d) == 0 || !d.vouched() && next.minted && m.steps(next, d) > 1 {
				m.reject(d)
			}
		}
		if m.current != nil {
			m.close(next)
		}
		m.adopt(next)
	}
}

func (m *Tokens) adopt(d *draft) {
	if d != nil {
		m.drafts = slices.DeleteFunc(m.drafts, func(other *draft) bool { return other == d })
		m.begun = d.first == 1 || m.current != nil && m.current.ring != nil && d.first == m.current.last+1
		m.current, m.highest = d, max(m.highest, d.number)
	}
}

func (m *Tokens) reject(d *draft) {
	m.drafts = slices.DeleteFunc(m.drafts, func(other *draft) bool { return other == d })
	if m.strays = append(m.strays, d); exceeds(m.strays, 1) {
		if m.room(len(m.strays)-1, maxDrafts, "stray phase numbers") {
			m.room(maxWeight, maxWeight, "nodes and entries of stray tokens")
		}
		m.takeStrays()
	}
}

// successor returns the draft that p0 ran after the current phase, and the latest draft on which that rests.
func (m *Tokens) successor() (next, witness *draft) {
	if m.current == nil {
		return m.opening()
	}
	anchor := m.nearest(m.current, (*draft).vouched)
	if anchor != nil && m.steps(m.current, anchor) == 1 {
		return anchor, anchor
	}
	next = m.nearest(m.current, func(d *draft) bool {
		if anchor != nil {
			return d == anchor || m.steps(d, anchor) > 0 && m.steps(m.current, d) < m.steps(m.current, anchor)
		}
		// Where p0 is in earshot, a phase that it was not seen to start needs another to bear it out.
		return m.steps(m.current, d) == 1 && (!m.current.vouched() || !m.corrupt) || m.follower(d) != nil
	})
	if next != nil {
		return next, next
	}
	// p0 may have started afresh. Stale tokens look the same, but neither make it enter nor go on.
	for _, d := range m.drafts {
		if d.leader != nil && d.start().Frame > m.current.start().Frame {
			return d, d
		}
		if second := m.follower(d); second != nil {
			if third := m.follower(second); third != nil {
				return d, third
			}
		}
	}
	return nil, nil
}

// nearest returns the eligible draft that is the fewest steps after from.
func (m *Tokens) nearest(from *draft, eligible func(*draft) bool) (best *draft) {
	fewest := 0
	for _, d := range m.drafts {
		n := m.steps(from, d)
		nearer := best == nil || n < fewest
		if best != nil && best.minted && d.minted {
			nearer = int32(d.first-best.first) < 0 // the numbers may have gone all the way round
		}
		if n > 0 && nearer && eligible(d) {
			if best, fewest = d, n; n == 1 && (!d.minted || d.first == from.last+1) {
				break
			}
		}
	}
	return best
}

func (m *Tokens) follower(d *draft) *draft {
	return m.nearest(d, func(n *draft) bool { return n.start().Frame > d.start().Frame && m.steps(d, n) <= unsupported })
}

// opening returns the capture's first phase: the first that p0 was seen to run, or one that leads up to it.
func (m *Tokens) opening() (first, witness *draft) {
	i := slices.IndexFunc(m.drafts, (*draft).vouched)
	if i < 0 {
		for _, d := range m.drafts {
			if second := m.follower(d); second != nil && m.follower(second) != nil {
				return d, m.follower(second)
			}
		}
		return nil, nil
	}
	first, witness = m.drafts[i], m.drafts[i]
	for _, d := range slices.Backward(m.drafts[:i]) {
		if n := m.steps(d, first); n > 0 && n <= unsupported && first.first != 1 {
			first = d
		}
	}
	return first, witness
}

// likeliest picks the first phase of a capture that is too short for opening.
func (m *Tokens) likeliest() *draft {
	for _, d := range m.drafts {
		if m.follower(d) != nil {
			return d
		}
	}
	if len(m.drafts) == 1 {
		return m.drafts[0]
	}
	return nil
}
