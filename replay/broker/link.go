package broker

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
)

// stream is a TCP or TLS connection.
type stream interface {
	net.Conn
	CloseWrite() error
}

// link is a session's live connection. Only the player's goroutine touches it.
type link struct {
	stream stream
	socket *net.TCPConn

	keepAlive time.Duration
	window    int // how many publications may be unacknowledged
	accepted  bool
	stale     bool // the broker resumed a session that the recorded one did not
	wrote     time.Time
	ended     time.Time // when it went silent or left
	closed    time.Time

	// The answers that the broker owes, and since when none has come.
	inFlight map[uint16]bool
	pings    int
	blocking int // those that other clients' steps wait for
	owedFrom time.Time
}

// arrival is a packet from the broker, or the end of a connection.
type arrival struct {
	s      *session
	at     time.Time
	packet mqtt.Packet // with only the start of its topic and payload
	key    uint64
	err    error
}

// listen passes on all that the broker sends to s.
func (p *player) listen(s *session, from stream) {
	in := bufio.NewReader(from)
	for {
		a := arrival{s: s}
		a.err = readPacket(in, &a.packet, s.connect.Version)
		a.at = time.Now()
		if q := &a.packet; q.Type == mqtt.PUBLISH {
			a.key = p.key(q.Topic, q.Payload)
			q.Topic, q.Payload, q.Properties = []byte(shown(q.Topic)), []byte(shown(q.Payload)), nil
		}
		select {
		case p.arrivals <- a:
		case <-p.done:
			return
		}
		if a.err != nil {
			return
		}
	}
}

var errNotMQTT = errors.New("its answer is not MQTT")

func readPacket(in *bufio.Reader, p *mqtt.Packet, v mqtt.Version) error {
	total, err := 0, io.ErrUnexpectedEOF
	for n := 2; errors.Is(err, io.ErrUnexpectedEOF); n++ {
		header, failed := in.Peek(n)
		if failed != nil {
			return failed
		}
		_, total, err = mqtt.Size(header)
	}
	if err == nil && total > maxPacket {
		return fmt.Errorf("it sent a packet above our limit of %d MiB", maxPacket>>20)
	}
	if err == nil {
		var b bytes.Buffer // grows with what comes, not with what is declared
		if _, err := io.CopyN(&b, in, int64(total)); err != nil {
			return err
		}
		err = p.Parse(b.Bytes(), v)
	}
	if err != nil {
		return fmt.Errorf("%w: %w", errNotMQTT, err)
	}
	return nil
}

// write sends a packet, and notes the answer that it is owed.
func (p *player) write(s *session, q *mqtt.Packet) {
	q.Version = s.connect.Version
	p.buffer = q.Append(p.buffer[:0])
	_ = s.stream.SetWriteDeadline(time.Now().Add(p.config.Timeout)) // the write fails as well
	_, err := s.stream.Write(p.buffer)
	if s.wrote = time.Now(); err != nil && s.ended.IsZero() {
		p.lost(s, err)
	}
	if !s.owed() {
		s.owedFrom = s.wrote
	}
	switch q.Type {
	case mqtt.CONNECT, mqtt.SUBSCRIBE, mqtt.UNSUBSCRIBE:
		p.block(s, 1)
	case mqtt.PINGREQ:
		s.pings++
	case mqtt.PUBLISH:
		if q.QoS > 0 {
			put(&s.inFlight, q.ID, true)
		}
	}
}

func (l *link) owed() bool { return l.pings+l.blocking+len(l.inFlight) > 0 }

func (p *player) block(s *session, n int) {
	n = max(n, -s.blocking)
	s.blocking, p.blocking = s.blocking+n, p.blocking+n
}

