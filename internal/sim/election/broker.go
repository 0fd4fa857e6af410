package election

import (
	"slices"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/replay/elect"
)

// brokerWork is how long the broker takes over a packet.
const brokerWork = 50 * time.Microsecond

// broker relays at QoS 0, with clean sessions.
type broker struct {
	*world
	up       bool
	sessions []*session
	retained *packet // the announcement
}

// session is the broker's side of one connection.
type session struct {
	*connection
	clientID   string // "" until its CONNECT
	subscribed bool
	heard      time.Duration
	over       bool
}

func (b *broker) accept(c *connection) {
	s := &session{connection: c, heard: b.now}
	b.sessions = append(b.sessions, s)
	c.server.open(s)
	s.watch()
}

// watch times a silent client out at exactly one and a half keepalives.
func (s *session) watch() {
	switch left := s.heard + s.timeout() - s.now; {
	case s.over:
	case left > 0:
		s.after(left, s.watch)
	default:
		s.drop("keepalive")
	}
}

func (s *session) read(_ *socket, p *packet) { s.after(brokerWork, func() { s.handle(p) }) }

func (s *session) ended(_ *socket, wasReset bool) {
	trigger := "close"
	if wasReset {
		trigger = "reset"
	}
	s.after(brokerWork, func() { s.drop(trigger) })
}

func (s *session) handle(p *packet) {
	if s.over {
		return
	}
	b := &s.broker
	switch s.heard = s.now; p.kind {
	case mqtt.CONNECT:
		if i := slices.IndexFunc(b.sessions, func(old *session) bool { return old.clientID == p.clientID }); i >= 0 {
			b.sessions[i].drop("takeover")
		}
		s.clientID = p.clientID
		s.server.write(encode(mqtt.Packet{Type: mqtt.CONNACK}))
	case mqtt.SUBSCRIBE:
		s.subscribed = true
		if s.server.write(suback()); b.retained != nil {
			s.server.write(b.retained)
		}
	case mqtt.DISCONNECT:
		s.close()
	case mqtt.PUBLISH:
		s.publish(p)
	}
}

func (s *session) publish(p *packet) {
	switch p.message.Kind {
	case arbiter.Probe:
		s.server.write(p)
	case arbiter.Will:
		s.relayWill("close")
	case arbiter.Announce:
		s.broker.retained = p
		live := publication(elect.Output{Message: p.message})
		live.failover = s.log.announcement(s.connection)
		s.broker.relay(live)
	default:
		s.broker.relay(p)
	}
}

func (s *session) relayWill(trigger string) {
	will := publication(elect.Output{Message: willOf(s.node.name)})
	will.failover = s.log.will(s.connection, trigger)
	s.broker.relay(will)
}

func (b *broker) relay(p *packet) {
	for _, s := range b.sessions {
		if s.subscribed {
			s.server.write(p)
		}
	}
}

func (s *session) close() {
	s.over = true
	s.broker.sessions = slices.DeleteFunc(s.broker.sessions, func(other *session) bool { return other == s })
	s.server.close()
}

// drop ends a session that did not say DISCONNECT.
func (s *session) drop(trigger string) {
	if s.over {
		return
	}
	if s.close(); s.clientID != "" {
		s.relayWill(trigger)
	}
}

// restart kills the broker: its host closes the sockets, and no will is sent.
func (b *broker) restart(downFor time.Duration, keepRetained bool) {
	if !keepRetained {
		b.retained = nil
	}
	if !b.up {
		return
	}
	for b.up = false; len(b.sessions) > 0; {
		b.sessions[0].close()
	}
	b.after(downFor, func() { b.up = true })
}
