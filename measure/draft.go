package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

// draft gathers the messages that claim one phase. It becomes a Phase only if p0 ran it.
type draft struct {
	number uint16
	noted  decode.Mark // its first note
	stays  []*stay
	firsts map[token.ID]*stay // each node's first, once there are many
	leader *stay              // p0's
	// tainted is set if a corrupt token had its number: p0 collects such a one's lists too.
	tainted bool
	walk
}

// stay is an Entry with what its notes say.
type stay struct {
	Entry
	serial   uint32
	from, to time.Duration // on the node's clock
	// overstayed is set if the node sent the admitting token on before it left.
	overstayed bool
	// chain is shared by the entries that tokens put in order; 0 is none.
	chain    int
	compared bool
}

// walk is what the tokens of a draft show.
type walk struct {
	ring        []token.ID
	seen        decode.Mark // the first hop
	created     decode.Mark // the earliest token's first hop
	first, last uint32      // serials
	minted      bool        // p0 was seen to create one of them
	trips       []*trip
	hops        int
	nodes       map[token.ID]*part
	variants    evidence
	stamps      []token.Stamp // of the last token's latest hop
}

// trip is one token.
type trip struct {
	seen   decode.Mark
	minted bool // seen is its first hop
	end    Hop
	hops   int
}

// part is one node's part in a walk.
type part struct {
	heard             decode.Mark // its last hop
	offered, passed   decode.Mark // the first hop to it as the head, and from it with its mark
	offeredAt         uint16      // the hop count of the former
	unmarked          decode.Mark // its last hop before passed
	visited           decode.Mark // the first hop with its mark
	returned, routed  decode.Mark // the first hops to p0 with it in the visit list, and in the route
	ticked, collected bool        // p0 sent on a token with it in the visit list, and in the route
	outOfStep         bool        // it marked a token and kept out of the route
}

func (d *draft) start() decode.Mark {
	if d.noted.Frame != 0 && (d.ring == nil || d.noted.Frame < d.seen.Frame) {
		return d.noted
	}
	return d.seen
}

// vouched reports whether p0 itself was seen to run the phase.
func (d *draft) vouched() bool { return d.leader != nil || d.minted }

func mints(t *token.Message) bool {
	return t.Sender == 0 && t.Hop == 1 && len(t.Visit) == 1 && t.Visit[0] == 0 && len(t.Ring) > 0 && t.Ring[0] == 0
}

func (w *walk) trip(serial uint32) *trip {
	for _, t := range slices.Backward(w.trips) {
		if t.end.Serial == serial {
			return t
		}
	}
	return nil
}

func (w *walk) edit(id token.ID) *part {
	p := w.nodes[id]
	if p == nil {
		p = &part{}
		w.nodes[id] = p
	}
	return p
}

func (w *walk) of(id token.ID) part {
	if p := w.nodes[id]; p != nil {
		return *p
	}
	return part{}
}

// add takes a hop, and reports whether there was room to follow its token.
func (w *walk) add(t *token.Message, at decode.Mark) bool {
	if w.ring == nil {
		*w = walk{ring: append([]token.ID{}, t.Ring...), seen: at, first: t.Serial, last: t.Serial, nodes: map[token.ID]*part{}}
	}
	w.hops++
	if t.Serial < w.first {
		w.first, w.created = t.Serial, decode.Mark{}
	}
	if w.last = max(w.last, t.Serial); mints(t) {
		if w.minted = true; t.Serial == w.first {
			w.created = at
		}
	}
	tr := w.trip(t.Serial)
	if tr == nil {
		if len(w.trips) == maxTrips {
			return false
		}
		tr = &trip{seen: at, minted: mints(t)}
		w.trips = append(w.trips, tr)
	}
	if tr.hops++; t.Hop > tr.end.Count {
		if tr.end = (Hop{at, t.Serial, t.Hop, t.Sender, t.Receiver}); t.Serial == w.last {
			w.stamps = append(w.stamps[:0], t.Stamps...)
		}
	}
	w.readLists(t, at)
	return true
}

