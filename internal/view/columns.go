package view

import (
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
)

// Columns writes chosen fields of events, for scripts.
type Columns struct {
	fields    []*field.Field
	dissector *field.Dissector
	cell      []byte
	above     []memo
}

// NewColumns returns Columns for the fields, or for all the usual ones if none is given.
func NewColumns(fields ...*field.Field) *Columns {
	if len(fields) == 0 {
		fields = slices.DeleteFunc(usual(), func(f *field.Field) bool { return f.Type == field.Layer })
	}
	return &Columns{fields: fields, dissector: field.NewDissector(fields...), above: make([]memo, len(fields))}
}

// AppendHeader appends the names as a CSV row. Like the rows, it has no newline.
func (c *Columns) AppendHeader(b []byte) []byte {
	for _, f := range c.fields {
		b = append(append(b, f.Name...), ',')
	}
	return b[:len(b)-1]
}

// join appends f's values with commas between.
func join(b []byte, f *field.Field, items []field.Item) []byte {
	count := 0
	for i := range items {
		if items[i].Field == f {
			if count++; count > 1 {
				b = append(b, ',')
			}
			b = items[i].AppendValue(b)
		}
	}
	return b
}

// AppendText appends the values with tabs between, as tshark -T fields does.
func (c *Columns) AppendText(b []byte, e *decode.Event) []byte {
	items := c.dissector.Dissect(e)
	for _, f := range c.fields {
		c.cell = join(c.cell[:0], f, items)
		b = append(report.AppendPlain(b, c.cell), '\t')
	}
	return b[:len(b)-1]
}

// AppendCSV appends a row. A repeated field's values share a cell.
func (c *Columns) AppendCSV(b []byte, e *decode.Event) []byte {
	items := c.dissector.Dissect(e)
	for column, f := range c.fields {
		switch it, count := c.dissector.Last(f); {
		case count == 0:
		case count > 1:
			c.cell = join(c.cell[:0], f, items)
			b = report.AppendCSVText(b, c.cell)
		case f.Type.Numeric() || f.Type == field.IPv4 || len(it.Bytes) == 0:
			b = it.AppendValue(b)
		default:
			b = append(b, c.above[column].cellFor(it)...)
		}
		b = append(b, ',')
	}
	return b[:len(b)-1]
}

// memo is a column's last value and its cell. A broker sends each message to
// many subscribers, so most rows repeat much of the one above.
type memo struct{ value, cell []byte }

func (m *memo) cellFor(it *field.Item) []byte {
	if string(m.value) != string(it.Bytes) {
		if m.value = append(m.value[:0], it.Bytes...); it.Field.Type == field.Text {
			m.cell = report.AppendCSVText(m.cell[:0], it.Bytes)
		} else {
			m.cell = it.AppendValue(m.cell[:0])
		}
	}
	return m.cell
}

// AppendJSON appends an object. A repeated field is an array, and an absent one is left out.
func (c *Columns) AppendJSON(b []byte, e *decode.Event) []byte {
	items := c.dissector.Dissect(e)
	b = append(b, '{')
	for _, f := range c.fields {
		if _, count := c.dissector.Last(f); count == 0 {
			continue
		}
		start, count := 0, 0
		for i := range items {
			if items[i].Field != f {
				continue
			}
			if count++; count == 1 {
				b = append(append(append(b, '"'), f.Name...), `":`...)
				start = len(b)
			}
			b = append(c.appendJSONValue(b, &items[i]), ',')
		}
		if count > 1 || f.List {
			b = append(slices.Insert(b[:len(b)-1], start, '['), "],"...)
		}
	}
	if b[len(b)-1] == ',' {
		b = b[:len(b)-1]
	}
	return append(b, '}')
}

func (c *Columns) appendJSONValue(b []byte, it *field.Item) []byte {
	switch it.Field.Type {
	case field.Text:
		return report.AppendJSONText(b, it.Bytes)
	case field.Number, field.Flag, field.Seconds, field.Millis, field.Layer, field.Label:
		return it.AppendValue(b)
	}
	return append(it.AppendValue(append(b, '"')), '"')
}
