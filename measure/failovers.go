package measure

import (
	"cmp"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
)

// Config adjusts how failovers are delimited. The zero value suits the paper's protocol.
type Config struct {
	// Timeout is how long after the last will an announcement still belongs to it. The default is 30 s.
	Timeout time.Duration
}

const (
	defaultTimeout = 30 * time.Second
	// settle is how long after everyone has the announcement a rival's still makes a split.
	settle = time.Second
	// overdue is how long an unanswered will must stand before the end of a capture counts as a stall.
	overdue = 3 * time.Second
	// A broker that shuts down sends every will and closes every socket within shutdown.
	shutdown = 500 * time.Millisecond
	maxNodes = 1 << 14
	// maxParties bounds the announcers of one failover, the others who leave during it, and its table of RTTs.
	maxParties = 1024
)

// Failovers finds failovers in a stream of events.
type Failovers struct {
	timeout time.Duration
	emit    func(Failover)

	arbiter string // "" while unknown or vacant
	rtts    registry
	open    *attempt
	seen    map[string]*decode.Departure // each node's latest, so that a will begins one attempt only
	now     decode.Mark
	limits  limits
}

// NewFailovers returns an analyser that calls emit as each failover ends.
func NewFailovers(config Config, emit func(Failover)) *Failovers {
	return &Failovers{
		timeout: cmp.Or(config.Timeout, defaultTimeout), emit: emit,
		rtts: registry{byNode: map[string]*entry{}}, seen: map[string]*decode.Departure{},
	}
}

// Arbiter returns the node that last announced itself, unless its will has come since.
func (m *Failovers) Arbiter() string { return m.arbiter }

// Undecided reports whether a failover is under way.
func (m *Failovers) Undecided() bool { return m.open != nil }

// RTTs returns the latest registrations of the nodes not known to be gone: the lowest 1,024, lowest first.
func (m *Failovers) RTTs() []Registration { return m.rtts.table() }

// Limits describes the bounds that were reached.
func (m *Failovers) Limits() []string { return m.limits }

// Observe takes the next event.
func (m *Failovers) Observe(e *decode.Event) {
	switch e.Kind {
	case decode.Tick:
		// A tick's time is an estimate, so it may only end what no later frame could change.
		if a := m.open; a != nil && a.settled(e.Frame.Time) {
			m.close(false)
		}
	case decode.Segment, decode.Other:
		if m.now = e.Now; m.open != nil {
			m.advance(e)
		}
	case decode.MQTT:
		m.message(e)
	case decode.Trouble:
		if m.open != nil {
			m.open.trouble(e)
		}
	}
}

// Flush ends the input.
func (m *Failovers) Flush() {
	if m.open != nil {
		m.close(true)
	}
}

func (m *Failovers) advance(e *decode.Event) {
	a := m.open
	patience := m.timeout
	if a.Assumed && len(a.Announcements) == 0 {
		patience = min(patience, overdue)
	}
	if a.settled(e.Now.Time) || e.Now.Time > a.lastNews+patience || a.brokerLeft(e.Now.Time) {
		m.close(false)
	} else if e.Kind == decode.Segment && !e.TCP.Copy {
		a.segment(e)
	}
}

func (m *Failovers) message(e *decode.Event) {
	if m.open != nil {
		m.open.count(e)
	}
	switch meaning := e.Arbiter; meaning.Kind {
	case arbiter.Register:
		if !e.FromBroker && !m.rtts.set(Registration{meaning.Node, meaning.RTT, e.Mark()}) {
			m.limits.reach(maxNodes, "registered nodes; later ones are in no table of RTTs")
		}
	case arbiter.Will:
		if e.Departure != nil && e.FromBroker {
			m.will(e)
		}
	case arbiter.Announce:
		m.announcement(e)
	}
}

func (m *Failovers) will(e *decode.Event) {
	d := e.Departure
	if m.seen[d.Node] != d {
		if len(m.seen) == maxNodes {
			clear(m.seen)
		}
		m.seen[d.Node] = d
		m.rtts.remove(d.Node)
		m.depart(d)
	}
	if m.open != nil && m.open.Departure == d {
		m.open.will(e)
	}
}

func (m *Failovers) depart(d *decode.Departure) {
	a := m.open
	undecided := a != nil && len(a.Announcements) == 0
	switch {
	case undecided && (!a.Assumed || d.Will.Time-a.Will.Time < shutdown):
		if a.lastNews = d.Will.Time; len(a.Others) < maxParties {
			a.Others = append(a.Others, d)
		} else {
			m.limits.reach(maxParties, "wills in one failover; later ones are not listed")
		}
	case d.Node == m.arbiter || m.arbiter == "":
		if a != nil {
			m.close(false)
		}
		if len(m.rtts.byNode) > maxParties {
			m.limits.reach(maxParties, "registered nodes; a failover's table of RTTs holds only the lowest")
		}
		m.open = newAttempt(Failover{Departure: d, Assumed: m.arbiter == "", RTTs: m.RTTs()}, &m.limits)
		m.arbiter = ""
	}
}

func (m *Failovers) announcement(e *decode.Event) {
	// If frames are missing, a claim long after the last may answer a will that was not captured.
	if a := m.open; a != nil && a.gappy && len(a.Announcements) > 0 && e.Now.Time > a.Announcements[0].Time+overdue && !a.announced(e.Arbiter.Node) {
		m.close(false)
	}
	a, node := m.open, e.Arbiter.Node
	switch {
	case !e.FromBroker && (e.Conn.BrokerClosed.Frame != 0 || e.Conn.ClientReset):
		// The broker never read it.
	case !e.FromBroker:
		if m.arbiter = node; a != nil {
			a.announce(e)
		}
	case e.Packet.Retain:
		// It may name a node that is gone, so it only fills in for a capture begun late.
		if m.arbiter == "" && a == nil && m.seen[node] == nil {
			m.arbiter = node
		}
	case a != nil:
		if a.deliver(e) {
			m.arbiter = node
		}
	case m.arbiter == "" && m.seen[node] == nil:
		m.arbiter = node
	}
}

func (m *Failovers) close(atEnd bool) {
	a := m.open
	m.open = nil
	switch {
	case len(a.Announcements) > 0:
	case a.Assumed:
		return
	case a.brokerLeft(a.Will.Time + shutdown):
		m.arbiter = a.Node // the nodes were not given the time to choose another
		return
	}
	m.emit(a.result(m.now, atEnd))
}
