// Package mqtt parses and appends the packets of MQTT 3.1, 3.1.1 and 5.
//
// Parse fills a Packet that the caller owns and may reuse. Its byte slices
// alias the input; Clone makes a copy that outlives it.
package mqtt

import (
	"bytes"
	"fmt"
	"slices"
)

// Version is the protocol level that a CONNECT carries.
type Version uint8

// The protocol levels.
const (
	V31  Version = 3
	V311 Version = 4
	V5   Version = 5
)

func (v Version) String() string {
	switch v {
	case V31:
		return "3.1"
	case V311:
		return "3.1.1"
	case V5:
		return "5"
	}
	return "unknown"
}

// Type is a control packet type.
type Type uint8

// The control packet types.
const (
	CONNECT Type = iota + 1
	CONNACK
	PUBLISH
	PUBACK
	PUBREC
	PUBREL
	PUBCOMP
	SUBSCRIBE
	SUBACK
	UNSUBSCRIBE
	UNSUBACK
	PINGREQ
	PINGRESP
	DISCONNECT
	AUTH
)

var typeNames = [...]string{
	"reserved", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH",
}

func (t Type) String() string {
	if int(t) < len(typeNames) {
		return typeNames[t]
	}
	return fmt.Sprintf("type %d", uint8(t))
}

// Packet is any control packet. Fields that its type lacks are zero.
type Packet struct {
	Type    Type
	Version Version
	QoS     uint8 // PUBLISH
	Dup     bool
	Retain  bool // PUBLISH

	SessionPresent bool  // CONNACK
	Reason         uint8 // CONNACK; in MQTT 5 also PUBACK to PUBCOMP, DISCONNECT and AUTH
	ID             uint16
	Length         int // the remaining length, as parsed; Append computes its own

	Topic      []byte // PUBLISH
	Payload    []byte // PUBLISH; in SUBACK and UNSUBACK, a reason code per filter
	Properties Properties
	Connect    *Connect // CONNECT
	Filters    []Filter // SUBSCRIBE and UNSUBSCRIBE
}

// Connect is the body of a CONNECT.
type Connect struct {
	ClientID   []byte
	KeepAlive  uint16 // seconds
	CleanStart bool
	Bridge     bool   // mosquitto's bridges set the top bit of the protocol level
	Will       *Will  // nil if none is declared
	Username   []byte // nil if absent
	Password   []byte // nil if absent
}

// Will is the message that the broker publishes for a client that vanishes.
type Will struct {
	Topic      []byte
	Payload    []byte
	QoS        uint8
	Retain     bool
	Properties Properties
}

// Filter is one subscription.
type Filter struct {
	Topic   []byte
	Options uint8 // the QoS in bits 0 and 1; MQTT 5 adds no-local and retain handling
}

// HasID reports whether the packet carries a packet identifier.
func (p *Packet) HasID() bool {
	return p.Type == PUBLISH && p.QoS > 0 || p.Type >= PUBACK && p.Type <= UNSUBACK
}

// Clone returns a copy that shares no memory with p.
func (p *Packet) Clone() *Packet {
	q := *p
	q.Topic, q.Payload, q.Properties = bytes.Clone(p.Topic), bytes.Clone(p.Payload), slices.Clone(p.Properties)
	q.Filters = nil
	for _, f := range p.Filters {
		q.Filters = append(q.Filters, Filter{bytes.Clone(f.Topic), f.Options})
	}
	if p.Connect != nil {
		c := *p.Connect
		c.ClientID, c.Username, c.Password = bytes.Clone(c.ClientID), bytes.Clone(c.Username), bytes.Clone(c.Password)
		if w := c.Will; w != nil {
			c.Will = &Will{bytes.Clone(w.Topic), bytes.Clone(w.Payload), w.QoS, w.Retain, slices.Clone(w.Properties)}
		}
		q.Connect = &c
	}
	return &q
}

// The flags of the fixed header and of CONNECT.
const (
	flagRetain = 0x01
	flagQoS1   = 0x02
	flagDup    = 0x08
	qosShift   = 1

	connectReserved   = 0x01
	connectClean      = 0x02
	connectWill       = 0x04
	connectWillShift  = 3
	connectWillRetain = 0x20
	connectPassword   = 0x40
	connectUsername   = 0x80

	levelBridge = 0x80
)

// fixedFlags returns the header flags that every type but PUBLISH must carry.
func fixedFlags(t Type) byte {
	if t == PUBREL || t == SUBSCRIBE || t == UNSUBSCRIBE {
		return flagQoS1
	}
	return 0
}

func protocolName(v Version) string {
	if v == V31 {
		return "MQIsdp"
	}
	return "MQTT"
}
