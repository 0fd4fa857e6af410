package measure

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

const (
	// hold is how long a phase stays open after the next has begun. It covers
	// reordering, and a token that waited a second for ARP.
	hold  = 2 * time.Second
	never = time.Duration(math.MaxInt64)

	maxDrafts = 256     // beyond it phases are closed sooner
	maxWeight = 1 << 17 // likewise: the nodes and entries in all of them
	maxTrips  = 256     // in one phase
	maxStays  = 1 << 13 // in one phase
	maxJoins  = 1 << 16 // hops in the open phases
)

// Tokens finds the phases of token mutual exclusion in a stream of events.
type Tokens struct {
	emit func(Phase)

	current *draft   // the oldest phase that is still open
	drafts  []*draft // all others, as they appeared
	strays  []*draft // rejected since the last phase was emitted
	joins   []join
	intake  int           // ids read since the drafts were last weighed
	due     time.Duration // when settle can next do something
	latest  map[token.ID]*stay

	past
	nodes   map[token.ID]*record
	summary TokenSummary
}

// past is what the phases so far have taught.
type past struct {
	ring      []token.ID    // the last that was known
	handedOn  []token.ID    // the members that the last phase left; nil if unknown
	begun     bool          // the current phase's first token was captured
	window    time.Duration // the length of a phase that times out, or 0
	period    time.Duration // between two tokens of a phase, or 0
	section   time.Duration // the shortest stay, or 0
	highest   uint16        // phase number
	hopLimit  uint16        // the highest hop count
	corrupt   bool          // a token was seen that p0 did not make
	chain     int
	recent    []*stay // those that a later stay may overlap
	inOrder   bool    // the last phase's clocks agreed with its ring
	variants  evidence
	returning decode.Mark // the hop that completed the last phase
	earlier   []join      // the last phase's
}

// join is one hop of a request.
type join struct {
	decode.Mark
	origin, sender, receiver token.ID
	serial                   uint32
}

// NewTokens returns an analyser that calls emit for each phase, two seconds after it ends.
func NewTokens(emit func(Phase)) *Tokens {
	return &Tokens{emit: emit, due: never, latest: map[token.ID]*stay{}, nodes: map[token.ID]*record{}, past: past{chain: 1}}
}

// Observe takes the next event.
func (m *Tokens) Observe(e *decode.Event) {
	if e.Frame.Time >= m.due {
		m.settle(e.Frame.Time)
	}
	t := e.Token
	if t == nil || e.Repeat {
		return
	}
	at, s := e.Mark(), &m.summary
	s.First, s.Last = cmp.Or(s.First, at), at
	switch t.Type {
	case token.Token:
		s.TokenHops++
		m.token(t, at)
	case token.Join:
		if s.JoinHops++; m.room(len(m.joins), maxJoins, "hops of join requests") {
			m.joins = append(m.joins, join{at, t.Origin, t.Sender, t.Receiver, t.Serial})
		}
	default:
		s.Notes++
		m.note(t, at)
	}
	if m.intake += 1 + len(t.Visit) + len(t.Route); len(m.drafts) > maxDrafts || m.intake > maxWeight/8 {
		if m.intake = 0; exceeds(m.drafts, 1) {
			m.settle(at.Time)
		}
	}
}

// exceeds reports whether drafts take more than one part in so many of what they may.
func exceeds(drafts []*draft, parts int) bool {
	weight := 0
	for _, d := range drafts {
		weight += d.weight()
	}
	return len(drafts) > maxDrafts/parts || weight > maxWeight/parts
}

// Flush ends the input.
func (m *Tokens) Flush() {
	m.settle(never)
	if m.current == nil {
		m.adopt(m.likeliest())
		m.settle(never)
	}
	m.strays, m.drafts = append(m.strays, m.drafts...), nil
	if m.current != nil {
		m.close(nil)
	} else {
		m.hear(&Phase{})
		m.takeStrays()
	}
	m.current = nil
}

func (m *Tokens) room(size, limit int, what string) bool {
	if size >= limit {
		(*limits)(&m.summary.Limits).reach(limit, what+" in a phase; the rest are left out of it")
	}
	return size < limit
}

