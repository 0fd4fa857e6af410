package manet

import (
	"slices"

	"github.com/willshark/willshark/decode/token"
)

const (
	// drift is the farthest that a node moves between two surveys. It affects only speed.
	drift = 4
	// slack covers rounding in the bounds.
	slack = 1e-6
)

// graph is the unit disk graph of the nodes that are switched on. Nodes move
// slowly, so a survey now and then settles most pairs until the next, and only
// those near the edge of each other's reach are measured for every hop.
type graph struct {
	walkers []walker
	present []token.ID
	period  int

	until   int // the survey holds before this round
	surveys int
	sights  []sight // one for each node present
	circles []circle
}

type sight struct {
	at   point
	roam float64
	id   token.ID
}

// circle is what one node's neighbours can be while a survey holds.
type circle struct {
	survey  int
	near    []token.ID
	certain int // so many at the start of near stay in reach
	edge    []token.ID
	sight   int
}

func newGraph(c *Config) *graph {
	g := &graph{walkers: make([]walker, c.Nodes), circles: make([]circle, c.Nodes), period: never}
	if c.Speed > 0 {
		g.period = int(min(never, 1+drift/c.Speed))
	}
	rng := stream(c.Seed, forPlaces)
	for id := range g.walkers {
		at := randomPoint(rng, c.Field)
		for c.Connected && id > 0 && !slices.ContainsFunc(g.walkers[:id], func(w walker) bool { return w.from.reaches(at) }) {
			at = randomPoint(rng, c.Field)
		}
		g.walkers[id] = walker{from: at, rng: stream(c.Seed, forWalks+id), config: c}
	}
	return g
}

func (g *graph) add(id token.ID) { g.present, g.until = append(g.present, id), 0 }

func (g *graph) remove(id token.ID) {
	g.present, g.until = slices.DeleteFunc(g.present, func(other token.ID) bool { return other == id }), 0
}

// neighbours returns the nodes in reach of id in round r. The list lasts until the next call.
func (g *graph) neighbours(id token.ID, r int) []token.ID {
	if r >= g.until {
		g.survey(r)
	}
	c := &g.circles[id]
	if c.survey != g.surveys {
		g.sort(c)
	}
	near := c.near[:c.certain]
	if len(c.edge) > 0 {
		here := g.walkers[id].at(r)
		for _, other := range c.edge {
			if here.reaches(g.walkers[other].at(r)) {
				near = append(near, other)
			}
		}
	}
	return near
}

func (g *graph) survey(r int) {
	g.surveys++
	g.until, g.sights = r+g.period, g.sights[:0]
	for i, id := range g.present {
		w := &g.walkers[id]
		at := w.at(r)
		g.sights = append(g.sights, sight{at, w.roam(r, g.until-1) + slack, id})
		g.circles[id].sight = i
	}
}

// sort divides the other nodes into those certainly in reach, those at the edge, and the rest.
func (g *graph) sort(c *circle) {
	self := g.sights[c.sight]
	near, edge := slices.Grow(c.near[:0], len(g.sights)), c.edge[:0]
	for _, other := range g.sights {
		square, play := self.at.squareTo(other.at), self.roam+other.roam
		switch outer, inner := radius+play, radius-play; {
		case square > outer*outer || other.id == self.id:
		case square < inner*inner:
			near = append(near, other.id)
		default:
			edge = append(edge, other.id)
		}
	}
	c.survey, c.near, c.certain, c.edge = g.surveys, near, len(near), edge
}
