package page

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/willshark/willshark/internal/report/plot"
)

const (
	// With more bars than these, in all or in one track, a chart is drawn in columns.
	exactBars, exactInTrack = 3000, 120
	// With more markers than these, in all or in one track, they are small and thinned.
	exactMarks, marksInTrack = 300, 80
	column                   = 6.0 // pixels
	headHeight               = 26.0
)

// layout says how to draw a chart.
type layout struct {
	looks     []*look // from back to front
	low, high float64
	most      int     // lanes
	lane      float64 // the height of one, if there are few
	axis      string
	// ticks, if set, labels the scale in place of plain numbers.
	ticks func(s *sheet, x plot.Scale, top, bottom float64)
	// when words a span's place for its tip.
	when func(span) string
}

// crop returns the lanes with only the spans in view, and whether those are too many to draw one by one.
func (how *layout) crop(lanes []*lane) (cropped []*lane, manyBars, manyMarks bool) {
	bars, marks := 0, 0
	for _, l := range lanes {
		seen := newLane(l.name)
		for as, track := range l.tracks {
			track = slices.DeleteFunc(slices.Clone(track), func(s span) bool { return s.to < how.low || s.from > how.high })
			if seen.tracks[as] = track; as.marker == "" {
				bars, manyBars = bars+len(track), manyBars || len(track) > exactInTrack
			} else if as.marker != plot.Tick {
				marks, manyMarks = marks+len(track), manyMarks || len(track) > marksInTrack
			}
		}
		cropped = append(cropped, seen)
	}
	return cropped, manyBars || bars > exactBars, manyMarks || marks > exactMarks
}

// draw returns the scale, and the y at which the lanes end.
func (c *chart) draw(s *sheet, how layout) (x plot.Scale, bottom float64) {
	lanes := c.pick(how.most)
	if len(lanes) < len(c.lanes) {
		s.note("Summarised: of %d lanes, the %d with the most events are drawn.", len(c.lanes), len(lanes))
	}
	if c.crowded {
		s.note("Limit reached: only the first %d nodes were followed.", maxLanes)
	}
	if c.cut && c.cutAt < how.high {
		how.high = c.cutAt
		s.note("Limit reached: the figure ends after %d events, before the run does.", maxSpans)
	}
	all, manyBars, manyMarks := how.crop(slices.Concat(c.head, lanes))
	if manyBars {
		how.lane *= 1.5
		s.note("Summarised: a column's height is the share of its time that the state covers, but never less than a thin line.")
	}
	left, height := 0.0, min(how.lane, max(4, 600/float64(max(1, len(lanes)))))
	for _, l := range all {
		left = max(left, textWidth(shorten(l.name, nameWidth)))
	}
	x = plot.Linear(how.low, how.high, margin+left+14, width-margin-16, 12)
	bottom = plotTop + headHeight*float64(len(c.head)) + height*float64(len(lanes)) + 4
	if how.ticks != nil {
		how.ticks(s, x, plotTop, bottom)
	} else {
		s.xAxis(x, plotTop, bottom, how.axis)
	}
	y, labelled, thinned := plotTop, 0.0, false
	for i, l := range all {
		h, class := height, ""
		if i < len(c.head) {
			h, class = headHeight, "muted"
		}
		if y+h/2-labelled >= 13 && (l.size() > 0 || i >= len(c.head)) {
			labelled = y + h/2
			baseline := labelled + 4
			if manyBars {
				baseline = max(baseline, labelled+0.4*h+1) // the columns stand there
			}
			s.Text(x.From-14, baseline, "end", class, shorten(l.name, nameWidth))
		}
		stacked := make([]float64, int((x.To-x.From)/column)+1)
		for _, as := range how.looks {
			t := track{s, x, y + h/2, h, *as, l.name, how.when}
			switch spans := l.tracks[as]; {
			case len(spans) == 0:
			case as.marker != "" && (manyMarks || len(spans) > exactInTrack):
				t.crowd(spans, manyBars)
				thinned = true
			case as.marker != "":
				t.points(spans)
			case manyBars:
				t.columns(spans, stacked)
			default:
				t.bars(spans)
			}
		}
		y += h
	}
	if thinned {
		s.note("Summarised: a small marker stands for one event or more.")
	}
	// The legend follows the order of the looks, not that of their first use.
	place := func(l look) int { return slices.IndexFunc(how.looks, func(o *look) bool { return o.label == l.label }) }
	slices.SortStableFunc(s.used, func(a, b look) int { return cmp.Compare(place(a), place(b)) })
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
	text := fmt.Sprintf("%s: %s, %s", shorten(t.lane, tipWidth), cmp.Or(s.text, t.as.label), t.when(s))
	switch {
	case s.first != 0 && s.last != 0 && s.first != s.last:
		text += fmt.Sprintf(", frames %d to %d", s.first, s.last)
	case s.first != 0:
		text += fmt.Sprintf(", frame %d", s.first)
	}
	return text
}

