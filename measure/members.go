package measure

import (
	"slices"

	"github.com/willshark/willshark/decode/token"
)

// members answers whether a list holds an id, in a time that suits a few questions and thousands alike.
type members struct {
	ids    []token.ID
	asked  int
	sorted []token.ID
}

func (m *members) has(id token.ID) bool {
	const few = 32
	if m.asked++; m.asked <= few || len(m.ids) <= few {
		return slices.Contains(m.ids, id)
	}
	if m.sorted == nil {
		m.sorted = slices.Sorted(slices.Values(m.ids))
	}
	_, found := slices.BinarySearch(m.sorted, id)
	return found
}

// without returns the members of a that b lacks, and never nil.
func without(a, b []token.ID) []token.ID {
	rest := []token.ID{}
	if slices.Equal(a, b) {
		return rest
	}
	others := members{ids: b}
	for _, id := range a {
		if !others.has(id) {
			rest = append(rest, id)
		}
	}
	return rest
}
