package page

import (
	"fmt"
	"html/template"
	"math"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
)

// The layout of every figure, in pixels.
const (
	width     = 920.0
	margin    = 12.0
	plotTop   = 48.0
	letter    = 7.0 // the width of one, in a wide font
	nameWidth = 22  // letters
	tipWidth  = 120
)

// figure is a finished SVG, and what the page says under it.
type figure struct {
	Name  string
	SVG   template.HTML
	Notes []string
}

// look is how one kind of thing is drawn. No two in a figure differ by colour alone.
type look struct {
	label   string
	class   string
	texture string  // of a bar: "", "stripes" or "dots"
	height  float64 // of a bar, as a share of its lane
	marker  string  // set for a point
	// ground is the class of a bar that lies behind the others when shares are stacked.
	ground string
}

// sheet is a figure being drawn. Its legend lists the looks that were used.
type sheet struct {
	plot.Canvas
	name, title, source string
	used                []look
	notes               []string
}

func (s *sheet) note(format string, args ...any) {
	const prefix = "Summarised: "
	text := fmt.Sprintf(format, args...)
	if rest, found := strings.CutPrefix(text, prefix); found && len(s.notes) > 0 && strings.HasPrefix(s.notes[len(s.notes)-1], prefix) {
		s.notes[len(s.notes)-1] += " " + strings.ToUpper(rest[:1]) + rest[1:]
		return
	}
	s.notes = append(s.notes, text)
}

func (s *sheet) use(l look) {
	if l.label != "" && !slices.Contains(s.used, l) {
		s.used = append(s.used, l)
	}
}

func box(x, y, w, h float64) string { return fmt.Sprintf("M%.1f %.1fh%.1fv%.1fh%.1fz", x, y, w, h, -w) }

// area fills path data. A texture is cut out of it in the colour of the paper.
func (s *sheet) area(l look, data string) {
	s.use(l)
	fmt.Fprintf(s, `<path class="%s" d="%s"/>`, l.class, data)
	if l.texture != "" {
		fmt.Fprintf(s, `<path fill="url(#%s-%s)" d="%s"/>`, s.name, l.texture, data)
	}
}

func (s *sheet) mark(l look, x, y float64) {
	s.use(l)
	s.Path(l.class, x, y, l.marker)
}

// xAxis draws grid lines from top to bottom, and their labels below.
func (s *sheet) xAxis(x plot.Scale, top, bottom float64, title string) {
	labelled := math.Inf(-1)
	for _, tick := range x.Ticks {
		at, text := x.At(tick), plot.Label(tick)
		s.Line("grid", at, top, at, bottom+4)
		if at-labelled > textWidth(text)+10 {
			labelled = at
			s.Text(at, bottom+18, "middle", "muted", text)
		}
	}
	s.Line("axis", x.From, bottom, x.To, bottom)
	s.Text((x.From+x.To)/2, bottom+36, "middle", "muted", scaleTitle(x, title))
}

// yAxis draws grid lines from left to right, their labels before them and the title above.
func (s *sheet) yAxis(y plot.Scale, left, right float64, title string) {
	labelled := math.Inf(-1)
	for _, tick := range y.Ticks {
		at := y.At(tick)
		s.Line("grid", left-4, at, right, at)
		if math.Abs(at-labelled) > 16 {
			labelled = at
			s.Text(left-8, at+4, "end", "muted", plot.Label(tick))
		}
	}
	s.Text(margin, min(y.From, y.To)-16, "start", "muted", scaleTitle(y, title))
}

func scaleTitle(s plot.Scale, title string) string {
	if s.Log {
		return title + " (logarithmic)"
	}
	return title
}

// legend lays the looks out from y down, and returns the last line's y.
func (s *sheet) legend(y float64) float64 {
	x := margin
	for _, l := range s.used {
		w := 28 + textWidth(l.label) + 12
		if x+w > width {
			x, y = margin, y+20
		}
		if l.marker != "" {
			s.mark(l, x+14, y-4)
		} else {
			h := min(12, max(2, 22*l.height))
			s.area(l, box(x, y-4-h/2, 22, h))
		}
		s.Text(x+28, y, "start", "", l.label)
		x += w
	}
	return y
}

// finish adds the legend below y, and names the source, so that a saved figure still says where it is from.
func (s *sheet) finish(y float64) *figure {
	if len(s.used) > 0 {
		y = s.legend(y + 26)
	}
	s.Text(width-margin, 22, "end", "muted small", s.source)
	s.Text(margin, 22, "start", "title", s.title)
	svg := fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" class="fig" width="%.0[1]f" height="%.0[2]f" viewBox="0 0 %.0[1]f %.0[2]f" role="img">
<title>%[3]s</title><desc>%[4]s</desc>
<defs><pattern id="%[5]s-stripes" width="5" height="5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><rect class="paper" width="1.8" height="5"/></pattern>
<pattern id="%[5]s-dots" width="4.5" height="4.5" patternUnits="userSpaceOnUse" patternTransform="rotate(45)"><circle class="paper" cx="2" cy="2" r="1.2"/></pattern></defs>
<rect class="paper" width="%.0[1]f" height="%.0[2]f"/>
%[6]s</svg>`, width, y+14, plot.Escape(s.title), plot.Escape(strings.Join(s.notes, " ")), s.name, s.String())
	return &figure{s.name, template.HTML(svg), s.notes}
}

// textWidth guesses generously, as the reader's font is not known.
func textWidth(text string) float64 {
	w := letter * 1.08 * float64(displaywidth.String(text))
	for _, r := range text {
		if strings.ContainsRune(" .,'fijlrt", r) {
			w -= letter / 2
		}
	}
	return w
}

// shorten cuts the middle out of long text, as names tend to differ at their ends.
func shorten(text string, most int) string {
	text = report.Plain(text)
	runes := []rune(text)
	if len(runes) <= most && displaywidth.String(text) <= most {
		return text
	}
	for keep := min(most, len(runes)) - 1; ; keep-- {
		if cut := string(runes[:keep/2]) + "…" + string(runes[len(runes)-(keep+1)/2:]); displaywidth.String(cut) <= most {
			return cut
		}
	}
}

// valueScale starts at zero, unless a few large values would flatten all others.
func valueScale(values []float64, from, to float64, ticks int) plot.Scale {
	sorted := slices.Sorted(slices.Values(values))
	low, median, high := sorted[0], sorted[len(sorted)/2], sorted[len(sorted)-1]
	if low > 0 && high > 10*median {
		return plot.Logarithmic(low, high, from, to)
	}
	return plot.FromZero(high, from, to, ticks)
}
