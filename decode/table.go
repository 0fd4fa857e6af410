package decode

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/internal/framer"
	"github.com/willshark/willshark/decode/internal/link"
)

const (
	maxConnections = 32768
	maxBrokers     = 4096
	recentBits     = 15
	sweepEvery     = 2048 // new connections
	// linger keeps a closed connection for its last frames and its will.
	linger = 30 * time.Second
)

// table finds the connection that a segment belongs to.
type table struct {
	byEnds  map[[2]netip.AddrPort]*Connection // client first
	recent  [1 << recentBits]*Connection      // spares most frames the map
	brokers map[netip.AddrPort]bool
	// guessed holds both ends of connections whose broker was only guessed.
	guessed map[netip.AddrPort]*Connection
	// misjudged is set when such a guess proves wrong.
	misjudged bool
	count     int
	swept     int // count at the last sweep; a large table is swept less often
	buffered  int // bytes held in all streams
	kept      int // bytes of long ids and wills, and of aliases
	spares    framer.Spares
	syns      [8]syn
}

func newTable(brokers map[netip.AddrPort]bool) table {
	t := table{byEnds: map[[2]netip.AddrPort]*Connection{}, brokers: map[netip.AddrPort]bool{}, guessed: map[netip.AddrPort]*Connection{}}
	maps.Copy(t.brokers, brokers)
	return t
}

// endOf packs an IPv4 address and a port, which then compare in one step. It is 0 for IPv6.
func endOf(a netip.AddrPort) uint64 {
	if !a.Addr().Is4() {
		return 0
	}
	return packEnd(binary.BigEndian.Uint32(a.Addr().AsSlice()), a.Port())
}

func packEnd(address uint32, port uint16) uint64 { return 1<<48 | uint64(address)<<16 | uint64(port) }

// from and to report whether p is sent by, or to, the sender of h, whose address is end.
func (h *half) from(p *link.Packet, end *netip.AddrPort) bool {
	if h.end != 0 {
		return h.end == packEnd(p.From, p.SrcPort) && p.EtherType == link.IPv4
	}
	return end.Port() == p.SrcPort && end.Addr() == p.Src
}

func (h *half) to(p *link.Packet, end *netip.AddrPort) bool {
	if h.end != 0 {
		return h.end == packEnd(p.To, p.DstPort)
	}
	return end.Port() == p.DstPort && end.Addr() == p.Dst
}

func (t *table) find(p *link.Packet) *Connection {
	slot := &t.recent[(p.From^p.To^uint32(p.SrcPort^p.DstPort)<<16)*0x9e3779b1>>(32-recentBits)]
	if c := *slot; c != nil && c.listed &&
		(c.up.from(p, &c.Client) && c.down.to(p, &c.Broker) || c.down.from(p, &c.Broker) && c.up.to(p, &c.Client)) {
		return c
	}
	src, dst := netip.AddrPortFrom(p.Src, p.SrcPort), netip.AddrPortFrom(p.Dst, p.DstPort)
	if *slot = t.byEnds[[2]netip.AddrPort{src, dst}]; *slot == nil {
		*slot = t.byEnds[[2]netip.AddrPort{dst, src}]
	}
	return *slot
}

func (t *table) insert(c *Connection) {
	t.byEnds[[2]netip.AddrPort{c.Client, c.Broker}] = c
	c.listed = true
}

func (t *table) remove(c *Connection) {
	if key := [2]netip.AddrPort{c.Client, c.Broker}; t.byEnds[key] == c {
		delete(t.byEnds, key)
		c.listed = false
	}
	for _, end := range []netip.AddrPort{c.Client, c.Broker} {
		if t.guessed[end] == c {
			delete(t.guessed, end)
		}
	}
}

func (t *table) inOrder() []*Connection {
	return slices.SortedFunc(maps.Values(t.byEnds), byID)
}

func byID(a, b *Connection) int { return cmp.Compare(a.ID, b.ID) }

func (t *table) isBroker(end netip.AddrPort) bool { return end.Port() == 1883 || t.brokers[end] }

