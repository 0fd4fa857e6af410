// Package token parses and appends the messages of token mutual exclusion, in
// version 1 of the wire format that docs/token-protocol.md describes.
package token

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

// Port is the usual UDP port.
const Port = 47470

// The header. Integers are big-endian.
const (
	magic      = "TK"
	version    = 1
	versionAt  = 2
	typeAt     = 3
	senderAt   = 4
	receiverAt = 6
	phaseAt    = 8
	serialAt   = 10
	headerSize = 14

	clockSize = 8
)

var be = binary.BigEndian

// ID is a node. Node 0 is p0, which makes the tokens.
type ID uint16

// Everyone is the receiver of a note.
const Everyone ID = 65535

// Type is a message's type.
type Type uint8

// The types. Enter and Leave are notes for observers.
const (
	Token Type = iota + 1
	Join
	Enter
	Leave
)

func (t Type) String() string {
	if t < Token || t > Leave {
		return fmt.Sprintf("type %d", uint8(t))
	}
	return [...]string{"TOKEN", "JOIN", "ENTER", "LEAVE"}[t-1]
}

// Stamp is the hop at which a node last forwarded a message.
type Stamp struct {
	Node ID
	Hop  uint16
}

// Message is one datagram. Fields that its type lacks are zero.
type Message struct {
	Type             Type
	Sender, Receiver ID
	Phase            uint16 // not in a Join
	Origin           ID     // only in a Join
	Serial           uint32

	Hop                uint16
	Ring, Visit, Route []ID
	Stamps             []Stamp // by ascending node

	Clock uint64 // a note's time in nanoseconds, on its sender's clock
}

// Marked reports whether b starts with the magic, and whether with a known version and type too.
func Marked(b []byte) (hasMagic, known bool) {
	hasMagic = len(b) >= len(magic) && string(b[:len(magic)]) == magic
	return hasMagic, hasMagic && len(b) > typeAt && b[versionAt] == version && Type(b[typeAt]) >= Token && Type(b[typeAt]) <= Leave
}

var errTruncated = errors.New("it ends inside a field")

// Parse overwrites m with the one message in b, and reuses m's lists.
func (m *Message) Parse(b []byte) error {
	*m = Message{Ring: m.Ring[:0], Visit: m.Visit[:0], Route: m.Route[:0], Stamps: m.Stamps[:0]}
	switch hasMagic, known := Marked(b); {
	case !hasMagic:
		return errors.New("it does not start with " + magic)
	case len(b) < headerSize:
		return errTruncated
	case !known:
		return fmt.Errorf("version %d with type %d is not known", b[versionAt], b[typeAt])
	}
	m.Type, m.Sender, m.Receiver = Type(b[typeAt]), ID(be.Uint16(b[senderAt:])), ID(be.Uint16(b[receiverAt:]))
	m.Phase, m.Serial = be.Uint16(b[phaseAt:]), be.Uint32(b[serialAt:])
	r := reader{rest: b[headerSize:]}
	switch m.Type {
	case Token:
		m.Hop = r.hop()
		m.Ring, m.Visit, m.Route = r.list("ring", m.Ring), r.list("visit list", m.Visit), r.list("route", m.Route)
		m.Stamps = r.stamps(m.Stamps)
	case Join:
		m.Origin, m.Phase = ID(m.Phase), 0
		m.Hop = r.hop()
		m.Stamps = r.stamps(m.Stamps)
	default:
		if clock := r.take(clockSize); clock != nil {
			m.Clock = be.Uint64(clock)
		}
	}
	if r.err == nil && len(r.rest) > 0 {
		return fmt.Errorf("%d bytes follow its last field", len(r.rest))
	}
	return r.err
}

