package measure

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
)

// Absence is a client's departure and return. It needs no election.
type Absence struct {
	// Will is zero if nobody was sent the will; the connection's end then shows the departure.
	decode.Departure
	Left decode.Mark // the will, or that end
	Back decode.Mark // its birth message or, if the profile has none, its CONNACK; zero if it stayed away
}

// Away returns the time from the departure until the node was back, if it came back.
func (a *Absence) Away() (time.Duration, bool) {
	return max(0, a.Back.Time-a.Left.Time), a.Back.Frame != 0
}

// Absences finds departures and returns.
type Absences struct {
	emit   func(Absence)
	births bool
	away   map[string]*Absence
	last   map[string]*decode.Departure
	// promised holds the latest connection of each client that declared a will.
	promised map[string]*decode.Connection
	accepted map[string]*decode.Connection
}

// NewAbsences returns an analyser that calls emit when a node is back, or at the end.
func NewAbsences(emit func(Absence)) *Absences {
	return &Absences{
		emit: emit, away: map[string]*Absence{}, last: map[string]*decode.Departure{},
		promised: map[string]*decode.Connection{}, accepted: map[string]*decode.Connection{},
	}
}

// Observe takes the next event.
func (m *Absences) Observe(e *decode.Event) {
	switch {
	case e.Kind == decode.Profiled:
		m.births = len(e.Reading.Profile.Online) > 0
	case e.Kind == decode.Forget:
		if name := e.Conn.Name(); m.accepted[name] == e.Conn {
			m.unheard(name)
			delete(m.accepted, name)
		}
	case e.Kind != decode.MQTT:
	case e.Departure != nil:
		m.depart(e.Departure)
	case e.Packet.Type == mqtt.CONNACK && e.Packet.Reason == 0:
		c := e.Conn
		m.unheard(c.Name())
		if m.accepted[c.Name()] = c; c.Will != nil {
			m.promised[c.Name()] = c
		}
		if !m.births || c.Node == "" {
			m.back(c.Name(), e.Mark())
		}
	case e.Arbiter.Kind == arbiter.Online && !e.FromBroker:
		m.back(e.Arbiter.Node, e.Mark())
	}
}

func (m *Absences) depart(d *decode.Departure) {
	if m.last[d.Node] == d {
		return
	}
	if len(m.last) >= maxNodes {
		m.release()
		clear(m.last)
	}
	m.last[d.Node] = d
	if earlier := m.away[d.Node]; earlier != nil && (d.Conn == nil || earlier.Conn != d.Conn) {
		m.emit(*earlier)
	}
	m.away[d.Node] = &Absence{Departure: *d, Left: d.Will}
	// The will of an old connection may come when the node is already back.
	if c := m.accepted[d.Node]; c != nil && d.Conn != nil && c.ID > d.Conn.ID && c.Ended().Frame == 0 && (!m.births || d.Trigger != decode.ByTakeover) {
		m.back(d.Node, c.Accepted)
	}
}

// unheard notes a connection that ended with a will to which nobody was subscribed.
func (m *Absences) unheard(name string) {
	c := m.promised[name]
	delete(m.promised, name)
	if c == nil || c.Departure != nil || c.Disconnected.Frame != 0 || c.Ended().Frame == 0 {
		return
	}
	if earlier := m.away[name]; earlier != nil {
		m.emit(*earlier)
	}
	m.away[name] = &Absence{Departure: decode.Departure{Node: name, Conn: c, Trigger: c.Trigger()}, Left: c.Ended()}
}

func (m *Absences) back(node string, at decode.Mark) {
	if a := m.away[node]; a != nil {
		a.Back = at
		delete(m.away, node)
		m.emit(*a)
	}
}

func (m *Absences) release() {
	for _, a := range slices.SortedFunc(maps.Values(m.away), func(a, b *Absence) int {
		return cmp.Or(cmp.Compare(a.Left.Frame, b.Left.Frame), cmp.Compare(a.Node, b.Node))
	}) {
		m.emit(*a)
	}
	clear(m.away)
}

// Flush reports the nodes that are still away.
func (m *Absences) Flush() {
	for _, name := range slices.Sorted(maps.Keys(m.promised)) {
		m.unheard(name)
	}
	m.release()
}
