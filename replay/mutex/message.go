package mutex

import (
	"maps"
	"slices"

	"github.com/willshark/willshark/decode/token"
)

// Message is a token or a join request as nodes handle it. It is indexed by
// node, so that a hop costs the same in a ring of any size.
type Message struct {
	kind   token.Type
	phase  uint16
	origin token.ID
	serial uint32
	hop    uint16

	ring, visit, route []token.ID
	head               int                // no id before ring[head] is missing from visit
	marks              []mark             // by node
	far                map[token.ID]*mark // those of ids too high for marks
}

// denseIDs is how far marks may reach beyond the size of the ring: one high id must not make every hop dear.
const denseIDs = 1024

type mark struct {
	stamp                    uint16
	place                    uint16 // in the ring, from 1
	stamped, visited, routed bool
}

// FromWire returns the message in a TOKEN or a JOIN, and nil for a note.
func FromWire(w *token.Message) *Message {
	if w.Type != token.Token && w.Type != token.Join {
		return nil
	}
	m := newToken(w.Phase, w.Serial, slices.Clone(w.Ring))
	m.kind, m.origin, m.hop = w.Type, w.Origin, w.Hop
	for _, id := range w.Visit {
		m.addVisit(id)
	}
	for _, id := range w.Route {
		m.addRoute(id)
	}
	for _, s := range w.Stamps {
		m.stamp(s.Node, s.Hop)
	}
	return m
}

// newToken shares ring, which nobody may change.
func newToken(phase uint16, serial uint32, ring []token.ID) *Message {
	m := &Message{kind: token.Token, phase: phase, serial: serial, ring: ring}
	if len(ring) > 0 {
		m.marks = make([]mark, min(int(slices.Max(ring))+1, len(ring)+denseIDs))
		m.visit, m.route = make([]token.ID, 0, len(ring)), make([]token.ID, 0, len(ring))
	}
	for i, id := range ring {
		m.edit(id).place = uint16(i + 1)
	}
	return m
}

// Wire returns the message as one hop's datagram.
func (m *Message) Wire(sender, receiver token.ID) *token.Message {
	w := &token.Message{
		Type: m.kind, Sender: sender, Receiver: receiver, Phase: m.phase, Origin: m.origin, Serial: m.serial, Hop: m.hop,
		Ring: slices.Clone(m.ring), Visit: slices.Clone(m.visit), Route: slices.Clone(m.route),
	}
	for id, mark := range m.marks {
		if mark.stamped {
			w.Stamps = append(w.Stamps, token.Stamp{Node: token.ID(id), Hop: mark.stamp})
		}
	}
	if m.far != nil {
		for _, id := range slices.Sorted(maps.Keys(m.far)) {
			if mark := m.far[id]; mark.stamped {
				w.Stamps = append(w.Stamps, token.Stamp{Node: id, Hop: mark.stamp})
			}
		}
	}
	return w
}

// Type tells a token from a join request.
func (m *Message) Type() token.Type { return m.kind }

func (m *Message) of(id token.ID) mark {
	if int(id) < len(m.marks) {
		return m.marks[id]
	}
	if far := m.far[id]; far != nil {
		return *far
	}
	return mark{}
}

func (m *Message) edit(id token.ID) *mark {
	if int(id) >= len(m.ring)+denseIDs {
		if m.far == nil {
			m.far = map[token.ID]*mark{}
		}
		if m.far[id] == nil {
			m.far[id] = &mark{}
		}
		return m.far[id]
	}
	if missing := int(id) + 1 - len(m.marks); missing > 0 {
		m.marks = append(m.marks, make([]mark, missing)...)
	}
	return &m.marks[id]
}

func (m *Message) addVisit(id token.ID) {
	m.edit(id).visited, m.visit = true, append(m.visit, id)
}

func (m *Message) addRoute(id token.ID) {
	if mark := m.edit(id); !mark.routed {
		mark.routed, m.route = true, append(m.route, id)
	}
}

func (m *Message) stamp(id token.ID, hop uint16) {
	mark := m.edit(id)
	mark.stamp, mark.stamped = hop, true
}

// isHead reports whether id is the first in the ring that is missing from the visit list.
func (m *Message) isHead(id token.ID) bool {
	for m.head < len(m.ring) && m.of(m.ring[m.head]).visited {
		m.head++
	}
	return m.head < len(m.ring) && m.ring[m.head] == id
}

// Forward is LRV with a hop limit: it stamps the message as leaving the node
// from, and returns the neighbour least recently visited. False discards it.
func (m *Message) Forward(from token.ID, neighbours []token.ID, limit uint16) (to token.ID, ok bool) {
	if m.hop >= limit || len(neighbours) == 0 { // [P], [O]
		return 0, false
	}
	m.hop++ // [L]
	m.stamp(from, m.hop)
	least := ^uint64(0)
	for _, id := range neighbours {
		// The lowest stamp [L]; then the earliest in the ring, then the lowest id [O].
		// Place 0, no member, wraps round to come last.
		mark := m.of(id)
		least = min(least, uint64(mark.stamp)<<32|uint64(mark.place-1)<<16|uint64(id))
	}
	return token.ID(least), true
}
