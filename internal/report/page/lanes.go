package page

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode/arbiter"
)

const (
	maxLanes = 2048
	maxSpans = 500_000 // in one chart
)

// span is a stretch of a lane, or a point if its look has a marker.
type span struct {
	from, to    float64
	first, last int // frames; 0 is none
	text        string
}

// lane holds a track of spans for each look.
type lane struct {
	name   string
	tracks map[*look][]span
}

func newLane(name string) *lane { return &lane{name, map[*look][]span{}} }

func (l *lane) size() (spans int) {
	for _, track := range l.tracks {
		spans += len(track)
	}
	return spans
}

// chart is lanes over one horizontal scale.
type chart struct {
	head  []*lane // about the whole run; they come first
	lanes map[string]*lane
	spans int
	// Once a bound is reached the chart is only true before cutAt, or lacks lanes.
	cut, crowded bool
	cutAt        float64
}

func newChart(head ...*lane) *chart { return &chart{head: head, lanes: map[string]*lane{}} }

// lane returns a node's lane, which past the bound is one that is never drawn.
func (c *chart) lane(name string) *lane {
	l := c.lanes[name]
	if l == nil {
		if l = newLane(name); len(c.lanes) < maxLanes {
			c.lanes[name] = l
		} else {
			c.crowded = true
		}
	}
	return l
}

func (c *chart) add(l *lane, as *look, s span) {
	if c.spans >= maxSpans && !c.cut {
		c.cut, c.cutAt = true, s.to
	}
	// A span is added when it ends, so some that come after the cut began before it.
	if c.cut && (s.from >= c.cutAt || c.spans >= 2*maxSpans) {
		return
	}
	c.spans++
	l.tracks[as] = append(l.tracks[as], s)
}

// extend is add, but joins a span to one that ends where it begins.
func (c *chart) extend(l *lane, as *look, s span) {
	if track := l.tracks[as]; len(track) > 0 && track[len(track)-1].to == s.from {
		track[len(track)-1].to, track[len(track)-1].last = s.to, s.last
		return
	}
	c.add(l, as, s)
}

// pick returns at most n lanes in the order of their names, preferring those with the most spans.
func (c *chart) pick(n int) []*lane {
	byName := func(a, b *lane) int {
		if strings.Trim(a.name+b.name, "0123456789") == "" {
			return cmp.Or(cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
		}
		return arbiter.CompareNames(a.name, b.name)
	}
	all := slices.SortedFunc(maps.Values(c.lanes), byName)
	slices.SortStableFunc(all, func(a, b *lane) int { return cmp.Compare(b.size(), a.size()) })
	return slices.SortedFunc(slices.Values(all[:min(n, len(all))]), byName)
}

// without returns the parts of spans that no hole covers.
func without(spans, holes []span) (rest []span) {
	byStart := func(a, b span) int { return cmp.Compare(a.from, b.from) }
	holes = slices.SortedFunc(slices.Values(holes), byStart)
	for _, s := range slices.SortedFunc(slices.Values(spans), byStart) {
		for len(holes) > 0 && holes[0].to <= s.from {
			holes = holes[1:]
		}
		for _, h := range holes {
			if h.from >= s.to {
				break
			}
			if h.from > s.from {
				rest = append(rest, span{from: s.from, to: h.from, first: s.first, last: h.first})
			}
			if h.to > s.from {
				s.from, s.first = h.to, h.last
			}
		}
		if s.to > s.from {
			rest = append(rest, s)
		}
	}
	return rest
}
