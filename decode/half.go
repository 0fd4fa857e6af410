package decode

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/internal/framer"
	"github.com/willshark/willshark/decode/internal/link"
	"github.com/willshark/willshark/decode/internal/tcp"
)

const (
	// maxBuffered bounds unfinished packets and waiting segments over all connections.
	maxBuffered = 24 << 20
	// maxProbes is how many segments of a connection joined midway are tried as MQTT.
	maxProbes = 256
)

// origin is what a waiting segment remembers of its frame.
type origin struct {
	frame capture.Frame
	ip    IP
	tcp   TCP
}

// half is one direction of a connection: TCP segments in, MQTT packets out.
type half struct {
	d      *decoder
	c      *Connection
	end    uint64 // its sender, as endOf gives it
	stream tcp.Stream[origin]
	frames framer.Framer
	fedTo  uint32 // the sequence number after the bytes being cut

	// late cuts bytes that turn up after their gap was given up.
	late   *framer.Framer
	lateTo uint32

	base             uint32 // the first sequence number seen
	synced           bool   // and it was a SYN's
	highest, lastAck uint32
	prints           []fingerprint
	turn             uint8
	told             told

	counted     int // its share of table.buffered
	aliases     map[uint16][]byte
	predecessor *Connection
}

// recognise decides from a segment's data whether a connection is MQTT.
func (d *decoder) recognise(c *Connection, h *half, seq uint32, p *link.Packet) {
	b, first := p.Payload, h.synced && seq == h.base+1
	known := d.conns.isBroker(c.Broker)
	next, _ := h.stream.Next()
	switch {
	case h.synced && !first && next == h.base+1 && !h.stream.Acked(next+1):
		// It overtook the opening bytes. They will decide, so it is no evidence against.
		if known || framer.Starts(b) {
			d.conns.speaksMQTT(c)
		}
		return
	case first && h == c.down && framer.IsConnack(b): // the CONNECT was not captured
		d.conns.speaksMQTT(c)
		return
	case framer.IsConnect(b):
		d.conns.speaksMQTT(c)
		d.conns.orient(c, d.e.IP.Dst)
		return
	case len(b) >= 5 && b[0] >= 0x14 && b[0] <= 0x17 && b[1] == 3 && b[2] <= 4:
		d.trouble(TLS, fmt.Sprintf("a connection to %v uses TLS", c.Broker))
	case bytes.HasPrefix(b, []byte("GET ")) && bytes.Contains(bytes.ToLower(b), []byte("upgrade: websocket")):
		d.trouble(WebSocket, fmt.Sprintf("a connection to %v uses WebSocket", c.Broker))
	case first && h == c.up && b[0] == 0x10 && len(b) < 12, known && first && b[0] != 'G', known && h.synced && !first:
		// A CONNECT in small pieces, or a stream that the broker's port vouches for.
		d.conns.speaksMQTT(c)
		return
	case !first && (known || framer.Starts(b)):
		d.conns.speaksMQTT(c)
		return
	case !first && c.probed < maxProbes:
		c.probed++
		return
	}
	c.opaque = true
}

func (h *half) add(seq uint32, p *link.Packet) {
	e := &h.d.e
	if _, started := h.stream.Next(); !started {
		h.frames.Lose()
	}
	var tag *origin
	if !e.TCP.Early && !e.TCP.Filling && !e.TCP.Retransmission {
		tag = &noOrigin
	} else {
		tag = &origin{e.Frame, e.IP, e.TCP}
		tag.frame.Data = nil
	}
	h.stream.Add(seq, p.Payload, p.Missing, tag, h)
	h.account()
	if h.d.conns.buffered > maxBuffered {
		h.d.shed()
	}
}

// noOrigin tags a segment that is in order, and so never waits.
var noOrigin origin

func (h *half) account() {
	held := h.stream.Held() + h.frames.Buffered()
	if h.late != nil {
		held += h.late.Buffered()
	}
	h.d.conns.buffered += held - h.counted
	h.counted = held
}

// shed frees what the connections with the most waiting data hold.
func (d *decoder) shed() {
	d.once(Limit, fmt.Sprintf("more than %d MiB of unfinished packets and gaps; the largest are given up", maxBuffered>>20))
	conns := d.conns.inOrder()
	for _, c := range conns {
		if c.up.counted+c.down.counted > maxBuffered/2/len(conns) {
			d.flush(c)
			c.LastGap = d.e.Now
		}
	}
}

// within runs f with the event set to this direction and, if given, to an earlier frame.
func (h *half) within(tag *origin, f func()) {
	e := &h.d.e
	current, conn, fromBroker := origin{e.Frame, e.IP, e.TCP}, e.Conn, e.FromBroker
	e.Conn, e.FromBroker = h.c, h == h.c.down
	if tag != nil {
		e.Frame, e.IP, e.TCP = tag.frame, tag.ip, tag.tcp
	} else if e.IP.Src, e.IP.Dst = h.c.Client, h.c.Broker; e.FromBroker {
		e.IP.Src, e.IP.Dst = e.IP.Dst, e.IP.Src
	}
	f()
	e.Frame, e.IP, e.TCP, e.Conn, e.FromBroker = current.frame, current.ip, current.tcp, conn, fromBroker
}

// Data implements tcp.Sink.
func (h *half) Data(tag *origin, seq uint32, b []byte) {
	if !h.c.MQTT {
		h.frames.Lose()
		return
	}
	if tag != nil {
		// A packet that began before these bytes is complete only with the frame that filled the gap.
		if e := &h.d.e; e.Conn == h.c && e.FromBroker == (h == h.c.down) && !e.TCP.Early {
			rest := min(h.frames.Awaited(b), len(b))
			h.Data(nil, seq, b[:rest])
			seq, b = seq+uint32(rest), b[rest:]
		}
		h.within(tag, func() { h.Data(nil, seq, b) })
		return
	}
	h.fedTo = seq + uint32(len(b))
	h.frames.Feed(b, h)
}

// Gap implements tcp.Sink.
func (h *half) Gap(n int) {
	h.frames.Gap(n)
	if h.c.MQTT {
		h.c.LastGap = h.d.e.Now
		h.within(nil, func() {
			h.d.trouble(Gap, fmt.Sprintf("%d bytes from %v to %v were not captured", n, h.d.e.IP.Src, h.d.e.IP.Dst))
		})
	}
}

// Late implements tcp.Sink.
func (h *half) Late(seq uint32, b []byte) {
	if !h.c.MQTT {
		return
	}
	if h.late == nil || h.lateTo != seq {
		h.late = &framer.Framer{}
		h.late.Lose()
	}
	fedTo := h.fedTo
	h.lateTo = seq + uint32(len(b))
	h.fedTo = h.lateTo
	h.late.Feed(b, h)
	h.fedTo = fedTo
}

// Packet implements framer.Handler.
func (h *half) Packet(b []byte, after int) error { return h.d.message(h, b, h.fedTo-uint32(after)) }

// Fault implements framer.Handler.
func (h *half) Fault(err error) {
	cause := Malformed
	switch {
	case errors.Is(err, framer.ErrShortWrite):
		cause = ShortWrite
	case errors.Is(err, framer.ErrTooLarge):
		cause = Limit
	case h.c.Connected.Frame == 0 && h.c.LastPacket.Frame == 0 && !h.d.conns.isBroker(h.c.Broker):
		h.c.opaque = true // it only looked like MQTT
		return
	}
	h.d.trouble(cause, err.Error())
}
