package filter

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"

	"github.com/willshark/willshark/internal/field"
)

// parser compiles as it reads. After a mistake it sees only the end of the text.
type parser struct {
	filter *Filter
	text   string
	token  token
	depth  int
	fields []*field.Field
	err    *Error
}

func (p *parser) fail(t token, format string, args ...any) {
	if p.err == nil {
		p.err = &Error{t.at, t.length, fmt.Sprintf(format, args...)}
	}
	p.token = token{}
}

func (p *parser) accept(operator string) bool {
	found := p.token.operator() == operator
	if found {
		p.advance()
	}
	return found
}

func (p *parser) expect(operator string) {
	if !p.accept(operator) {
		p.fail(p.token, "expected %s, but found %s", operator, p.token)
	}
}

// nest counts one level, and returns what ends it.
func (p *parser) nest() func() {
	if p.depth++; p.depth > maxDepth {
		p.fail(p.token, "the filter nests deeper than the limit of %d", maxDepth)
	}
	return func() { p.depth-- }
}

func (p *parser) chain(operator string, part func() test, join func(a, b test) test) test {
	t := part()
	for p.accept(operator) {
		t = join(t, part())
	}
	return t
}

func (p *parser) or() test {
	return p.chain("||", p.xor, func(a, b test) test { return func(v []field.Item) bool { return a(v) || b(v) } })
}

func (p *parser) xor() test {
	return p.chain("^^", p.and, func(a, b test) test { return func(v []field.Item) bool { return a(v) != b(v) } })
}

func (p *parser) and() test {
	return p.chain("&&", p.unary, func(a, b test) test { return func(v []field.Item) bool { return a(v) && b(v) } })
}

func (p *parser) unary() test {
	defer p.nest()()
	start := p.token
	switch {
	case p.accept("!"):
		t := p.unary()
		return func(v []field.Item) bool { return !t(v) }
	case p.accept("("):
		// Brackets may hold an operand, as in (tcp.flags & 2) == 2.
		ahead := *p
		if left := ahead.operand(); ahead.accept(")") && isComparison(ahead.token.operator()) {
			*p = ahead
			return p.relation(left, "")
		}
		t := p.or()
		if p.token.kind == end {
			p.fail(start, "this bracket is not closed")
		}
		p.expect(")")
		return t
	case p.accept("any"), p.accept("all"):
		return p.relation(p.operand(), start.operator())
	}
	return p.relation(p.operand(), "")
}

// comparisons says which orders satisfy each operator, and whether every occurrence must.
var comparisons = map[string]struct {
	orders [3]bool // below, equal, above
	every  bool
}{
	"==": {[3]bool{false, true, false}, false}, "===": {[3]bool{false, true, false}, true},
	"!=": {[3]bool{true, false, true}, true}, "!==": {[3]bool{true, false, true}, false}, "~=": {[3]bool{true, false, true}, false},
	"<": {[3]bool{true, false, false}, false}, "<=": {[3]bool{true, true, false}, false},
	">": {[3]bool{false, false, true}, false}, ">=": {[3]bool{false, true, true}, false},
}

func isComparison(operator string) bool {
	_, found := comparisons[operator]
	return found || operator == "in"
}