// handle takes one arrival.
func (p *player) handle(a *arrival) {
	s, q := a.s, &a.packet
	if a.err == nil && !s.accepted && q.Type != mqtt.CONNACK {
		a.err = errNotMQTT
	}
	if a.err != nil {
		if s.ended.IsZero() {
			p.lost(s, a.err)
		}
		p.close(s)
		return
	}
	switch q.Type {
	case mqtt.CONNACK:
		if !s.accepted {
			s.owedFrom = a.at
			p.connack(s, q)
		}
	case mqtt.PUBLISH:
		if p.compare(a); q.QoS > 0 {
			p.answer(s, [...]mqtt.Type{1: mqtt.PUBACK, 2: mqtt.PUBREC}[q.QoS], q.ID)
		}
	case mqtt.PUBREL:
		p.answer(s, mqtt.PUBCOMP, q.ID)
	case mqtt.PUBACK, mqtt.PUBREC, mqtt.PUBCOMP:
		if q.Reason >= failure {
			p.notes.add("The broker declined publications ("+mqtt.ReasonText(q.Type, q.Reason)+") of %s.", s.name())
		} else if q.Type == mqtt.PUBREC {
			p.answer(s, mqtt.PUBREL, q.ID)
			return
		}
		if s.inFlight[q.ID] {
			delete(s.inFlight, q.ID)
			s.owedFrom = a.at
		}
	case mqtt.SUBACK, mqtt.UNSUBACK:
		for _, code := range q.Payload {
			if code >= failure {
				p.notes.add("The broker declined a change of subscriptions by %s.", s.name())
			}
		}
		p.block(s, -1)
		s.owedFrom = a.at
	case mqtt.PINGRESP:
		// A broker may answer pings and nothing else.
		if s.pings = max(s.pings-1, 0); s.blocking+len(s.inFlight) == 0 {
			s.owedFrom = a.at
		}
	case mqtt.DISCONNECT:
		if s.ended.IsZero() {
			p.lost(s, errors.New(mqtt.ReasonText(q.Type, q.Reason)))
		}
	}
}

const (
	failure        = 0x80 // reason codes from here up
	receiveMaximum = mqtt.PropertyID(0x21)
	// usualWindow is mosquitto's. Before MQTT 5 a broker cannot state its own.
	usualWindow = 20
)

func (p *player) answer(s *session, t mqtt.Type, id uint16) {
	if s.ended.IsZero() {
		p.write(s, &mqtt.Packet{Type: t, ID: id})
	}
}

// ErrLogin is wrapped in the error when the broker does not accept a client's credentials.
var ErrLogin = errors.New("login failed")

func (p *player) connack(s *session, q *mqtt.Packet) {
	if q.Reason != 0 {
		err := errors.New(mqtt.ReasonText(q.Type, q.Reason))
		if q.Reason == 4 || q.Reason == 5 || q.Reason == 0x86 || q.Reason == 0x87 {
			err = fmt.Errorf("%w (%w)", ErrLogin, err)
		}
		p.fail(fmt.Errorf("the broker at %s refused %s: %w", p.Address(), s.name(), err))
		return
	}
	s.accepted, s.stale = true, q.SessionPresent && (!s.resumed || s.previous == nil || !s.previous.chosen)
	p.result.Connections++
	p.block(s, -1)
	for property := range q.Properties.All() {
		switch property.ID {
		case mqtt.ServerKeepAlive:
			s.keepAlive = time.Duration(property.Number) * time.Second
		case receiveMaximum:
			s.window = max(int(property.Number), 1)
		}
	}
}

func (p *player) lost(s *session, err error) {
	if errors.Is(err, io.EOF) {
		err = errors.New("it closed the connection")
	}
	if !s.accepted {
		p.fail(fmt.Errorf("the broker at %s did not accept %s: %w; check the port, and whether it needs mqtts:// or a client certificate", p.Address(), s.name(), err))
		return
	}
	p.fail(fmt.Errorf("the broker at %s dropped %s: %w; it may have stopped, or another client may use the same id", p.Address(), s.name(), err))
}

// farewell is how long a broker has to close its side.
const farewell = time.Second

// hangUp sends FIN and reads on. Closing with unread data would send RST, which can overtake a DISCONNECT.
func (p *player) hangUp(s *session) {
	_ = s.stream.CloseWrite() // the broker may have closed first
	_ = s.stream.SetReadDeadline(time.Now().Add(farewell))
	p.block(s, 1)
}

func (p *player) close(s *session) {
	if s.closed.IsZero() {
		s.closed = time.Now()
		_ = s.socket.Close() // nothing is left to save
		p.block(s, -s.blocking)
		delete(p.open, s)
	}
}

// tend keeps live clients alive, and notices a broker that has stopped answering.
func (p *player) tend(now time.Time) {
	for s := range p.open {
		// Late enough for a recorded ping to come first. mosquitto counts whole seconds, so it may allow 1 s no more.
		idle := s.keepAlive * 5 / 4
		if s.keepAlive == time.Second {
			idle = s.keepAlive * 3 / 4
		}
		switch {
		case !s.ended.IsZero():
		case s.owed() && now.Sub(s.owedFrom) > p.config.Timeout:
			p.fail(fmt.Errorf("the broker at %s has not answered %s for %v", p.Address(), s.name(), p.config.Timeout))
		case s.accepted && idle > 0 && now.Sub(s.wrote) >= idle:
			p.ping(s)
		}
	}
}

func (p *player) ping(s *session) {
	p.write(s, &mqtt.Packet{Type: mqtt.PINGREQ})
	p.result.Pings++
}
