package field

import (
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
)

var (
	election = newProtocol(70, "arbiter", "Arbiter election", func(e *decode.Event) bool {
		return e.Kind == decode.MQTT && (e.Arbiter.Kind != arbiter.None || e.Departure != nil)
	})
	arbiterKind      = election.field("arbiter.kind", Text, "Kind: will, online, register, announce, probe or clear")
	arbiterNode      = election.field("arbiter.node", Text, "Node named")
	arbiterRTT       = election.field("arbiter.rtt_ms", Millis, "Registered RTT")
	arbiterTrigger   = election.field("arbiter.trigger", Text, "Why the will fired: keepalive, takeover, reset, close or unknown")
	arbiterDetection = election.field("arbiter.detection_ms", Millis, "Time from the node's last frame to its will")
)

func init() {
	election.Message, election.dissect, election.summary = true, dissectElection, summariseElection
}

// meaning also knows a will that only its CONNECT gives away.
func meaning(e *decode.Event) arbiter.Message {
	if e.Arbiter.Kind == arbiter.None {
		return arbiter.Message{Kind: arbiter.Will, Node: e.Departure.Node}
	}
	return e.Arbiter
}

func dissectElection(d *Dissector, e *decode.Event) {
	m, size := meaning(e), len(e.Packet.Payload)
	d.layer(election, len(e.Bytes)-size, size)
	d.text(arbiterKind, m.Kind.String())
	d.text(arbiterNode, m.Node)
	if m.Kind == arbiter.Register {
		d.derived(arbiterRTT, int64(m.RTT))
	}
	if e.Departure != nil {
		d.text(arbiterTrigger, string(e.Departure.Trigger))
		if detection, known := e.Departure.Detection(); known {
			d.derived(arbiterDetection, int64(detection))
		}
	}
}

func summariseElection(b []byte, e *decode.Event) []byte {
	m := meaning(e)
	b = append(append(b, m.Kind.String()...), ": "...)
	switch m.Kind {
	case arbiter.Will:
		if b = append(append(b, m.Node...), " is gone"...); e.Departure != nil && e.Departure.Trigger != decode.ByUnknown {
			b = append(append(append(b, " ("...), e.Departure.Trigger...), ')')
		}
	case arbiter.Online:
		b = append(append(b, m.Node...), " is here"...)
	case arbiter.Register:
		b = append(append(b, m.Node...), " has an RTT of "...)
		b = append(AppendDecimal(b, int64(m.RTT), 6, 3), " ms"...)
	case arbiter.Announce:
		b = append(append(b, m.Node...), " is the arbiter"...)
	default:
		b = appendTopicAndPayload(b, e.Packet.Topic, e.Packet.Payload)
	}
	return appendDelivery(b, e.Packet)
}
