package manet

import (
	"cmp"
	"slices"

	"github.com/willshark/willshark/decode/token"
)

// life is the rounds in which a node runs: from the first, and before the second.
type life struct{ from, until int }

func lives(c *Config) []life {
	rng := stream(c.Seed, forLives)
	// Planned events leave time to see the ring before them, and its repair after.
	midRun := func() int { return 1 + c.Rounds/10 + rng.IntN(1+c.Rounds/2) }
	all, members := make([]life, c.Nodes), c.Nodes-c.Joins
	all[0].until = c.Rounds
	for id := 1; id < c.Nodes; id++ {
		if id >= members {
			all[id].from = min(c.Rounds, midRun())
		}
		all[id].until = min(c.Rounds, all[id].from+1+failures(rng, c.DepartureRate))
	}
	for _, i := range rng.Perm(members - 1)[:c.Departures] {
		all[i+1].until = min(all[i+1].until, midRun())
	}
	return all
}

// change is a late arrival or a departure.
type change struct {
	round   int
	node    token.ID
	arrives bool
}

// changes lists them in order, with one at the end that never comes.
func changes(lives []life) []change {
	all := []change{{round: never}}
	for id, l := range lives {
		if l.from > 0 {
			all = append(all, change{l.from, token.ID(id), true})
		}
		all = append(all, change{l.until, token.ID(id), false})
	}
	slices.SortStableFunc(all, func(a, b change) int { return cmp.Compare(a.round, b.round) })
	return all
}
