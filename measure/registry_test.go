package measure

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestRegistryIsASortedTable(t *testing.T) {
	random, r, plain := rand.New(rand.NewPCG(1, 2)), registry{byNode: map[string]*entry{}}, map[string]Registration{}
	for range 5000 {
		switch node := fmt.Sprint(random.IntN(20)); random.IntN(4) {
		case 0:
			r.remove(node)
			delete(plain, node)
		case 1:
			want := slices.SortedFunc(maps.Values(plain), func(a, b Registration) int { return cmp.Or(int(a.RTT-b.RTT), cmp.Compare(a.Node, b.Node)) })
			if got := r.table(); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		default:
			plain[node] = Registration{Node: node, RTT: time.Duration(random.IntN(9))}
			r.set(plain[node])
		}
	}
}

func TestAFullRegistryStillTakesNewValues(t *testing.T) {
	r := registry{byNode: map[string]*entry{}}
	for i := range maxNodes {
		r.set(Registration{Node: fmt.Sprint(i), RTT: time.Duration(10 + i)})
	}
	if r.set(Registration{Node: "late"}) || !r.set(Registration{Node: "9000", RTT: 1}) || r.table()[0].Node != "9000" {
		t.Errorf("the lowest is %v", r.table()[0])
	}
}
