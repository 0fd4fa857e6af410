package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

// action is what a step does. Steps of one frame go in this order.
type action uint8

const (
	connect action = iota + 1
	send
	fallSilent
	leave // with DISCONNECT
	hangUp
	reset
	awaitWill
	expect
)

// step is one line of the script.
type step struct {
	at       decode.Mark
	act      action
	election bool // it sends or expects a will or an announcement
	s        *session
	packet   *mqtt.Packet
	message  *message
	delivery *delivery
}

// script is the recording as it will be played.
type script struct {
	setup      []*step // played at once, to reach the state in which the stretch begins
	steps      []*step
	sessions   []*session
	start, end time.Duration
}

// shutdown is the time in which a broker that stops ends every connection.
const shutdown = 500 * time.Millisecond

// ErrNothing means that no client of the capture is left to play.
var ErrNothing = errors.New("no MQTT client is left to play")

func (r *Recording) plan() (*script, error) {
	r.to = min(r.to, r.end)
	for _, m := range r.fired {
		if m.by == nil && r.within(m.at) {
			m.by = r.standIn(m)
			r.sessions = append(r.sessions, m.by)
		} else if m.by != nil {
			m.by.will = m
		}
	}
	if err := r.checkNames(); err != nil {
		return nil, err
	}
	for _, s := range r.sessions {
		if s.ending == 0 {
			s.end = s.over()
		}
	}
	sc := &script{start: r.to, end: min(r.to, r.last.Time)}
	var steps []*step
	for _, s := range r.sessions {
		if r.choose(s) {
			sc.sessions, sc.start = append(sc.sessions, s), min(sc.start, max(r.from, s.begins().Time))
			steps = append(steps, r.life(s)...)
		}
	}
	if len(sc.sessions) == 0 || r.from > r.end {
		return nil, ErrNothing
	}
	sc.setup = r.restore()
	steps = append(steps, slices.DeleteFunc(r.steps, func(st *step) bool { return !r.keep(st) })...)
	slices.SortStableFunc(steps, func(a, b *step) int { return cmp.Or(a.at.Frame-b.at.Frame, int(a.act)-int(b.act)) })
	var now time.Duration
	for _, st := range steps {
		// A capture's clock may step back, but nothing may precede its CONNECT.
		if now = max(now, st.at.Time); now < r.from && st.act <= send {
			sc.setup = append(sc.setup, st)
		} else {
			st.at.Time = min(max(now, sc.start), r.to)
			sc.steps = append(sc.steps, st)
		}
	}
	return sc, checkCrowd(steps)
}

func (r *Recording) checkNames() error {
	for _, name := range slices.Concat(r.config.Only, r.config.Except) {
		if slices.ContainsFunc(r.sessions, func(s *session) bool { return s.goesBy(name) }) || len(r.sessions) == 0 {
			continue
		}
		var known []string
		for _, s := range r.sessions {
			known = append(known, s.name())
		}
		slices.Sort(known)
		return fmt.Errorf("no recorded client is called %q; there are %s", name, some(slices.Compact(known)))
	}
	return nil
}

func checkCrowd(steps []*step) error {
	open := 0
	for _, st := range steps {
		switch st.act {
		case connect:
			open++
		case st.s.ending:
			open--
		}
		if open > maxConnections {
			return fmt.Errorf("more than %d clients are connected at once; choose fewer", maxConnections)
		}
	}
	return nil
}

func (r *Recording) wanted(s *session) bool {
	return !slices.ContainsFunc(r.config.Except, s.goesBy) && (len(r.config.Only) == 0 || slices.ContainsFunc(r.config.Only, s.goesBy))
}

func (r *Recording) choose(s *session) bool {
	switch {
	case s.end.Frame != 0 && s.end.Time < r.from:
	case !r.wanted(s):
		if s.will != nil && r.within(s.will.at) {
			r.notes.add("The replay neither causes nor waits for the will of %s; the recorded reactions go out on time.", s.name())
		}
	case s.conn.Refused.Frame != 0:
		r.notes.add("Connections that the recorded broker refused are left out, of %s.", s.name())
	default:
		s.chosen = true
	}
	return s.chosen
}

// begins returns when s connects. Without a CONNECT or a CONNACK it was there all along.
func (s *session) begins() decode.Mark {
	if c := s.conn; c.MQTT && c.Connected.Frame+c.Accepted.Frame == 0 {
		return decode.Mark{}
	}
	return s.opened
}

