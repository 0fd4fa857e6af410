package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

// close emits the current phase. next is nil at the end of the capture.
func (m *Tokens) close(next *draft) {
	d := m.current
	p := &Phase{Number: d.number, Start: d.start(), Ring: d.ring, RingAt: d.seen, Tokens: len(d.trips), Hops: d.hops, MissingHops: d.missingHops()}
	if d.leader != nil {
		p.Start = cmp.Or(d.leader.Enter, p.Start)
	}
	if m.handedOn != nil && d.ring != nil {
		p.Admitted = without(d.ring, m.handedOn)
	}
	for _, t := range d.trips {
		m.hopLimit = max(m.hopLimit, t.end.Count)
	}
	m.variants.merge(d.variants)
	adjacent := false
	if next != nil {
		steps := m.steps(d, next)
		p.End, p.Missed, adjacent = next.start(), max(0, steps-1), steps == 1
		if next.leader != nil {
			p.End = cmp.Or(next.leader.Enter, p.End)
		}
	}
	strays := m.takeStrays()
	joins := m.hear(p)
	if m.handedOn = nil; adjacent {
		m.time(p, next)
		m.end(p, next, joins)
	}
	m.earlier = joins
	m.findLost(p)
	stays := m.entries(p, next)
	for _, s := range strays {
		p.Strays = append(p.Strays, s.Entry)
	}
	m.findOverlaps(p, append(stays, strays...))
	if m.returning = d.cover(p.End); p.Ending != Completed {
		m.returning = decode.Mark{}
		m.chain++
	}
	m.account(p)
	m.emit(*p)
}

// time measures from start to start, between two frames of the same kind.
func (m *Tokens) time(p *Phase, next *draft) {
	d := m.current
	switch {
	case d.leader != nil && next.leader != nil && d.leader.Enter.Frame != 0 && next.leader.Enter.Frame != 0:
		p.Timed, p.Duration = true, next.leader.Enter.Time-d.leader.Enter.Time
	case m.begun && d.created.Frame != 0 && next.created.Frame != 0 && next.first == d.last+1:
		p.Timed, p.Duration = true, next.created.Time-d.created.Time
	}
	p.Timed = p.Timed && p.Duration > 0
}

// end decides how a phase ended. A timeout is silent, but drops a member unless p0 is alone.
func (m *Tokens) end(p *Phase, next *draft, joins []join) {
	d := m.current
	rings := d.ring != nil && next.ring != nil
	var dropped, asked []token.ID
	if rings {
		dropped = without(d.ring, next.ring)
	}
	ring := members{ids: d.ring}
	for _, j := range joins {
		if ring.has(j.origin) {
			asked = append(asked, j.origin)
		}
	}
	length, cover := p.End.Time-p.Start.Time, d.cover(p.End)
	m.period = cmp.Or(d.period(), m.period)
	made := 0 // tokens, if known
	if rings && m.begun {
		made = int(next.first - d.first)
	}
	switch {
	case len(dropped) > 0:
		p.Ending = TimedOut
	case rings && len(d.ring) > 1 && len(asked) == 0, made == 1:
		p.Ending = Completed
	case m.window > 0 && p.Timed:
		// A phase that completes takes at most T, and the drain is about as long again.
		if p.Ending = Completed; length > m.window*9/10 {
			p.Ending = TimedOut
		}
	case m.period > 0 && made > 0 && length > time.Duration(made+1)*m.period:
		p.Ending = TimedOut // p0 had stopped making tokens
	case cover.Frame != 0 && (p.End.Time-cover.Time <= max(3*d.pace(), length/16) || made == 2 && p.End.Time-cover.Time <= length/2):
		p.Ending = Completed
	case d.ring != nil && p.Timed && !m.gappy(p) && d.last > d.first:
		p.Ending = TimedOut
	}
	if p.Ending == TimedOut && p.Timed {
		m.window = p.Duration
	}
	switch {
	case p.Ending == Completed, p.Ending == TimedOut && len(d.ring) == 1:
		p.Removed, m.handedOn = []Removal{}, d.ring
	case p.Ending == TimedOut && rings:
		m.remove(p, next, dropped, asked)
	}
}

