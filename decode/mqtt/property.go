package mqtt

import (
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
)

// PropertyID identifies an MQTT 5 property.
type PropertyID uint8

// The properties that change how a session is read. The others go by number.
const (
	SessionExpiry   PropertyID = 0x11
	AssignedID      PropertyID = 0x12
	ServerKeepAlive PropertyID = 0x13
	AuthData        PropertyID = 0x16
	WillDelay       PropertyID = 0x18
	TopicAlias      PropertyID = 0x23
	UserProperty    PropertyID = 0x26
)

type encoding uint8

const (
	asByte encoding = iota + 1
	asUint16
	asUint32
	asVarint
	asText
	asData
	asPair
)

// MQTT 5.0, section 2.2.2.2.
var propertyTable = [256]struct {
	encoding encoding
	name     string
}{
	0x01: {asByte, "payload format"},
	0x02: {asUint32, "message expiry"},
	0x03: {asText, "content type"},
	0x08: {asText, "response topic"},
	0x09: {asData, "correlation data"},
	0x0b: {asVarint, "subscription identifier"},
	0x11: {asUint32, "session expiry"},
	0x12: {asText, "assigned client identifier"},
	0x13: {asUint16, "server keepalive"},
	0x15: {asText, "authentication method"},
	0x16: {asData, "authentication data"},
	0x17: {asByte, "request problem information"},
	0x18: {asUint32, "will delay"},
	0x19: {asByte, "request response information"},
	0x1a: {asText, "response information"},
	0x1c: {asText, "server reference"},
	0x1f: {asText, "reason string"},
	0x21: {asUint16, "receive maximum"},
	0x22: {asUint16, "topic alias maximum"},
	0x23: {asUint16, "topic alias"},
	0x24: {asByte, "maximum QoS"},
	0x25: {asByte, "retain available"},
	0x26: {asPair, "user property"},
	0x27: {asUint32, "maximum packet size"},
	0x28: {asByte, "wildcard subscriptions available"},
	0x29: {asByte, "subscription identifiers available"},
	0x2a: {asByte, "shared subscriptions available"},
}

var errProperty = errors.New("a property is not known")

func (id PropertyID) String() string {
	if name := propertyTable[id].name; name != "" {
		return name
	}
	return fmt.Sprintf("property %#02x", uint8(id))
}

// Numeric reports whether the property's value is its Number rather than its Value.
func (id PropertyID) Numeric() bool { return propertyTable[id].encoding <= asVarint }

// Property is one MQTT 5 property.
type Property struct {
	ID     PropertyID
	Number uint32
	Key    []byte // of a user property
	Value  []byte
}

// Properties is a list of properties in wire form, without its length.
type Properties []byte

// All yields the properties in order. Keys and values alias the list.
func (ps Properties) All() iter.Seq[Property] {
	return func(yield func(Property) bool) {
		for r := (reader{rest: ps}); len(r.rest) > 0; {
			if p := r.property(); r.err != nil || !yield(p) {
				return
			}
		}
	}
}

// Find returns the first property with the given id.
func (ps Properties) Find(id PropertyID) (Property, bool) {
	for p := range ps.All() {
		if p.ID == id {
			return p, true
		}
	}
	return Property{}, false
}

// Append returns the list with p added.
func (ps Properties) Append(p Property) Properties {
	b := append(ps, byte(p.ID))
	switch propertyTable[p.ID].encoding {
	case asByte:
		return append(b, byte(p.Number))
	case asUint16:
		return binary.BigEndian.AppendUint16(b, uint16(p.Number))
	case asUint32:
		return binary.BigEndian.AppendUint32(b, p.Number)
	case asVarint:
		return binary.AppendUvarint(b, uint64(p.Number))
	case asPair:
		b = appendData(b, p.Key)
	}
	return appendData(b, p.Value)
}

func (r *reader) property() Property {
	p := Property{ID: PropertyID(r.u8())}
	switch propertyTable[p.ID].encoding {
	case asByte:
		p.Number = uint32(r.u8())
	case asUint16:
		p.Number = uint32(r.u16())
	case asUint32:
		p.Number = uint32(r.u16())<<16 | uint32(r.u16())
	case asVarint:
		p.Number = uint32(r.varint())
	case asText:
		p.Value = r.text()
	case asData:
		p.Value = r.data()
	case asPair:
		p.Key, p.Value = r.text(), r.text()
	default:
		r.fail(errProperty)
	}
	return p
}

// properties reads and checks a list, which only MQTT 5 has.
func (r *reader) properties(v Version) Properties {
	if v != V5 {
		return nil
	}
	list := r.take(r.varint())
	check := reader{rest: list}
	for len(check.rest) > 0 {
		check.property()
	}
	if check.err != nil {
		r.fail(check.err)
	}
	return list
}
