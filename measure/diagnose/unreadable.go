package diagnose

import (
	"fmt"
	"slices"

	"github.com/willshark/willshark/decode"
)

var (
	shortWrite = define("short-write", Error,
		"Check what write() or publish() returns, and after a partial write close the connection instead of sending more.")
	malformedPacket = define("malformed-packet", Error,
		"Look at the frame's bytes: check the sender's length fields, and that two tasks do not write to one socket or buffer.")
	captureGap = define("capture-gap", Warning,
		"Capture on the broker's host, with whole frames (tcpdump -s 0) and a larger buffer (-B), and filter by nothing narrower than host or port.")
	unreadableTraffic = define("unreadable-traffic", Note,
		"Record plain MQTT over TCP, on an Ethernet, loopback or `any` interface of the broker's host.")
)

// resynced is how many good packets after a gap show that their boundaries were found again.
const resynced = 3

// mqttPorts are those on which brokers usually offer TLS and WebSocket.
var mqttPorts = []uint16{plainPort, tlsPort, 8083, 8084, 8884, 9001}

// unreadable reports the bytes that could not be read, by the sender's fault or the capture's.
type unreadable struct {
	*Diagnoser
	// aside holds the first of each kind that is probably not MQTT, and matters only if nothing else is.
	aside []Finding
	// unsure counts, for each direction, the packets that must still be read before a gap is behind it.
	unsure states[map[bool]int]
}

func init() {
	register(func(d *Diagnoser) hooks {
		u := &unreadable{Diagnoser: d}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.Trouble: u.trouble, decode.MQTT: u.message}, flush: u.flush}
	})
}

func (u *unreadable) message(e *decode.Event, c *client) {
	if c.LastGap.Frame != 0 {
		if unsure := *u.unsure.of(c); unsure[e.FromBroker] > 0 {
			unsure[e.FromBroker]--
		}
	}
}

func (u *unreadable) trouble(e *decode.Event, c *client) {
	detail, node := e.Problem.Detail, ""
	if c != nil {
		node = c.Name()
	}
	switch cause := e.Problem.Cause; cause {
	case decode.ShortWrite, decode.Malformed:
		u.broken(e, c)
	case decode.Gap, decode.Snapped:
		if c != nil {
			*u.unsure.of(c) = map[bool]int{false: resynced, true: resynced}
		}
		message := fmt.Sprintf("The capture is incomplete, so faults may be missed: %s.", detail)
		u.emit(captureGap.finding(node, message, e.Now).about(fmt.Sprint(cause)))
	case decode.TLS, decode.WebSocket, decode.EncryptedWiFi, decode.UnknownLink:
		message := fmt.Sprintf("Traffic that may be MQTT cannot be read: %s.", detail)
		f := unreadableTraffic.finding("", message, e.Now).about(fmt.Sprint(cause))
		if c == nil || slices.Contains(mqttPorts, c.Broker.Port()) {
			u.emit(f)
		} else if !slices.ContainsFunc(u.aside, func(old Finding) bool { return old.subject == f.subject }) {
			u.aside = append(u.aside, f)
		}
	}
}

func (u *unreadable) broken(e *decode.Event, c *client) {
	sender, node := e.IP.Src.String(), ""
	if c != nil {
		if sender, node = c.Name(), c.Name(); e.FromBroker {
			sender = "The broker of " + node
		}
	}
	fault, what := malformedPacket, "sent a packet that breaks its protocol ("+e.Problem.Detail+")"
	if c == nil { // only a token message is malformed outside a stream
		fault.Advice = "Nodes discard it. Hold the frame's bytes against the token wire format: check the sender's list counts, its byte order and the size of its buffer."
	}
	if e.Problem.Cause == decode.ShortWrite {
		fault, what = shortWrite, "sent only part of a PUBLISH and then began another packet, which the broker reads as the rest of the first"
	}
	// After a gap, where packets start is a guess. So is the version, without a CONNECT.
	if c != nil && ((*u.unsure.of(c))[e.FromBroker] > 0 || fault == malformedPacket && c.Connected.Frame == 0 && !opened(c, e)) {
		fault, what = fault.as(Warning), "probably "+what
	}
	u.emit(fault.finding(node, sender+" "+what+".", e.Mark()))
}

// opened reports whether the event is in the first bytes of a connection that was captured from its SYN.
func opened(c *client, e *decode.Event) bool {
	return c.dialled && !e.FromBroker && c.LastPacket.Frame == 0
}

func (u *unreadable) flush() {
	if len(u.brokers) == 0 {
		for _, f := range u.aside {
			u.emit(f)
		}
	}
}
