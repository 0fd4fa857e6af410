// Package filter selects events with display filters, in Wireshark's syntax
// and with its field names. docs/decode.md has the language, and
// docs/fields.md the fields.
package filter

import (
	"fmt"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/field"
)

const (
	maxLength = 16 << 10
	maxDepth  = 100
)

// Filter is a compiled display filter. It is not safe for concurrent use.
type Filter struct {
	dissector *field.Dissector
	test      test
	event     *decode.Event // being judged
}

// test judges the values of one event.
type test func([]field.Item) bool

// Error is a mistake in a filter.
type Error struct {
	Offset, Length int // of the part at fault, in bytes
	Reason         string
}

func (e *Error) Error() string { return e.Reason }

// Compile reads a filter. An empty one matches everything. The error is an *Error.
func Compile(text string) (*Filter, error) {
	if len(text) > maxLength {
		return nil, &Error{maxLength, 1, fmt.Sprintf("the filter is longer than the limit of %d bytes", maxLength)}
	}
	p := parser{filter: &Filter{}, text: text}
	t := test(func([]field.Item) bool { return true })
	if p.advance(); p.token.kind != end {
		t = p.or()
	}
	if p.token.kind != end {
		p.fail(p.token, "%s is not expected here; join tests with and or or", p.token)
	}
	if p.err != nil {
		return nil, p.err
	}
	if p.filter.test = t; len(p.fields) > 0 {
		p.filter.dissector = field.NewDissector(p.fields...)
	}
	return p.filter, nil
}

// Match reports whether e passes. A message has the fields of the frame that
// carried it, but a decode.Segment has none of the messages that it carries.
func (f *Filter) Match(e *decode.Event) bool {
	if f.event = e; f.dissector == nil {
		return f.test(nil)
	}
	return f.test(f.dissector.Dissect(e))
}
