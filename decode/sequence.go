package decode

import "github.com/willshark/willshark/decode/internal/tcp"

// told is what one end of a connection last put in its TCP headers.
type told struct {
	origin, next, ack uint32
	window            uint16
	known, sent       bool // origin; the rest
}

// follow sets what t's header says against those before it. The peer's origin
// is taken from an acknowledgement if that comes first.
func (h *half) follow(t *TCP, size int) {
	s, peer := &h.told, &h.c.up.told
	if s == peer {
		peer = &h.c.down.told
	}
	if !s.known || t.Flags&SYN != 0 {
		if s.origin, s.known = t.Seq, true; t.Flags&SYN == 0 {
			s.origin--
		}
	}
	if !peer.known && t.Flags&ACK != 0 {
		peer.origin, peer.known = t.Ack-1, true
	}
	end := t.Seq + uint32(size)
	if t.Flags&(SYN|FIN) != 0 {
		end++
	}
	t.Skips = s.sent && tcp.Before(s.next, t.Seq) && t.Flags&RST == 0
	t.DuplicateAck = s.sent && end == t.Seq && t.Seq == s.next && t.Ack == s.ack && t.Window == s.window && t.Window != 0 && t.Flags&RST == 0
	if !s.sent || tcp.Before(s.next, end) {
		s.next = end
	}
	s.ack, s.window, s.sent = t.Ack, t.Window, true
}

// Origin returns the number that the broker's or the client's relative sequence
// numbers count from: its SYN's, or the one before the first seen.
func (c *Connection) Origin(broker bool) (seq uint32, known bool) {
	h := c.up
	if broker {
		h = c.down
	}
	return h.told.origin, h.told.known
}

// SetOrigin sets what Origin returns, on a Connection that the caller made to stand for a stored one.
func (c *Connection) SetOrigin(broker bool, seq uint32, known bool) {
	h := &c.up
	if broker {
		h = &c.down
	}
	if *h == nil {
		*h = &half{c: c}
	}
	(*h).told.origin, (*h).told.known = seq, known
}
