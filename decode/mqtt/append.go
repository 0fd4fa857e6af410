package mqtt

import (
	"encoding/binary"
	"slices"
)

// Append adds p's wire form to b, in the shortest encoding that p.Version
// allows. Strings must be under 64 KiB, and the packet under 256 MiB.
func (p *Packet) Append(b []byte) []byte {
	first := byte(p.Type)<<4 | fixedFlags(p.Type) | p.QoS<<qosShift | flag(p.Dup, flagDup) | flag(p.Retain, flagRetain)
	b = append(b, first)
	start := len(b)
	b = p.appendBody(b)
	var length [binary.MaxVarintLen32]byte
	return slices.Insert(b, start, binary.AppendUvarint(length[:0], uint64(len(b)-start))...)
}

func (p *Packet) appendBody(b []byte) []byte {
	if p.Type == PUBLISH {
		b = appendData(b, p.Topic)
	}
	if p.HasID() {
		b = binary.BigEndian.AppendUint16(b, p.ID)
	}
	switch p.Type {
	case CONNECT:
		b = p.appendConnect(b)
	case CONNACK:
		b = p.appendProperties(append(b, flag(p.SessionPresent, 1), p.Reason), p.Properties)
	case PUBLISH, SUBACK, UNSUBACK:
		b = append(p.appendProperties(b, p.Properties), p.Payload...)
	case SUBSCRIBE, UNSUBSCRIBE:
		b = p.appendProperties(b, p.Properties)
		for _, f := range p.Filters {
			if b = appendData(b, f.Topic); p.Type == SUBSCRIBE {
				b = append(b, f.Options)
			}
		}
	case PUBACK, PUBREC, PUBREL, PUBCOMP, DISCONNECT, AUTH:
		switch {
		case p.Version != V5, p.Reason == 0 && len(p.Properties) == 0:
		case len(p.Properties) == 0 && p.Type != AUTH: // AUTH may only leave out both
			b = append(b, p.Reason)
		default:
			b = p.appendProperties(append(b, p.Reason), p.Properties)
		}
	}
	return b
}

func (p *Packet) appendConnect(b []byte) []byte {
	c := p.Connect
	flags := flag(c.CleanStart, connectClean) | flag(c.Username != nil, connectUsername) | flag(c.Password != nil, connectPassword)
	if w := c.Will; w != nil {
		flags |= connectWill | w.QoS<<connectWillShift | flag(w.Retain, connectWillRetain)
	}
	b = append(appendData(b, []byte(protocolName(p.Version))), byte(p.Version)|flag(c.Bridge, levelBridge), flags)
	b = p.appendProperties(binary.BigEndian.AppendUint16(b, c.KeepAlive), p.Properties)
	b = appendData(b, c.ClientID)
	if w := c.Will; w != nil {
		b = appendData(appendData(p.appendProperties(b, w.Properties), w.Topic), w.Payload)
	}
	if c.Username != nil {
		b = appendData(b, c.Username)
	}
	if c.Password != nil {
		b = appendData(b, c.Password)
	}
	return b
}

func (p *Packet) appendProperties(b []byte, properties Properties) []byte {
	if p.Version != V5 {
		return b
	}
	return append(binary.AppendUvarint(b, uint64(len(properties))), properties...)
}

func appendData(b, data []byte) []byte {
	return append(binary.BigEndian.AppendUint16(b, uint16(len(data))), data...)
}

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}
