package view

import (
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
)

// TimeFormat is how a line shows its time.
type TimeFormat string

// The time formats.
const (
	Relative TimeFormat = "relative" // since the first frame
	Delta    TimeFormat = "delta"    // since the line before
	Epoch    TimeFormat = "epoch"
	Local    TimeFormat = "local"
	UTC      TimeFormat = "utc"
)

// Lines writes events as one line each: frame, time, who to whom, and meaning.
type Lines struct {
	Time   TimeFormat
	Colour bool

	previous  decode.Mark
	raw, cell []byte
}

const nameWidth = 15 // an IPv4 address fits

// Append appends e's line, without a newline.
func (l *Lines) Append(b []byte, e *decode.Event) []byte {
	colour := ""
	if l.Colour {
		colour = ColourOf(e)
	}
	b = append(b, colour...)
	l.cell = strconv.AppendInt(l.cell[:0], int64(e.Frame.Number), 10)
	b = append(pad(b, l.cell, 6), l.cell...)
	l.cell = l.AppendTime(l.cell[:0], e)
	b = append(append(pad(append(b, ' '), l.cell, 11), l.cell...), "  "...)
	if b = l.party(b, e, true); len(l.cell) > 0 {
		b = append(b, " > "...)
	} else {
		b = append(b, "   "...)
	}
	b = append(l.party(b, e, false), "  "...)
	l.raw = field.AppendSummary(l.raw[:0], e)
	if b = report.AppendPlain(b, l.raw); colour != "" {
		b = append(b, "\x1b[0m"...)
	}
	return b
}

func (l *Lines) party(b []byte, e *decode.Event, sender bool) []byte {
	l.raw = field.AppendParty(l.raw[:0], e, sender)
	l.cell = report.AppendPlain(l.cell[:0], l.raw)
	return pad(append(b, l.cell...), l.cell, nameWidth)
}

// pad appends the spaces that text lacks to fill width.
func pad(b, text []byte, width int) []byte {
	const spaces = "                "
	return append(b, spaces[:max(0, width-utf8.RuneCount(text))]...)
}

// AppendTime appends e's time to the microsecond, or nothing if none was stored.
func (l *Lines) AppendTime(b []byte, e *decode.Event) []byte {
	const layout = "2006-01-02 15:04:05.000000"
	t, previous := e.Frame.Time, l.previous
	l.previous = e.Mark()
	switch {
	case e.Frame.Untimed:
		return b
	case l.Time == Local:
		return time.Unix(0, int64(t)).AppendFormat(b, layout)
	case l.Time == UTC:
		return time.Unix(0, int64(t)).UTC().AppendFormat(b, layout)
	case l.Time == Delta && previous.Frame == 0:
		t = 0
	case l.Time == Delta:
		t -= previous.Time
	case l.Time != Epoch:
		t -= e.Start
	}
	return field.AppendDecimal(b, int64(t), 9, 6)
}

// CSVHeader names the cells of AppendCSV.
const CSVHeader = "frame.number,time,node.src,node.dst,_ws.col.info"

// AppendCSV appends the parts of e's line as a CSV row.
func (l *Lines) AppendCSV(b []byte, e *decode.Event) []byte {
	b = l.AppendTime(append(strconv.AppendInt(b, int64(e.Frame.Number), 10), ','), e)
	for _, sender := range []bool{true, false} {
		l.raw = field.AppendParty(l.raw[:0], e, sender)
		b = report.AppendCSVText(append(b, ','), l.raw)
	}
	l.raw = field.AppendSummary(l.raw[:0], e)
	return report.AppendCSVText(append(b, ','), l.raw)
}
