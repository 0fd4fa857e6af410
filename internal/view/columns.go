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
}

// NewColumns returns Columns for the fields, or for all the usual ones if none is given.
func NewColumns(fields ...*field.Field) *Columns {
	if len(fields) == 0 {
		fields = slices.DeleteFunc(usual(), func(f *field.Field) bool { return f.Type == field.Layer })
	}
	return &Columns{fields: fields, dissector: field.NewDissector(fields...)}
}

// AppendHeader appends the names as a CSV row. Like the rows, it has no newline.
func (c *Columns) AppendHeader(b []byte) []byte {
	for _, f := range c.fields {
		b = append(append(b, f.Name...), ',')
	}
	return b[:len(b)-1]
}

// join appends f's values with commas between, and counts them.
func join(b []byte, f *field.Field, items []field.Item) (_ []byte, count int) {
	for i := range items {
		if items[i].Field == f {
			if count++; count > 1 {
				b = append(b, ',')
			}
			b = items[i].AppendValue(b)
		}
	}
	return b, count
}

// AppendText appends the values with tabs between, as tshark -T fields does.
func (c *Columns) AppendText(b []byte, e *decode.Event) []byte {
	items := c.dissector.Dissect(e)
	for _, f := range c.fields {
		c.cell, _ = join(c.cell[:0], f, items)
		b = append(report.AppendPlain(b, c.cell), '\t')
	}
	return b[:len(b)-1]
}

// AppendCSV appends a row. A repeated field's values share a cell.
func (c *Columns) AppendCSV(b []byte, e *decode.Event) []byte {
	items := c.dissector.Dissect(e)
	for _, f := range c.fields {
		start := len(b)
		var count int
		if b, count = join(b, f, items); count > 1 || f.Type == field.Text && !plain(b[start:]) {
			c.cell = append(c.cell[:0], b[start:]...)
			b = report.AppendCSVText(b[:start], c.cell)
		}
		b = append(b, ',')
	}
	return b[:len(b)-1]
}

// AppendJSON appends an object. A repeated field is an array, and an absent one is left out.
func (c *Columns) AppendJSON(b []byte, e *decode.Event) []byte {
	items := c.dissector.Dissect(e)
	b = append(b, '{')
	for _, f := range c.fields {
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
		if count > 1 {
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

// plain reports whether text surely needs no escaping in CSV, as most topics do not.
func plain(text []byte) bool {
	for _, c := range text {
		if (c|0x20)-'a' > 'z'-'a' && c-'.' > '9'-'.' && c != '_' {
			return false
		}
	}
	return true
}
