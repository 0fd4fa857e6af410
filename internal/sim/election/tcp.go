package election

import (
	"cmp"
	"slices"
	"time"
)

// TCP's flags, as on the wire.
const (
	fin uint8 = 1 << iota
	syn
	rst
	psh
	ack
)

const (
	mss        = 536 // the default, as no option is sent
	minRTO     = 200 * time.Millisecond
	maxRTO     = 4 * time.Second
	maxResends = 6
)

// chunk is a stretch of sequence space: a SYN, a FIN, or whole MQTT packets.
type chunk struct {
	seq, end uint32
	flags    uint8
	packets  []*packet
	captured bool // some transmission of it was
}

// segment is one transmission.
type segment struct {
	seq, ack uint32
	flags    uint8
	chunk    *chunk // nil in a bare ACK or a RST
}

// owner is the program that holds a socket.
type owner interface {
	read(*socket, *packet)
	// ended says that the peer closed or reset the connection, or stopped answering.
	ended(s *socket, wasReset bool)
}

// socket is one end of a connection. It has no windows, and resends only on a timeout.
type socket struct {
	conn     *connection
	atBroker bool
	owner    owner // nil once the program has closed it
	ackDelay time.Duration

	alive    bool // the host knows of it
	synced   bool // the peer's SYN has come
	finDue   bool
	next     uint32 // to send
	expected uint32 // to receive
	unsent   []*packet
	unacked  []*chunk
	early    []*chunk
	owesAck  bool

	resends    int
	recovering int           // how many of unacked were out when the timer last ran out
	resendAt   time.Duration // zero while nothing is unacknowledged
	wakeAt     time.Duration // of the one timer event that counts; zero if none
}

func later(a, b uint32) bool { return int32(a-b) > 0 }

func (s *socket) open(o owner) {
	s.alive, s.owner, s.next = true, o, uint32(s.conn.dice.pcg.Uint64())
	s.push(syn, nil, 1)
}

func (s *socket) write(p *packet) {
	if s.alive && s.owner != nil {
		s.unsent = append(s.unsent, p)
		s.flush()
	}
}

// close sends what is queued, and a FIN.
func (s *socket) close() {
	if s.owner != nil {
		s.owner, s.finDue = nil, true
		s.flush()
	}
}

func (s *socket) flush() {
	if !s.alive || !s.synced {
		return
	}
	for len(s.unsent) > 0 {
		n, size := 0, 0
		for ; n < len(s.unsent) && size+len(s.unsent[n].wire) <= mss; n++ {
			size += len(s.unsent[n].wire)
		}
		if s.conn.Nagle && len(s.unacked) > 0 && n == len(s.unsent) && !s.finDue {
			return
		}
		s.push(psh, s.unsent[:n:n], size)
		s.unsent = s.unsent[n:]
	}
	if s.finDue {
		s.finDue = false
		s.push(fin, nil, 1)
	}
}

func (s *socket) push(flags uint8, packets []*packet, size int) {
	c := &chunk{seq: s.next, end: s.next + uint32(size), flags: flags, packets: packets}
	s.next, s.unacked = c.end, append(s.unacked, c)
	if s.transmit(c); len(s.unacked) == 1 {
		s.restartTimer()
	}
}

// transmit sends a chunk, or for nil a bare ACK.
func (s *socket) transmit(c *chunk) {
	g := segment{seq: s.next, chunk: c}
	if c != nil {
		g.seq, g.flags = c.seq, c.flags
	}
	if s.synced {
		g.ack, g.flags = s.expected, g.flags|ack
	}
	s.owesAck = false
	s.conn.carry(s.atBroker, g)
}

func (s *socket) restartTimer() {
	if s.resendAt = 0; len(s.unacked) == 0 {
		return
	}
	w := s.conn
	rto := minRTO + 2*(w.node.link.delay+w.Jitter) + w.DelayedACK
	if s.resendAt = w.now + min(rto<<min(s.resends, maxResends), maxRTO); s.wakeAt == 0 || s.resendAt < s.wakeAt {
		s.sleep()
	}
}

