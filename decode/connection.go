package decode

import (
	"net/netip"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
)

// Connection is one TCP connection and, if it speaks MQTT, its session. The
// decoder keeps it up to date as of the current event; callers only read it.
type Connection struct {
	ID             int // from 1, in order of appearance
	Client, Broker netip.AddrPort
	MQTT           bool
	Version        mqtt.Version // 0 while the traffic does not show it

	// Node is the name that its will and its messages give it, or "".
	Node      string
	ClientID  string
	KeepAlive time.Duration // known only if Connected is set
	Will      *mqtt.Will    // nil if none was declared, or the CONNECT was not captured

	First          Mark
	Connected      Mark   // CONNECT
	ConnectEnd     uint32 // the sequence number after the CONNECT
	Accepted       Mark   // CONNACK that accepts
	Refused        Mark   // CONNACK that refuses
	Disconnected   Mark   // the client's DISCONNECT, unless it asks for the will
	LastFrame      Mark   // the client's last frame other than a RST
	LastPacket     Mark   // the client's last MQTT packet
	ClientClosed   Mark   // its first FIN or RST
	ClientReset    bool   // and that was a RST
	BrokerClosed   Mark   // its first FIN, RST or DISCONNECT
	Replaced       Mark   // a CONNECT of the same client on another connection
	ReplacedBy     netip.AddrPort
	Departure      *Departure // once its will has been seen
	LastGap        Mark       // where missing bytes were last noticed
	Frames, Octets int        // both ways, without copies

	// RTT is the shortest time from the broker's data to its acknowledgement, or 0.
	RTT time.Duration

	tracking
}

// Name is the best name known: the node's, else the client id, else the socket's address.
func (c *Connection) Name() string {
	switch {
	case c.Node != "":
		return c.Node
	case c.ClientID != "":
		return c.ClientID
	}
	return c.Client.String()
}

// Ended returns the first sign that the session is over, or the zero Mark.
func (c *Connection) Ended() Mark {
	var first Mark
	signs := [...]Mark{c.Refused, c.Disconnected, c.ClientClosed, c.BrokerClosed, c.Replaced, {}}
	if c.Departure != nil {
		signs[len(signs)-1] = c.Departure.Will
	}
	for _, m := range signs {
		if m.Frame != 0 && (first.Frame == 0 || m.Frame < first.Frame) {
			first = m
		}
	}
	return first
}

// Received reports whether the client has acknowledged the broker's bytes before seq.
func (c *Connection) Received(seq uint32) bool { return c.down.stream.Acked(seq) }

// Sent reports whether the broker has acknowledged the client's bytes before seq.
func (c *Connection) Sent(seq uint32) bool { return c.up.stream.Acked(seq) }
