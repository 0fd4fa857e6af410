package broker

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"math"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
)

// MQTT 5 properties that tie a packet to the recorded broker.
const (
	authMethod   mqtt.PropertyID = 0x15
	aliasMaximum mqtt.PropertyID = 0x22
)

// Recording is what the clients of a capture did, and what they were sent.
type Recording struct {
	config   Config
	endpoint endpoint
	seed     maphash.Seed
	size     int
	err      error
	played   bool

	from, to time.Duration // since the epoch, as all recorded times are
	end      time.Duration // of the capture
	last     decode.Mark   // the last MQTT packet

	sessions []*session
	byConn   map[*decode.Connection]*session
	byID     map[string]*session
	steps    []*step
	latest   map[uint64]*message // by key
	wills    map[*decode.Departure]*message
	fired    []*message          // the same, in order
	retained map[string]*message // by topic, as of from
	unplayed int
	notes    notes
}

// message is one publication, by a client or as its will.
type message struct {
	key    uint64
	at     decode.Mark
	by     *session // nil for a will whose client is not in the capture
	packet *mqtt.Packet

	departure *decode.Departure // set on a will
	restored  bool              // it was retained before from, and is published again
	awaited   bool              // a will that some client of the replay should get
	arrived   time.Time         // its first live delivery
}

// NewRecording checks config and returns an empty recording.
func NewRecording(config Config) (*Recording, error) {
	config.Speed = cmp.Or(config.Speed, 1)
	config.Timeout, config.Late = cmp.Or(config.Timeout, 10*time.Second), cmp.Or(config.Late, 100*time.Millisecond)
	switch {
	case math.IsNaN(config.Speed) || config.Speed < slowest || config.Speed > fastest:
		return nil, fmt.Errorf("the speed must be from %v to %v", slowest, fastest)
	case min(config.From, config.To, config.Timeout, config.Late) < 0:
		return nil, errors.New("times must not be negative")
	case config.To != 0 && config.To <= config.From:
		return nil, errors.New("the stretch to play must end after it starts")
	}
	e, err := newEndpoint(config)
	if err != nil {
		return nil, err
	}
	return &Recording{
		config: config, endpoint: e, seed: maphash.MakeSeed(),
		byConn: map[*decode.Connection]*session{}, byID: map[string]*session{},
		latest: map[uint64]*message{}, wills: map[*decode.Departure]*message{}, retained: map[string]*message{},
	}, nil
}

// Address returns the broker's host and port, which unlike its URL are safe to show.
func (r *Recording) Address() string { return r.endpoint.address }

// Observe takes the next event. It returns false once a limit is passed, which Play then reports.
func (r *Recording) Observe(e *decode.Event) bool {
	if r.err != nil || e.Kind != decode.Segment && e.Kind != decode.MQTT || e.TCP.Copy {
		return r.err == nil
	}
	r.from, r.to, r.end = e.Start+r.config.From, math.MaxInt64, max(r.end, e.Now.Time)
	if r.config.To != 0 && r.config.To < r.to-e.Start {
		r.to = e.Start + r.config.To
	}
	s := r.byConn[e.Conn]
	if s == nil && e.Kind == decode.MQTT && e.Now.Time <= r.to {
		s = r.open(e)
	}
	switch {
	case s == nil:
		// It connected after the stretch, and what it publishes is not ours.
		if e.Kind == decode.MQTT && !e.FromBroker && e.Packet.Type == mqtt.PUBLISH {
			delete(r.latest, r.key(e.Packet.Topic, e.Packet.Payload))
		}
	case e.Kind == decode.Segment:
		s.segment(e)
	case e.FromBroker:
		r.last = e.Now
		r.received(s, e)
	default:
		r.last = e.Now
		r.sent(s, e)
	}
	if r.size > maxRecording || len(r.sessions) > maxSessions {
		r.err = fmt.Errorf("by frame %d there is more to play than %d MiB or %d connections; choose a shorter stretch", e.Now.Frame, maxRecording>>20, maxSessions)
	}
	return r.err == nil
}

func (r *Recording) open(e *decode.Event) *session {
	c := e.Conn
	s := &session{conn: c, opened: e.Now, spoke: c.First, heard: c.First}
	r.byConn[c], r.sessions = s, append(r.sessions, s)
	return s
}

// overhead is roughly what a step and its message take beside their bytes.
const overhead = 400

func (r *Recording) add(st *step, size int) {
	r.steps, r.size = append(r.steps, st), r.size+size+overhead
}

func (r *Recording) key(topic, payload []byte) uint64 {
	return maphash.Comparable(r.seed, [2]uint64{maphash.Bytes(r.seed, topic), maphash.Bytes(r.seed, payload)})
}

