package measure

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

// TokenNode is one node's share of the critical section.
type TokenNode struct {
	ID token.ID
	// First is the first frame that shows it, and Last the last that shows it at work.
	First, Last decode.Mark
	// Entries counts them all, and Derived those without a note.
	Entries, Derived int
	Removals         int
	// Gone is set if it fell silent for good, outside the ring. Its time in operation then ends at Last.
	Gone bool

	// Operating is its time in operation, and Counted its entries in that time.
	// Both leave out the stretches in which the capture misses phases.
	Operating time.Duration
	Counted   int
	// Unheard is the part of Operating from falling silent and being dropped to
	// being heard again. It was then out of reach, or not in operation at all.
	Unheard time.Duration
}

// Wait returns the mean waiting time as Nishikawa et al. define it: time in operation divided by entries.
func (n *TokenNode) Wait() (time.Duration, bool) {
	if n.Counted == 0 || n.Operating <= 0 {
		return 0, false
	}
	return n.Operating / time.Duration(n.Counted), true
}

// TokenSummary is a whole run.
type TokenSummary struct {
	First, Last decode.Mark // its first and last message
	// Variant is "" if there is no sign of either, or signs of both.
	Variant Variant
	Signs   []Sign

	Phases, Timeouts, MissedPhases int
	TokenHops, JoinHops, Notes     int
	StrayHops                      int           // of TokenHops, those of stale or corrupt tokens
	MissingHops                    int           // as in Phase
	Blind                          time.Duration // left out of every node's Operating
	Nodes                          []TokenNode   // by id
	Limits                         []string      // the bounds that were reached
}

// Fairness returns the mean of the nodes' waiting times, that of the worst 5% of them, and who those are.
// A node that never entered has no waiting time, and is in neither.
func (s *TokenSummary) Fairness() (mean, worstMean time.Duration, worst []token.ID) {
	wait := func(n TokenNode) time.Duration {
		w, _ := n.Wait()
		return w
	}
	nodes := slices.DeleteFunc(slices.Clone(s.Nodes), func(n TokenNode) bool { return wait(n) == 0 })
	if len(nodes) == 0 {
		return 0, 0, nil
	}
	slices.SortStableFunc(nodes, func(a, b TokenNode) int { return cmp.Compare(wait(b), wait(a)) })
	for i, n := range nodes {
		if mean += wait(n); i*20 < len(nodes) {
			worstMean, worst = mean, append(worst, n.ID)
		}
	}
	return mean / time.Duration(len(nodes)), worstMean / time.Duration(len(worst)), worst
}

// record is a TokenNode in the making.
type record struct {
	TokenNode
	serial      uint32        // of its last entry
	request     uint32        // of its last request
	since       time.Duration // in operation
	blindBefore time.Duration // the summary's Blind at First
	blindAtLast time.Duration
	out, silent bool // not in the ring; and not heard since it was dropped
}

func (m *Tokens) node(id token.ID) *record {
	r := m.nodes[id]
	if r == nil {
		r = &record{TokenNode: TokenNode{ID: id}, out: true}
		m.nodes[id] = r
	}
	return r
}

func (m *Tokens) sight(id token.ID, at decode.Mark) *record {
	r := m.node(id)
	if r.First.Frame == 0 || at.Frame < r.First.Frame {
		r.First, r.blindBefore = at, m.summary.Blind
	}
	return r
}

func (m *Tokens) heard(id token.ID, at decode.Mark) {
	if at.Frame == 0 {
		return
	}
	if r := m.sight(id, at); at.Frame > r.Last.Frame {
		if r.silent {
			r.Unheard += max(0, at.Time-cmp.Or(r.Last, r.First).Time-(m.summary.Blind-r.blindAtLast))
		}
		r.Last, r.silent, r.blindAtLast = at, false, m.summary.Blind
	}
}

func (m *Tokens) hearAll(d *draft) {
	for id, part := range d.nodes {
		m.heard(id, part.heard)
	}
	for _, s := range d.stays {
		m.heard(s.Node, s.Enter)
		m.heard(s.Node, s.Leave)
	}
}

