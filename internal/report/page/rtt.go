package page

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/report/plot"
)

const (
	maxBuckets  = 180 // of one series
	drawnSeries = 24
)

// seriesLooks are for the nodes that are named in the figure.
var seriesLooks = []look{
	{class: "blue", marker: plot.Circle}, {class: "orange", marker: plot.Square}, {class: "green", marker: plot.Diamond},
	{class: "purple", marker: plot.Triangle}, {class: "red", marker: plot.Wedge},
}

type point struct{ at, ms float64 }

// bucket is the registrations of a stretch. It keeps their extremes, so that thinning hides no spike.
type bucket struct {
	sum       point
	count     float64
	low, high float64
}

func (b bucket) mean() point { return point{b.sum.at / b.count, b.sum.ms / b.count} }

// series is one node's registrations.
type series struct {
	node    string
	width   float64 // of a bucket, in seconds; 0 while each registration has its own
	buckets []bucket
}

func (s *series) add(p point) {
	s.merge(bucket{p, 1, p.ms, p.ms})
	for len(s.buckets) > maxBuckets {
		old := s.buckets
		s.width, s.buckets = cmp.Or(2*s.width, 1.0/1024), nil
		for _, b := range old {
			s.merge(b)
		}
	}
}

func (s *series) merge(b bucket) {
	// A clock that steps back begins no bucket, or no width could bound their number.
	if n := len(s.buckets); n > 0 && s.width > 0 && math.Floor(b.mean().at/s.width) <= math.Floor(s.buckets[n-1].mean().at/s.width) {
		last := &s.buckets[n-1]
		*last = bucket{point{last.sum.at + b.sum.at, last.sum.ms + b.sum.ms}, last.count + b.count, min(last.low, b.low), max(last.high, b.high)}
		return
	}
	s.buckets = append(s.buckets, b)
}

func (s *series) points() (points []point) {
	for _, b := range s.buckets {
		points = append(points, b.mean())
	}
	slices.SortStableFunc(points, func(a, b point) int { return cmp.Compare(a.at, b.at) })
	return points
}

func median[T any](items []T, value func(T) float64) float64 {
	values := make([]float64, len(items))
	for i, item := range items {
		values[i] = value(item)
	}
	slices.Sort(values)
	return values[len(values)/2]
}

// path joins the points, but not across a time in which the node registered nothing.
func (s *series) path(x, y plot.Scale) string {
	points := s.points()
	gaps := []float64{math.Inf(1)}
	for i, p := range points[1:] {
		gaps = append(gaps, p.at-points[i].at)
	}
	longest := max(2.5*median(gaps, math.Abs), 2*s.width)
	var data strings.Builder
	for i, p := range points {
		if i == 0 || gaps[i] > longest {
			fmt.Fprintf(&data, "M%.1f %.1fh0", x.At(p.at), y.At(p.ms))
		} else {
			fmt.Fprintf(&data, "L%.1f %.1f", x.At(p.at), y.At(p.ms))
		}
	}
	return data.String()
}

func (s *series) band(x, y plot.Scale) string {
	var data strings.Builder
	for _, b := range s.buckets {
		from := math.Floor(b.mean().at/s.width) * s.width
		data.WriteString(box(x.At(from), y.At(b.high), x.At(from+s.width)-x.At(from), y.At(b.low)-y.At(b.high)))
	}
	return data.String()
}

// rtts holds each node's series.
type rtts map[string]*series

func (r rtts) add(node string, p point) {
	if r[node] == nil && len(r) < maxLanes {
		r[node] = &series{node: node}
	}
	if s := r[node]; s != nil {
		s.add(p)
	}
}

// figure names the nodes with the lowest RTT, as the election is between them.
func (r rtts) figure(s *sheet, length float64) *figure {
	const top, bottom = plotTop + 24, 300.0
	typical := map[*series]float64{}
	for _, one := range r {
		typical[one] = median(one.buckets, func(b bucket) float64 { return b.mean().ms })
	}
	all := slices.SortedFunc(maps.Values(r), func(a, b *series) int {
		return cmp.Or(cmp.Compare(typical[a], typical[b]), arbiter.CompareNames(a.node, b.node))
	})
	drawn, named := all[:min(len(all), drawnSeries)], all[:min(len(all), len(seriesLooks))]
	slices.SortFunc(named, func(a, b *series) int { return arbiter.CompareNames(a.node, b.node) })
	var values []float64
	widest := 0.0
	for _, one := range drawn {
		for _, b := range one.buckets {
			values = append(values, b.low, b.mean().ms, b.high)
		}
		widest = max(widest, one.width)
	}
	if len(all) > len(named) {
		s.note("Summarised: of %d nodes, the %d with the lowest RTT are named, and the next %d are grey.", len(all), len(named), len(drawn)-len(named))
	}
	if widest > 0 {
		s.note("Summarised: a line joins the means of stretches of up to %s s, and a pale band spans their extremes.", plot.Label(widest))
	}
	s.note("A line breaks where the node registered nothing.")
	x, y := plot.Linear(0, length, 64, width-170, 10), valueScale(values, bottom, top, 6)
	s.yAxis(y, x.From, x.To, "registered RTT, ms")
	s.xAxis(x, bottom, bottom, sinceStart)
	for _, one := range drawn[len(named):] {
		s.Path("grey trace faint", 0, 0, one.path(x, y))
	}
	for i, one := range named {
		if one.width > 0 {
			s.Path(seriesLooks[i].class+" band", 0, 0, one.band(x, y))
		}
	}
	type end struct {
		look
		y float64
	}
	var ends []end
	for i, one := range named {
		as, points := seriesLooks[i], one.points()
		s.Path(as.class+" trace", 0, 0, one.path(x, y))
		// Markers along a line tell it from the others without colour.
		every := max(1, len(points)/6)
		for j := every * i / len(named); j < len(points); j += every {
			s.Path(as.class+" point", x.At(points[j].at), y.At(points[j].ms), as.marker)
		}
		last := points[len(points)-1]
		as.label = shorten(one.node, 18)
		ends = append(ends, end{as, y.At(last.ms)})
	}
	slices.SortStableFunc(ends, func(a, b end) int { return cmp.Compare(a.y, b.y) })
	var wanted []float64
	for _, e := range ends {
		wanted = append(wanted, e.y)
	}
	for i, at := range plot.Spread(wanted, 16, top, bottom) {
		e := ends[i]
		s.Path(e.class+" fill", x.To+18, at, e.marker)
		s.Text(x.To+29, at+4, "start", "", e.label)
	}
	return s.finish(bottom + 36)
}
