// Package plot holds what every SVG figure needs: a canvas on which text stays text, and scales.
package plot

import (
	"encoding/xml"
	"fmt"
	"strings"

	"github.com/willshark/willshark/internal/report"
)

// Markers are paths from a point's centre.
const (
	Square   = "m-4 -4h8v8h-8z"
	Diamond  = "m0 -5.5l5.5 5.5l-5.5 5.5l-5.5 -5.5z"
	Circle   = "m-4 0a4 4 0 1 0 8 0a4 4 0 1 0 -8 0"
	Triangle = "m0 -5l5 9h-10z"
	Wedge    = "m0 5l5 -9h-10z"
	Star     = "m0 -7l2 5l5 2l-5 2l-2 5l-2 -5l-5 -2l5 -2z"
	Cross    = "m-4 -4l8 8m0 -8l-8 8"
	Tick     = "m0 -3v6"
)

// Canvas collects SVG elements. Classes and path data are the caller's own, and are not escaped.
type Canvas struct{ strings.Builder }

// Escape makes any bytes safe as text or an attribute, in XML and in HTML.
func Escape(text string) string {
	var b strings.Builder
	_ = xml.EscapeText(&b, []byte(report.Plain(text))) // a Builder never fails
	return b.String()
}

// Text writes a line whose start, middle or end is at x.
func (c *Canvas) Text(x, y float64, anchor, class, text string) {
	fmt.Fprintf(c, `<text x="%.1f" y="%.1f" text-anchor="%s" class="%s">%s</text>`+"\n", x, y, anchor, class, Escape(text))
}

// Path draws path data that goes on from a point.
func (c *Canvas) Path(class string, x, y float64, rest string) {
	fmt.Fprintf(c, `<path class="%s" d="M%.1f %.1f%s"/>`+"\n", class, x, y, rest)
}

// Line draws a straight line.
func (c *Canvas) Line(class string, x1, y1, x2, y2 float64) {
	c.Path(class, x1, y1, fmt.Sprintf("L%.1f %.1f", x2, y2))
}

// Group gives a class to all that draw draws.
func (c *Canvas) Group(class string, draw func()) {
	fmt.Fprintf(c, `<g class="%s">`+"\n", class)
	draw()
	c.WriteString("</g>\n")
}

// Tip shows text while the pointer rests on what draw draws.
func (c *Canvas) Tip(text string, draw func()) {
	fmt.Fprintf(c, "<g><title>%s</title>", Escape(text))
	draw()
	c.WriteString("</g>\n")
}
