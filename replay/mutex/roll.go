package mutex

import (
	"math/bits"
	"slices"

	"github.com/willshark/willshark/decode/token"
)

// Roll is what p0 knows of who is in the ring. Its methods are p0's rules, without its timers.
type Roll struct {
	ring, route           []token.ID
	visited, heard, asked set
}

// NewRoll returns the roll at the start of a phase with the given ring.
func NewRoll(ring []token.ID) *Roll {
	r := &Roll{ring: slices.Clone(ring)}
	r.visited.add(0)
	r.heard.add(0)
	return r
}

// Ask notes a join request, even of a member and while draining [O].
func (r *Roll) Ask(origin token.ID) { r.asked.add(origin) }

// Collect takes the lists of a token that has come back, and reports whether the phase is complete.
func (r *Roll) Collect(visit, route []token.ID) bool {
	r.visited.add(visit...) // [P]
	r.heard.add(route...)
	// [O] The paper always overwrites, so a young token's short route can starve nodes.
	if len(route) >= len(r.route) {
		r.route = append(r.route[:0], route...)
	}
	// [O] Covering, not the paper's equality, so that a corrupt id cannot block.
	return !slices.ContainsFunc(r.ring, func(id token.ID) bool { return !r.visited.has(id) })
}

// Expire is the timeout. It returns the members that it removes, in their order.
func (r *Roll) Expire(variant Variant) (removed []token.ID) {
	var kept []token.ID
	first := true
	for _, id := range r.ring {
		missed := id != 0 && !r.visited.has(id)
		remove := missed // [P]
		if variant == Nishikawa {
			// [P] Only the one that the token waited for, and those that no token met.
			remove = missed && first || id != 0 && !r.heard.has(id)
		}
		if first = first && !missed; remove {
			removed = append(removed, id)
		} else {
			kept = append(kept, id)
		}
	}
	r.ring = kept
	return removed
}

// Next starts a phase, and returns its ring, which the caller must not change.
func (r *Roll) Next() []token.ID {
	var members, placed set
	members.add(r.ring...)
	ring := make([]token.ID, 0, len(r.ring)+1)
	place := func(id token.ID) {
		if !placed.has(id) {
			placed.add(id)
			ring = append(ring, id)
		}
	}
	place(0)
	for _, id := range r.route { // [P] in the order in which a token walked
		if members.has(id) || r.asked.has(id) {
			place(id)
		}
	}
	for _, id := range r.ring { // [O] and the rest
		place(id)
	}
	for i, word := range r.asked {
		for ; word != 0; word &= word - 1 {
			place(token.ID(64*i + bits.TrailingZeros64(word)))
		}
	}
	r.ring, r.route, r.asked, r.visited, r.heard = ring, r.route[:0], r.asked[:0], append(r.visited[:0], 1), append(r.heard[:0], 1)
	return ring
}

// set has a bit for each node.
type set []uint64

func (s set) has(id token.ID) bool { return int(id/64) < len(s) && s[id/64]&(1<<(id%64)) != 0 }

func (s *set) add(ids ...token.ID) {
	for _, id := range ids {
		if missing := int(id/64) + 1 - len(*s); missing > 0 {
			*s = append(*s, make([]uint64, missing)...)
		}
		(*s)[id/64] |= 1 << (id % 64)
	}
}
