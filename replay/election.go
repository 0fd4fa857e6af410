package replay

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/replay/elect"
)

// maxVoters bounds the connections checked at once: each keeps a table of all the others.
const maxVoters = 512

// election hands each connection's events to its voter.
type election struct {
	*ledger
	held   bool // the profile has an election
	rated  bool // a registration has been read
	voters map[*decode.Connection]*voter
	latest map[string]*voter           // by name
	passed map[*decode.Connection]bool // those for which there was no room
	full   bool
	last   decode.Mark
	clock  time.Duration // since the first frame, and never backwards
	out    []elect.Output
}

func newElection(l *ledger) election {
	return election{ledger: l, voters: map[*decode.Connection]*voter{}, latest: map[string]*voter{}, passed: map[*decode.Connection]bool{}}
}

func (x *election) observe(e *decode.Event) {
	if e.Kind == decode.Profiled {
		x.held = len(e.Reading.Profile.Announce) > 0
	}
	if !x.held || e.Conn == nil || e.Kind == decode.Tick || e.Kind == decode.Profiled {
		return
	}
	x.last, x.clock = e.Now, max(x.clock, e.Now.Time-e.Start)
	x.rated = x.rated || e.Arbiter.Kind == arbiter.Register
	v := x.voters[e.Conn]
	if v == nil {
		if v = x.admit(e); v == nil {
			return
		}
	}
	switch e.Kind {
	case decode.Segment:
		if !e.FromBroker && e.TCP.Flags&(decode.ACK|decode.RST) == decode.ACK {
			v.acknowledge(e.TCP.Ack)
		}
	case decode.MQTT:
		if e.FromBroker {
			v.receive(e)
		} else {
			v.send(e)
		}
	case decode.Trouble:
		v.lose(e.Now, "part of its traffic was not captured or cannot be read")
	case decode.Forget:
		x.dismiss(v)
	}
}

// admit starts checking a connection once it has a node's name.
func (x *election) admit(e *decode.Event) *voter {
	c := e.Conn
	if e.Kind == decode.Forget {
		delete(x.passed, c)
	}
	if e.Kind != decode.MQTT || c.Node == "" || e.Packet.Type == mqtt.CONNECT || c.Ended().Frame != 0 || x.passed[c] {
		return nil
	}
	if len(x.voters) == maxVoters {
		x.dismissEnded(false)
	}
	if len(x.voters) == maxVoters {
		if !x.full {
			x.doubt(Stretch{Election, c.Node, e.Now, e.Now, fmt.Sprintf("only %d nodes are checked at once", maxVoters)})
		}
		x.full, x.passed[c] = true, true
		return nil
	}
	v := &voter{election: x, conn: c, name: c.Node}
	x.voters[c] = v
	x.inherit(v)
	if v.start(e.Mark()); e.Packet.Type != mqtt.CONNACK || c.Connected.Frame == 0 {
		v.blind(c.First, "the capture does not show how it began")
	}
	return v
}

// inherit notes the names that a node may still hold from its last connection:
// the paper does not have it forget them, and it may have missed their wills.
func (x *election) inherit(v *voter) {
	old := x.latest[v.name]
	if x.Rules != elect.Paper || old == nil && len(x.latest) == maxVoters {
		return
	}
	if x.latest[v.name] = v; old == nil {
		return
	}
	v.stale = map[string]bool{}
	maps.Copy(v.stale, old.stale)
	for _, c := range old.ref.Table() {
		if len(v.stale) < elect.MaxNodes {
			v.stale[c.Node] = true
		}
	}
}

func (x *election) dismissEnded(all bool) {
	var ended []*voter
	for c, v := range x.voters {
		if all || c.Ended().Frame != 0 {
			ended = append(ended, v)
		}
	}
	slices.SortFunc(ended, func(a, b *voter) int { return cmp.Compare(a.conn.ID, b.conn.ID) })
	for _, v := range ended {
		x.dismiss(v)
	}
}

func (x *election) dismiss(v *voter) {
	v.end()
	delete(x.voters, v.conn)
}

func (x *election) finish() { x.dismissEnded(true) }

// before compares TCP sequence numbers.
func before(a, b uint32) bool { return int32(a-b) < 0 }

func describe(m arbiter.Message, retained bool) string {
	text := fmt.Sprintf("%s %s", m.Kind, m.Node)
	if m.Kind == arbiter.Register {
		text += " " + millis(m.RTT)
	}
	if retained {
		text += " (retained)"
	}
	return text
}

func millis(d time.Duration) string { return fmt.Sprintf("%g ms", float64(d)/1e6) }