// hear notes who spoke during a phase, and returns its join hops.
func (m *Tokens) hear(p *Phase) []join {
	n := slices.IndexFunc(m.joins, func(j join) bool { return p.End.Frame != 0 && j.Frame > p.End.Frame })
	if n < 0 {
		n = len(m.joins)
	}
	joins := m.joins[:n]
	m.joins = m.joins[n:]
	for _, j := range joins {
		if r := m.node(j.origin); r.request != j.serial {
			r.request, p.Requests = j.serial, append(p.Requests, Request{j.Mark, j.origin})
			m.heard(j.origin, j.Mark)
		}
		m.heard(j.sender, j.Mark)
	}
	if d := m.current; d != nil {
		m.hearAll(d)
		for id, part := range d.nodes {
			if part.heard.Frame == 0 {
				m.heard(id, part.visited)
			}
		}
	}
	return joins
}

// takeStrays counts the rejected drafts, and returns their stays.
func (m *Tokens) takeStrays() (stays []*stay) {
	for _, d := range m.strays {
		m.summary.StrayHops += d.hops
		stale := m.current != nil && m.steps(d, m.current) > 0
		m.corrupt = m.corrupt || !stale && d.ring != nil
		if m.current != nil && d.number == m.current.number {
			m.current.tainted = true
		}
		m.hearAll(d)
		for _, s := range d.stays {
			r := m.node(s.Node)
			r.Entries, r.Counted, r.serial = r.Entries+1, r.Counted+1, max(r.serial, s.serial)
		}
		stays = append(stays, d.stays...)
	}
	m.strays = nil
	return stays
}

// account adds a finished phase to the totals.
func (m *Tokens) account(p *Phase) {
	s := &m.summary
	blind := p.End.Frame != 0 && (p.Missed > 0 || p.Ring == nil && p.Ending != TimedOut && len(p.Entries) < 2)
	if p.Ring != nil {
		for _, id := range m.ring {
			m.nodes[id].out = true
		}
		m.ring = p.Ring
	}
	for _, id := range p.Ring {
		r := m.sight(id, p.RingAt)
		if r.out = false; s.Phases == 0 {
			r.since = s.First.Time
		}
	}
	for _, e := range p.Entries {
		r := m.sight(e.Node, e.At())
		if r.Entries++; e.Derived {
			r.Derived++
			m.heard(e.Node, cmp.Or(e.Leave, e.At()))
		}
		if !blind {
			r.Counted++
		}
	}
	for _, removal := range p.Removed {
		r := m.node(removal.Node)
		r.Removals, r.out, r.silent = r.Removals+1, true, removal.Alive.Frame == 0
	}
	if s.Phases, s.MissedPhases, s.MissingHops = s.Phases+1, s.MissedPhases+p.Missed, s.MissingHops+p.MissingHops; p.Ending == TimedOut {
		s.Timeouts++
	}
	if blind {
		s.Blind += max(0, p.End.Time-p.Start.Time)
	}
}

// Summary describes the run. Call it after Flush.
func (m *Tokens) Summary() TokenSummary {
	s := m.summary
	s.Variant, s.Signs = m.variants.verdict()
	for _, id := range slices.Sorted(maps.Keys(m.nodes)) {
		r := m.nodes[id]
		if r.First.Frame == 0 {
			continue
		}
		n, last := r.TokenNode, cmp.Or(r.Last, r.First)
		// A live node outside the ring asks to join every 2W.
		n.Gone = r.out && (r.silent || m.window > 0 && s.Last.Time-last.Time > 3*m.window)
		end := s.Last.Time - s.Blind
		if n.Gone {
			end = last.Time - r.blindAtLast
		}
		n.Operating = max(0, end-(cmp.Or(r.since, r.First.Time)-r.blindBefore))
		s.Nodes = append(s.Nodes, n)
	}
	return s
}
