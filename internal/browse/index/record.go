package index

import (
	"encoding/binary"
	"net/netip"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/decode/token"
)

// A record is an event as of its own moment: all that the field table reads,
// with the values of its connection and departure, which go on changing.
// One walk both writes and reads it, so the two cannot drift apart.
type record struct {
	b       []byte
	reading bool

	// What an event that was read points to.
	conn      decode.Connection
	departure decode.Departure
	packet    mqtt.Packet
	token     token.Message
}

func (r *record) append(b []byte, e *decode.Event) []byte {
	r.b = b
	r.walk(e)
	return r.b
}

// read fills e, which then aliases b and r.
func (r *record) read(b []byte, e *decode.Event) {
	r.b, r.reading = b, true
	r.walk(e)
}

func (r *record) walk(e *decode.Event) {
	f, ip, t := &e.Frame, &e.IP, &e.TCP
	number(r, &e.Kind)
	number(r, &f.Number, &f.Length, &f.Interface, &e.Previous.Frame, &ip.Size, &ip.HeaderAt, &ip.TransportAt, &ip.PayloadAt)
	wide(r, &f.Time, &e.Start, &e.Previous.Time)
	number(r, &f.Link)
	number(r, &ip.EtherType, &ip.ID, &t.Window)
	number(r, &ip.Protocol, &ip.TTL, &t.Flags)
	number(r, &t.Seq, &t.Ack)
	r.address(&ip.Src)
	r.address(&ip.Dst)
	r.flags(&f.Untimed, &e.FromBroker, &e.Repeat, &t.Copy, &t.KeepAlive, &t.Retransmission, &t.Early, &t.Filling, &t.Skips, &t.DuplicateAck, &t.Released)
	r.bytes(&f.Data)
	r.bytes(&e.Bytes)
	number(r, &e.Arbiter.Kind)
	text(r, &e.Arbiter.Node)
	number(r, &e.Arbiter.RTT)
	number(r, &e.Problem.Cause)
	text(r, &e.Problem.Detail)

	if present(r, &e.Conn, &r.conn) {
		r.connection(e.Conn)
	}
	if present(r, &e.Departure, &r.departure) {
		d := e.Departure
		text(r, &d.Node)
		text(r, &d.Trigger)
		number(r, &d.Will.Frame, &d.LastFrame.Frame)
		wide(r, &d.Will.Time, &d.LastFrame.Time)
	}
	// Messages are parsed again from their bytes, which passed before.
	message := e.Bytes
	if present(r, &e.Packet, &r.packet) {
		if number(r, &e.Packet.Version); r.reading {
			_ = e.Packet.Parse(message, e.Packet.Version)
		}
		r.bytes(&e.Packet.Topic) // an alias may stand for it
		message = e.Packet.Payload
	}
	if present(r, &e.Token, &r.token) && r.reading {
		_ = e.Token.Parse(message)
	}
}

func (r *record) connection(c *decode.Connection) {
	number(r, &c.ID)
	r.address(&c.Client)
	text(r, &c.Node)
	text(r, &c.ClientID)
	var origins [2]uint32
	var known [2]bool
	if !r.reading {
		origins[0], known[0] = c.Origin(false)
		origins[1], known[1] = c.Origin(true)
	}
	number(r, &origins[0], &origins[1])
	if r.flags(&c.MQTT, &known[0], &known[1]); r.reading {
		c.SetOrigin(false, origins[0], known[0])
		c.SetOrigin(true, origins[1], known[1])
	}
}

func number[T ~int | ~int64 | ~uint8 | ~uint16 | ~uint32](r *record, values ...*T) {
	for _, v := range values {
		if r.reading {
			n, size := binary.Uvarint(r.b)
			*v, r.b = T(n), r.b[size:]
		} else {
			r.b = binary.AppendUvarint(r.b, uint64(*v))
		}
	}
}

// wide is quicker than number for values that fill their eight bytes.
func wide[T ~int64](r *record, values ...*T) {
	for _, v := range values {
		if r.reading {
			*v, r.b = T(binary.BigEndian.Uint64(r.b)), r.b[8:]
		} else {
			r.b = binary.BigEndian.AppendUint64(r.b, uint64(*v))
		}
	}
}

func (r *record) flags(flags ...*bool) {
	var bits uint32
	for i, f := range flags {
		if *f {
			bits |= 1 << i
		}
	}
	if number(r, &bits); r.reading {
		for i, f := range flags {
			*f = bits>>i&1 != 0
		}
	}
}

func (r *record) bytes(b *[]byte) {
	size := len(*b)
	if number(r, &size); r.reading {
		*b, r.b = r.b[:size:size], r.b[size:]
	} else {
		r.b = append(r.b, *b...)
	}
}

func text[T ~string](r *record, s *T) {
	size := len(*s)
	if number(r, &size); !r.reading {
		r.b = append(r.b, *s...)
		return
	}
	if string(*s) != string(r.b[:size]) {
		*s = T(r.b[:size])
	}
	r.b = r.b[size:]
}

// address relies on decoded addresses having no zone, so that their length fits a byte.
func (r *record) address(a *netip.AddrPort) {
	if r.reading {
		size := 1 + int(r.b[0])
		_ = a.UnmarshalBinary(r.b[1:size]) // we wrote it
		r.b = r.b[size:]
		return
	}
	at := len(r.b)
	r.b, _ = a.AppendBinary(append(r.b, 0)) // it cannot fail
	r.b[at] = byte(len(r.b) - at - 1)
}

// present stores whether *p is set. On reading, it points *p at home or nowhere.
func present[T any](r *record, p **T, home *T) bool {
	set := *p != nil
	if r.flags(&set); r.reading {
		if *p = nil; set {
			*p = home
		}
	}
	return set
}