func (w *walk) readLists(t *token.Message, at decode.Mark) {
	// Marks are only ever appended, so the new ones are at the end.
	route := members{ids: t.Route}
	for _, id := range slices.Backward(t.Visit) {
		p := w.edit(id)
		if p.visited.Frame != 0 {
			break
		}
		p.visited, p.outOfStep = at, !route.has(id)
	}
	sender := w.edit(t.Sender)
	if sender.heard = at; sender.passed.Frame == 0 {
		if slices.Contains(t.Visit, t.Sender) {
			sender.passed = at
		} else {
			sender.unmarked = at
		}
	}
	if head, found := t.Head(); found && head == t.Receiver {
		if p := w.edit(t.Receiver); p.visited.Frame == 0 || p.offered.Frame == 0 && t.Serial == w.first {
			p.offered, p.offeredAt = at, t.Hop
		}
	}
	switch {
	case t.Receiver == 0:
		for _, id := range t.Visit {
			p := w.edit(id)
			p.returned = cmp.Or(p.returned, at)
		}
		for _, id := range t.Route {
			p := w.edit(id)
			p.routed = cmp.Or(p.routed, at)
		}
	case t.Sender == 0:
		for _, id := range t.Visit {
			w.edit(id).ticked = true
		}
		for _, id := range t.Route {
			w.edit(id).collected = true
		}
	}
	switch routed := slices.Contains(t.Route, t.Sender); {
	case t.Sender == 0:
	case !routed:
		w.variants.add(Nishikawa, at, "a node forwarded a token without adding itself to the route")
	case !slices.Contains(t.Ring, t.Sender):
		w.variants.add(ChenWelch, at, "a node outside the ring added itself to the route")
	}
}

// cover returns the last hop to p0 before end, if every member's mark went back to it.
func (w *walk) cover(end decode.Mark) (at decode.Mark) {
	for _, id := range w.ring {
		returned := w.of(id).returned
		if returned.Frame == 0 {
			return decode.Mark{}
		}
		at = later(at, returned)
	}
	for _, t := range w.trips {
		if t.end.Receiver == 0 && t.end.Frame < end.Frame {
			at = later(at, t.end.Mark)
		}
	}
	return at
}

// period returns the time between the last two tokens, or 0. The first leaves later, after p0's stay.
func (w *walk) period() time.Duration {
	a, b := w.trip(w.last-1), w.trip(w.last)
	if a == nil || b == nil || !a.minted || !b.minted || w.last-1 == w.first {
		return 0
	}
	return max(0, b.seen.Time-a.seen.Time)
}

// pace returns the mean time of a hop, or 0.
func (w *walk) pace() time.Duration {
	var total, hops time.Duration
	for _, t := range w.trips {
		total, hops = total+t.end.Time-t.seen.Time, hops+time.Duration(t.hops-1)
	}
	return total / max(1, hops)
}

func (w *walk) missingHops() (n int) {
	for _, t := range w.trips {
		n += max(0, int(t.end.Count)-t.hops)
	}
	return n
}

// weight is roughly the memory that a draft takes, in units of one node's part.
func (d *draft) weight() int { return len(d.nodes) + len(d.stays) + (len(d.ring)+2*len(d.stamps))/64 }

func (d *draft) addStay(s *stay) {
	const few = 32
	if d.stays = append(d.stays, s); len(d.stays) == few {
		d.firsts = map[token.ID]*stay{}
		for _, s := range slices.Backward(d.stays) {
			d.firsts[s.Node] = s
		}
	} else if d.firsts != nil && d.firsts[s.Node] == nil {
		d.firsts[s.Node] = s
	}
}

func (d *draft) stayOf(id token.ID) *stay {
	if d.firsts != nil {
		return d.firsts[id]
	}
	if i := slices.IndexFunc(d.stays, func(s *stay) bool { return s.Node == id }); i >= 0 {
		return d.stays[i]
	}
	return nil
}