// sent takes a client's packet. Acknowledgements are left out, as they must follow the live broker.
func (r *Recording) sent(s *session, e *decode.Event) {
	p, at := e.Packet, e.Now
	if end := s.over(); end.Frame == 0 || end.Frame >= e.Frame.Number {
		s.spoke, s.heard = at, at
	}
	switch p.Type {
	case mqtt.CONNECT:
		if s.connect == nil {
			s.connect, r.size = portable(p), r.size+len(e.Bytes)
			if id := string(p.Connect.ClientID); id != "" {
				s.previous, r.byID[id] = r.byID[id], s
			}
		}
	case mqtt.DISCONNECT:
		s.disconnect, r.size = portable(p), r.size+len(e.Bytes)
	case mqtt.SUBSCRIBE, mqtt.UNSUBSCRIBE:
		if at.Time <= r.to {
			p = portable(p)
			s.subscribed(p)
			r.add(&step{at: at, act: send, s: s, packet: p}, len(e.Bytes))
		}
	case mqtt.PINGREQ:
		if r.within(at) {
			r.add(&step{at: at, act: send, s: s, packet: portable(p)}, 0)
		}
	case mqtt.PUBREL:
		delete(s.unreleased, p.ID)
	case mqtt.PUBLISH:
		r.publish(s, e)
	case mqtt.AUTH:
		r.notes.add("The recorded AUTH exchange cannot be repeated, and is left out for %s.", s.conn.Name())
	}
}

func (r *Recording) within(at decode.Mark) bool { return at.Time >= r.from && at.Time <= r.to }

func (r *Recording) publish(s *session, e *decode.Event) {
	p := e.Packet
	if len(p.Topic) == 0 {
		r.notes.add("Publications to a topic alias that was set before the capture are left out for %s.", s.conn.Name())
		return
	}
	if p.QoS == 2 {
		if p.Dup && s.unreleased[p.ID] {
			return // the broker knew it for a repeat, but the live exchange is over by now
		}
		put(&s.unreleased, p.ID, true)
	}
	m := &message{key: r.key(p.Topic, p.Payload), at: e.Now, by: s, packet: portable(p)}
	if r.remember(m); r.within(m.at) {
		r.add(&step{at: m.at, act: send, s: s, packet: m.packet, message: m, election: e.Arbiter.Kind == arbiter.Announce}, len(e.Bytes))
	}
}

// remember makes m the cause of the deliveries like it that follow.
func (r *Recording) remember(m *message) {
	if topic := string(m.packet.Topic); m.packet.Retain && m.at.Time < r.from {
		if old := r.retained[topic]; old != nil {
			r.size -= len(topic) + len(old.packet.Payload) + overhead
			delete(r.latest, old.key)
			delete(r.retained, topic)
		}
		if len(m.packet.Payload) > 0 {
			r.size += len(topic) + len(m.packet.Payload) + overhead
			r.retained[topic], r.latest[m.key] = m, m
		}
	} else if r.within(m.at) || m.departure != nil {
		r.latest[m.key] = m
	} else if m.at.Time > r.to {
		delete(r.latest, m.key)
	}
}

// received takes a packet from the broker.
func (r *Recording) received(s *session, e *decode.Event) {
	p := e.Packet
	if p.Type == mqtt.CONNACK {
		if s.resumed = p.SessionPresent; s.resumed && s.previous != nil {
			s.inherited = slices.Clone(s.previous.filters)
			s.filters, r.size = append(s.filters, s.inherited...), r.size+len(s.inherited)*overhead/4
		}
	}
	if p.Type != mqtt.PUBLISH || len(p.Topic) == 0 {
		return
	}
	key := r.key(p.Topic, p.Payload)
	if p.QoS > 0 {
		if p.Dup && s.sentAs[p.ID] == key {
			return
		}
		before := len(s.sentAs)
		put(&s.sentAs, p.ID, key)
		r.size += (len(s.sentAs) - before) * 32
	}
	r.explain(s, p)
	m := r.latest[key]
	if d := e.Departure; d != nil && !d.Published {
		m = r.will(d, key, p)
	}
	switch {
	case e.Now.Time < r.from:
	case m != nil:
		d := &delivery{message: m, retain: p.Retain}
		r.add(&step{at: e.Now, act: expect, s: s, delivery: d, election: m.departure != nil || e.Arbiter.Kind == arbiter.Announce}, 0)
	case e.Now.Time <= r.to:
		r.unplayed++
	}
}

// will returns the message of a departure, which p delivers.
func (r *Recording) will(d *decode.Departure, key uint64, p *mqtt.Packet) *message {
	m := r.wills[d]
	if m == nil {
		m = &message{key: key, at: d.Will, by: r.byConn[d.Conn], packet: portable(p), departure: d}
		m.packet.Properties = nil
		m.packet.Retain = d.Conn != nil && d.Conn.Will != nil && d.Conn.Will.Retain
		r.wills[d], r.fired, r.size = m, append(r.fired, m), r.size+len(p.Topic)+len(p.Payload)+overhead
		r.remember(m)
	}
	return m
}

// portable copies p without what only the recorded broker would understand.
// Topics go in full both ways: the live broker may allow fewer aliases, and
// the packet that set one may lie outside the stretch that is played.
func portable(p *mqtt.Packet) *mqtt.Packet {
	q := p.Clone()
	q.Properties = nil
	for property := range p.Properties.All() {
		switch property.ID {
		case mqtt.TopicAlias, aliasMaximum, authMethod, mqtt.AuthData:
		default:
			q.Properties = q.Properties.Append(property)
		}
	}
	return q
}

// put sets a key in a map that most sessions never need.
func put[K comparable, V bool | uint64](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