// Append adds the message to b.
func (m *Message) Append(b []byte) []byte {
	b = append(append(b, magic...), version, byte(m.Type))
	b = be.AppendUint16(be.AppendUint16(b, uint16(m.Sender)), uint16(m.Receiver))
	if m.Type == Join {
		b = be.AppendUint16(b, uint16(m.Origin))
	} else {
		b = be.AppendUint16(b, m.Phase)
	}
	if b = be.AppendUint32(b, m.Serial); m.Type == Enter || m.Type == Leave {
		return be.AppendUint64(b, m.Clock)
	}
	if b = be.AppendUint16(b, m.Hop); m.Type == Token {
		b = appendList(appendList(appendList(b, m.Ring), m.Visit), m.Route)
	}
	b = be.AppendUint16(b, uint16(len(m.Stamps)))
	for _, s := range m.Stamps {
		b = be.AppendUint16(be.AppendUint16(b, uint16(s.Node)), s.Hop)
	}
	return b
}

func appendList(b []byte, ids []ID) []byte {
	b = be.AppendUint16(b, uint16(len(ids)))
	for _, id := range ids {
		b = be.AppendUint16(b, uint16(id))
	}
	return b
}

// Head returns the first member of the ring that the visit list lacks: the one whose turn is next.
func (m *Message) Head() (ID, bool) {
	i := 0
	for i < len(m.Ring) && i < len(m.Visit) && m.Ring[i] == m.Visit[i] {
		i++
	}
	if i == len(m.Visit) && i < len(m.Ring) && !slices.Contains(m.Visit, m.Ring[i]) {
		return m.Ring[i], true
	}
	var visited bits
	for _, id := range m.Visit {
		visited.add(id)
	}
	for _, id := range m.Ring[i:] {
		if !visited.has(id) {
			return id, true
		}
	}
	return 0, false
}

// Clone returns a copy with lists of its own.
func (m *Message) Clone() *Message {
	c := *m
	c.Ring, c.Visit, c.Route, c.Stamps = slices.Clone(m.Ring), slices.Clone(m.Visit), slices.Clone(m.Route), slices.Clone(m.Stamps)
	return &c
}

// reader keeps its first error, and reads nothing after it.
type reader struct {
	rest []byte
	err  error
	seen bits // all clear between lists
}

// bits is a set of ids.
type bits [(1 << 16) / 64]uint64

func (b *bits) add(id ID)      { b[id/64] |= 1 << (id % 64) }
func (b *bits) has(id ID) bool { return b[id/64]&(1<<(id%64)) != 0 }

func (r *reader) take(n int) (b []byte) {
	if r.err == nil && len(r.rest) < n {
		r.err = errTruncated
	}
	if r.err == nil {
		b, r.rest = r.rest[:n], r.rest[n:]
	}
	return b
}

func (r *reader) u16() uint16 {
	if b := r.take(2); b != nil {
		return be.Uint16(b)
	}
	return 0
}

func (r *reader) hop() uint16 {
	hop := r.u16()
	if hop == 0 && r.err == nil {
		r.err = errors.New("its hop count is 0")
	}
	return hop
}

func (r *reader) list(name string, ids []ID) []ID {
	for b := r.take(2 * int(r.u16())); len(b) > 0; b = b[2:] {
		id := ID(be.Uint16(b))
		if r.seen.has(id) {
			r.err = fmt.Errorf("its %s holds node %d twice", name, id)
			break
		}
		r.seen.add(id)
		ids = append(ids, id)
	}
	for _, id := range ids {
		r.seen[id/64] = 0
	}
	return ids
}

// stamps accepts any order, since only a repeated id is malformed, and sorts them.
func (r *reader) stamps(stamps []Stamp) []Stamp {
	for b := r.take(4 * int(r.u16())); len(b) > 0; b = b[4:] {
		stamps = append(stamps, Stamp{ID(be.Uint16(b)), be.Uint16(b[2:])})
	}
	slices.SortFunc(stamps, func(a, b Stamp) int { return int(a.Node) - int(b.Node) })
	for i := 1; i < len(stamps); i++ {
		if stamps[i].Node == stamps[i-1].Node {
			r.err = fmt.Errorf("its stamps hold node %d twice", stamps[i].Node)
		}
	}
	return stamps
}
