package hwlab

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
)

const (
	// maxSessions bounds the table. Past it the quietest session goes, and is taken up again if it speaks.
	maxSessions = 4096
	// untold is how long a newcomer may wait for an announcement before we take it that the firmware sends it none.
	untold = 5 * time.Second
)

// election is the Judge of the arbiter election. What a node believes is what the broker last delivered to it.
type election struct {
	profile    arbiter.Profile
	sessions   map[int]*session
	arbiter    string // of the last announcement, unless its will has come since
	retained   bool   // announcements are, so every newcomer gets one
	understood bool   // a message has fitted the profile
	now        time.Duration
}

type session struct {
	*decode.Connection
	publishes  bool
	registered time.Duration
	rtt        time.Duration

	follows string      // "" after the will of the one it followed
	told    decode.Mark // when it began to
	claimed bool        // it awaits the echo of its own announcement
	wills   map[string]will
}

// will is the latest delivery of one node's will.
type will struct {
	decode.Mark
	*decode.Departure
}

func newElection() Judge { return &election{sessions: map[int]*session{}} }

func (e *election) Observe(ev *decode.Event) {
	switch e.now = max(e.now, ev.Frame.Time); ev.Kind {
	case decode.Profiled:
		e.profile = ev.Reading.Profile
	case decode.MQTT:
		e.understood = e.understood || ev.Arbiter.Kind != arbiter.None
		if s := e.session(ev.Conn); ev.FromBroker {
			e.delivered(s, ev)
		} else if ev.Packet.Type == mqtt.PUBLISH {
			s.publishes = true
			if m := ev.Arbiter; m.Kind == arbiter.Register {
				s.registered, s.rtt = ev.Frame.Time, m.RTT
			} else if m.Kind == arbiter.Announce {
				// Firmware need not subscribe to its own announcements.
				e.arbiter, e.retained, s.follows = m.Node, ev.Packet.Retain, m.Node
				s.told = ev.Mark()
				s.claimed = true
			}
		}
	}
}

func (e *election) session(c *decode.Connection) *session {
	if e.sessions[c.ID] == nil {
		if len(e.sessions) == maxSessions {
			all := slices.Collect(maps.Values(e.sessions))
			delete(e.sessions, slices.MinFunc(all, func(a, b *session) int { return cmp.Compare(a.LastFrame.Frame, b.LastFrame.Frame) }).ID)
		}
		e.sessions[c.ID] = &session{Connection: c, wills: map[string]will{}}
	}
	return e.sessions[c.ID]
}

func (e *election) delivered(s *session, ev *decode.Event) {
	switch node := ev.Arbiter.Node; {
	case ev.Arbiter.Kind == arbiter.Announce:
		if !ev.Packet.Retain || e.arbiter == "" {
			e.arbiter = node
		}
		if s.follows != node || s.claimed {
			s.follows, s.told, s.claimed = node, ev.Mark(), false
		}
	case ev.Arbiter.Kind == arbiter.Will && ev.Departure != nil:
		if len(s.wills) == maxSessions {
			clear(s.wills)
		}
		// A will that is held back for one node must not unseat an arbiter that has announced since.
		if ev.Departure.Will == ev.Mark() || ev.Departure.Published {
			if e.arbiter == node {
				e.arbiter = ""
			}
		}
		if s.wills[node] = (will{ev.Mark(), ev.Departure}); s.follows == node {
			s.follows = ""
		}
	}
}

func (s *session) open() bool { return s.Ended().Frame == 0 }

// find returns a node's newest open session. An address names one only if no other client publishes from it.
func (e *election) find(name string) (found *session) {
	var there []*session
	for _, s := range e.sessions {
		switch {
		case !s.open():
		case s.Node == name || s.ClientID == name:
			if found == nil || s.ID > found.ID {
				found = s
			}
		case s.publishes && s.Client.Addr().String() == name:
			there = append(there, s)
		}
	}
	if found == nil && len(there) == 1 {
		return there[0]
	}
	return found
}

// publishers names the clients that could be nodes.
func (e *election) publishers() (names []string) {
	for _, s := range e.sessions {
		if s.open() && s.publishes {
			names = append(names, s.Name())
		}
	}
	slices.Sort(names)
	return names
}

// absent says why there cannot be as many nodes as named.
func (e *election) absent(nodes []string) string {
	switch seen := e.publishers(); {
	case len(e.sessions) == 0:
		return "the capture shows no MQTT; check the interface, the broker's port and the boards' settings"
	case len(seen) < len(nodes):
		return fmt.Sprintf("only %d of %d clients publish (%s)", len(seen), len(nodes), strings.Join(seen, ", "))
	}
	return ""
}

