package infer

import (
	"maps"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode/arbiter"
)

// Result is the best reading of the evidence.
type Result struct {
	Profile arbiter.Profile
	// Confirmed means that an announcement was seen to answer a will.
	Confirmed bool
	// Partial means that there is an election, but its will or announcement has not shown yet.
	Partial bool
	Doubts  []string
}

// Roles counts the kinds of message that a profile knows.
func Roles(p arbiter.Profile) int {
	kinds := map[arbiter.Kind]bool{}
	for kind := range p.Patterns() {
		kinds[kind] = true
	}
	return len(kinds)
}

// Infer returns the naming under which the most roles are filled.
func (v *Evidence) Infer() Result {
	v.changed = false
	v.read()
	var best *casting
	for n := range v.namings() {
		c := v.cast(n)
		if _, err := arbiter.NewCodec(c.Profile); err == nil && (best == nil || c.better(best)) {
			best = c
		}
		if best != nil && best.Confirmed && !best.guessed && len(best.Profile.Register) > 0 && best.rttFit < goodFit {
			break
		}
	}
	if best != nil && best.election() {
		best.Partial = len(best.Profile.Will) == 0 || len(best.Profile.Announce) == 0
		return best.Result
	}
	return Result{Profile: v.conventions()}
}

// conventions joins the built-in availability profiles that the traffic uses.
func (v *Evidence) conventions() arbiter.Profile {
	var wills, births []*sample
	wills = append(append(wills, v.orphans...), v.retained...)
	births = append(births, v.retained...)
	for _, c := range v.order {
		if c.will != nil {
			wills = append(wills, c.will)
		}
		for _, s := range c.streams {
			births = append(births, s.samples[0])
		}
	}
	var joined arbiter.Profile
	var names []string
	for _, p := range arbiter.Builtins() {
		uses := func(patterns []arbiter.Pattern, samples []*sample) bool {
			return slices.ContainsFunc(patterns, func(p arbiter.Pattern) bool { return count(p, samples) > 0 })
		}
		known := slices.ContainsFunc(joined.Will, func(w arbiter.Pattern) bool { return w.Topic == p.Will[0].Topic })
		if len(p.Online) > 0 && !known && (uses(p.Will, wills) || uses(p.Online, births)) {
			joined.Will, joined.Online = append(joined.Will, p.Will...), append(joined.Online, p.Online...)
			names = append(names, p.Name)
		}
	}
	joined.Name = strings.Join(names, ", ")
	return joined
}

// group is the samples that share a shape, in time order.
type group struct {
	shape   shape
	fine    bool
	samples []*sample
	streams map[*stream]bool
}

// casting gives out the roles under one naming.
type casting struct {
	Result
	v      *Evidence
	names  naming
	nodes  map[string]bool
	groups []*group
	fired  []firing
	rttFit float64
	// guessed means that the will names nobody who was seen.
	guessed bool

	published []*sample // by any client
	wills     []*sample
	taken     map[*sample]bool
}

func (v *Evidence) cast(n naming) *casting {
	c := &casting{v: v, names: n, nodes: n.nodes(), taken: map[*sample]bool{}}
	for _, from := range v.order {
		for _, s := range from.streams {
			c.published = append(c.published, s.samples...)
		}
	}
	slices.SortStableFunc(c.published, func(a, b *sample) int { return int(min(max(a.time-b.time, -1), 1)) })
	c.groups = append(c.group(false), c.group(true)...)
	c.castProbe()
	c.castRegister()
	c.castWill()
	c.castAnnounce()
	return c
}

func (c *casting) group(fine bool) (groups []*group) {
	byKey := map[string]*group{}
	for _, s := range c.published {
		from := s.stream.from
		if c.names[from] == "" {
			continue
		}
		sh := shapeOf(s, c.names[from], from, fine)
		g := byKey[sh.key()]
		if g == nil {
			g = &group{shape: sh, fine: fine, streams: map[*stream]bool{}}
			byKey[sh.key()], groups = g, append(groups, g)
		}
		g.samples, g.streams[s.stream] = append(g.samples, s), true
	}
	return groups
}

// publishers returns the nodes that send a group, and how many messages it has in all.
func (c *casting) publishers(g *group) (nodes map[string]bool, messages int) {
	nodes = map[string]bool{}
	share := 0.0 // a sample stands for its part of a stream
	for _, s := range g.samples {
		nodes[c.names[s.stream.from]] = true
		share += float64(s.stream.count) / float64(len(s.stream.samples))
	}
	return nodes, int(share + 0.5)
}

// broadcast reports whether other nodes are sent the group's messages.
func (c *casting) broadcast(g *group) bool {
	for s := range g.streams {
		for hearer := range maps.Keys(s.heardBy) {
			if name := c.names[hearer]; name != "" && name != c.names[s.from] {
				return true
			}
		}
	}
	return false
}

// alone reports whether a group's sender hears it, and no other node was alive to.
func (c *casting) alone(g *group) bool {
	first := g.samples[0].stream.samples[0]
	for from, name := range c.names {
		if name != c.names[first.stream.from] && from.first < first.time && first.time < from.last {
			return false
		}
	}
	return first.stream.echoed && len(c.fired) > 0 && c.fired[0].time <= first.time
}

// outside returns every sample that is not in own.
func (c *casting) outside(own []*sample) []*sample {
	mine := map[*sample]bool{}
	for _, s := range own {
		mine[s] = true
	}
	return slices.DeleteFunc(slices.Concat(c.published, c.wills), func(s *sample) bool { return mine[s] })
}

// take marks what a pattern matches as spoken for.
func (c *casting) take(p arbiter.Pattern) {
	m, _ := compile(p)
	for _, s := range c.published {
		if _, ok := m.match(s); ok {
			c.taken[s] = true
		}
	}
}

// election tells an election from a fleet that merely shares readings.
func (c *casting) election() bool {
	p := &c.Profile
	return c.Confirmed || len(p.Register) > 0 && (len(p.Probe) > 0 || len(p.Announce) > 0 && len(p.Will) > 0)
}

func (c *casting) better(other *casting) bool {
	score := func(c *casting) int {
		n := 2 * Roles(c.Profile)
		if c.Confirmed {
			n += 3
		}
		if c.guessed {
			n--
		}
		return n
	}
	return score(c) > score(other)
}
