package diagnose

import (
	"fmt"
	"time"

	"github.com/willshark/willshark/decode"
)

var (
	duplicateID = define("duplicate-client-id", Error,
		"Give each client an id of its own, for example from ESP.getChipId() or the MAC address.")
	nodeLost = define("node-lost", Note,
		"If it was not switched off on purpose, check its power supply, its Wi-Fi signal and its serial log.")
	nodeRebooted = define("node-rebooted", Warning,
		"Read the reset cause on its serial port (74880 baud on an ESP8266): look for a brown-out, a watchdog or an exception.")
	loopStarved = define("loop-starved", Warning,
		"Call the MQTT client's loop() at least once per keepalive: replace delay() and blocking waits with timers.")
	reconnectStorm = define("reconnect-storm", Warning,
		"Mend what ends the sessions, and have the client wait longer after each failed attempt.")
)

const (
	// A board is silent for at least bootTime when it reboots, and is back within rebootWithin.
	bootTime     = 300 * time.Millisecond
	rebootWithin = 15 * time.Second

	stormSessions = 5
	stormWithin   = time.Minute
	// rivalTakeovers is how many it takes to show two clients where the addresses do not.
	rivalTakeovers = 3
)

// sessions explains why sessions end.
type sessions struct {
	*Diagnoser
	streaks map[string]*streak
	swept   time.Duration
}

// streak is one client's run of sessions that ended badly.
type streak struct {
	starts    []decode.Mark // not yet reported
	end       decode.Mark
	takeovers int // of sessions that were alive
}

func init() {
	register(func(d *Diagnoser) hooks {
		s := &sessions{Diagnoser: d, streaks: map[string]*streak{}}
		return hooks{ended: s.ended}
	})
}

func (s *sessions) ended(c *client) {
	if c.fate == left || c.fate == brokerDown || c.fate == obscure || s.stops.behind(c) != nil {
		return
	}
	run := s.streak(c)
	switch c.fate {
	case takenOver:
		s.takeover(c, run)
	case timedOut:
		s.timeout(c)
	case reset:
		s.after(rebootWithin, func() { s.reset(c) })
	case closed:
		s.lost(c, "closed its connection without DISCONNECT")
	case dropped:
		s.lost(c, "was cut off by the broker")
	}
	if len(run.starts) >= stormSessions {
		first, last := run.starts[0], run.starts[len(run.starts)-1]
		who, subject := c.Name(), c.Client.Addr().String()
		if run.takeovers > 0 {
			who, subject = fmt.Sprintf("The client id %q", c.ClientID), c.ClientID
		}
		message := fmt.Sprintf("%s connected %d times in %s, and no session ended with DISCONNECT.", who, len(run.starts), span(last.Time-first.Time))
		s.emit(reconnectStorm.finding(c.Name(), message, first, run.starts...).about(subject))
		run.starts = nil
	}
}

// streak adds c to its client's streak. Firmware that draws a new id each time is known by its address.
func (s *sessions) streak(c *client) *streak {
	if s.now.Time-s.swept > stormWithin {
		s.swept = s.now.Time
		for key, run := range s.streaks {
			if s.now.Time-run.end.Time > stormWithin {
				delete(s.streaks, key)
			}
		}
	}
	id, address := "id "+c.ClientID, c.Client.Addr().String()
	run := s.streaks[id]
	if near := s.streaks[address]; run == nil && near != nil && near.end.Frame < c.Connected.Frame && !c.Client.Addr().IsLoopback() {
		run = near
	}
	if run == nil {
		run = &streak{}
	}
	if c.Connected.Frame == 0 || !s.room(len(s.streaks), "clients that lost a session") {
		return run
	}
	if s.streaks[address] = run; c.ClientID != "" {
		s.streaks[id] = run
	}
	// A client that closes without DISCONNECT and has no will loses nothing by it.
	if run.end = c.Ended(); c.fate != closed || c.Will != nil {
		run.starts = append(run.starts, c.Connected)
	}
	for len(run.starts) > 0 && c.Connected.Time-run.starts[0].Time > stormWithin {
		run.starts = run.starts[1:]
	}
	return run
}

func (s *sessions) takeover(c *client, run *streak) {
	next := c.successor
	if next == nil {
		return
	}
	moved := next.Client.Addr() != c.Client.Addr()
	if c.LastFrame.Frame < c.Replaced.Frame {
		if silence := next.First.Time - c.LastFrame.Time; silence >= bootTime && c.LastFrame.Frame != 0 {
			message := fmt.Sprintf("%s probably rebooted or lost its link: it fell silent, and connected anew %s later without closing its old session.",
				c.Name(), span(silence))
			s.emit(nodeRebooted.finding(c.Name(), message, next.Connected, c.LastFrame))
		}
		return
	}
	// The old session was alive. It counts only if the broker threw it off.
	if !c.answered() || c.ClientClosed.Frame != 0 && c.ClientClosed.Frame < c.BrokerClosed.Frame {
		return
	}
	if run.takeovers++; moved || c.Node != next.Node && c.Node != "" && next.Node != "" || run.takeovers >= rivalTakeovers {
		message := fmt.Sprintf("%v connected with the client id %q, so the broker threw off %v, which was alive and had the same id.",
			next.Client, next.ClientID, c.Client)
		s.emit(duplicateID.finding(c.Name(), message, next.Connected, c.Connected, c.BrokerClosed).about(next.ClientID))
	}
}

func (s *sessions) timeout(c *client) {
	end, last := c.Ended(), c.LastPacket
	if c.Departure != nil {
		last = c.Departure.LastPacket
	}
	// Data that completed no packet means a lossy link, and not an idle program.
	if c.Connected.Frame != 0 && c.lastData.Frame <= last.Frame && c.LastFrame.Time-last.Time >= c.KeepAlive {
		message := fmt.Sprintf("%s sent no MQTT packet for %s and was timed out, though its TCP stack still answered: its main loop was probably blocked.",
			c.Name(), span(end.Time-last.Time))
		s.emit(loopStarved.finding(c.Name(), message, end, last, c.LastFrame))
		return
	}
	message := fmt.Sprintf("%s fell silent, and the broker gave it up %s after its last packet.", c.Name(), span(end.Time-last.Time))
	s.emit(nodeLost.finding(c.Name(), message, end, last, will(c)).about("silent"))
}

func (s *sessions) reset(c *client) {
	next, silence := c.successor, c.ClientClosed.Time-c.LastFrame.Time
	if next == nil || silence < bootTime || next.Client.Addr() != c.Client.Addr() {
		s.lost(c, "reset its connection")
		return
	}
	message := fmt.Sprintf("%s probably rebooted: after %s of silence it reset its old connection, and then connected anew.", c.Name(), span(silence))
	s.emit(nodeRebooted.finding(c.Name(), message, c.ClientClosed, c.LastFrame, next.Connected))
}

// lost reports a client that others rely on: one with a will.
func (s *sessions) lost(c *client, how string) {
	if c.Departure != nil || c.Will != nil && c.Accepted.Frame != 0 {
		s.emit(nodeLost.finding(c.Name(), fmt.Sprintf("%s %s.", c.Name(), how), c.Ended(), will(c)).about(how))
	}
}

// will returns the first delivery of c's will, if there was one.
func will(c *client) decode.Mark {
	if c.Departure == nil {
		return decode.Mark{}
	}
	return c.Departure.Will
}
