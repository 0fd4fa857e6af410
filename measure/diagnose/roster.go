package diagnose

import (
	"net/netip"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

const (
	// aftermath is how long the frames that explain the end of a session take to come.
	aftermath = time.Second
	// A broker that lost power resets each old connection only when its client next speaks.
	outageSpread = time.Minute
)

// fate is how a session ended.
type fate uint8

const (
	undecided  fate = iota
	left            // with DISCONNECT
	refused         // by CONNACK
	takenOver       // by a CONNECT with its id
	timedOut        // by its keepalive
	closed          // by the client, without DISCONNECT
	reset           // likewise, with a RST
	dropped         // by the broker, for no reason that shows
	brokerDown      // along with all the others
	obscure         // the capture lacks its last bytes
)

// client is a connection, and what several families need to know of it.
type client struct {
	*decode.Connection
	slot      int // its place in each states table
	broker    *broker
	dialled   bool // its SYN was captured
	named     bool
	over      bool
	fate      fate
	successor *client // the same client's next session

	sentTo    uint32      // the end of its last packet
	unread    bool        // it closed, or was closed, with bytes beyond that
	lastData  decode.Mark // its last segment with data
	lastHeard decode.Mark // the broker's last packet to it
}

// live reports whether the session is still up, as far as the broker knows.
func (c *client) live() bool { return c != nil && c.Ended().Frame == 0 }

// spokeAfter reports whether the client sent a packet later than t.
func (c *client) spokeAfter(t time.Duration) bool { return c.LastPacket.Time > t }

// answered reports whether the client's TCP stack was still there when the broker closed.
func (c *client) answered() bool {
	return c.BrokerClosed.Frame != 0 && c.LastFrame.Frame > c.BrokerClosed.Frame
}

// broker is an address that has spoken MQTT.
type broker struct {
	live     map[*client]bool
	dropped  []*client   // lately
	accepted decode.Mark // its latest CONNACK
	served   decode.Mark // its latest packet
	down     decode.Mark // the last close of its latest outage
	outage   []*client   // those that it closed then, until that is reported
}

// roster knows the clients and brokers.
type roster struct {
	clients map[*decode.Connection]*client
	recent  [256]*client // spares most events the map
	free    []int        // slots
	byID    map[string]*client
	byNode  map[string]*client
	brokers map[netip.AddrPort]*broker
}

func newRoster() roster {
	return roster{
		clients: map[*decode.Connection]*client{}, byID: map[string]*client{}, byNode: map[string]*client{},
		brokers: map[netip.AddrPort]*broker{},
	}
}

// states holds a family's own state for each client, and needs no clearing.
type states[T any] []*state[T]

type state[T any] struct {
	owner int
	value T
}

func (s *states[T]) of(c *client) *T {
	for len(*s) <= c.slot {
		*s = append(*s, nil)
	}
	if p := (*s)[c.slot]; p == nil || p.owner != c.ID {
		(*s)[c.slot] = &state[T]{owner: c.ID}
	}
	return &(*s)[c.slot].value
}

// track brings the roster up to date, and returns the event's client.
func (d *Diagnoser) track(e *decode.Event) *client {
	if e.Conn == nil || e.Kind == decode.Tick || e.Kind == decode.Profiled {
		return nil
	}
	c := d.client(e.Conn)
	switch e.Kind {
	case decode.Segment:
		c.dialled = c.dialled || e.TCP.Flags&decode.SYN != 0
		if !e.FromBroker && e.IP.Size > 0 && !e.TCP.KeepAlive {
			c.lastData = e.Now
		}
		if e.TCP.Flags&(decode.FIN|decode.RST) != 0 {
			d.closing(e, c)
		}
	case decode.MQTT:
		d.packet(e, c)
	case decode.Trouble:
		if e.Problem.Cause == decode.Gap {
			d.lastGap = e.Now
		}
	case decode.Forget:
		d.forget(c)
	}
	return c
}

func (r *roster) client(conn *decode.Connection) *client {
	cached := &r.recent[uint8(conn.ID)]
	if *cached != nil && (*cached).Connection == conn {
		return *cached
	}
	if *cached = r.clients[conn]; *cached == nil {
		c := &client{Connection: conn, slot: len(r.clients)}
		if n := len(r.free); n > 0 {
			c.slot, r.free = r.free[n-1], r.free[:n-1]
		}
		r.clients[conn], *cached = c, c
	}
	return *cached
}

func (r *roster) forget(c *client) {
	delete(r.clients, c.Connection)
	r.recent[uint8(c.ID)], r.free, c.successor = nil, append(r.free, c.slot), nil
	if r.byID[c.ClientID] == c {
		delete(r.byID, c.ClientID)
	}
	if r.byNode[c.Node] == c {
		delete(r.byNode, c.Node)
	}
	if c.broker != nil {
		delete(c.broker.live, c)
	}
}

func (d *Diagnoser) packet(e *decode.Event, c *client) {
	if c.broker == nil {
		if c.broker = d.brokers[c.Broker]; c.broker == nil {
			if c.broker = (&broker{live: map[*client]bool{}}); d.room(len(d.brokers), "brokers") {
				d.brokers[c.Broker] = c.broker
			}
		}
		c.broker.live[c] = true
	}
	if e.FromBroker {
		c.lastHeard, c.broker.served = e.Mark(), e.Mark()
	} else {
		c.sentTo = e.End
	}
	switch t := e.Packet.Type; {
	case t == mqtt.CONNACK && e.Packet.Reason == 0:
		d.accept(c)
	case t == mqtt.CONNACK, t == mqtt.DISCONNECT:
		d.end(c)
	case e.Departure != nil && e.Departure.Conn != nil:
		d.end(d.clients[e.Departure.Conn])
	case !c.named && c.Node != "" && t != mqtt.CONNECT:
		if old := d.byNode[c.Node]; old == nil || old.ID < c.ID {
			d.byNode[c.Node] = c
		}
		c.named = true
	}
}

func (d *Diagnoser) accept(c *client) {
	c.broker.accepted = c.Accepted
	for _, old := range []*client{d.byID[c.ClientID], d.byNode[c.Node]} {
		if old != nil && old != c && old.Broker == c.Broker {
			old.successor = c
			d.end(old)
		}
	}
	if c.ClientID != "" {
		d.byID[c.ClientID] = c
	}
	if c.named = c.Node != ""; c.named {
		d.byNode[c.Node] = c
	}
}

func (d *Diagnoser) closing(e *decode.Event, c *client) {
	// A DISCONNECT that the capture missed shows only in the sequence numbers.
	reached, known := e.TCP.Seq, e.IP.Size == 0
	if e.FromBroker {
		reached, known = e.TCP.Ack, e.TCP.Flags&decode.ACK != 0
	}
	if known && c.LastPacket.Frame != 0 && c.fate == undecided && int32(reached-c.sentTo) > 1 {
		c.unread = true
	}
	d.end(c)
}

// end has the families told, once, of a session that is over.
func (d *Diagnoser) end(c *client) {
	if c == nil || c.over || c.broker == nil || c.live() {
		return
	}
	c.over = true
	b := c.broker
	delete(b.live, c)
	for len(b.dropped) > 0 && (len(b.dropped) >= maxTracked || d.now.Time-b.dropped[0].Ended().Time > outageSpread) {
		b.dropped = b.dropped[1:]
	}
	if end := c.Ended(); end != c.Disconnected && end != c.Refused && end != c.ClientClosed && end != c.Replaced {
		b.dropped = append(b.dropped, c)
	}
	d.after(aftermath, func() {
		if c.fate == undecided {
			if c.fate = c.ownFate(); c.fate == dropped {
				b.findOutage(c)
			}
		}
		for _, h := range d.families {
			if h.ended != nil {
				h.ended(c)
			}
		}
	})
}

// ownFate reads the end of a session from its connection alone.
func (c *client) ownFate() fate {
	switch trigger := c.Trigger(); {
	case c.Disconnected.Frame != 0, c.Departure != nil && c.Departure.Published:
		return left
	case c.Refused.Frame != 0:
		return refused
	case trigger == decode.ByTakeover:
		return takenOver
	case c.unread && c.lastData.Frame <= c.LastPacket.Frame, c.LastGap.Frame > c.LastPacket.Frame:
		return obscure
	case trigger == decode.ByClose:
		return closed
	case trigger == decode.ByReset:
		return reset
	// Without its CONNECT, a client that still answers may have been idle within its rights.
	case trigger == decode.ByKeepAlive && (c.Connected.Frame != 0 || !c.answered()):
		return timedOut
	case c.BrokerClosed.Frame != 0:
		return dropped
	}
	return obscure
}

// findOutage checks whether the broker dropped, with c, every client that it had.
func (b *broker) findOutage(c *client) {
	end := c.Ended()
	for other := range b.live {
		if other.First.Frame < end.Frame && other.live() {
			return
		}
	}
	var all []*client
	dropouts := 0
	for _, other := range b.dropped {
		at := other.Ended()
		if other.fate == brokerDown || other.First.Frame > end.Frame || at.Frame < c.First.Frame {
			continue
		}
		if fate := other.ownFate(); fate == dropped && (other.Accepted.Frame != 0 || other.Connected.Frame == 0) {
			all, dropouts = append(all, other), dropouts+1
		} else if (at.Time - end.Time).Abs() < aftermath {
			all = append(all, other)
		}
	}
	if dropouts < 2 {
		return
	}
	for _, other := range all {
		other.fate = brokerDown
	}
	b.outage, b.down, b.dropped = all, all[len(all)-1].Ended(), nil
}