// find returns the newest open draft of a number that fits.
func (m *Tokens) find(number uint16, fits func(d *draft, newer []*draft) bool) *draft {
	afresh := false // p0 has started since, so its earlier phases only look the same
	for i, d := range slices.Backward(m.drafts) {
		if d.number == number && (!afresh || !d.vouched()) && fits(d, m.drafts[i+1:]) {
			return d
		}
		afresh = afresh || d.leader != nil && d.leader.serial == 1 || d.minted && d.first == 1
	}
	if d := m.current; d != nil && d.number == number && !afresh && fits(d, m.drafts) {
		return d
	}
	return nil
}

func (m *Tokens) open(number uint16) *draft {
	d := &draft{number: number}
	m.drafts = append(m.drafts, d)
	return d
}

func (m *Tokens) token(t *token.Message, at decode.Mark) {
	d := m.find(t.Phase, func(d *draft, _ []*draft) bool {
		return d.trip(t.Serial) != nil && (d.minted || !mints(t) || slices.Equal(d.ring, t.Ring))
	})
	if d == nil || mints(t) {
		d, m.due = cmp.Or(d, m.home(t)), min(m.due, at.Time+hold/2)
	}
	if d == nil {
		d = m.open(t.Phase)
	}
	if !d.add(t, at) {
		m.room(maxTrips, maxTrips, "tokens")
	}
}

// home returns the draft to which a new token belongs, or nil.
func (m *Tokens) home(t *token.Message) *draft {
	d := m.find(t.Phase, func(d *draft, newer []*draft) bool {
		if d.ring == nil {
			return !overtaken(d, newer, t.Serial)
		}
		near := int64(t.Serial) >= int64(d.first)-tokensPerPhase && int64(t.Serial) <= int64(d.last)+tokensPerPhase
		return near && (d.minted || !mints(t) || t.Serial > d.last) && slices.Equal(d.ring, t.Ring) && !overtaken(d, newer, t.Serial)
	})
	if d != nil || !mints(t) {
		return d
	}
	// A corrupt token may have taken the place of p0's own.
	if d = m.find(t.Phase, func(d *draft, _ []*draft) bool { return d.leader != nil && !d.minted && d.ring != nil }); d != nil {
		m.strays, d.walk = append(m.strays, &draft{number: d.number, walk: d.walk}), walk{}
	}
	return d
}

// overtaken reports whether other phases came between a draft and a serial, so that the number has wrapped.
func overtaken(d *draft, newer []*draft, serial uint32) bool {
	between := 0
	for _, n := range newer {
		if n.ring != nil && n.first < serial && (d.ring == nil && n.vouched() || d.ring != nil && n.first > d.last) {
			between++
		}
	}
	return between >= 2
}

func (m *Tokens) note(t *token.Message, at decode.Mark) {
	s := m.latest[t.Sender]
	if s == nil || s.serial != t.Serial || s.Enter.Frame != 0 && s.Leave.Frame != 0 {
		if s = m.stay(t, at); s == nil {
			return
		}
		m.latest[t.Sender] = s
	}
	clock := time.Duration(t.Clock)
	if t.Type == token.Enter {
		s.Enter, s.from = at, clock
	} else {
		s.Leave, s.to = at, clock
	}
}

// stay returns the stay to which a note belongs, which is new unless notes were reordered.
func (m *Tokens) stay(t *token.Message, at decode.Mark) (s *stay) {
	d := m.find(t.Phase, func(d *draft, newer []*draft) bool {
		if s = d.stayOf(t.Sender); s != nil && s.serial == t.Serial {
			return true
		}
		// Unless the numbers have wrapped, a node that enters an old phase does so for the first time.
		first := s == nil && t.Sender != 0
		s = nil
		return first || len(newer) < 3 || !slices.ContainsFunc(newer, (*draft).vouched) && d.vouched()
	})
	if s != nil {
		return s
	}
	if d == nil || t.Sender == 0 && d.leader == nil && !m.genuine(d) {
		d = m.open(t.Phase)
	}
	if !m.room(len(d.stays), maxStays, "entries") {
		return nil
	}
	s = &stay{Entry: Entry{Node: t.Sender}, serial: t.Serial}
	if len(d.stays) == 0 || t.Sender == 0 {
		m.due = min(m.due, at.Time+hold/2)
	}
	d.addStay(s)
	if d.noted = cmp.Or(d.noted, at); t.Sender == 0 && d.leader == nil {
		d.leader = s
	}
	return s
}
