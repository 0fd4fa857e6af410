package diagnose

import (
	"fmt"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

var (
	connectionRefused = define("connection-refused", Error,
		"Check the client's user name, password, id and protocol version against the broker's settings; the broker's log gives its reason.")
	notListening = define("broker-not-listening", Error,
		"Start the broker, and check the address, the port and the firewall. mosquitto 2 serves only its own host until mosquitto.conf has `listener 1883`.")
	brokerRestart = define("broker-restart", Warning,
		"Read the broker's log. Have nodes forget the arbiter and start afresh when they reconnect, and set `persistence true` to keep retained messages.")
)

const (
	plainPort, tlsPort = 1883, 8883
	// comeBack is how long a broker may take to start before its absence is an error.
	comeBack = 10 * time.Second
	// unansweredSYNs is how many of one connection show that nothing is there.
	unansweredSYNs = 3

	badVersion, badVersion5 = 0x01, 0x84
)

// brokerFaults finds brokers that are away or turn clients down.
type brokerFaults struct {
	*Diagnoser
	dials states[dial]
	// opened holds the latest SYN-ACK from each port that a broker uses.
	opened map[uint16]opening
}

type opening struct {
	decode.Mark
	conn *decode.Connection
}

// dial is the start of a connection.
type dial struct {
	syns     int
	lastSYN  decode.Mark
	answered bool
	synced   bool   // the SYN-ACK was captured
	first    uint32 // the broker's first sequence number after it
	mute     bool   // the broker closed without sending a byte
}

func init() {
	register(func(d *Diagnoser) hooks {
		b := &brokerFaults{Diagnoser: d, opened: map[uint16]opening{}}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.Segment: b.segment, decode.MQTT: b.message}, ended: b.ended}
	})
}

func (b *brokerFaults) segment(e *decode.Event, c *client) {
	flags := e.TCP.Flags
	if c.MQTT && flags&(decode.FIN|decode.RST) == 0 {
		return
	}
	port := c.Broker.Port()
	if !c.MQTT && port != plainPort && port != tlsPort && b.brokers[c.Broker] == nil {
		return
	}
	switch s := b.dials.of(c); {
	case flags&(decode.SYN|decode.ACK) == decode.SYN:
		if s.syns, s.lastSYN = s.syns+1, e.Now; s.syns == unansweredSYNs {
			b.after(comeBack, func() {
				if !s.answered {
					b.absent(c, s.lastSYN, fmt.Sprintf("%d requests went unanswered", s.syns))
				}
			})
		}
	case flags&decode.SYN != 0:
		s.answered, s.synced, s.first = true, true, e.TCP.Seq+1
		b.opened[port] = opening{e.Now, c.Connection}
	case e.FromBroker && flags&decode.RST != 0 && s.syns > 0 && !s.answered:
		s.answered = true
		at := e.Now
		b.after(comeBack, func() { b.absent(c, at, "its host refused the connection") })
	default:
		if s.answered = true; e.Now == c.BrokerClosed {
			s.mute = s.synced && e.TCP.Seq == s.first && e.IP.Size == 0
		}
	}
}

// absent reports a failed attempt to connect, in the light of what followed.
func (b *brokerFaults) absent(c *client, at decode.Mark, how string) {
	fault, known, from := notListening, b.brokers[c.Broker], c.Client.Addr()
	later := b.opened[c.Broker.Port()]
	back := known != nil && known.served.Frame > at.Frame
	stopped := known != nil && known.down.Frame != 0 && at.Time-known.down.Time < outageSpread
	switch {
	case stopped && (back || b.now.Time < at.Time+comeBack):
		return // part of a restart, as far as the capture goes
	case back, later.Frame > at.Frame && later.conn.Broker == c.Broker:
		fault, how = fault.as(Warning), how+", though it was there soon after"
	case later.Frame > at.Frame && later.conn.Broker.Addr().Is4() != from.Is4() && later.Time-at.Time < aftermath:
		return // a name with addresses of both families, tried in turn
	}
	message := fmt.Sprintf("%v found no broker at %v: %s.", from, c.Broker, how)
	b.emit(fault.finding(from.String(), message, at, c.First).about(c.Broker.String()))
}

func (b *brokerFaults) message(e *decode.Event, c *client) {
	if e.Packet.Type != mqtt.CONNACK || e.Packet.Reason == 0 {
		return
	}
	reason := mqtt.ReasonText(mqtt.CONNACK, e.Packet.Reason)
	f := connectionRefused.finding(c.Name(), fmt.Sprintf("The broker refused %s: %s.", c.Name(), reason), e.Mark(), c.Connected).about(reason)
	if code := e.Packet.Reason; code != badVersion && code != badVersion5 {
		b.emit(f)
		return
	}
	// Libraries try the newest version first.
	b.after(comeBack, func() {
		if next := b.byID[c.ClientID]; next != nil && next.ID > c.ID || c.ClientID == "" && c.broker.accepted.Frame > f.At.Frame {
			f.Fault = f.as(Note)
		}
		b.emit(f)
	})
}

func (b *brokerFaults) ended(c *client) {
	switch {
	case c.fate == brokerDown && c.broker.outage != nil:
		b.restart(c.broker.outage)
		c.broker.outage = nil
	case c.fate == dropped && c.Connected.Frame != 0 && b.dials.of(c).mute:
		message := fmt.Sprintf("The broker closed the connection of %s without answering its CONNECT.", c.Name())
		b.emit(connectionRefused.finding(c.Name(), message, c.BrokerClosed, c.Connected).about(""))
	}
}

func (b *brokerFaults) restart(clients []*client) {
	var closes []decode.Mark
	for _, c := range clients {
		closes = append(closes, c.BrokerClosed)
	}
	first := clients[0]
	message := fmt.Sprintf("The broker at %v probably stopped or restarted: it closed all of its %d sessions within %s.",
		first.Broker, len(clients), span(first.broker.down.Time-first.Ended().Time))
	b.emit(brokerRestart.finding("", message, first.Ended(), closes...).about(first.Broker.String()))
}
