package decode

import (
	"bytes"
	"net/netip"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/decode/token"
)

// Kind says which of an Event's fields are set.
type Kind uint8

// Every frame gives a Segment or an Other, and then the messages that it completes.
const (
	Segment  Kind = iota + 1 // a TCP frame: Conn and TCP
	Other                    // any other frame; Token and Bytes if it completes a token message
	MQTT                     // an MQTT packet: Conn, TCP, Packet, Bytes, Arbiter, and perhaps Departure or Token
	Trouble                  // something could not be read: Problem, and perhaps Conn
	Forget                   // Conn will not appear again
	Profiled                 // Reading applies from here on
	Tick                     // a live source is idle: only Frame.Time
)

// Mark is a frame's number and time. The zero Mark is no frame.
type Mark struct {
	Frame int
	Time  time.Duration // since the Unix epoch
}

// Event is one fact from a capture. It is borrowed, with all that it points
// to except Conn, Departure and Reading, until the next event.
type Event struct {
	Kind Kind
	// Frame carried it; for a message in several frames, the last of them. A
	// message that waited behind a gap keeps its own frame, without Data.
	Frame capture.Frame
	// Now is the frame being read, which is later than Frame after such a wait.
	Now Mark
	// Start is the time of the capture's first frame.
	Start time.Duration
	// Previous is the frame before Now.
	Previous Mark

	IP  IP
	TCP TCP

	Conn       *Connection
	FromBroker bool

	Packet *mqtt.Packet // its topic alias is resolved
	Bytes  []byte       // the message as sent
	End    uint32       // the sequence number after the message's last byte

	Token *token.Message
	// Repeat marks a token message that was seen before: retried, overheard,
	// relayed by a broker or in another file. Never count it.
	Repeat bool

	Arbiter   arbiter.Message
	Departure *Departure // set on a will, unless it is delivered as a retained message
	Problem   Problem
	Reading   *Reading
}

// IP is a frame's network layer. Src and Dst are invalid if it has none.
type IP struct {
	Src, Dst  netip.AddrPort // with the ports of TCP or UDP
	EtherType uint16
	ID        uint16
	Protocol  uint8
	TTL       uint8
	Size      int // of the transport's payload
	// Where the IP header, the transport's header and its payload start in
	// Frame.Data, or -1 in a reassembled datagram.
	HeaderAt, TransportAt, PayloadAt int
}

// TCP flags.
const (
	FIN = 0x01
	SYN = 0x02
	RST = 0x04
	PSH = 0x08
	ACK = 0x10
)

// TCP is a segment's header, and what the connection's history says of it.
type TCP struct {
	Seq, Ack uint32
	Window   uint16
	Flags    uint8

	Copy           bool // the same frame again, from a second interface or radio; never count it
	KeepAlive      bool
	Retransmission bool // it repeats data that was captured before
	Early          bool // data before it has not been seen yet
	Filling        bool // new data below the highest seen: lost or overtaken before the capture point
	Skips          bool // it starts beyond the highest byte seen
	DuplicateAck   bool // a bare ACK that repeats the number and window before it
	// Released is set on a broker's data that left the moment the client had
	// acknowledged all before it, which is how Nagle's algorithm shows.
	Released bool
}

// Mark returns the frame that carried the event.
func (e *Event) Mark() Mark { return Mark{e.Frame.Number, e.Frame.Time} }

// Clone returns a copy that stays valid. Conn still follows the live connection.
func (e *Event) Clone() *Event {
	c := *e
	c.Frame.Data, c.Bytes = bytes.Clone(e.Frame.Data), bytes.Clone(e.Bytes)
	if e.Packet != nil {
		c.Packet = e.Packet.Clone()
	}
	if e.Token != nil {
		c.Token = e.Token.Clone()
	}
	return &c
}

// Cause classifies a Problem.
type Cause uint8

// The causes.
const (
	Gap           Cause = iota + 1 // bytes of an MQTT connection were never captured
	Snapped                        // the snap length cut a frame
	Malformed                      // a packet breaks its protocol
	ShortWrite                     // part of a PUBLISH, then another packet
	TLS                            // a connection is encrypted
	WebSocket                      // a connection is upgraded to WebSocket
	EncryptedWiFi                  // a protected 802.11 frame
	UnknownLink                    // a link type that is not decoded
	Limit                          // one of our bounds was reached
	Clock                          // time runs backwards, or is not stored
)

// Problem is something that the capture does not let us read.
type Problem struct {
	Cause  Cause
	Detail string
}

// Reading is the profile in use, and how it was arrived at.
type Reading struct {
	Profile  arbiter.Profile
	Inferred bool
	// Confirmed means that it was given, or that a failover in the capture bears it out.
	Confirmed bool
	// Doubts lists what another reading would explain as well, and what was assumed.
	Doubts []string
	// From is the frame from which it applies, or 0 for the whole capture.
	From int
}
