package mqtt

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"
)

var (
	errReserved = errors.New("packet type 0 is reserved")
	errFlags    = errors.New("the header's flags are not allowed for its type")
	errLength   = errors.New("a length runs past four bytes")
	errShort    = errors.New("the packet ends inside a field")
	errSurplus  = errors.New("bytes remain after the last field")
	errText     = errors.New("a string is not UTF-8, or holds a NUL")
	errTopic    = errors.New("a PUBLISH has no topic")
	errFilters  = errors.New("no topic filter is given")
)

// Size reads the fixed header at the start of b, and returns its size and the
// whole packet's. The error is io.ErrUnexpectedEOF if b ends inside the header.
func Size(b []byte) (header, total int, err error) {
	if len(b) >= 2 && b[0]&0xf4 == byte(PUBLISH)<<4 && b[1] < 0x80 { // most packets: short, and QoS 0 or 1
		return 2, 2 + int(b[1]), nil
	}
	if len(b) == 0 {
		return 0, 0, io.ErrUnexpectedEOF
	}
	switch t, flags := Type(b[0]>>4), b[0]&0x0f; {
	case t == PUBLISH:
		if flags>>qosShift&3 == 3 {
			return 0, 0, errFlags
		}
	case t == 0:
		return 0, 0, errReserved
	// MQTT 3.1 marks a resent PUBREL, SUBSCRIBE or UNSUBSCRIBE as a duplicate.
	case flags != fixedFlags(t) && (fixedFlags(t) == 0 || flags != flagQoS1|flagDup):
		return 0, 0, errFlags
	}
	length, n, err := varint(b[1:])
	return 1 + n, 1 + n + length, err
}

func varint(b []byte) (value, size int, err error) {
	for i := range min(len(b), 4) {
		if value |= int(b[i]&0x7f) << (7 * i); b[i] < 0x80 {
			return value, i + 1, nil
		}
	}
	if len(b) < 4 {
		return 0, 0, io.ErrUnexpectedEOF
	}
	return 0, 0, errLength
}

// Parse overwrites p with the one whole packet in b. A CONNECT names its own
// version; every other packet is read as version v.
func (p *Packet) Parse(b []byte, v Version) error {
	header, total, err := Size(b)
	switch {
	case err != nil:
		return err
	case total > len(b):
		return io.ErrUnexpectedEOF
	case total < len(b):
		return errSurplus
	}
	filters := p.Filters[:0]
	*p = Packet{}
	p.Type, p.Version, p.Dup, p.Length, p.Filters = Type(b[0]>>4), v, b[0]&flagDup != 0, total-header, filters
	r := reader{rest: b[header:]}
	switch p.Type {
	case PUBLISH:
		p.QoS, p.Retain = b[0]>>qosShift&3, b[0]&flagRetain != 0
		p.parsePublish(&r)
	case CONNECT:
		p.parseConnect(&r)
	case CONNACK:
		p.SessionPresent, p.Reason = r.u8()&1 != 0, r.u8()
		// A broker that lacks MQTT 5 refuses it with the short, older CONNACK.
		if len(r.rest) > 0 {
			p.Properties = r.properties(v)
		}
	case PUBACK, PUBREC, PUBREL, PUBCOMP:
		p.ID = r.u16()
		p.parseReason(&r)
	case SUBSCRIBE, UNSUBSCRIBE:
		p.parseFilters(&r)
	case SUBACK, UNSUBACK:
		p.ID, p.Properties = r.u16(), r.properties(v)
		if p.Type == SUBACK || v == V5 {
			p.Payload = r.take(max(len(r.rest), 1))
		}
	case AUTH:
		if v != V5 {
			return errors.New("AUTH needs MQTT 5")
		}
		p.parseReason(&r)
	case DISCONNECT:
		p.parseReason(&r)
	}
	if len(r.rest) > 0 {
		r.fail(errSurplus)
	}
	return r.err
}

func (p *Packet) parsePublish(r *reader) {
	p.Topic = r.text()
	if p.QoS > 0 {
		p.ID = r.u16()
	}
	p.Properties = r.properties(p.Version)
	p.Payload, r.rest = r.rest, nil
	if len(p.Topic) == 0 {
		if _, aliased := p.Properties.Find(TopicAlias); !aliased {
			r.fail(errTopic)
		}
	}
}

// parseReason reads the reason code and properties, which MQTT 5 may leave out.
func (p *Packet) parseReason(r *reader) {
	if p.Version == V5 && len(r.rest) > 0 {
		if p.Reason = r.u8(); len(r.rest) > 0 {
			p.Properties = r.properties(V5)
		}
	}
}

func (p *Packet) parseFilters(r *reader) {
	p.ID, p.Properties = r.u16(), r.properties(p.Version)
	for len(r.rest) > 0 {
		f := Filter{Topic: r.text()}
		if p.Type == SUBSCRIBE {
			f.Options = r.u8()
		}
		if f.Options&3 == 3 || f.Options >= 0x30 || p.Version != V5 && f.Options > 2 {
			r.fail(fmt.Errorf("subscription options %#02x are not allowed", f.Options))
		}
		p.Filters = append(p.Filters, f)
	}
	if len(p.Filters) == 0 {
		r.fail(errFilters)
	}
}

func (p *Packet) parseConnect(r *reader) {
	name, level, flags := r.data(), r.u8(), r.u8()
	p.Version = Version(level &^ levelBridge)
	if p.Version < V31 || p.Version > V5 || string(name) != protocolName(p.Version) {
		r.fail(fmt.Errorf("protocol %.16q, level %d, is not known", name, level))
	}
	c := &Connect{KeepAlive: r.u16(), CleanStart: flags&connectClean != 0, Bridge: level&levelBridge != 0}
	p.Connect, p.Properties = c, r.properties(p.Version)
	c.ClientID = r.text()
	qos, retain := flags>>connectWillShift&3, flags&connectWillRetain != 0
	if flags&connectReserved != 0 || qos == 3 {
		r.fail(fmt.Errorf("connect flags %#02x are not allowed", flags))
	}
	if flags&connectWill != 0 {
		c.Will = &Will{QoS: qos, Retain: retain, Properties: r.properties(p.Version), Topic: r.text(), Payload: r.data()}
	}
	if flags&connectUsername != 0 {
		c.Username = r.text()
	}
	if flags&connectPassword != 0 {
		c.Password = r.data()
	}
}

// reader takes fields off the front of a packet. After an error it yields zeros.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.rest = nil; r.err == nil {
		r.err = err
	}
}

func (r *reader) take(n int) []byte {
	if n > len(r.rest) {
		r.fail(errShort)
		return nil
	}
	b := r.rest[:n:n]
	r.rest = r.rest[n:]
	return b
}

func (r *reader) u8() uint8 {
	if b := r.take(1); b != nil {
		return b[0]
	}
	return 0
}

func (r *reader) u16() uint16 {
	if b := r.take(2); b != nil {
		return binary.BigEndian.Uint16(b)
	}
	return 0
}

func (r *reader) varint() int {
	value, n, err := varint(r.rest)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		err = errShort
	}
	if err != nil {
		r.fail(err)
	}
	r.take(n)
	return value
}

func (r *reader) data() []byte { return r.take(int(r.u16())) }

func (r *reader) text() []byte {
	b := r.data()
	if bytes.IndexByte(b, 0) >= 0 || !utf8.Valid(b) {
		r.fail(errText)
	}
	return b
}
