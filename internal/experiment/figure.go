package experiment

import (
	"fmt"
	"html"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/willshark/willshark/internal/report"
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

// markers are paths from a point's centre, by variant: a square and a diamond.
var markers = [len(variants)]string{"m-4 -4h8v8h-8z", "m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z"}

type canvas struct{ strings.Builder }

func (c *canvas) text(x, y float64, anchor, class, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" class="%s">%s</text>`+"\n", x, y, anchor, class, html.EscapeString(text))
}

func (c *canvas) path(class string, x, y float64, rest string) {
	fmt.Fprintf(c, `<path class="%s" d="M%.1f %.1f%s"/>`+"\n", class, x, y, rest)
}

func (c *canvas) group(class string, draw func()) {
	fmt.Fprintf(c, `<g class="%s">`+"\n", class)
	draw()
	c.WriteString("</g>\n")
}

// Figure writes our version of the paper's Figure 3, as a self-contained SVG.
func (s Summary) Figure(w io.Writer) error {
	const title = "Waiting time for the critical section, in rounds"
	var c canvas
	fmt.Fprintf(&c, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%[3]s</title>
<desc>willshark sim experiment %[4]s</desc>
<style>%[5]s</style>
<rect class="paper" width="%[1]d" height="%[2]d"/>
`, width, height, title, html.EscapeString(s.Settings.Flags()), style)
	c.text(20, 28, "start", "title", title)
	c.text(20, 50, "start", "", s.Settings.caption())
	for i, v := range variants {
		y := 24 + 22*float64(i)
		c.group(string(v), func() {
			c.path("line", 724, y, "h48")
			c.path("dot", 748, y, markers[i])
		})
		c.text(780, y+4, "start", "", string(v))
	}
	s.panel(&c, 80, "Mean over all nodes", func(c Cell) Estimate { return c.Wait })
	s.panel(&c, 520, "Gap: how much longer the worst 5% wait", func(c Cell) Estimate { return c.Gap })
	c.text(20, height-10, "start", "", "Filled: mean of the runs, with its 95% confidence interval. Hollow: median. The scales are logarithmic.")
	c.WriteString("</svg>\n")
	_, err := io.WriteString(w, c.String())
	return err
}

func (s Summary) panel(c *canvas, left float64, title string, of func(Cell) Estimate) {
	ticks := s.ticks(of)
	low, high := ticks[0], ticks[len(ticks)-1]
	y := func(v report.Figure) float64 {
		return bottom - (bottom-top)*math.Log(max(float64(v), low)/low)/math.Log(high/low)
	}
	sizes := s.Settings.Nodes
	x := func(n int) float64 {
		share := 0.5
		if len(sizes) > 1 {
			share = float64(n-sizes[0]) / float64(sizes[len(sizes)-1]-sizes[0])
		}
		return left + inset + (panelWidth-2*inset)*share
	}
	c.text(left, top-18, "start", "panel", title)
	for _, tick := range ticks {
		c.path("grid", left, y(report.Figure(tick)), fmt.Sprintf("h%d", panelWidth))
		c.text(left-8, y(report.Figure(tick))+4, "end", "", strconv.FormatFloat(tick, 'f', 0, 64))
	}
	labelled := math.Inf(-1)
	for _, n := range sizes {
		if x(n)-labelled > 30 {
			labelled = x(n)
			c.text(labelled, bottom+18, "middle", "", strconv.Itoa(n))
		}
	}
	c.text(left+panelWidth/2, bottom+36, "middle", "", "nodes")
	for i, v := range variants {
		c.group(string(v), func() {
			var line []string
			for size, n := range sizes {
				// The variants stand a little apart, so that their intervals do not cover each other.
				e, at := of(s.Cells[size*len(variants)+i]), x(n)+10*float64(i)-5
				line = append(line, fmt.Sprintf("%.1f,%.1f", at, y(e.Mean)))
				if e.Low.Known() {
					bar := fmt.Sprintf("m-4 0h8m-4 0V%.1f", y(e.Low))
					if float64(e.Low) >= low { // one that runs off the scale stays open
						bar += "m-4 0h8"
					}
					c.path("bar", at, y(e.High), bar)
				}
				c.path("median", at, y(e.Median), markers[i])
				c.path("dot", at, y(e.Mean), markers[i])
			}
			fmt.Fprintf(c, `<polyline class="line" points="%s"/>`+"\n", strings.Join(line, " "))
		})
	}
}

// ticks returns the steps of 1, 2, 5, 10 ... that enclose a panel's values.
func (s Summary) ticks(of func(Cell) Estimate) (ticks []float64) {
	low, high := math.Inf(1), 0.0
	for _, c := range s.Cells {
		e := of(c)
		low, high = min(low, float64(e.Mean), float64(e.Median)), max(high, float64(e.Mean), float64(e.Median))
		if e.Low.Known() {
			// An interval can reach zero, which the scale cannot.
			low, high = min(low, float64(max(e.Low, e.Mean/4))), max(high, float64(e.High))
		}
	}
	for decade := 1.0; ; decade *= 10 {
		for _, tick := range []float64{decade, 2 * decade, 5 * decade} {
			if tick <= low {
				ticks = ticks[:0]
			}
			if ticks = append(ticks, tick); tick >= high && len(ticks) > 1 {
				return ticks
			}
		}
	}
}