func (t track) bars(spans []span) {
	h := max(1.5, t.height*t.as.height)
	for _, s := range spans {
		from, to := t.x.At(s.from), t.x.At(s.to)
		t.Tip(t.tip(s), func() { t.area(t.as, box(from, t.middle-h/2, max(1, to-from), h)) })
	}
}

// columns draws shares on top of those already stacked in the lane.
func (t track) columns(spans []span, stacked []float64) {
	covered := make([]float64, len(stacked))
	for _, s := range spans {
		from, to := (t.x.At(s.from)-t.x.From)/column, (t.x.At(s.to)-t.x.From)/column
		// An instant still shows.
		to = max(to, from+1e-6)
		for i := int(from); float64(i) < to && i < len(covered); i++ {
			covered[i] += min(to, float64(i+1)) - max(from, float64(i))
		}
	}
	if t.as.height = 1; t.as.ground != "" {
		t.as.class, stacked = t.as.ground, make([]float64, len(stacked))
	}
	// Heights go in steps of half a pixel, so that neighbours of one height make one box.
	boxes := make([][2]float64, len(covered))
	for i, share := range covered {
		if inView := min(1, (t.x.To-t.x.From)/column-float64(i)); share > 0 && inView > 0 {
			h := max(1.5, float64(int(2*0.7*t.height*min(1, share/inView)+0.5))/2)
			stacked[i] += h
			boxes[i] = [2]float64{t.middle + 0.4*t.height - stacked[i], h}
		}
	}
	var data strings.Builder
	for i := 0; i < len(boxes); {
		start := i
		for i < len(boxes) && boxes[i] == boxes[start] {
			i++
		}
		if x, b := t.x.From+column*float64(start), boxes[start]; b[1] > 0 {
			data.WriteString(box(x, b[0], min(column*float64(i-start), t.x.To-x), b[1]))
		}
	}
	t.area(t.as, data.String())
}

func (t track) points(spans []span) {
	for _, s := range spans {
		t.Tip(t.tip(s), func() { t.mark(t.as, t.x.At(s.from), t.middle+t.height*t.as.height) })
	}
}

// crowd draws at most one small marker in each column, above the columns if the lane has them.
func (t track) crowd(spans []span, above bool) {
	const shrink = 0.55
	y := t.middle + t.height*t.as.height
	if above {
		y = t.middle - 0.4*t.height
	}
	taken := map[int]bool{}
	var data strings.Builder
	for _, s := range spans {
		if i := int((t.x.At(s.from) - t.x.From) / column); !taken[i] {
			taken[i] = true
			fmt.Fprintf(&data, "M%.1f %.1f%s", min(t.x.To, t.x.From+column*(float64(i)+0.5))/shrink, y/shrink, t.as.marker)
		}
	}
	t.use(t.as)
	fmt.Fprintf(t, `<path class="%s" transform="scale(%g)" d="%s"/>`, t.as.class, shrink, data.String())
}

// seconds words a span on a scale of seconds.
func seconds(s span) string {
	if s.to > s.from {
		return fmt.Sprintf("%.3f to %.3f s", s.from, s.to)
	}
	return fmt.Sprintf("%.3f s", s.from)
}
