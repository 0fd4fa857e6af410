package decode

import (
	"net/netip"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/internal/framer"
	"github.com/willshark/willshark/decode/internal/link"
	"github.com/willshark/willshark/decode/internal/tcp"
)

const (
	// A frame reaches a second interface within copyWindow. Where the capture
	// does not tell interfaces apart, only sameHop is safe: TCP repeats no
	// segment that fast.
	copyWindow = time.Second
	sameHop    = time.Millisecond
	maxPrints  = 16

	// releaseWindow is how soon after an ACK the kernel sends what Nagle held.
	releaseWindow = time.Millisecond
)

// tracking is the decoder's private part of a Connection.
type tracking struct {
	up, down  *half
	active    time.Duration
	guessed   bool // which end is the broker
	listed    bool // in the table
	opaque    bool // not MQTT, so its bytes are passed over
	mirror    bool // the same connection again, beyond an address translation
	successor *Connection
	probed    int
	kept      int // its share of table.kept
	willDelay time.Duration

	fin    Mark // the client's first, which closes once the bytes before finSeq have come
	finSeq uint32

	emptied  Mark // the ACK that left the broker nothing in flight
	timedSeq uint32
	timedAt  time.Duration // 0 if no segment is being timed
}

// fingerprint identifies a recent frame, so that its copies are known.
type fingerprint struct {
	time     time.Duration
	seq, ack uint32
	port     int32
	id, size uint16
	flags    uint8
}

type syn struct {
	fingerprint
	src netip.AddrPort
}

func (a *fingerprint) take(e *Event, p *link.Packet) {
	a.time, a.seq, a.ack, a.port = e.Now.Time, p.Seq, p.Ack, int32(e.Frame.Interface<<10^p.Port)
	a.id, a.size, a.flags = p.IPID, uint16(e.IP.Size), p.Flags
}

func (a *fingerprint) copies(b *fingerprint, p *link.Packet, kind capture.LinkType) bool {
	if a.seq != b.seq || a.ack != b.ack || a.id != b.id || a.size != b.size || a.flags != b.flags {
		return false
	}
	apart := (a.time - b.time).Abs()
	switch {
	case a.port != b.port && a.id != 0, p.Retry:
		return apart < copyWindow
	case a.id != 0 && (kind == capture.LinkWiFi || kind == capture.LinkRadiotap):
		return apart < copyWindow // to the access point, and on from it
	}
	// Without an IP id, two duplicate ACKs on one interface look just like copies.
	return apart < sameHop && (a.id != 0 || a.port != b.port || a.size > 0 || kind == capture.LinkSLL)
}

// isCopy reports whether the current frame was seen before, and remembers it if not.
func (h *half) isCopy(p *link.Packet) bool {
	end := p.Seq + uint32(h.d.e.IP.Size)
	// Most frames bring a new byte or acknowledge one, and need no search.
	if len(h.prints) > 0 && !tcp.Before(h.highest, end) && !tcp.Before(h.lastAck, p.Ack) || p.Flags&(SYN|RST) != 0 {
		var current fingerprint
		current.take(&h.d.e, p)
		for i := range h.prints {
			if current.copies(&h.prints[i], p, h.d.e.Frame.Link) {
				return true
			}
		}
	}
	if len(h.prints) == 0 {
		h.base = p.Seq
	}
	if len(h.prints) == 0 || tcp.Before(h.highest, end) {
		h.highest = end
	}
	if h.lastAck == 0 || tcp.Before(h.lastAck, p.Ack) {
		h.lastAck = p.Ack
	}
	if len(h.prints) == 2 {
		h.prints = append(make([]fingerprint, 0, maxPrints), h.prints...) // past the handshake, grow only once
	}
	if len(h.prints) < maxPrints {
		h.prints = append(h.prints, fingerprint{})
	}
	h.prints[h.turn%maxPrints].take(&h.d.e, p)
	h.turn++
	return false
}

// connection returns the connection of the current segment. A board that
// reboots reuses its port, so the same four numbers may be a new one.
func (d *decoder) connection(p *link.Packet) *Connection {
	e := &d.e
	c := d.conns.find(p)
	switch {
	case c == nil:
		c = d.open(p)
		c.mirror = p.Flags&(SYN|ACK) == SYN && d.translated(p)
		d.conns.insert(c)
		return c
	case p.Flags&SYN == 0 && c.successor == nil && !framer.IsConnect(p.Payload):
		return c
	}
	h, next := c.half(p), c.successor
	expected, started := h.stream.Next()
	switch {
	case p.Flags&(SYN|ACK) == SYN:
		// The old connection lives until the broker accepts the new one: it may yet be reset.
		if h.synced && h.base == p.Seq && c.Ended().Frame == 0 && (c.Connected.Frame == 0 || e.Now.Time-c.First.Time < copyWindow) {
			return c
		}
		if next == nil || next.up.base != p.Seq {
			c.successor = d.open(p)
		}
		return c.successor
	case p.Flags&SYN != 0:
		if next == nil && (!started || h.synced && h.base == p.Seq) {
			return c
		}
	case next != nil && p.Flags&RST == 0 && p.Seq == next.up.base+1 && e.IP.Src == next.Client:
	case !started || !framer.IsConnect(p.Payload) || p.Seq-expected+1<<16 < 1<<17:
		return c
	}
	if next == nil {
		next = d.open(p)
	}
	if c.Ended().Frame == 0 {
		c.Replaced, c.ReplacedBy = e.Now, next.Client
	}
	d.flush(c)
	d.conns.remove(c)
	d.conns.insert(next)
	// The old one's will is yet to come, so it is forgotten one generation later.
	if old := c.up.predecessor; old != nil {
		d.forget(old)
	}
	c.successor, c.up.predecessor, next.up.predecessor = nil, nil, c
	return next
}