func (s *socket) sleep() {
	s.wakeAt = s.resendAt
	s.conn.after(s.wakeAt-s.conn.now, s.wake)
}

func (s *socket) wake() {
	if s.wakeAt != s.conn.now {
		return
	}
	switch s.wakeAt = 0; {
	case !s.alive || s.resendAt == 0:
	case s.resendAt > s.conn.now:
		s.sleep()
	case s.resends >= maxResends && (!s.atBroker || s.owner == nil): // at the broker, the keepalive comes first
		s.alive = false
		s.end(false)
	default:
		s.resends, s.recovering = s.resends+1, len(s.unacked)
		s.transmit(s.unacked[0])
		s.restartTimer()
	}
}

func (s *socket) end(wasReset bool) {
	if o := s.owner; o != nil {
		s.close()
		o.ended(s, wasReset)
	}
}

func (s *socket) receive(g segment) {
	c := g.chunk
	switch {
	case g.flags&rst != 0:
		s.alive = false
		s.end(true)
		return
	case !s.alive, s.owner == nil && c != nil && c.packets != nil && later(c.end, s.expected):
		s.refuse(g)
		return
	case !s.synced && g.flags&syn == 0:
		return
	case !s.synced:
		s.synced, s.expected = true, c.end
		s.transmit(nil)
	case c != nil:
		s.take(c)
	}
	if g.flags&ack != 0 && s.alive {
		s.acknowledged(g.ack)
	}
}

// refuse answers for a socket that nobody reads: after a reboot, or once closed.
func (s *socket) refuse(g segment) {
	answer := segment{seq: g.ack, flags: rst}
	if g.flags&ack == 0 {
		answer = segment{ack: g.chunk.end, flags: rst | ack}
	}
	s.alive = false
	s.conn.carry(s.atBroker, answer)
}

func (s *socket) acknowledged(upTo uint32) {
	n := 0
	for n < len(s.unacked) && !later(s.unacked[n].end, upTo) {
		n++
	}
	if n == 0 {
		return
	}
	s.unacked, s.resends = slices.Delete(s.unacked, 0, n), 0
	if s.recovering = max(0, s.recovering-n); s.recovering > 0 {
		s.transmit(s.unacked[0]) // the next hole, as NewReno does
	}
	s.restartTimer()
	s.flush()
}

func (s *socket) take(c *chunk) {
	if c.seq != s.expected {
		if i, held := slices.BinarySearchFunc(s.early, c, bySequence); !held && later(c.seq, s.expected) {
			s.early = slices.Insert(s.early, i, c)
		}
		s.transmit(nil)
		return
	}
	ready := []*chunk{c}
	for s.expected = c.end; len(s.early) > 0 && s.early[0].seq == s.expected; s.early = s.early[1:] {
		ready, s.expected = append(ready, s.early[0]), s.early[0].end
	}
	// Every second segment, one that fills a hole and a FIN are acknowledged at once.
	if s.ackDelay == 0 || s.owesAck || len(ready)+len(s.early) > 1 || c.flags&fin != 0 {
		s.transmit(nil)
	} else {
		s.delayAck()
	}
	for _, c := range ready {
		for _, p := range c.packets {
			if s.owner != nil {
				s.owner.read(s, p)
			}
		}
		if c.flags&fin != 0 {
			s.end(false)
		}
	}
}

func bySequence(a, b *chunk) int { return cmp.Compare(int32(a.seq-b.seq), 0) }

func (s *socket) delayAck() {
	s.owesAck = true
	owed := s.expected
	s.conn.after(s.ackDelay, func() {
		if s.alive && s.owesAck && s.expected == owed {
			s.transmit(nil)
		}
	})
}
