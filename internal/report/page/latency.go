package page

import (
	"fmt"
	"slices"
	"strings"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
	"github.com/willshark/willshark/measure"
)

const (
	stripLeft, stripRight = 104.0, width - 190
	stripHeight           = 72.0
	fewPoints             = 150
)

var meanLook = look{label: "mean, with its 95% confidence interval", class: "ink stroke", marker: "m-11 0h18m-9 -6v12"}

// strip is one row of points.
type strip struct {
	name   string
	sample measure.Sample
	stats  report.Stats
	class  string
	marker string
	places int // decimals
}

// latencies draws every trial as a point. Detection is far longer, and has a scale of its own.
func latencies(s *sheet, pooled *measure.Summary, summary *report.Summary) *figure {
	y := plotTop - 4
	y = strips(s, y, "latency, ms from the will to the announcement",
		strip{"arbiter", pooled.Arbiter.Latency, summary.Arbiter.Latency, "blue", plot.Circle, 3},
		strip{"follower", pooled.Follower.Latency, summary.Follower.Latency, "green", plot.Diamond, 3})
	y = strips(s, y, "detection, ms from the last frame to the will",
		strip{"detection", pooled.Detection, summary.Detection, "orange", plot.Square, 0})
	if len(s.used) == 0 {
		return nil
	}
	s.note("Each point is one node in one failover. Within a row, earlier failovers are higher.")
	if max(summary.Arbiter.Count, summary.Follower.Count, summary.Detection.Count) > fewPoints {
		s.note("Summarised: points that would cover each other are drawn once. The statistics count them all.")
	}
	return s.finish(y - 20)
}

// strips draws rows on one scale, and returns the y below them.
func strips(s *sheet, top float64, axis string, rows ...strip) float64 {
	rows = slices.DeleteFunc(rows, func(r strip) bool { return r.stats.Count == 0 })
	if len(rows) == 0 {
		return top
	}
	var all []float64
	for _, r := range rows {
		all = append(all, slices.Concat(r.sample...)...)
	}
	x, bottom := valueScale(all, stripLeft, stripRight, 8), top+stripHeight*float64(len(rows))
	s.xAxis(x, top, bottom, axis)
	for i, r := range rows {
		r.draw(s, x, top+stripHeight*float64(i))
	}
	return bottom + 56
}

func (r strip) draw(s *sheet, x plot.Scale, top float64) {
	const band = 36.0
	middle, few := top+10+band/2, r.stats.Count <= fewPoints
	s.Text(x.From-16, middle+4, "end", "strong", r.name)
	taken := map[[2]int]bool{}
	var crowd strings.Builder
	for i, trial := range r.sample {
		y := top + 10 + band*(float64(i)+0.5)/float64(len(r.sample))
		for _, v := range trial {
			switch cell := [2]int{int(x.At(v) / 2), int(y / 2)}; {
			case few:
				s.Tip(ms(report.Figure(v), 3), func() { s.Path(r.class+" point", x.At(v), y, r.marker) })
			case !taken[cell]:
				taken[cell] = true
				fmt.Fprintf(&crowd, "M%.1f %.0fh0", x.At(v), y)
			}
		}
	}
	if !few {
		s.Path(r.class+" specks", 0, 0, crowd.String())
	}
	s.use(meanLook)
	y := top + band + 22
	s.Path(meanLook.class, x.At(float64(r.stats.Mean)), y, "m0 -6v12")
	if r.stats.Low.Known() {
		s.Line(meanLook.class, x.At(float64(r.stats.Low)), y, x.At(float64(r.stats.High)), y)
	}
	s.Text(x.To+20, middle-4, "start", "strong", "mean "+ms(r.stats.Mean, r.places))
	s.Text(x.To+20, middle+12, "start", "muted small", "CI "+report.Interval(r.stats.Low, r.stats.High, r.places).Shown())
	s.Text(x.To+20, middle+27, "start", "muted small", fmt.Sprintf("n = %d, in %s", r.stats.Count, report.Count(len(r.sample), "failover")))
}
