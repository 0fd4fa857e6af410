package election

import (
	"fmt"
	"net/netip"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/replay/elect"
)

const (
	// nodeWork is how long a node takes to publish what it has decided.
	nodeWork  = 300 * time.Microsecond
	reconnect = time.Second // the longest wait before a node connects again
	firstPort = 49152
	ports     = 1 << 14
)

// node is a board: the reference machine behind an MQTT client.
type node struct {
	*world
	address netip.Addr
	name    string
	link    link
	flaw    flaw

	machine *elect.Node // nil while it is off
	life    int         // rises at each loss of power, which voids its timers
	ids     int         // how often it has changed its client id
	dialled int
	conn    *connection   // nil between connections
	tickAt  time.Duration // of the one timer event that counts
	leaving bool
}

func (n *node) powered() bool { return n.machine != nil }

// later runs do unless the node loses power first.
func (n *node) later(d time.Duration, do func()) {
	life := n.life
	n.after(d, func() {
		if n.life == life {
			do()
		}
	})
}

// switchOn boots the node after d. Its network is up a moment before it connects.
func (n *node) switchOn(d time.Duration) {
	n.later(d, func() {
		if !n.powered() {
			n.machine = elect.New(elect.Config{Name: n.name, Rules: n.Rules})
			n.later(n.dice.upTo(reconnect/2), n.dial)
		}
	})
}

func (n *node) switchOff() {
	if n.conn != nil {
		n.conn.client.alive, n.conn.client.owner = false, nil
	}
	n.life++
	n.machine, n.conn, n.leaving, n.flaw = nil, nil, false, flaw{kind: n.flaw.kind}
}

// leave ends the node's program with a DISCONNECT, and switches it off once TCP has had time.
func (n *node) leave() {
	c := n.conn
	if c == nil || !c.client.synced || n.leaving {
		n.switchOff()
		return
	}
	n.step(elect.Input{Kind: elect.Leaving})
	n.leaving = true
	n.later(nodeWork, func() {
		c.client.write(encode(mqtt.Packet{Type: mqtt.DISCONNECT}))
		c.client.close()
	})
	n.later(time.Second, n.switchOff)
}

func (n *node) dial() {
	c := &connection{world: n.world, node: n, address: netip.AddrPortFrom(n.address, uint16(firstPort+n.dialled%ports))}
	c.client = socket{conn: c, ackDelay: n.DelayedACK}
	c.server = socket{conn: c, ackDelay: min(n.DelayedACK, brokerAckDelay), atBroker: true}
	n.conn, n.dialled = c, n.dialled+1
	c.client.open(n)
	c.client.write(connect(n.name, fmt.Sprintf("sim-%s-%d", n.name, n.ids), uint16(n.KeepAlive/time.Second)))
}

func (n *node) read(s *socket, p *packet) {
	switch {
	case n.leaving:
	case p.kind == mqtt.CONNACK:
		n.later(nodeWork, func() { s.write(subscribe(n.name)) })
	case p.kind == mqtt.SUBACK:
		n.step(elect.Input{Kind: elect.Connected})
	default:
		if p.failover != nil {
			p.failover.received(s.conn, p)
		}
		n.step(elect.Input{Kind: elect.Delivered, Message: p.message, Retained: p.retain, Serial: p.serial})
	}
}

func (n *node) ended(*socket, bool) {
	n.step(elect.Input{Kind: elect.Disconnected})
	if n.conn = nil; !n.leaving {
		n.later(reconnect/2+n.dice.upTo(reconnect/2), n.dial)
	}
}

func (n *node) step(in elect.Input) {
	for _, o := range n.flaw.step(n, in) {
		s := &n.conn.client
		n.later(nodeWork, func() { s.write(publication(o)) })
	}
	if at, ok := n.machine.Deadline(); ok && at != n.tickAt {
		n.tickAt = at
		n.later(at-n.now, func() {
			if n.tickAt == at {
				n.step(elect.Input{})
			}
		})
	}
}
