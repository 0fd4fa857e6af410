package broker

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

// This file makes up what a capture begun mid-run lacks. Each guess leaves a note.

const usualKeepAlive = 60 // seconds

// explain guesses a subscription for a delivery that no captured SUBSCRIBE can have caused.
func (r *Recording) explain(s *session, p *mqtt.Packet) {
	if s.connect != nil && !s.resumed && s.conn.LastGap.Frame == 0 || len(s.filters) >= maxFilters {
		return
	}
	topic := string(p.Topic)
	switch i := index(s.guessed, p.Topic); {
	case i >= 0:
		s.guessed[i].Options = max(s.guessed[i].Options, p.QoS)
	case slices.ContainsFunc(s.filters, func(f mqtt.Filter) bool { return mqtt.Match(string(f.Topic), topic) }):
	case len(s.guessed) == maxFilters:
		r.notes.add(fmt.Sprintf("Limit reached: only %d subscriptions are made up for %%s.", maxFilters), s.name())
	default:
		s.guessed, r.size = append(s.guessed, mqtt.Filter{Topic: bytes.Clone(p.Topic), Options: p.QoS}), r.size+len(topic)
	}
}

// subscriptions returns a SUBSCRIBE for what s must have had already, or nil.
func (r *Recording) subscriptions(s *session) *mqtt.Packet {
	filters := s.guessed
	if len(filters) > 0 {
		r.notes.add("Made up: a subscription to each topic that was delivered without a captured SUBSCRIBE, for %s.", s.name())
	}
	if s.previous != nil && !s.previous.chosen {
		filters = slices.Concat(filters, s.inherited)
	}
	if len(filters) == 0 {
		return nil
	}
	return &mqtt.Packet{Type: mqtt.SUBSCRIBE, ID: 0xffff, Filters: filters}
}

func plainConnect(id string, v mqtt.Version) *mqtt.Packet {
	return &mqtt.Packet{Type: mqtt.CONNECT, Version: cmp.Or(v, mqtt.V311), Connect: &mqtt.Connect{ClientID: []byte(id), KeepAlive: usualKeepAlive, CleanStart: true}}
}

// guessConnect stands in for a CONNECT that was not captured. The same node's
// next one is the best guess, and the only one with which a reboot takes over.
func (r *Recording) guessConnect(s *session) *mqtt.Packet {
	for _, later := range r.sessions {
		if c := later.conn; c.Connected.Frame > s.conn.First.Frame && later.connect != nil && c.Refused.Frame == 0 && c.Node != "" && c.Node == s.conn.Node {
			r.notes.add("Made up: the first CONNECT, as a copy of the next one, for %s.", s.name())
			return later.connect
		}
	}
	r.notes.add("Made up: a CONNECT with a client id willshark-N, a keepalive, and a will only if one was delivered, for %s.", s.name())
	p := plainConnect(fmt.Sprintf("willshark-%d", s.conn.ID), s.conn.Version)
	if m := s.will; m != nil {
		p.Connect.Will = &mqtt.Will{Topic: m.packet.Topic, Payload: m.packet.Payload, QoS: m.packet.QoS}
		if s.ending == fallSilent { // the longest keepalive that had run out by the recorded will
			p.Connect.KeepAlive = uint16(min(max((s.end.Time-s.spoke.Time)/timeout(time.Second), 1), usualKeepAlive))
		}
	}
	return p
}

// standIn returns a client to die for a node of which the capture holds only the will.
func (r *Recording) standIn(m *message) *session {
	before := decode.Mark{Frame: m.at.Frame - 1, Time: m.at.Time}
	s := &session{conn: &decode.Connection{Node: m.departure.Node, First: before}, opened: before, will: m, ending: hangUp, end: m.at, spoke: before}
	s.connect = plainConnect(fmt.Sprintf("willshark-will-%d", len(r.sessions)), 0)
	s.connect.Connect.Will = &mqtt.Will{Topic: m.packet.Topic, Payload: m.packet.Payload, QoS: m.packet.QoS}
	return s
}

// restore returns the steps that publish what was retained when the stretch begins.
func (r *Recording) restore() []*step {
	s := &session{conn: &decode.Connection{ClientID: "willshark-retained"}, connect: plainConnect("willshark-retained", 0)}
	steps := []*step{{act: connect, s: s}}
	for _, topic := range slices.Sorted(maps.Keys(r.retained)) {
		if m := r.retained[topic]; m.by == nil || r.wanted(m.by) {
			m.restored = true
			p := &mqtt.Packet{Type: mqtt.PUBLISH, Retain: true, QoS: m.packet.QoS, ID: uint16(len(steps)%0xffff + 1), Topic: m.packet.Topic, Payload: m.packet.Payload}
			steps = append(steps, &step{act: send, s: s, packet: p, message: m})
			r.notes.add("Made up: a client that first publishes what was retained by then, on %s.", topic)
		}
	}
	if len(steps) == 1 {
		return nil
	}
	return append(steps, &step{act: leave, s: s})
}
