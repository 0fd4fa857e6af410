package field

import (
	"bytes"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

// longestConnect is how far before a CONNECT's end a segment may still be part of it.
const longestConnect = 1 << 20

// HideSecrets returns e, or a copy with asterisks over its password and
// MQTT 5 authentication data. Where a frame holds a piece of such a packet,
// or repeats one, its whole payload is covered.
func HideSecrets(e *decode.Event) *decode.Event {
	inMessage := e.Kind == decode.MQTT && (e.Packet.Type <= mqtt.CONNACK || e.Packet.Type == mqtt.AUTH)
	if !inMessage && !mayHoldSecret(e) {
		return e
	}
	hidden := e.Clone()
	if inMessage {
		// Parsing again makes the values alias the bytes, so both are covered at once.
		p := hidden.Packet
		_ = p.Parse(hidden.Bytes, p.Version) // it was parsed before
		if p.Connect != nil {
			cover(p.Connect.Password)
		}
		for property := range p.Properties.All() {
			if property.ID == mqtt.AuthData {
				cover(property.Value)
			}
		}
	}
	if b := exposed(hidden); inMessage && bytes.Equal(b, e.Bytes) {
		copy(b, hidden.Bytes)
	} else {
		cover(b)
	}
	return hidden
}

// exposed returns the part of the frame that could hold MQTT.
func exposed(e *decode.Event) []byte {
	if e.IP.Protocol == protoTCP && e.IP.PayloadAt > 0 {
		return payload(e)
	}
	// A fragment, or an ICMP error that quotes a segment.
	const ipHeader = 20
	data := frameBytes(e)
	return data[min(max(e.IP.HeaderAt+ipHeader, e.IP.TransportAt+udpHeader), len(data)):]
}

func mayHoldSecret(e *decode.Event) bool {
	b := exposed(e)
	if len(b) == 0 {
		return false
	}
	if bytes.Contains(b, []byte("\x00\x04MQTT")) || bytes.Contains(b, []byte("\x00\x06MQIsdp")) {
		return true
	}
	c, first := e.Conn, mqtt.Type(b[0]>>4)
	switch {
	case c == nil:
		return false
	case c.Version == mqtt.V5 && (first == mqtt.AUTH || first == mqtt.CONNACK):
		return true
	case e.FromBroker:
		return false
	case c.Connected.Frame != 0:
		return c.ConnectEnd-e.TCP.Seq-1 < longestConnect
	}
	return c.LastPacket.Frame == 0 && (c.MQTT || e.TCP.Copy || e.TCP.Early)
}

func cover(b []byte) {
	for i := range b {
		b[i] = '*'
	}
}