// translated reports whether a SYN repeats one just seen on its way to another
// address, as when the broker runs in a container and all interfaces are captured.
func (d *decoder) translated(p *link.Packet) bool {
	current := syn{src: d.e.IP.Src}
	current.take(&d.e, p)
	for _, s := range d.conns.syns {
		if s.src == current.src && s.seq == p.Seq && s.id == p.IPID && (current.time-s.time).Abs() < sameHop {
			return true
		}
	}
	d.conns.syns[d.conns.count%len(d.conns.syns)] = current
	return false
}

// half returns the direction in which p travels.
func (c *Connection) half(p *link.Packet) *half {
	if c.up.from(p, &c.Client) {
		return c.up
	}
	return c.down
}

func (d *decoder) segment(p *link.Packet) {
	e := &d.e
	c := d.connection(p)
	h, size := c.half(p), e.IP.Size
	e.Conn, c.active = c, e.Now.Time
	e.TCP = TCP{}
	e.TCP.Seq, e.TCP.Ack, e.TCP.Window, e.TCP.Flags = p.Seq, p.Ack, p.Window, p.Flags
	if e.TCP.Copy = c.mirror || h.isCopy(p); e.TCP.Copy {
		e.FromBroker = h == c.down
		d.emit(Segment)
		return
	}
	seq := p.Seq
	if p.Flags&SYN != 0 {
		if seq++; !h.synced {
			h.synced, h.base = true, p.Seq
			h.stream.Start(seq)
		}
	}
	if !c.MQTT && !c.opaque && len(p.Payload) > 0 {
		d.recognise(c, h, seq, p)
	}
	e.FromBroker = h == c.down
	c.Frames++
	c.Octets += e.Frame.Length
	d.classify(c, h, seq, p)
	h.follow(&e.TCP, size)
	if p.Flags&(ACK|RST) == ACK {
		peer := c.down
		if e.FromBroker {
			peer = c.up
		}
		d.acknowledge(c, peer, p.Ack)
	}
	d.close(c, p.Flags)
	d.emit(Segment)

	if size > 0 && !c.opaque && !e.TCP.KeepAlive && p.Flags&RST == 0 {
		if p.Missing > 0 && c.MQTT && len(e.Frame.Data) < e.Frame.Length {
			d.once(Snapped, "the snap length cuts MQTT frames")
		}
		h.add(seq, p)
	}
	if p.Flags&RST != 0 && c.MQTT {
		d.flush(c)
	}
}

func (d *decoder) classify(c *Connection, h *half, seq uint32, p *link.Packet) {
	e, t := &d.e, &d.e.TCP
	next, started := h.stream.Next()
	t.KeepAlive = started && e.IP.Size <= 1 && seq == next-1 && p.Flags&(SYN|FIN|RST) == 0
	if e.IP.Size == 0 || t.KeepAlive || c.opaque {
		return
	}
	class := h.stream.Classify(seq, e.IP.Size)
	t.Early, t.Filling, t.Retransmission = class == tcp.Early, class == tcp.Filling, class == tcp.Repeated
	switch {
	case !e.FromBroker:
	case class != tcp.InOrder:
		c.timedAt = 0
	default:
		t.Released = c.emptied.Frame != 0 && e.Now.Time-c.emptied.Time < releaseWindow
		c.emptied = Mark{}
		if c.timedAt == 0 {
			c.timedSeq, c.timedAt = seq+uint32(e.IP.Size), e.Now.Time
		}
	}
}

func (d *decoder) acknowledge(c *Connection, peer *half, ack uint32) {
	if now := d.e.Now; peer == c.down {
		if next, started := peer.stream.Next(); started && ack == next && !peer.stream.Acked(next) {
			c.emptied = now
		}
		if c.timedAt != 0 && !tcp.Before(ack, c.timedSeq) {
			if rtt := now.Time - c.timedAt; rtt > 0 && (c.RTT == 0 || rtt < c.RTT) {
				c.RTT = rtt
			}
			c.timedAt = 0
		}
	}
	peer.stream.Ack(ack, peer)
	if peer.counted > 0 {
		peer.account()
	}
}

func (d *decoder) close(c *Connection, flags uint8) {
	closing := flags&(FIN|RST) != 0
	if e := &d.e; !e.FromBroker && flags&(FIN|RST) == FIN && c.fin.Frame == 0 {
		c.fin, c.finSeq = e.Now, e.TCP.Seq
	}
	// What stands behind a lost segment has not reached the broker's program: a FIN, or a DISCONNECT.
	if next, started := c.up.stream.Next(); c.fin.Frame != 0 && c.ClientClosed.Frame == 0 && (c.opaque || !started || !tcp.Before(next, c.finSeq)) {
		c.ClientClosed = c.fin
	}
	switch e := &d.e; {
	case e.FromBroker:
		if closing && c.BrokerClosed.Frame == 0 {
			c.BrokerClosed = e.Now
		}
	case flags&RST == 0:
		c.LastFrame = e.Now
	case c.ClientClosed.Frame == 0:
		c.ClientClosed, c.ClientReset = e.Now, true
	}
}

func (d *decoder) flush(c *Connection) {
	for _, h := range []*half{c.up, c.down} {
		h.stream.Flush(h)
		h.within(nil, func() { h.frames.End(h) })
		h.late = nil
		h.account()
	}
}
