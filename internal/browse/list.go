package browse

import (
	"math"
	"strconv"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/view"
	"github.com/willshark/willshark/measure/diagnose"
)

// list is the pane of messages.
type list struct {
	index  *index.Index
	reader *index.Reader

	matches     rowSet
	guest       int // a row that was jumped to, and is shown though it does not match
	cursor, top int
	height      int
	shift       int // of the summaries, to the left
	time        view.TimeFormat
	widths      [summaryColumn]int // they only grow, so that columns do not jitter
}

const summaryColumn = 4

// cells are a row's frame, time, sender, receiver and summary.
type cells [summaryColumn + 1]string

var timeTitles = map[view.TimeFormat]string{view.Relative: "Time", view.Delta: "Delta", view.Local: "Clock"}

func (l *list) clear() { l.matches, l.guest, l.cursor, l.top = rowSet{}, none, none, none }

func (l *list) after(row int) int {
	next := l.matches.after(row)
	if l.guest > row && (next == none || l.guest < next) {
		return l.guest
	}
	return next
}

func (l *list) before(row int) int {
	if l.guest < row {
		return max(l.guest, l.matches.before(row))
	}
	return l.matches.before(row)
}

func (l *list) last() int { return l.before(math.MaxInt) }

// step returns the row n below row, or above if n is negative, stopping at the ends.
func (l *list) step(row, n int) int {
	next := l.after
	if n < 0 {
		next, n = l.before, -n
	}
	for ; n > 0 && next(row) != none; n-- {
		row = next(row)
	}
	return row
}

// jump selects a row, and shows some of what led up to it.
func (l *list) jump(row int) {
	if l.guest = none; !l.matches.has(row) {
		l.guest = row
	}
	l.cursor, l.top = row, l.step(row, -l.height/3)
}

func (l *list) dropBefore(row int) {
	if l.matches.dropBefore(row); l.guest < row {
		l.guest = none
	}
	if l.cursor < row {
		l.cursor = none
	}
}

// settle keeps the cursor on a row and in view, and the pane full.
func (l *list) settle() {
	if l.cursor == none {
		l.cursor = l.after(none)
	}
	l.top = min(l.after(max(none, l.top-1)), l.cursor, l.step(l.last(), 1-l.height))
	l.top = max(l.top, l.step(l.cursor, 1-l.height))
}

func (l *list) selected() *decode.Event { return l.reader.Row(l.cursor) }

func (l *list) nextTime() {
	l.time = map[view.TimeFormat]view.TimeFormat{view.Relative: view.Delta, view.Delta: view.Local, view.Local: view.Relative}[l.time]
	l.widths = [summaryColumn]int{}
}

// view returns the heading and the rows in sight.
func (l *list) view(width int) (heading string, lines []string) {
	type shown struct {
		cells
		row          int
		colour, sign string
	}
	var rows []shown
	times := view.Lines{Time: l.time}
	if e := l.reader.Row(l.before(l.top)); e != nil {
		times.AppendTime(nil, e) // the first delta counts from it
	}
	titles := cells{"Frame", timeTitles[l.time], "From", "To", "Message"}
	l.widen(titles)
	for row := l.top; row != none && len(rows) < l.height; row = l.after(row) {
		if e := l.reader.Row(row); e != nil {
			rows = append(rows, shown{l.cells(e, &times), row, view.ColourOf(e), signOf(l.index.MarksAt(e.Frame.Number))})
			l.widen(rows[len(rows)-1].cells)
		}
	}
	for _, r := range rows {
		pointer, style := " ", r.colour
		if r.row == l.cursor {
			pointer, style = ">", strings.ReplaceAll(style, faint, "")+reverse
		}
		lines = append(lines, paint(style, fit(pointer+r.sign+l.join(r.cells, width), width)))
	}
	return "   " + l.join(titles, width), lines
}

func (l *list) cells(e *decode.Event, times *view.Lines) cells {
	when := string(times.AppendTime(nil, e))
	when = when[strings.IndexByte(when, ' ')+1:] // without the date
	summary := report.Plain(string(field.AppendSummary(nil, e)))
	if l.shift > 0 {
		summary = ansi.TruncateLeft(summary, l.shift, "…")
	}
	from, to := report.Plain(string(field.AppendParty(nil, e, true))), report.Plain(string(field.AppendParty(nil, e, false)))
	if e.Token != nil && e.Conn == nil {
		from, to = tokenNode(e.Token.Sender).name, tokenNode(e.Token.Receiver).name
	}
	return cells{strconv.Itoa(e.Frame.Number), when, from, to, summary}
}

func (l *list) widen(c cells) {
	for i := range l.widths {
		l.widths[i] = max(l.widths[i], ansi.StringWidth(c[i]))
	}
}

func (l *list) join(c cells, width int) string {
	const roomy = 52 // cells left for the summary
	gap := " "
	if width-l.widths[0]-l.widths[1]-l.widths[2]-l.widths[3] >= roomy {
		gap = "  "
	}
	name := func(i int) string { return fitName(c[i], min(l.widths[i], width/6+2)) }
	return strings.Join([]string{fitEnd(c[0], l.widths[0]), fitEnd(c[1], l.widths[1]), name(2), name(3), c[4]}, gap)
}

// signOf returns the margin's two characters: a failover, and the gravest finding.
func signOf(marks []index.Mark) string {
	sign := []byte("  ")
	for _, m := range marks {
		switch {
		case m.Kind == index.Failover:
			sign[0] = '*'
		case m.Severity != diagnose.Note:
			sign[1] = '!'
		case sign[1] == ' ':
			sign[1] = 'i'
		}
	}
	return string(sign)
}
