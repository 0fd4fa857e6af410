package view

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
)

// Branch is one line of an event's field tree.
type Branch struct {
	Field *field.Field
	Depth int    // 0 for a protocol
	Text  string // safe for a terminal
	// At and Size are its bytes: in Event.Bytes if Field.Protocol.Message is
	// set, else in Event.Frame.Data. Size is 0 if it has none.
	At, Size int
}

// treePayload is how many bytes of a payload the tree shows.
const treePayload = 1024

// usual returns the fields that are shown without being asked for.
func usual() []*field.Field {
	return slices.DeleteFunc(field.All(), func(f *field.Field) bool { return f.Extra })
}

// Trees builds field trees. The zero value is ready.
type Trees struct{ dissector *field.Dissector }

// Of returns e's tree, in wire order.
func (t *Trees) Of(e *decode.Event) (tree []Branch) {
	if t.dissector == nil {
		t.dissector = field.NewDissector(slices.DeleteFunc(usual(), func(f *field.Field) bool { return f == field.Summary })...)
	}
	for _, it := range t.dissector.Dissect(e) {
		depth := 1
		if it.Field.Type == field.Layer {
			depth = 0
		} else if it.Field.Nested {
			depth = 2
		}
		tree = append(tree, Branch{it.Field, depth, report.Plain(describe(&it)), it.At, it.Size})
	}
	return tree
}

func describe(it *field.Item) string {
	f := it.Field
	title, _, _ := strings.Cut(f.Title, ":") // the rest lists its values
	b := []byte(title + ": ")
	switch {
	case f.Type == field.Layer || f.Type == field.Label:
		return title
	case f.Type == field.Bytes:
		b = field.AppendPayload(b, it.Bytes, treePayload)
	case f.Type == field.Seconds:
		b = append(it.AppendValue(b), " s"...)
	case f.Type == field.Millis:
		b = append(field.AppendDecimal(b, it.Number, 6, 3), " ms"...)
	case f.Hex:
		b = fmt.Appendf(b, "%#0*x", 2*max(1, it.Size), it.Number)
	default:
		b = it.AppendValue(b)
	}
	if f.Names != nil && f.Names(it.Number) != "" {
		b = fmt.Appendf(b, " (%s)", f.Names(it.Number))
	}
	return string(b)
}

// Append appends e's tree, with the name that a filter knows each value by.
func (t *Trees) Append(b []byte, e *decode.Event) []byte {
	for _, branch := range t.Of(e) {
		b = fmt.Appendf(b, "%-59s %s\n", strings.Repeat("  ", 1+branch.Depth)+branch.Text, branch.Field.Name)
	}
	return b
}

// AppendHex appends a dump of data: offsets, bytes and their ASCII.
func AppendHex(b, data []byte) []byte {
	for line := range strings.Lines(hex.Dump(data)) {
		b = append(append(b, "  "...), line...)
	}
	return b
}