func (p *parser) relation(left operand, quantifier string) test {
	at, operator := p.token, p.token.operator()
	if _, compares := comparisons[operator]; compares {
		p.advance()
		return p.compare(left, at, p.operand(), quantifier)
	}
	if !p.isField(left) {
		return nil
	}
	every := quantifier == "all"
	switch {
	case p.accept("contains"):
		p.needsBytes(left, at)
		right := p.operand()
		p.match(&left, &right, at)
		return pairs(left, right, every, func(a, b *value) bool { return bytes.Contains(a.bytes, b.bytes) })
	case p.accept("~"):
		p.needsBytes(left, at)
		pattern := p.pattern()
		return each(left, every, func(v *value) bool { return pattern.Match(v.bytes) })
	case p.accept("in"):
		return each(left, every, p.set(left))
	case p.accept("!"):
		p.expect("in")
		member := p.set(left)
		return each(left, quantifier != "any", func(v *value) bool { return !member(v) })
	case quantifier != "":
		p.fail(at, "%s needs a comparison", quantifier)
	case left.computed:
		return each(left, false, func(v *value) bool { return v.number != 0 })
	case left.plain != nil && left.kind == field.Layer:
		p.fields = p.fields[:len(p.fields)-1] // nothing need be dissected for it
		f := p.filter
		return func([]field.Item) bool { return left.plain.Protocol.In(f.event) }
	case left.plain != nil:
		return func(items []field.Item) bool {
			for i := range items {
				if items[i].Field == left.plain {
					return true
				}
			}
			return false
		}
	}
	return each(left, false, func(*value) bool { return true })
}

func (p *parser) compare(left operand, at token, right operand, quantifier string) test {
	c := comparisons[at.operator()]
	p.match(&left, &right, at)
	every := quantifier == "all" || c.every && quantifier == ""
	return pairs(left, right, every, func(a, b *value) bool { return c.orders[order(a, b)+1] })
}

// match gives a literal the type of the other side, or checks that two fields agree.
func (p *parser) match(left, right *operand, at token) {
	switch {
	case left.values == nil && right.values == nil:
		p.isField(*left)
	case left.values == nil:
		*left = constant(p.literal(left.token, *right))
	case right.values == nil:
		*right = constant(p.literal(right.token, *left))
	case left.kind == field.Label || right.kind == field.Label || family(left.kind) != family(right.kind):
		p.fail(at, "%s (%s) cannot be compared with %s (%s)", left.token.text, left.kind, right.token.text, right.kind)
	}
}

// family is equal for types whose values compare.
func family(t field.Type) field.Type {
	switch t {
	case field.Flag:
		return field.Number
	case field.Millis, field.Clock:
		return field.Seconds
	case field.Text, field.Layer, field.MAC:
		return field.Bytes
	}
	return t
}

func (p *parser) needsBytes(o operand, at token) {
	if family(o.kind) != field.Bytes {
		p.fail(at, "%s needs text or bytes, which %s (%s) is not", at.text, o.token.text, o.kind)
	}
}

func (p *parser) pattern() *regexp.Regexp {
	t := p.advance()
	if t.kind != quoted {
		p.fail(t, "matches needs a regular expression in double quotes")
	}
	if _, err := regexp.Compile(t.text); err != nil {
		p.fail(t, "%v", err)
		return nil
	}
	pattern, err := regexp.Compile("(?i)" + t.text)
	if err != nil {
		p.fail(t, "%v", err)
	}
	return pattern
}

func (p *parser) set(of operand) func(*value) bool {
	var ranges [][2]value
	p.expect("{")
	for {
		low := p.literal(p.advance(), of)
		high := low
		if p.accept("..") {
			high = p.literal(p.advance(), of)
		}
		// Wireshark before version 4 set members apart with spaces.
		if ranges = append(ranges, [2]value{low, high}); !p.accept(",") && p.token.kind != word && p.token.kind != quoted {
			break
		}
	}
	p.expect("}")
	return func(v *value) bool {
		return slices.ContainsFunc(ranges, func(r [2]value) bool { return order(v, &r[0]) >= 0 && order(v, &r[1]) <= 0 })
	}
}

// each tests whether some value holds, or every one. Neither is so of an absent field.
func each(o operand, every bool, holds func(*value) bool) test {
	return pairs(o, constant(value{}), every, func(a, _ *value) bool { return holds(a) })
}

func pairs(left, right operand, every bool, holds func(a, b *value) bool) test {
	return func(items []field.Item) bool {
		as, bs := left.values(items), right.values(items)
		for i := range as {
			for j := range bs {
				if holds(&as[i], &bs[j]) != every {
					return !every
				}
			}
		}
		return every && len(as) > 0 && len(bs) > 0
	}
}