func (e *election) endedAfter(at time.Duration) (gone []*decode.Connection) {
	for _, s := range e.sessions {
		if s.publishes && s.Ended().Time > at {
			gone = append(gone, s.Connection)
		}
	}
	return gone
}

// returned lists the sessions opened after on, from hosts that lost one after off.
func (e *election) returned(off, on time.Duration) (back []*decode.Connection) {
	gone := e.endedAfter(off)
	for _, s := range e.sessions {
		same := func(c *decode.Connection) bool { return c.Client.Addr() == s.Client.Addr() || c.Name() == s.Name() }
		if s.open() && s.publishes && s.Connected.Time > on && slices.ContainsFunc(gone, same) {
			back = append(back, s.Connection)
		}
	}
	return back
}

func (e *election) Settled(nodes []string, since time.Duration) (order []string, missing string) {
	sessions := map[string]*session{}
	var newest time.Duration
	for _, name := range nodes {
		s := e.find(name)
		switch {
		case s == nil:
			return nil, fmt.Sprintf("%s is not connected; the clients that publish are [%s]", name, strings.Join(e.publishers(), ", "))
		case s.LastFrame.Time < since:
			return nil, name + " is silent"
		case sessions[name] != nil:
			return nil, "two nodes of the bench are both " + name
		case e.haunted(s):
			return nil, "the broker still holds an earlier session of " + name + ", whose will is to come"
		}
		sessions[name], newest = s, max(newest, s.Connected.Time)
	}
	if missing = e.leaderless(nodes); missing != "" {
		return nil, missing
	}
	for _, name := range nodes {
		s := sessions[name]
		excused := s.told.Frame == 0 && (s.Connected.Frame == 0 || !e.retained && e.now > s.Connected.Time+untold)
		switch {
		case s.follows != e.arbiter && !excused:
			return nil, fmt.Sprintf("%s has not been told that %s is the arbiter", name, e.arbiter)
		case len(e.profile.Register) > 0 && s.registered <= newest:
			return nil, name + " has not registered its RTT since the last node joined"
		}
	}
	order = slices.DeleteFunc(slices.Clone(nodes), func(name string) bool { return name == e.arbiter })
	slices.SortFunc(order, func(a, b string) int {
		return cmp.Or(cmp.Compare(sessions[a].rtt, sessions[b].rtt), arbiter.CompareNames(a, b))
	})
	return slices.Insert(order, 0, e.arbiter), ""
}

func (e *election) haunted(s *session) bool {
	for _, other := range e.sessions {
		if other.ID < s.ID && other.open() && other.Node != "" && other.Node == s.Node {
			return true
		}
	}
	return false
}

func (e *election) leaderless(nodes []string) string {
	switch {
	case len(e.profile.Announce) == 0:
		return "no message is known to be an announcement; name a profile that has one"
	case e.arbiter == "":
		return "no node has announced itself"
	case !slices.Contains(nodes, e.arbiter):
		return fmt.Sprintf("the arbiter is %s, which is not on the bench", e.arbiter)
	}
	return ""
}

func (e *election) Recovered(nodes, cut []string, since time.Duration) (r Recovery, missing string) {
	later := func(m decode.Mark) {
		if m.Frame > r.At.Frame {
			r.At = m
		}
	}
	for _, name := range nodes {
		if slices.Contains(cut, name) {
			continue
		}
		s := e.find(name)
		if s == nil {
			return r, name + " has lost its connection too"
		}
		for _, gone := range cut {
			w := s.wills[gone]
			if w.Time < since {
				return r, fmt.Sprintf("the will of %s has not reached %s; a broker waits 1.5 keepalives", gone, name)
			}
			if later(w.Mark); gone == cut[0] {
				r.Alive, r.Noticed = lastSign(w.Departure), w.Will.Time
			}
		}
		if missing = e.leaderless(nodes); missing != "" {
			return r, missing
		}
		if s.follows != e.arbiter && (s.told.Frame != 0 || e.elected(since)) {
			return r, fmt.Sprintf("%s has not been told that %s is the arbiter", name, e.arbiter)
		}
		later(s.told)
	}
	r.Leader = e.arbiter
	return r, ""
}

// elected reports whether the arbiter took office after since.
func (e *election) elected(since time.Duration) bool {
	s := e.find(e.arbiter)
	return s == nil || s.told.Time > since
}

// lastSign returns when a node that fell silent was last known to run. A socket that
// was closed or reset tells nothing, and nor does an ACK: a host goes on after its program has stopped.
func lastSign(d *decode.Departure) time.Duration {
	if d.Trigger != decode.ByKeepAlive || d.Conn == nil || d.LastPacket.Frame == 0 {
		return 0
	}
	return d.LastPacket.Time - d.Conn.RTT // the frame was on its way for up to that long
}
