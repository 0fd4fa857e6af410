package browse

import (
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/willshark/willshark/internal/view"
)

// Nothing is told by colour alone: the renderer takes it out where it is not wanted.
const (
	bold      = "\x1b[1m"
	faint     = view.Faint
	underline = "\x1b[4m"
	reverse   = "\x1b[7m"
	red       = view.Red
	green     = view.Green
	yellow    = view.Yellow
	cyan      = view.Cyan
)

func paint(style, s string) string { return style + s + ansi.ResetStyle }

func spaces(n int) string { return strings.Repeat(" ", max(0, n)) }

// fit cuts or pads s to width cells.
func fit(s string, width int) string {
	s = ansi.Truncate(s, max(0, width), "…")
	return s + spaces(width-ansi.StringWidth(s))
}

// fitEnd pads s on the left.
func fitEnd(s string, width int) string { return spaces(width-ansi.StringWidth(s)) + s }

// fitName cuts a name at its start, since the names of a fleet differ at their ends.
func fitName(s string, width int) string {
	name := s
	// A cut inside a wide character keeps it, so it may take a second.
	for cut := ansi.StringWidth(s) - width + 1; ansi.StringWidth(name) > width; cut++ {
		name = ansi.TruncateLeft(s, cut, "…")
	}
	return fit(name, width)
}

// apart puts left and right at the ends of a line. Left gives way.
func apart(left, right string, width int) string {
	return fit(left, width-ansi.StringWidth(right)-1) + " " + right
}

// wrap breaks s into lines of at most width cells.
func wrap(s string, width int) []string { return strings.Split(ansi.Wrap(s, max(2, width), ""), "\n") }

// grouped writes n with commas between the thousands.
func grouped(n int) string {
	s := strconv.Itoa(n)
	for at := len(s) - 3; at > 0; at -= 3 {
		s = s[:at] + "," + s[at:]
	}
	return s
}

func clamp(n, low, high int) int { return max(low, min(n, high)) }

// window returns the lines of s from top that fit height.
func window[T any](s []T, top, height int) []T {
	return s[min(top, len(s)):min(top+max(0, height), len(s))]
}
