package field

import (
	"net/netip"

	"github.com/willshark/willshark/decode"
)

var (
	node     = newProtocol(50, "node", "Who is who", func(e *decode.Event) bool { return addressed(e) && e.IP.Src.IsValid() })
	nodeSrc  = node.field("node.src", Text, "Sender")
	nodeDst  = node.field("node.dst", Text, "Receiver")
	nodeName = node.field("node.name", Text, "Sender or receiver", extra)
	nodeID   = node.field("node.clientid", Text, "Client id of the connection")

	problem       = newProtocol(90, "problem", "Something that could not be read", func(e *decode.Event) bool { return e.Kind == decode.Trouble })
	problemCause  = problem.field("problem.cause", Text, "Cause: gap, snapped, malformed, short-write, tls, websocket, encrypted-wifi, unknown-link, limit or clock")
	problemDetail = problem.field("problem.detail", Text, "Detail")
	malformed     = problem.field("_ws.malformed", Label, "Malformed packet or short write")
)

var causeNames = map[decode.Cause]string{
	decode.Gap: "gap", decode.Snapped: "snapped", decode.Malformed: "malformed", decode.ShortWrite: "short-write",
	decode.TLS: "tls", decode.WebSocket: "websocket", decode.EncryptedWiFi: "encrypted-wifi",
	decode.UnknownLink: "unknown-link", decode.Limit: "limit", decode.Clock: "clock",
}

func init() {
	node.dissect = func(d *Dissector, e *decode.Event) {
		d.layer(node, nowhere, 0)
		d.party(nodeSrc, e, true)
		d.party(nodeDst, e, false)
		d.party(nodeName, e, true)
		d.party(nodeName, e, false)
		if e.Conn != nil {
			d.text(nodeID, e.Conn.ClientID)
		}
	}
	problem.dissect = func(d *Dissector, e *decode.Event) {
		d.layer(problem, nowhere, 0)
		d.text(problemCause, causeNames[e.Problem.Cause])
		d.text(problemDetail, e.Problem.Detail)
		d.label(malformed, e.Problem.Cause == decode.Malformed || e.Problem.Cause == decode.ShortWrite)
	}
	problem.summary = func(b []byte, e *decode.Event) []byte {
		return append(b, "problem ("+causeNames[e.Problem.Cause]+"): "+e.Problem.Detail...)
	}
}

func (d *Dissector) party(f *Field, e *decode.Event, sender bool) {
	if d.wants(f) {
		d.built(f, AppendParty(d.scratch, e, sender), 0, 0)
	}
}

// AppendParty appends the best name known for e's sender or receiver, if it has one.
func AppendParty(b []byte, e *decode.Event, sender bool) []byte {
	var address netip.AddrPort
	switch {
	case !node.present(e):
		return b
	case e.Conn != nil && e.Conn.MQTT && e.FromBroker == sender:
		return append(b, "broker"...)
	case e.Conn != nil && e.Conn.MQTT:
		return append(b, e.Conn.Name()...)
	case sender:
		address = e.IP.Src
	default:
		address = e.IP.Dst
	}
	return address.Addr().AppendTo(b)
}
