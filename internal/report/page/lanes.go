package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
)

const (
	maxLanes = 2048
	maxSpans = 500_000 // in one chart
	// A chart with more spans than these, in all or in one track, is drawn in columns.
	exactSpans, exactInTrack = 4000, 120
	column                   = 4.0 // pixels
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
	switch {
	case c.spans < maxSpans:
		c.spans++
	case !c.cut:
		c.cut, c.cutAt = true, s.to
	case s.from >= c.cutAt || c.spans >= 2*maxSpans:
		// A span is added when it ends, so some that come after the cut began before it.
		return
	default:
		c.spans++
	}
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
	size := func(l *lane) (spans int) {
		for _, track := range l.tracks {
			spans += len(track)
		}
		return spans
	}
	byName := func(a, b *lane) int {
		if strings.Trim(a.name+b.name, "0123456789") == "" {
			return cmp.Or(cmp.Compare(len(a.name), len(b.name)), cmp.Compare(a.name, b.name))
		}
		return arbiter.CompareNames(a.name, b.name)
	}
	all := slices.SortedFunc(maps.Values(c.lanes), byName)
	slices.SortStableFunc(all, func(a, b *lane) int { return cmp.Compare(size(b), size(a)) })
	return slices.SortedFunc(slices.Values(all[:min(n, len(all))]), byName)
}

// layout says how to draw a chart.
type layout struct {
	looks     []*look // from back to front
	low, high float64
	most      int // lanes
	axis      string
	// ticks, if set, labels the scale in place of plain numbers.
	ticks func(s *sheet, x plot.Scale, top, bottom float64)
	// when words a span's place for its tip.
	when func(span) string
}

const headHeight = 26.0

// draw returns the scale, and the y at which the lanes end.
func (c *chart) draw(s *sheet, how layout) (x plot.Scale, bottom float64) {
	lanes := c.pick(how.most)
	if hidden := len(c.lanes) - len(lanes); hidden > 0 {
		s.note("Summarised: of %d lanes, the %d with the most events are drawn.", len(c.lanes), len(lanes))
	}
	if c.crowded {
		s.note("Limit reached: only the first %d nodes were followed.", maxLanes)
	}
	if c.cut {
		how.high = c.cutAt
		s.note("Limit reached: the figure ends after %d events, before the run does.", maxSpans)
	}
	left, spans, dense := 0.0, 0, false
	all := slices.Concat(c.head, lanes)
	for _, l := range all {
		left = max(left, textWidth(shorten(l.name, nameWidth)))
		for as, track := range l.tracks {
			if as.marker == "" {
				spans, dense = spans+len(track), dense || len(track) > exactInTrack
			}
		}
	}
	if dense = dense || spans > exactSpans; dense {
		s.note("Summarised: events are too close to draw one by one, so a bar's height is the share of each narrow column that it covers.")
	}
	height := min(28, max(4, 640/float64(max(1, len(lanes)))))
	x = plot.Linear(how.low, how.high, margin+left+14, width-margin-16, 12)
	bottom = plotTop + headHeight*float64(len(c.head)) + height*float64(len(lanes)) + 4
	if how.ticks != nil {
		how.ticks(s, x, plotTop, bottom)
	} else {
		s.xAxis(x, plotTop, bottom, how.axis)
	}
	y, labelled := plotTop, 0.0
	for i, l := range all {
		h, class := height, ""
		if i < len(c.head) {
			h, class = headHeight, "muted"
		}
		if y+h/2-labelled >= 13 {
			labelled = y + h/2
			s.Text(x.From-14, labelled+4, "end", class, shorten(l.name, nameWidth))
		}
		for _, as := range how.looks {
			t := track{s, x, y + h/2, h, *as, l.name, how.when}
			switch spans := l.tracks[as]; {
			case len(spans) == 0:
			case as.marker != "":
				t.points(spans, len(spans) > exactInTrack || dense && len(spans) > 10)
			case dense:
				t.columns(spans)
			default:
				t.bars(spans)
			}
		}
		y += h
	}
	// The legend follows the order of the looks, not that of their first use.
	slices.SortStableFunc(s.used, func(a, b look) int {
		place := func(l look) int { return slices.IndexFunc(how.looks, func(o *look) bool { return o.label == l.label }) }
		return cmp.Compare(place(a), place(b))
	})
	s.used = slices.CompactFunc(s.used, func(a, b look) bool { return a.label == b.label })
	return x, bottom
}

// track draws the spans of one look in one lane.
type track struct {
	*sheet
	x              plot.Scale
	middle, height float64
	as             look
	lane           string
	when           func(span) string
}

func (t track) tip(s span) string {
	text := fmt.Sprintf("%s: %s, %s", shorten(t.lane, 80), cmp.Or(s.text, t.as.label), t.when(s))
	switch {
	case s.first != 0 && s.last != 0 && s.first != s.last:
		text += fmt.Sprintf(", frames %d to %d", s.first, s.last)
	case s.first != 0:
		text += fmt.Sprintf(", frame %d", s.first)
	}
	return text
}

func (t track) visible(s span) bool { return s.to >= t.x.Low && s.from <= t.x.High }

func (t track) bars(spans []span) {
	h := max(1.5, t.height*t.as.height)
	for _, s := range spans {
		if from, to := t.x.At(s.from), t.x.At(s.to); t.visible(s) {
			t.Tip(t.tip(s), func() { t.area(t.as, box(from, t.middle-h/2, max(1, to-from), h)) })
		}
	}
}

func (t track) columns(spans []span) {
	covered := make([]float64, int((t.x.To-t.x.From)/column)+1)
	for _, s := range spans {
		from, to := (t.x.At(s.from)-t.x.From)/column, (t.x.At(s.to)-t.x.From)/column
		for i := int(from); float64(i) < to; i++ {
			covered[i] += min(to, float64(i+1)) - max(from, float64(i))
		}
	}
	// Heights go in steps of half a pixel, so that neighbours of one height make one box.
	halves := func(i int) int {
		if covered[i] == 0 {
			return 0
		}
		return max(2, int(2*t.height*t.as.height*min(1, covered[i])+0.5))
	}
	var data strings.Builder
	for i := 0; i < len(covered); {
		start := i
		for i < len(covered) && halves(i) == halves(start) {
			i++
		}
		if h, x := float64(halves(start))/2, t.x.From+column*float64(start); h > 0 {
			data.WriteString(box(x, t.middle-h/2, min(column*float64(i-start), t.x.To-x), h))
		}
	}
	t.area(t.as, data.String())
}

// points draws markers. Of a crowd it draws one small tick in each column.
func (t track) points(spans []span, crowd bool) {
	y := t.middle + t.height*t.as.height
	taken := map[int]bool{}
	var ticks strings.Builder
	for _, s := range spans {
		x := t.x.At(s.from)
		switch at := int(x / column); {
		case !t.visible(s):
		case !crowd:
			t.Tip(t.tip(s), func() { t.mark(t.as, x, y) })
		case !taken[at]:
			taken[at] = true
			fmt.Fprintf(&ticks, "M%.1f %.1fv3", x, t.middle+t.height*0.35)
		}
	}
	if crowd {
		small := look{label: t.as.label + " (one or more)", class: strings.Fields(t.as.class)[0] + " line", marker: plot.Tick}
		t.use(small)
		t.Path(small.class, 0, 0, ticks.String())
	}
}

// seconds words a span on a scale of seconds.
func seconds(s span) string {
	text := report.Figure(s.from).Cell(3).Text
	if s.to > s.from {
		text += " to " + report.Figure(s.to).Cell(3).Text
	}
	return text + " s"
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
