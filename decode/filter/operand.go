package filter

import (
	"bytes"
	"regexp"
	"strconv"

	"github.com/willshark/willshark/internal/field"
)

// operand is one side of a comparison.
type operand struct {
	token token
	// values is nil for a literal, which is read once the other side's type is known.
	values   func([]field.Item) []value
	kind     field.Type
	plain    *field.Field // set if it is a field as it stands
	computed bool         // a number that is true unless 0
}

func constant(v value) operand {
	values := []value{v}
	return operand{values: func([]field.Item) []value { return values }}
}

func (p *parser) isField(o operand) bool {
	if o.values == nil {
		_, err := field.Lookup(o.token.text)
		if o.token.kind == word && err != nil {
			p.fail(o.token, "%v", err)
		}
		p.fail(o.token, "expected a field, but found %s", o.token)
	}
	return p.err == nil
}

func (p *parser) operand() operand {
	defer p.nest()()
	o := operand{token: p.token}
	if o.token.kind != quoted && (o.token.kind != word || o.token.operator() != "") {
		p.fail(o.token, "expected a field or a value, but found %s", o.token)
		return o
	}
	p.advance()
	if o.token.kind == word && p.accept("(") {
		o = p.call(o.token)
	} else if f := field.Find(o.token.text); f != nil && o.token.kind == word {
		o = p.field(o.token, f)
	}
	if at := p.token; p.accept("[") && p.isField(o) {
		o = p.slice(o, at)
	}
	for at := p.token; p.accept("&") && p.isField(o); {
		if family(o.kind) != field.Number {
			p.fail(at, "& needs a number, which %s (%s) is not", o.token.text, o.kind)
		}
		mask := p.literal(p.advance(), operand{token: o.token, kind: field.Number}).number
		o = o.mapped(field.Number, func(v value) (value, bool) { return value{number: v.number & mask}, true })
	}
	return o
}

func (p *parser) field(t token, f *field.Field) operand {
	p.fields = append(p.fields, f)
	var values []value
	return operand{token: t, kind: f.Type, plain: f, values: func(items []field.Item) []value {
		values = values[:0]
		for i := range items {
			if it := &items[i]; it.Field == f {
				values = append(values, value{number: it.Number, bytes: it.Bytes})
			}
		}
		return values
	}}
}

// mapped changes each value, and drops those that change refuses.
func (o operand) mapped(kind field.Type, change func(value) (value, bool)) operand {
	return operand{token: o.token, kind: kind, computed: kind == field.Number, values: func(items []field.Item) []value {
		values := o.values(items)
		kept := values[:0]
		for _, v := range values {
			if changed, ok := change(v); ok {
				kept = append(kept, changed)
			}
		}
		return kept
	}}
}

func (p *parser) call(name token) operand {
	arg := p.operand()
	p.isField(arg)
	p.expect(")")
	switch name.text {
	case "count":
		count := make([]value, 1)
		return operand{token: name, kind: field.Number, computed: true, values: func(items []field.Item) []value {
			count[0].number = int64(len(arg.values(items)))
			return count
		}}
	case "len":
		p.needsBytes(arg, name)
		return arg.mapped(field.Number, func(v value) (value, bool) { return value{number: int64(len(v.bytes))}, true })
	case "lower":
		p.needsBytes(arg, name)
		return arg.mapped(field.Text, func(v value) (value, bool) { return value{bytes: bytes.ToLower(v.bytes)}, true })
	case "upper":
		p.needsBytes(arg, name)
		return arg.mapped(field.Text, func(v value) (value, bool) { return value{bytes: bytes.ToUpper(v.bytes)}, true })
	}
	p.fail(name, "%s is not a function; they are len, count, lower and upper", name)
	return arg
}

var sliceForm = regexp.MustCompile(`^(-?\d{1,9})?(?:(:)(\d{1,9})?|-(\d{1,9}))?$`)

// slice reads [at], [at:length], [first-last], [:length] or [at:]. A negative start counts from the end.
func (p *parser) slice(o operand, at token) operand {
	if o.kind.Numeric() || o.kind == field.Label {
		p.fail(at, "%s (%s) has no bytes to slice", o.token.text, o.kind)
	}
	t := p.advance()
	parts := sliceForm.FindStringSubmatch(t.text)
	if parts == nil || t.kind != word {
		p.fail(t, "write a slice as [2], [2:4], [2-5], [:4] or [2:]")
		return o
	}
	p.expect("]")
	number := func(s string) int { n, _ := strconv.Atoi(s); return n } // 0 if left out
	start, length, toEnd := number(parts[1]), 1, parts[2] != "" && parts[3] == ""
	if parts[3] != "" {
		length = number(parts[3])
	} else if parts[4] != "" {
		length = number(parts[4]) - start + 1
	}
	if length < 1 {
		p.fail(t, "this slice is empty")
	}
	kind := field.Bytes
	if o.kind == field.Text {
		kind = field.Text
	}
	return o.mapped(kind, func(v value) (value, bool) {
		from := start
		if from < 0 {
			from += len(v.bytes)
		}
		if from < 0 || from+length > len(v.bytes) {
			return v, false
		}
		if toEnd {
			return value{bytes: v.bytes[from:]}, true
		}
		return value{bytes: v.bytes[from : from+length]}, true
	})
}
