package infer

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/internal/template"
)

// A misfit is a natural logarithm: 1 is a factor of e between a number and the RTT on the wire.
const (
	goodFit = 4
	// closeCall is the difference in misfit below which two numbers fit alike.
	closeCall = 0.15
)

var units = []struct {
	name string
	size time.Duration
}{{"ms", time.Millisecond}, {"us", time.Microsecond}, {"s", time.Second}}

// negative finds a minus that is a sign and no separator, as in a signal level.
var negative = regexp.MustCompile(`(^|[^}0-9A-Za-z])-\{rtt\}`)

// offer is one number of one message, read as the RTT.
type offer struct {
	g       *group
	pattern arbiter.Pattern
	where   string
	misfit  float64
}

// castRegister finds what most nodes broadcast at intervals with their name,
// and in it the number that best follows each node's RTT on the wire.
func (c *casting) castRegister() {
	var offers []offer
	for _, g := range c.groups {
		nodes, messages := c.publishers(g)
		if g.fine || !g.shape.named() || len(nodes) < 2 || 2*len(nodes) <= len(c.nodes) || messages <= len(g.streams) || !c.broadcast(g) {
			continue
		}
		offers = append(offers, c.offers(g)...)
	}
	if c.rttFit = math.Inf(1); len(offers) == 0 {
		return
	}
	slices.SortStableFunc(offers, func(a, b offer) int { return cmp.Compare(a.misfit, b.misfit) })
	best := offers[0]
	own := best.plausible()
	c.Profile.Register, c.rttFit = []arbiter.Pattern{narrow(best.pattern, own, c.outside(own))}, best.misfit
	c.take(c.Profile.Register[0])
	if len(offers) > 1 && offers[1].misfit-best.misfit < closeCall {
		c.Doubts = append(c.Doubts, fmt.Sprintf("%s fits as the registered RTT as well as %s does", offers[1].where, best.where))
	}
}

// plausible returns the samples whose number is like their sender's least.
// The rest may be other messages that share the layout.
func (o offer) plausible() []*sample {
	const maxRatio = 1000
	m, _ := compile(o.pattern)
	values, least := map[*sample]float64{}, map[*client]float64{}
	for _, s := range o.g.samples {
		found, ok := m.match(s)
		if value, _ := template.Number(found.RTT); ok && value > 0 {
			values[s], least[s.stream.from] = value, min(value, cmp.Or(least[s.stream.from], value))
		}
	}
	return slices.DeleteFunc(slices.Clone(o.g.samples), func(s *sample) bool {
		return values[s] == 0 || values[s] > maxRatio*least[s.stream.from]
	})
}

func (c *casting) offers(g *group) (offers []offer) {
	last := g.samples[len(g.samples)-1]
	for _, path := range slices.Sorted(maps.Keys(g.shape.fields)) {
		t := g.shape.fields[path]
		if g.shape.json && t == template.Any {
			t = loosen(last.fields[path], "", false)
		}
		for _, try := range eachAny(t, template.RTT) {
			sh := g.shape
			sh.fields = maps.Clone(sh.fields)
			sh.fields[path] = try
			o := offer{g: g, pattern: sh.pattern(), where: fmt.Sprintf("%s (%s)", sh.topic, cmp.Or(path, try))}
			if !negative.MatchString(try) && c.rate(&o) {
				offers = append(offers, o)
			}
		}
	}
	return offers
}

// rate sets an offer's unit and misfit, and reports whether it can be an RTT at all.
func (c *casting) rate(o *offer) bool {
	m, _ := compile(o.pattern)
	values := map[*client][]float64{}
	matched, fractions := 0, false
	for _, s := range o.g.samples {
		if found, ok := m.match(s); ok {
			value, _ := template.Number(found.RTT)
			values[s.stream.from] = append(values[s.stream.from], value)
			matched, fractions = matched+1, fractions || value != math.Trunc(value)
		}
	}
	var logs []float64
	steps, rises, moves := 0, 0, 0
	for _, from := range c.v.order {
		series := values[from]
		for i := 1; i < len(series); i++ {
			if steps++; series[i] > series[i-1] {
				rises++
			}
			if series[i] != series[i-1] {
				moves++
			}
		}
		if series = slices.DeleteFunc(series, func(v float64) bool { return v <= 0 }); len(series) > 0 {
			logs = append(logs, math.Log(slices.Min(series)/float64(cmp.Or(from.RTT, 5*time.Millisecond))))
		}
	}
	if 2*matched < len(o.g.samples) || len(logs) == 0 {
		return false
	}
	mean, spread := 0.0, 0.0
	for _, l := range logs {
		mean += l / float64(len(logs))
	}
	for _, l := range logs {
		spread += math.Abs(l-mean) / float64(len(logs))
	}
	o.misfit = math.Inf(1)
	for _, unit := range units {
		// Nagle and slow firmware only ever add to the wire's RTT.
		off := mean + math.Log(float64(unit.size))
		if off < 0 {
			off *= -3
		}
		if off < o.misfit && (!fractions || unit.size != time.Microsecond || off < 1) {
			o.misfit, o.pattern.Unit = off, unit.name
		}
	}
	o.misfit += 2 * spread
	switch {
	case steps >= 3 && rises == steps: // a counter or a clock
		o.misfit += 8
	case moves == 0:
		o.misfit += 2
	}
	return true
}