// open starts a connection at the current segment, and decides which end is the broker.
func (d *decoder) open(p *link.Packet) *Connection {
	t := &d.conns
	if t.count++; t.count%sweepEvery == 0 && (t.count-t.swept >= len(t.byEnds)/4 || len(t.byEnds) > maxConnections-sweepEvery) {
		t.swept = t.count
		d.sweep()
	}
	src, dst := d.e.IP.Src, d.e.IP.Dst
	// One block, since among thousands of connections each part is a cache miss.
	block := &struct {
		Connection
		halves [2]half
	}{Connection: Connection{ID: t.count, Client: src, Broker: dst, First: d.e.Now}}
	c := &block.Connection
	c.up, c.down = &block.halves[0], &block.halves[1]
	c.up.d, c.up.c, c.down.d, c.down.c = d, c, d, c
	fromBroker := src.Port() < dst.Port()
	switch {
	case p.Flags&SYN != 0:
		fromBroker = p.Flags&ACK != 0
	case t.isBroker(src) != t.isBroker(dst):
		fromBroker = t.isBroker(src)
	default:
		c.guessed = true
	}
	if fromBroker {
		c.Client, c.Broker = dst, src
	}
	c.up.end, c.down.end, c.up.frames.FromClient = endOf(c.Client), endOf(c.Broker), true
	c.up.frames.Spares, c.down.frames.Spares = &t.spares, &t.spares
	return c
}

// speaksMQTT records that c is MQTT. An end that two connections share is a broker.
func (t *table) speaksMQTT(c *Connection) {
	c.MQTT = true
	if !c.guessed {
		t.orient(c, c.Broker)
		return
	}
	for _, end := range []netip.AddrPort{c.Client, c.Broker} {
		if t.brokers[end] || t.guessed[end] != nil {
			t.orient(c, end)
			return
		}
	}
	t.guessed[c.Client], t.guessed[c.Broker] = c, c
}

// orient settles which end of c, and of any connection that shares it, is the broker.
func (t *table) orient(c *Connection, broker netip.AddrPort) {
	if len(t.brokers) < maxBrokers {
		t.brokers[broker] = true
	}
	for _, c := range []*Connection{c, t.guessed[broker]} {
		if c == nil || !c.guessed {
			continue
		}
		t.remove(c)
		if c.guessed = false; c.Broker != broker {
			t.misjudged = t.misjudged || c.Frames > 1
			c.Client, c.Broker, c.up, c.down = c.Broker, c.Client, c.down, c.up
			c.up.frames.FromClient, c.down.frames.FromClient = true, false
			c.LastFrame, c.LastPacket, c.RTT = Mark{}, Mark{}, 0
		}
		t.insert(c)
	}
}

// sweep forgets closed connections, and at the limit the least useful others.
func (d *decoder) sweep() {
	var over []*Connection
	for _, c := range d.conns.byEnds {
		closed := c.ClientClosed.Frame != 0 || c.BrokerClosed.Frame != 0 || c.Replaced.Frame != 0
		if closed && d.e.Now.Time-c.active > linger+c.willDelay {
			over = append(over, c)
		}
	}
	slices.SortFunc(over, byID)
	for _, c := range over {
		d.forget(c)
	}
	if len(d.conns.byEnds) > maxConnections-sweepEvery {
		d.evict()
	}
}

// evict forgets the less useful half of the connections.
func (d *decoder) evict() {
	type rank struct {
		worth, id int
		active    time.Duration
		c         *Connection
	}
	ranks := make([]rank, 0, len(d.conns.byEnds))
	for _, c := range d.conns.byEnds {
		r := rank{id: c.ID, active: c.active, c: c}
		if c.MQTT && c.Ended().Frame == 0 {
			r.worth = 1
		}
		ranks = append(ranks, r)
	}
	slices.SortFunc(ranks, func(a, b rank) int { return cmp.Or(a.worth-b.worth, cmp.Compare(a.active, b.active), a.id-b.id) })
	for _, r := range ranks[:len(ranks)/2] {
		d.forget(r.c)
	}
	d.once(Limit, fmt.Sprintf("more than %d TCP connections at once; those not MQTT, then the longest idle, are forgotten", maxConnections-sweepEvery))
}

func (d *decoder) forget(c *Connection) {
	if old := c.up.predecessor; old != nil {
		c.up.predecessor = nil
		d.forget(old)
	}
	d.flush(c)
	d.conns.remove(c)
	d.wills.forget(c)
	d.conns.kept -= c.kept
	c.kept, c.up.aliases, c.down.aliases = 0, nil, nil
	current := d.e.Conn
	d.e.Conn = c
	d.emit(Forget)
	d.e.Conn = current
}
