package scene

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/craft"
)

// TCP flags.
const (
	FIN = 0x01
	SYN = 0x02
	RST = 0x04
	ACK = 0x10
)

// Options describes a client.
type Options struct {
	ID        string
	Host      byte          // its address is 192.0.2.Host; by default the next from 11
	RTT       time.Duration // by default 4 ms more than the client before it
	KeepAlive uint16
	Version   mqtt.Version // by default 3.1.1
	Will      *mqtt.Will
	Filters   []string
}

// Client is one connection.
type Client struct {
	Options
	Address netip.AddrPort
	Dead    bool // it has lost power, and acknowledges nothing

	s        *Scene
	closed   bool
	up, down uint32 // the next sequence numbers
	id       uint16
	lastDown []byte
}

// Will returns a will at QoS 0.
func Will(topic, payload string) *mqtt.Will {
	return &mqtt.Will{Topic: []byte(topic), Payload: []byte(payload)}
}

// Dial returns a client that has sent nothing yet.
func (s *Scene) Dial(o Options) *Client {
	n := len(s.Clients)
	o.Host, o.Version = cmp.Or(o.Host, byte(11+n)), cmp.Or(o.Version, mqtt.V311)
	o.RTT = cmp.Or(o.RTT, time.Duration(n+1)*4*time.Millisecond)
	c := &Client{Options: o, s: s, up: uint32(n+1) * 1_000_003, down: uint32(n+1) * 7_000_003}
	c.Address = netip.AddrPortFrom(netip.AddrFrom4([4]byte{192, 0, 2, o.Host}), uint16(49152+n))
	s.Clients = append(s.Clients, c)
	return c
}

// Connect opens the connection and sends CONNECT.
func (c *Client) Connect() *Client {
	c.Up(SYN, nil)
	c.Down(SYN|ACK, nil)
	c.s.Wait(c.RTT)
	c.Ack()
	c.Send(&mqtt.Packet{Type: mqtt.CONNECT, Connect: &mqtt.Connect{ClientID: []byte(c.ID), KeepAlive: c.KeepAlive, CleanStart: true, Will: c.Will}})
	return c
}

// Accept sends CONNACK; the client then subscribes and is sent the retained messages.
func (c *Client) Accept() *Client {
	c.Receive(&mqtt.Packet{Type: mqtt.CONNACK})
	c.s.Wait(c.RTT)
	for i, filter := range c.Filters {
		c.Send(&mqtt.Packet{Type: mqtt.SUBSCRIBE, ID: uint16(i + 1), Filters: []mqtt.Filter{{Topic: []byte(filter)}}})
		c.Receive(&mqtt.Packet{Type: mqtt.SUBACK, ID: uint16(i + 1), Payload: []byte{0}})
		for _, p := range c.s.retained {
			if mqtt.Match(filter, string(p.Topic)) {
				c.Receive(p)
			}
		}
		c.s.Wait(c.RTT)
	}
	c.Ack()
	return c
}

// Join is Dial, Connect and Accept.
func (s *Scene) Join(o Options) *Client { return s.Dial(o).Connect().Accept() }

// Up adds a segment from the client. It acknowledges all that the broker has sent.
func (c *Client) Up(flags uint8, payload []byte) {
	c.segment(craft.Segment{Src: c.Address, Dst: c.s.Broker, Flags: flags, Payload: payload}, &c.up, c.down)
}

// Down adds a segment from the broker.
func (c *Client) Down(flags uint8, payload []byte) {
	c.lastDown = payload
	c.segment(craft.Segment{Src: c.s.Broker, Dst: c.Address, Flags: flags, Payload: payload}, &c.down, c.up)
}

func (c *Client) segment(s craft.Segment, seq *uint32, ack uint32) {
	c.id++
	s.ID, s.Seq, s.Ack = c.id, *seq, ack
	c.s.Add(s.Frame())
	if *seq += uint32(len(s.Payload)); s.Flags&(SYN|FIN) != 0 {
		*seq++
	}
	c.closed = c.closed || s.Flags&(FIN|RST) != 0
}

// Resend retransmits the broker's last segment.
func (c *Client) Resend() {
	c.down -= uint32(len(c.lastDown))
	c.Down(ACK, c.lastDown)
}

// Ack adds a bare ACK from the client.
func (c *Client) Ack() { c.Up(ACK, nil) }

// Send adds one segment of packets from the client. The broker does nothing with them.
func (c *Client) Send(packets ...*mqtt.Packet) { c.Up(ACK, c.encode(packets)) }

// Receive adds one segment of packets from the broker.
func (c *Client) Receive(packets ...*mqtt.Packet) { c.Down(ACK, c.encode(packets)) }

func (c *Client) encode(packets []*mqtt.Packet) (b []byte) {
	for _, p := range packets {
		p.Version = c.Version
		b = p.Append(b)
	}
	return b
}

// Publish sends a message, and the broker relays it.
func (c *Client) Publish(topic, payload string) {
	c.Send(Message(topic, payload))
	c.s.Relay(topic, payload, false)
}

// PublishRetained is Publish with the retain flag.
func (c *Client) PublishRetained(topic, payload string) {
	p := Message(topic, payload)
	p.Retain = true
	c.Send(p)
	c.s.Relay(topic, payload, true)
}

// Leave says DISCONNECT and closes, so that no will is due.
func (c *Client) Leave() {
	c.Send(&mqtt.Packet{Type: mqtt.DISCONNECT})
	c.Up(FIN|ACK, nil)
	c.Down(FIN|ACK, nil)
}

// Kill cuts the client's power. The broker notices nothing until Expire.
func (c *Client) Kill() { c.Dead = true }

// Expire has the broker close the connection and publish its will.
func (c *Client) Expire() {
	c.Down(FIN|ACK, nil)
	if w := c.Will; w != nil {
		c.s.Relay(string(w.Topic), string(w.Payload), w.Retain)
	}
}

// Live returns the clients that have power and a connection.
func (s *Scene) Live() []*Client {
	return slices.DeleteFunc(slices.Clone(s.Clients), func(c *Client) bool { return c.Dead || c.closed })
}