// life returns the steps that open and end a session.
func (r *Recording) life(s *session) []*step {
	if s.ending == 0 {
		s.ending = r.ending(s)
	} else {
		r.notes.add("Made up: a client that connects and closes, as the capture holds only the will of %s.", s.name())
	}
	if s.connect == nil {
		s.connect = r.guessConnect(s)
	}
	steps := []*step{{at: s.begins(), act: connect, s: s}}
	if p := r.subscriptions(s); p != nil {
		steps = append(steps, &step{at: s.begins(), act: send, s: s, packet: p})
	}
	at, gone := s.end, s.end
	if s.until = r.end; s.ending == fallSilent {
		at, gone = r.silence(s), s.heard
	}
	if s.ending != 0 {
		s.until = gone.Time
	}
	if s.ending == 0 || gone.Time > r.to {
		s.ending, s.will = 0, nil
		return steps
	}
	at.Frame = max(at.Frame, s.opened.Frame)
	steps = append(steps, &step{at: at, act: s.ending, s: s})
	switch {
	case s.will != nil:
		steps = append(steps, &step{at: s.will.at, act: awaitWill, s: s})
	case s.ending == fallSilent && s.connect.Connect.Will != nil && s.conn.Replaced.Frame == 0:
		steps = append(steps, &step{at: cmp.Or(s.end, r.last), act: awaitWill, s: s})
	}
	last := steps[len(steps)-1]
	last.at.Frame = max(last.at.Frame, at.Frame)
	return steps
}

// ending says how a session must end for the live broker to see what the recorded one saw.
func (r *Recording) ending(s *session) action {
	switch c := s.conn; {
	case s.end.Frame == 0:
		if c.KeepAlive > 0 && r.end-s.spoke.Time > timeout(c.KeepAlive) {
			return fallSilent
		}
		return 0
	case s.disconnect != nil && (s.end == c.Disconnected || s.end == c.ClientClosed):
		return leave
	case s.end == c.ClientClosed && c.ClientReset:
		return reset
	case s.end == c.ClientClosed:
		return hangUp
	case s.end == c.Replaced, c.Trigger() == decode.ByKeepAlive && (s.connect != nil || s.will != nil):
		return fallSilent
	case !slices.ContainsFunc(r.sessions, s.outlivedBy):
		r.notes.add("The recorded broker ended every connection, which a replay cannot bring about: DISCONNECT stands in, with no will, for %s.", s.name())
		s.will = nil
		return leave
	}
	r.notes.add("The recorded broker ended a connection for no reason that shows: closing it stands in, for %s.", s.name())
	return hangUp
}

func (s *session) outlivedBy(other *session) bool {
	return other != s && other.conn.First.Time < s.end.Time && (other.end.Frame == 0 || other.end.Time > s.end.Time+shutdown)
}

// silence returns when s goes silent. Keepalives run in real time, so a slow
// replay keeps s alive until the recorded length of silence is all that remains.
func (r *Recording) silence(s *session) decode.Mark {
	if r.config.Speed >= 1 || s.end.Frame == 0 {
		return s.spoke
	}
	at := s.spoke
	at.Time = s.end.Time - time.Duration(float64(s.end.Time-at.Time)*r.config.Speed)
	// Steps are ordered by frame, so it borrows that of the last step before it.
	if i, _ := slices.BinarySearchFunc(r.steps, at.Time, func(st *step, t time.Duration) int { return cmp.Compare(st.at.Time, t) }); i > 0 {
		at.Frame = max(at.Frame, min(r.steps[i-1].at.Frame, s.end.Frame-1))
	}
	return at
}

// keep reports whether a recorded step is part of the script.
func (r *Recording) keep(st *step) bool {
	s := st.s
	if !s.chosen || st.act == send && s.end.Frame != 0 && st.at.Frame > s.spoke.Frame {
		return false
	}
	if st.act == send {
		return true
	}
	// What was sent to a client that had gone reached nobody.
	if s.end.Frame != 0 && st.at.Frame >= s.end.Frame || st.at.Time > s.until {
		return false
	}
	m := st.delivery.message
	caused := m.by != nil && m.by.chosen && r.within(m.at)
	if m.departure != nil {
		caused = m.by != nil && m.by.chosen && m.by.will == m
	}
	if st.delivery.retain {
		caused = (caused || m.restored) && st.at.Time <= r.to
	}
	if !caused && st.at.Time <= r.to {
		r.unplayed++
	}
	m.awaited = m.awaited || caused && !st.delivery.retain
	return caused
}
