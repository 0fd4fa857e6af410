package measure

import (
	"cmp"
	"slices"
)

// registry holds each node's latest registration. It is kept in order, since
// sorting a large fleet for every will would cost more than all else.
type registry struct {
	byNode map[string]*entry
	sorted []*entry // as of the last table
	moved  []*entry // since then
}

type entry struct {
	Registration
	moved, gone bool
}

// set reports whether there was room.
func (r *registry) set(latest Registration) bool {
	e := r.byNode[latest.Node]
	if e == nil {
		if len(r.byNode) == maxNodes {
			return false
		}
		e = &entry{}
		r.byNode[latest.Node] = e
	}
	if e.Registration = latest; !e.moved {
		e.moved, r.moved = true, append(r.moved, e)
	}
	if len(r.moved) > 2*maxNodes {
		r.sort() // which drops those that are gone
	}
	return true
}

func (r *registry) remove(node string) {
	if e := r.byNode[node]; e != nil {
		e.gone = true
		delete(r.byNode, node)
	}
}

func lowerRTT(a, b *entry) int {
	if a.RTT != b.RTT {
		return cmp.Compare(a.RTT, b.RTT)
	}
	return cmp.Compare(a.Node, b.Node)
}

func (r *registry) sort() {
	r.sorted = slices.DeleteFunc(r.sorted, func(e *entry) bool { return e.moved || e.gone })
	for _, e := range r.moved {
		if e.moved = false; !e.gone {
			i, _ := slices.BinarySearchFunc(r.sorted, e, lowerRTT)
			r.sorted = slices.Insert(r.sorted, i, e)
		}
	}
	r.moved = r.moved[:0]
}

// table returns the lowest maxParties, lowest first.
func (r *registry) table() []Registration {
	r.sort()
	table := make([]Registration, min(len(r.sorted), maxParties))
	for i := range table {
		table[i] = r.sorted[i].Registration
	}
	return table
}
