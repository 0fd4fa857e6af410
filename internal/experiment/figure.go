package experiment

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
)

// The figure's layout, in pixels.
const (
	width, height = 880, 470
	top, bottom   = 106, 400
	panelWidth    = 340
	inset         = 24 // between a panel's sides and its outer points
)

// The variants differ in marker and line as well as in Okabe and Ito's colours.
// Dark colours replace the light ones whole, so a viewer without media queries gets the light figure.
const style = `text{font:13px sans-serif;fill:#1f2328} .title{font-size:16px;font-weight:bold} .panel{font-weight:bold}
.paper{fill:#fff} .grid{stroke:#d8dde3} .line,.bar{fill:none;stroke:currentColor;stroke-width:1.5} .dot{fill:currentColor}
.median{fill:#fff;stroke:currentColor;stroke-width:1.5}
.chen-welch{color:#c85200} .chen-welch .line{stroke-dasharray:6 4} .nishikawa{color:#0072b2}
@media (prefers-color-scheme:dark){text{fill:#e6edf3} .paper,.median{fill:#0d1117} .grid{stroke:#343b44}
.chen-welch{color:#e69f00} .nishikawa{color:#56b4e9}}`

var markers = [len(variants)]string{plot.Square, plot.Diamond}

// Figure writes our version of the paper's Figure 3, as a self-contained SVG.
func (s Summary) Figure(w io.Writer) error {
	const title = "Waiting time for the critical section, in rounds"
	var c plot.Canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%[3]s</title>
<desc>willshark sim experiment %[4]s</desc>
<style>%[5]s</style>
<rect class="paper" width="%[1]d" height="%[2]d"/>
`, width, height, title, plot.Escape(s.Settings.Flags()), style)
	c.Text(20, 28, "start", "title", title)
	c.Text(20, 50, "start", "", s.Settings.caption())
	for i, v := range variants {
		y := 24 + 22*float64(i)
		c.Group(string(v), func() {
			c.Path("line", 724, y, "h48")
			c.Path("dot", 748, y, markers[i])
		})
		c.Text(780, y+4, "start", "", string(v))
	}
	s.panel(&c, 80, "Mean over all nodes", func(c Cell) Estimate { return c.Wait })
	s.panel(&c, 520, "Gap: how much longer the worst 5% wait", func(c Cell) Estimate { return c.Gap })
	c.Text(20, height-10, "start", "", "Filled: mean of the runs, with its 95% confidence interval. Hollow: median. The scales are logarithmic.")
	c.WriteString("</svg>\n")
	_, err := io.WriteString(w, c.String())
	return err
}

func (s Summary) panel(c *plot.Canvas, left float64, title string, of func(Cell) Estimate) {
	scale := s.scale(of)
	y := func(v report.Figure) float64 { return scale.At(float64(v)) }
	sizes := s.Settings.Nodes
	x := func(n int) float64 {
		share := 0.5
		if len(sizes) > 1 {
			share = float64(n-sizes[0]) / float64(sizes[len(sizes)-1]-sizes[0])
		}
		return left + inset + (panelWidth-2*inset)*share
	}
	c.Text(left, top-18, "start", "panel", title)
	for _, tick := range scale.Ticks {
		c.Path("grid", left, y(report.Figure(tick)), fmt.Sprintf("h%d", panelWidth))
		c.Text(left-8, y(report.Figure(tick))+4, "end", "", plot.Label(tick))
	}
	labelled := math.Inf(-1)
	for _, n := range sizes {
		if x(n)-labelled > 30 {
			labelled = x(n)
			c.Text(labelled, bottom+18, "middle", "", strconv.Itoa(n))
		}
	}
	c.Text(left+panelWidth/2, bottom+36, "middle", "", "nodes")
	for i, v := range variants {
		c.Group(string(v), func() {
			var line []string
			for size, n := range sizes {
				// The variants stand a little apart, so that their intervals do not cover each other.
				e, at := of(s.Cells[size*len(variants)+i]), x(n)+10*float64(i)-5
				line = append(line, fmt.Sprintf("%.1f,%.1f", at, y(e.Mean)))
				if e.Low.Known() {
					bar := fmt.Sprintf("m-4 0h8m-4 0V%.1f", y(e.Low))
					if float64(e.Low) >= scale.Low { // one that runs off the scale stays open
						bar += "m-4 0h8"
					}
					c.Path("bar", at, y(e.High), bar)
				}
				c.Path("median", at, y(e.Median), markers[i])
				c.Path("dot", at, y(e.Mean), markers[i])
			}
			fmt.Fprintf(c, `<polyline class="line" points="%s"/>`+"\n", strings.Join(line, " "))
		})
	}
}

// scale encloses a panel's values.
func (s Summary) scale(of func(Cell) Estimate) plot.Scale {
	low, high := math.Inf(1), 0.0
	for _, c := range s.Cells {
		e := of(c)
		low, high = min(low, float64(e.Mean), float64(e.Median)), max(high, float64(e.Mean), float64(e.Median))
		if e.Low.Known() {
			// An interval can reach zero, which the scale cannot.
			low, high = min(low, float64(max(e.Low, e.Mean/4))), max(high, float64(e.High))
		}
	}
	return plot.Logarithmic(max(low, 1), high, bottom, top)
}
