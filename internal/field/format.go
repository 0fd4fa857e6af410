package field

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"
)

// AppendValue appends the value as scripts read it. Text is not yet escaped.
func (it *Item) AppendValue(b []byte) []byte {
	switch it.Field.Type {
	case Number, Flag:
		if it.Number >= 0 {
			return appendUint(b, uint64(it.Number))
		}
		return strconv.AppendInt(b, it.Number, 10)
	case Text:
		return append(b, it.Bytes...)
	case Bytes:
		return hex.AppendEncode(b, it.Bytes)
	case Seconds:
		return AppendDecimal(b, it.Number, 9, 9)
	case Millis:
		return AppendDecimal(b, it.Number, 6, 6)
	case Clock:
		return time.Unix(0, it.Number).AppendFormat(b, "2006-01-02T15:04:05.000000000Z07:00")
	case IPv4:
		for _, n := range it.Bytes[:4] {
			// All four bytes in one store, and then cut to length.
			text := &octets[n]
			b = append(b, text.bytes[0], text.bytes[1], text.bytes[2], text.bytes[3])[:len(b)+text.size]
		}
		return b[:len(b)-1]
	case IPv6:
		a, _ := netip.AddrFromSlice(it.Bytes)
		return a.AppendTo(b)
	case MAC:
		return append(b, net.HardwareAddr(it.Bytes).String()...)
	}
	return append(b, '1')
}

// octets holds "0." to "255.".
var octets = func() (table [256]struct {
	bytes [4]byte
	size  int
},
) {
	for n := range table {
		table[n].size = copy(table[n].bytes[:], strconv.Itoa(n)+".")
	}
	return table
}()

var powers = [...]uint64{1, 10, 100, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}

// AppendDecimal appends n / 10^scale, cut to places decimals. A float64 would
// not hold an epoch time to the nanosecond.
func AppendDecimal(b []byte, n int64, scale, places int) []byte {
	size := uint64(n)
	if n < 0 {
		b, size = append(b, '-'), -size
	}
	whole, nanos := size/1e9, uint32(size%1e9) // a constant divisor needs no division
	if scale != 9 {
		whole, nanos = size/powers[scale], uint32(size%powers[scale]*powers[9-scale])
	}
	b = appendUint(b, whole)
	x, y, z := &triples[nanos/1e6], &triples[nanos/1e3%1e3], &triples[nanos%1e3]
	b = append(b, '.', x[0], x[1], x[2], y[0], y[1], y[2], z[0], z[1], z[2])
	return b[:len(b)-9+places]
}

// triples holds "000" to "999".
var triples = func() (table [1000][3]byte) {
	for n := range table {
		table[n] = [3]byte{'0' + byte(n/100), '0' + byte(n/10%10), '0' + byte(n%10)}
	}
	return table
}()

// appendUint is strconv's, in half the time: most of a row is numbers.
func appendUint(b []byte, n uint64) []byte {
	if n >= 1e6 {
		t, u := &triples[n/1e3%1e3], &triples[n%1e3]
		return append(appendUint(b, n/1e6), t[0], t[1], t[2], u[0], u[1], u[2])
	}
	if n >= 1000 {
		t := &triples[n%1000]
		return append(appendUint(b, n/1000), t[0], t[1], t[2])
	}
	switch t := &triples[n]; {
	case n >= 100:
		return append(b, t[0], t[1], t[2])
	case n >= 10:
		return append(b, t[1], t[2])
	default:
		return append(b, t[2])
	}
}

// AppendPayload appends up to limit bytes of a payload: in quotes if it is text, else in hex.
func AppendPayload(b, payload []byte, limit int) []byte {
	var shown []byte
	if text := bytes.TrimRight(payload, "\x00"); len(payload) == 0 || len(text) > 0 && isText(text) {
		for limit < len(payload) && !utf8.RuneStart(payload[limit]) {
			limit--
		}
		shown = payload[:min(limit, len(payload))]
		b = append(append(append(b, '"'), shown...), '"')
	} else {
		shown = payload[:min(limit/2, len(payload))]
		b = hex.AppendEncode(append(b, "0x"...), shown)
	}
	if len(shown) < len(payload) {
		b = fmt.Appendf(b, "... (%d bytes)", len(payload))
	}
	return b
}

func isText(b []byte) bool {
	return utf8.Valid(b) && !bytes.ContainsFunc(b, func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) })
}
