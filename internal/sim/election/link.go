package election

import (
	"net/netip"
	"time"
)

const (
	million        = 1_000_000
	brokerAckDelay = 40 * time.Millisecond // the most that Linux usually waits
)

// The addresses are from the range set aside for benchmarks (RFC 2544).
var brokerAddress = netip.MustParseAddrPort("198.18.0.1:1883")

func nodeAddress(i int) netip.Addr {
	return netip.AddrFrom4([4]byte{198, 18, byte(i / 200), byte(11 + i%200)})
}

// link is the way between a node and the broker. It keeps frames in order.
type link struct {
	delay, jitter time.Duration
	downUntil     time.Duration
	up, down      time.Duration // when the last frame each way arrives
}

// connection is both ends of a TCP connection, and what the capture has shown of it.
type connection struct {
	*world
	node           *node
	address        netip.AddrPort
	client, server socket
	accepted       bool

	frames, messages int
	lastFrame        time.Duration // the node's, a RST aside
}

// carry takes a segment over the link. The capture is at the broker, so it
// shows what is lost on the way out, and not what is lost on the way in.
func (c *connection) carry(fromBroker bool, g segment) {
	l := &c.node.link
	arrival := &l.up
	if fromBroker {
		arrival = &l.down
		c.capture(c, true, g)
	}
	if c.now < l.downUntil || c.loss > 0 && c.dice.below(million) < c.loss {
		return
	}
	*arrival = max(*arrival, c.now+l.delay+c.dice.upTo(l.jitter))
	c.after(*arrival-c.now, func() { c.arrive(fromBroker, g) })
}

func (c *connection) arrive(fromBroker bool, g segment) {
	if fromBroker {
		if c.node.powered() {
			c.client.receive(g)
		}
		return
	}
	c.capture(c, false, g)
	if g.flags == syn && !c.accepted && c.broker.up {
		c.accepted, c.server.synced, c.server.expected = true, true, g.chunk.end
		c.broker.accept(c)
		return
	}
	c.server.receive(g)
}