// remove lists those that a timeout dropped. One that had asked to join is back in the next ring already.
func (m *Tokens) remove(p *Phase, next *draft, dropped, asked []token.ID) {
	d := m.current
	// A request sent to p0 up to a hop before the phase's first frame can arrive within it. A timeout takes at least 12 hops.
	for _, j := range m.earlier {
		if j.receiver == 0 && p.Start.Time-j.Time <= (p.End.Time-p.Start.Time)/12 {
			asked = append(asked, j.origin)
		}
	}
	if !d.tainted {
		m.tellVariant(next, dropped, asked)
	}
	variant, _ := m.variants.verdict()
	timeout := p.Start.Time + (p.End.Time-p.Start.Time)/2
	// p0 shows that a token arrived by sending it on, unless it was at the hop limit.
	arrived := func(at decode.Mark) bool {
		spent := slices.ContainsFunc(d.trips, func(t *trip) bool { return t.end.Mark == at && m.spent(t) })
		return at.Frame != 0 && at.Time <= timeout && (spent || m.gappy(p))
	}
	p.Removed, m.handedOn = []Removal{}, []token.ID{}
	first, out, back, stamped := true, members{ids: dropped}, members{ids: asked}, members{}
	for _, s := range d.stamps {
		stamped.ids = append(stamped.ids, s.Node)
	}
	for _, id := range d.ring {
		part := d.of(id)
		missed, unheard := id != 0 && !part.ticked && !arrived(part.returned), id != 0 && !part.collected && !arrived(part.routed)
		due := missed && (first || unheard || variant == ChenWelch) || unheard && variant == Nishikawa
		if first = first && !missed; !out.has(id) && (!due || !back.has(id)) {
			m.handedOn = append(m.handedOn, id)
			continue
		}
		if m.gappy(p) && !out.has(id) && (variant != ChenWelch || len(p.Removed) == 0) {
			p.Removed, m.handedOn = nil, nil // it rests on what p0 received, which the capture may lack
			return
		}
		r := Removal{Node: id, LastHeard: m.node(id).Last}
		// It was alive if it forwarded the last token before the timeout, or spoke after that.
		switch last := d.trip(d.last); {
		case r.LastHeard.Time > timeout, len(d.trips) > 1 && last != nil && r.LastHeard.Frame >= last.seen.Frame:
			r.Alive = r.LastHeard
		case len(d.trips) > 1 && last != nil && stamped.has(id):
			r.Alive = last.end.Mark
		default:
			r.Alive = next.of(id).heard
		}
		p.Removed = append(p.Removed, r)
	}
}

// spent reports whether a token ended at the hop limit. Until one has gone far, the highest count is not the limit.
func (m *Tokens) spent(t *trip) bool {
	return t.end.Count == m.hopLimit && int(t.end.Count) >= 2*len(m.current.ring)
}

// gappy reports whether the capture misses hops, so that a hop's absence proves nothing.
func (m *Tokens) gappy(p *Phase) bool {
	return p.MissingHops > 0 || m.summary.MissingHops*100 > m.summary.TokenHops
}

// findLost lists the tokens that stop short of p0 and of the hop limit, while the phase goes on.
func (m *Tokens) findLost(p *Phase) {
	d := m.current
	if m.gappy(p) {
		return
	}
	for _, t := range d.trips {
		outlived := p.Ending == TimedOut || slices.ContainsFunc(d.trips, func(other *trip) bool { return other.seen.Frame > t.end.Frame })
		if t.end.Receiver != 0 && !m.spent(t) && outlived && m.node(t.end.Receiver).Last.Frame != 0 {
			p.Lost = append(p.Lost, t.end)
		}
	}
}
