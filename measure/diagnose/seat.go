package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/measure"
)

var (
	leftWithoutWill = define("arbiter-left-without-will", Error,
		"Have the arbiter publish its own will before it disconnects: a broker discards the will on DISCONNECT.")
	usurpedArbiter = define("usurped-arbiter", Error,
		"Retain the announcement or repeat it for each newcomer, and have a new node listen for three registration periods before it selects.")
	staleAnnouncement = define("stale-announcement", Error,
		"Have a node drop an arbiter that has not registered within three periods of its connecting, and then select.")
)

const (
	// remedy is how long firmware gets to fill an empty seat by its own means.
	remedy = 6 * time.Second
	// A capture that ends sooner must show the nodes carrying on for this long.
	carriedOn = 2 * time.Second
)

// seat follows who is the arbiter between failovers.
type seat struct {
	*Diagnoser
	holder    *client
	since     decode.Mark // the holder's first announcement
	announced decode.Mark // anybody's latest
	will      decode.Mark // likewise
	// relayed holds the nodes that retained announcements name, and a registration of each that was delivered since.
	relayed map[string]decode.Mark
}

func init() {
	register(func(d *Diagnoser) hooks {
		s := &seat{Diagnoser: d, relayed: map[string]decode.Mark{}}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.MQTT: s.message}}
	})
}

func (s *seat) message(e *decode.Event, c *client) {
	switch kind := e.Arbiter.Kind; {
	case !s.election:
	case kind == arbiter.Register:
		if _, asked := s.relayed[e.Arbiter.Node]; asked && !e.Packet.Retain {
			s.relayed[e.Arbiter.Node] = e.Mark()
		}
	case kind == arbiter.Announce && !e.FromBroker:
		s.claim(e, c)
	case kind == arbiter.Announce && e.Packet.Retain:
		s.retained(e, c)
	case kind == arbiter.Announce:
		s.announced = e.Mark()
	case kind == arbiter.Will && e.Departure != nil:
		if s.will = e.Mark(); s.holder != nil && s.holder.Node == e.Departure.Node {
			s.holder = nil
		}
	case kind == arbiter.Clear && !e.FromBroker && c == s.holder:
		s.holder = nil // it resigned
	case e.Packet.Type == mqtt.DISCONNECT && c.Disconnected.Frame != 0 && c.Node != "" && c.Node == s.failovers.Arbiter():
		s.leave(c)
	}
}

func (s *seat) claim(e *decode.Event, c *client) {
	old, since, at, node := s.holder, s.since, e.Mark(), e.Arbiter.Node
	if s.announced = at; old != nil && old.Node == node && old.live() {
		return
	}
	s.holder, s.since = s.byNode[node], at
	// Claims that cross at start-up usurp nobody, and an arbiter may name its own successor.
	if !old.live() || old == c || s.failovers.Undecided() || at.Time-since.Time < aftermath {
		return
	}
	rtts := s.lowestRTTs()
	s.after(remedy, func() {
		if old.spokeAfter(at.Time) {
			message := fmt.Sprintf("%s announced itself while the arbiter %s was alive and no will had named it.", node, old.Node)
			s.emit(usurpedArbiter.finding(node, message, at, since, old.LastPacket).with(rtts))
		}
	})
}

// lowestRTTs is as much of the table as a waiting suspicion keeps.
func (s *seat) lowestRTTs() []measure.Registration {
	rtts := s.failovers.RTTs()
	return slices.Clone(rtts[:min(len(rtts), maxListed)])
}

func (s *seat) leave(c *client) {
	at, rtts := c.Disconnected, s.lowestRTTs()
	s.after(remedy, func() {
		if c.Departure != nil || s.byNode[c.Node] != c || s.announced.Frame > at.Frame || s.lastGap.Frame > at.Frame {
			return
		}
		for _, other := range s.byNode {
			if other.live() && other.spokeAfter(at.Time+carriedOn) {
				message := fmt.Sprintf("The arbiter %s left with DISCONNECT, so no will was sent and the others carried on without an arbiter.", c.Node)
				s.emit(leftWithoutWill.finding(c.Node, message, at).with(rtts))
				return
			}
		}
	})
}

func (s *seat) retained(e *decode.Event, c *client) {
	node, at := e.Arbiter.Node, e.Mark()
	named := s.byNode[node]
	if named.live() {
		if s.holder == nil && s.announced.Frame == 0 {
			s.holder, s.since = named, at
		}
		return
	}
	if _, asked := s.relayed[node]; named == nil && !asked {
		if !s.room(len(s.relayed), "announced nodes") {
			return
		}
		s.relayed[node] = decode.Mark{}
	}
	s.after(remedy, func() {
		if c.Node == "" || !c.spokeAfter(at.Time+carriedOn) || s.byNode[node] != named || s.lastGap.Frame > at.Frame {
			return
		}
		// TCP may have held the old announcement until a new one was out.
		if s.announced.Time > at.Time-aftermath {
			return
		}
		why, gone := "whose session had ended", decode.Mark{}
		switch {
		case named != nil:
			gone = named.Ended()
		case len(s.byNode) > 1 && s.will.Frame < at.Frame && s.relayed[node].Frame < at.Frame:
			why = "which is not connected"
		default:
			return
		}
		message := fmt.Sprintf("%s was handed a retained announcement of %s, %s, and nobody announced after it.", c.Node, node, why)
		s.emit(staleAnnouncement.finding(c.Node, message, at, gone).about(node).with(s.failovers.RTTs()))
	})
}
