package filter

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"math/big"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/willshark/willshark/internal/field"
)

// value is a number or bytes; the other is zero.
type value struct {
	number int64
	bytes  []byte
	host   int // the low bits of an address that a subnet leaves open
}

// order returns -1, 0 or 1. An address equals a subnet that holds it.
func order(a, b *value) int {
	if host := max(a.host, b.host); host > 0 {
		x, _ := netip.AddrFromSlice(a.bytes)
		y, _ := netip.AddrFromSlice(b.bytes)
		bits := x.BitLen() - host
		return netip.PrefixFrom(x, bits).Masked().Addr().Compare(netip.PrefixFrom(y, bits).Masked().Addr())
	}
	return cmp.Or(cmp.Compare(a.number, b.number), bytes.Compare(a.bytes, b.bytes))
}

var examples = map[field.Type]string{
	field.Number: "a whole number", field.Flag: "1, 0, true or false", field.Seconds: "seconds, such as 1.5",
	field.Millis: "milliseconds, such as 1.5", field.Clock: `a time such as "2026-01-31 14:05:00"`,
	field.Bytes: `"text" or bytes such as 0a:1b`, field.Layer: `"text" or bytes such as 0a:1b`,
	field.MAC: "an address such as 02:00:00:00:00:01", field.IPv4: "an address such as 192.0.2.1 or 192.0.2.0/24",
	field.IPv6: "an address such as 2001:db8::1 or 2001:db8::/32", field.Label: "no value: test it by its name alone",
}

// literal reads t as a value to compare with an operand.
func (p *parser) literal(t token, with operand) (v value) {
	if t.kind != word && t.kind != quoted {
		p.fail(t, "expected a value, but found %s", t)
		return v
	}
	var ok bool
	switch with.kind {
	case field.Number, field.Flag:
		v.number, ok = parseNumber(t.text, with)
	case field.Seconds:
		v.number, ok = parseDecimal(t.text, time.Second)
	case field.Millis:
		v.number, ok = parseDecimal(t.text, time.Millisecond)
	case field.Clock:
		v.number, ok = parseDate(t.text)
	case field.Text:
		// A misspelt field must not pass for text.
		if head, _, dotted := strings.Cut(t.text, "."); t.kind == word && dotted && field.Find(head) != nil && field.Find(t.text) == nil {
			p.isField(operand{token: t})
		}
		v.bytes, ok = []byte(t.text), true
		if decoded, isHex := parseBytes(t.text); isHex && t.kind == word && with.plain == nil {
			v.bytes = decoded // as in mqtt.topic[0:2] == 61:72
		}
	case field.Bytes, field.Layer, field.MAC:
		if v.bytes, ok = parseBytes(t.text); t.kind == quoted && (with.kind != field.MAC || !ok) {
			v.bytes, ok = []byte(t.text), true
		}
	case field.IPv4, field.IPv6:
		v, ok = parseAddress(t.text, with.kind)
	}
	if !ok {
		p.fail(t, "%s does not suit %s, which takes %s", t, with.token.text, examples[with.kind])
	}
	return v
}

func parseNumber(s string, with operand) (int64, bool) {
	n, err := strconv.ParseInt(s, 0, 64)
	if with.kind == field.Flag {
		if n != 0 || strings.EqualFold(s, "true") {
			return 1, true
		}
		return 0, err == nil || strings.EqualFold(s, "false")
	}
	if err == nil || with.plain == nil || with.plain.Names == nil {
		return n, err == nil
	}
	for n := range int64(256) {
		if s != "" && strings.EqualFold(with.plain.Names(n), s) {
			return n, true
		}
	}
	n, ok := with.plain.Synonyms[s]
	return n, ok
}

var decimalForm = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE]-?\d\d?)?$`)

// parseDecimal is exact, so that a time copied from the output selects its frame.
func parseDecimal(s string, unit time.Duration) (int64, bool) {
	if !decimalForm.MatchString(s) {
		return 0, false
	}
	r, ok := new(big.Rat).SetString(s)
	if !ok {
		return 0, false
	}
	r.Mul(r, big.NewRat(int64(unit), 1))
	n := new(big.Int).Quo(r.Num(), r.Denom())
	return n.Int64(), n.IsInt64()
}

func parseDate(s string) (int64, bool) {
	for _, layout := range []string{time.RFC3339, time.DateTime + "Z07:00", time.DateTime, "2006-01-02T15:04:05", time.DateOnly, "Jan 2, 2006 15:04:05"} {
		if t, err := time.ParseInLocation(layout, s, time.Local); err == nil {
			return t.UnixNano(), time.Unix(0, t.UnixNano()).Equal(t)
		}
	}
	return 0, false
}

func parseBytes(s string) ([]byte, bool) {
	var all []byte
	for _, part := range strings.FieldsFunc(strings.TrimPrefix(s, "0x"), func(r rune) bool { return r == ':' || r == '-' || r == '.' }) {
		if len(part) == 1 {
			part = "0" + part
		}
		b, err := hex.DecodeString(part)
		if err != nil {
			return nil, false
		}
		all = append(all, b...)
	}
	return all, len(all) > 0
}

func parseAddress(s string, kind field.Type) (value, bool) {
	address, err := netip.ParseAddr(s)
	bits := address.BitLen()
	if subnet, subnetErr := netip.ParsePrefix(s); subnetErr == nil {
		address, bits, err = subnet.Addr(), subnet.Bits(), nil
	}
	return value{bytes: address.AsSlice(), host: address.BitLen() - bits}, err == nil && address.Is4() == (kind == field.IPv4)
}
