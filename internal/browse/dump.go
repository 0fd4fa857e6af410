package browse

import (
	"fmt"
	"strings"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
)

// dump is the pane of bytes: the message's or the frame's, whichever holds the selected field.
type dump struct {
	owner    string
	data     []byte
	from, to int // what is lit

	top, perLine, height int
}

// dumpWidth is the cells that a line takes: offset, hex and text.
func dumpWidth(perLine int) int { return 1 + 4 + 4*perLine + perLine/8 + 1 }

// show takes the bytes that hold a branch of e, and scrolls to what is lit. Either may be nil.
func (d *dump) show(e *decode.Event, b *branch, light bool) {
	d.owner, d.data, d.from, d.to = "frame", d.data[:0], 0, 0
	switch {
	case e == nil || b == nil || e.Kind == decode.Trouble:
	case field.IsMessage(e) && (b.Field == nil || b.Field.Protocol.Message):
		d.owner, d.data = "message", append(d.data, e.Bytes...)
	default:
		d.data = append(d.data, e.Frame.Data...)
	}
	if b != nil && light {
		d.from, d.to = b.At, b.At+b.Size
	}
	d.top = min(d.from/d.perLine, (d.to-1)/d.perLine-d.height+1)
	d.move(0)
}

func (d *dump) move(n int) { d.top = clamp(d.top+n, 0, d.lines()-d.height) }

func (d *dump) lines() int { return (len(d.data) + d.perLine - 1) / d.perLine }

func (d *dump) title() string {
	if len(d.data) == 0 {
		return "No bytes"
	}
	return report.Count(len(d.data), "byte") + " of the " + d.owner
}

func (d *dump) view() (lines []string) {
	lit := func(from, to int, s string) string {
		if d.from <= from && to < d.to {
			return paint(reverse, s)
		}
		return s
	}
	for start := d.top * d.perLine; start < len(d.data) && len(lines) < d.height; start += d.perLine {
		var hex, text strings.Builder
		for at := start; at < start+d.perLine; at++ {
			gap := " "
			if at > start && at%8 == 0 {
				gap = "  "
			}
			if at >= len(d.data) {
				hex.WriteString(gap + "  ")
				continue
			}
			if at > start {
				gap = lit(at-1, at, gap)
			}
			c := d.data[at]
			if hex.WriteString(gap + lit(at, at, fmt.Sprintf("%02x", c))); c < ' ' || c > '~' {
				c = '.'
			}
			text.WriteString(lit(at, at, string(rune(c))))
		}
		lines = append(lines, paint(faint, fmt.Sprintf("%5s", fmt.Sprintf("%04x", start)))+hex.String()+"  "+text.String())
	}
	return lines
}
