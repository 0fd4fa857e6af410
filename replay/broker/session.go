package broker

import (
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

// session is one recorded connection, or one that is made up.
type session struct {
	conn                *decode.Connection
	connect, disconnect *mqtt.Packet // nil if not captured
	previous            *session     // with the same client id
	opened              decode.Mark  // its first MQTT packet
	resumed             bool
	spoke, heard        decode.Mark // its last MQTT packet and last frame before its end
	// The broker's oldest data that may be unacknowledged, and the sequence number after it.
	waiting    decode.Mark
	waitingSeq uint32

	filters    []mqtt.Filter // all that it is known to have subscribed to
	inherited  []mqtt.Filter // from previous
	guessed    []mqtt.Filter // topics that it was sent without a known subscription
	unreleased map[uint16]bool
	sentAs     map[uint16]uint64 // the latest delivery under each packet id

	// The plan.
	chosen bool
	ending action        // 0 if it outlasts the replay
	end    decode.Mark   // when the recorded broker learnt of that
	until  time.Duration // the recording shows what it got up to here
	will   *message

	*link // once it is played
}

func (s *session) name() string { return s.conn.Name() }

func (s *session) goesBy(name string) bool {
	c := s.conn
	return name != "" && (name == c.Node || name == c.ClientID || name == c.Name() || c.Client.IsValid() && name == c.Client.Addr().String())
}

// over returns the first sign that the session has ended. A client that
// publishes its own will as a farewell has yet to leave.
func (s *session) over() decode.Mark {
	if d := s.conn.Departure; d != nil && d.Published {
		c := *s.conn
		c.Departure = nil
		return c.Ended()
	}
	return s.conn.Ended()
}

func (s *session) segment(e *decode.Event) {
	switch {
	case !e.FromBroker && s.over().Frame == 0:
		s.heard = e.Now
	case e.FromBroker && e.IP.Size > 0 && !e.TCP.KeepAlive && (s.waiting.Frame == 0 || s.conn.Received(s.waitingSeq)):
		s.waiting, s.waitingSeq = e.Now, e.TCP.Seq+uint32(e.IP.Size)
	}
}

// hides reports whether the recording cannot show if a message published at
// some frame was delivered: s was not there yet, about to end, or stuck for good.
func (s *session) hides(at decode.Mark) bool {
	until := s.until
	if s.waiting.Frame != 0 && !s.conn.Received(s.waitingSeq) {
		until = min(until, s.waiting.Time)
	}
	return at.Time > until-inFlight || at.Frame < s.conn.First.Frame && s.begins().Frame == 0
}

// timeout is the silence after which a broker must drop a client.
func timeout(keepAlive time.Duration) time.Duration { return keepAlive * 3 / 2 }

func (s *session) subscribed(p *mqtt.Packet) {
	for _, f := range p.Filters {
		if p.Type == mqtt.SUBSCRIBE && len(s.filters) < maxFilters && index(s.filters, f.Topic) < 0 {
			s.filters = append(s.filters, f)
		}
	}
}

func index(filters []mqtt.Filter, topic []byte) int {
	return slices.IndexFunc(filters, func(f mqtt.Filter) bool { return string(f.Topic) == string(topic) })
}
