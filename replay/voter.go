package replay

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/replay/elect"
)

const (
	maxUnechoed = 8
	maxTicks    = 1024 // of an Elector between two deliveries
	maxShown    = 8    // entries of a table
)

// voter follows one connection of one node with a reference node. A new
// connection starts afresh: a capture cannot tell a reconnection from a reboot.
type voter struct {
	*election
	conn    *decode.Connection
	name    string
	ref     *elect.Node
	subject Elector // nil when the recorded node is checked

	began    time.Duration
	whole    bool     // the reference has had every delivery since the CONNECT
	unknown  *Stretch // open until it is delivered an announcement
	settled  bool     // it has had a live announcement, or heard from a retained arbiter
	selected bool     // a will has made it select
	speaks   bool     // it takes part, rather than only listens
	shared   bool     // it also publishes for other names
	claimed  bool     // it has announced itself since it was last sent an announcement
	leftWill bool
	stale    map[string]bool // names from an earlier connection, not heard of on this one

	delivered uint32          // the sequence number after the last packet that it was sent
	unechoed  []time.Duration // the RTTs that it has registered and not yet been sent back
	moments   []moment
	debt      *debt

	// Its last frame with a packet, and when the one before that came. What a
	// frame carries was written after what the frame before it did.
	sent       decode.Mark
	sentAt     time.Duration
	sentBefore time.Duration
}

func (v *voter) start(at decode.Mark) {
	v.ref = elect.New(elect.Config{Name: v.name, Rules: v.Rules, RegisterEvery: v.RegisterEvery})
	v.began, v.whole, v.settled, v.selected = v.clock, true, false, false
	v.moments, v.unechoed, v.debt = nil, nil, nil
	v.sentAt = v.clock
	connected := elect.Input{Kind: elect.Connected}
	v.ref.Step(v.clock, connected, v.out[:0])
	v.remember(false)
	if v.Elector != nil {
		v.subject = v.Elector(v.name)
		v.drive(at, connected)
	}
}

// blind marks the reference as having missed deliveries. From here on it holds
// the latest of what it knows, but not all that the node does.
func (v *voter) blind(from decode.Mark, reason string) {
	if v.whole = false; v.unknown == nil {
		v.unknown = &Stretch{Election, v.name, from, from, reason}
	}
	v.moments = nil
	v.remember(false)
}

func (v *voter) lose(at decode.Mark, reason string) {
	v.start(at)
	v.blind(at, reason)
}

func (v *voter) see(at decode.Mark) {
	if v.unknown != nil {
		if v.unknown.To = at; v.speaks {
			v.doubt(*v.unknown)
		}
		v.unknown = nil
	}
}

// receive takes a packet from the broker.
func (v *voter) receive(e *decode.Event) {
	m, retained := e.Arbiter, e.Packet.Retain
	if v.delivered = e.End; m.Kind != arbiter.Register && m.Kind != arbiter.Will && m.Kind != arbiter.Announce {
		return
	}
	in := elect.Input{Kind: elect.Delivered, Message: m, Retained: retained}
	if v.subject != nil {
		v.tick(e.Mark())
		v.collect(e.Mark(), m.Kind == arbiter.Announce && m.Node == v.name)
	}
	if m.Kind != arbiter.Announce {
		delete(v.stale, m.Node)
	}
	v.listen(e)
	phase, arbiterBefore := v.ref.Phase(), v.ref.Arbiter()
	switch {
	case m.Kind == arbiter.Announce:
		v.settled, v.claimed = !retained || m.Node == v.name, false
		v.rivalAnnounced(m.Node)
		v.see(e.Mark())
	case m.Kind == arbiter.Register && m.Node == v.name:
		v.unechoed = v.unechoed[slices.Index(v.unechoed, m.RTT)+1:]
	case m.Kind == arbiter.Register && m.Node == arbiterBefore && v.Rules == elect.Paper:
		v.settled = true
	case m.Kind == arbiter.Will && m.Node == arbiterBefore && !retained:
		v.selected, v.settled = true, true
	}
	v.out = v.ref.Step(v.clock, in, v.out[:0])
	v.remember(m.Kind == arbiter.Will)
	v.reconsider()
	result := v.react(e)
	if v.unknown == nil && v.speaks && !v.shared {
		v.result.Steps++
	}
	if v.Trace != nil {
		routine := result == "" && m.Kind == arbiter.Register && phase == v.ref.Phase() && arbiterBefore == v.ref.Arbiter()
		v.Trace(Step{Election, v.name, e.Mark(), "gets " + describe(m, retained), v.phase(), result, routine})
	}
	if v.subject != nil {
		v.acknowledge(v.delivered)
		v.drive(e.Mark(), in)
	}
}

// listen fires the reference's start-up timer, if it ran out before the delivery e.
func (v *voter) listen(e *decode.Event) {
	if v.settled {
		return
	}
	phase := v.ref.Phase()
	if v.out = v.ref.Step(v.clock, elect.Input{}, v.out[:0]); phase == v.ref.Phase() || v.unknown != nil {
		return
	}
	if result := v.react(e); v.Trace != nil {
		v.Trace(Step{Election, v.name, e.Mark(), "has listened", v.phase(), result, false})
	}
}

// react holds the node to the reference's announcement in v.out, and describes it.
func (v *voter) react(e *decode.Event) string {
	for _, o := range v.out {
		if o.Message.Kind == arbiter.Announce && v.unknown == nil {
			v.owe(o.Rule, e)
			return fmt.Sprintf("reference announces (%s)", o.Rule)
		}
	}
	return ""
}

// send takes a packet from the recorded node.
func (v *voter) send(e *decode.Event) {
	if e.Frame.Number != v.sent.Frame {
		v.sent, v.sentBefore, v.sentAt = e.Mark(), v.sentAt, v.clock
	}
	switch m := e.Arbiter; {
	case m.Kind == arbiter.Register && m.Node != v.name:
		if !v.shared {
			v.doubt(Stretch{Election, v.name, e.Mark(), e.Mark(), "from here on its connection registers other names too"})
		}
		v.shared, v.debt = true, nil
	case m.Kind == arbiter.Register:
		if !v.speaks {
			v.speaks = true
			v.meet(v.name)
		}
		if v.subject == nil {
			v.registered(m.RTT)
		}
	case v.subject != nil || v.shared || e.Packet.Dup:
	case m.Kind == arbiter.Announce:
		v.judge(e.Mark(), m.Node, e.TCP.Ack, v.sentBefore)
	case m.Kind == arbiter.Will && m.Node == v.name:
		v.leftWill = true
	}
	if v.subject == nil {
		v.collect(e.Mark(), false)
	}
	if e.Packet.Type == mqtt.DISCONNECT && v.conn.Disconnected.Frame != 0 {
		v.leave(e.Mark())
	}
}

func (v *voter) leave(at decode.Mark) {
	leaving := elect.Input{Kind: elect.Leaving}
	state := v.state()
	if v.subject != nil {
		v.drive(at, leaving)
	}
	v.debt = nil
	due := slices.ContainsFunc(v.ref.Step(v.clock, leaving, nil), func(o elect.Output) bool { return o.Message.Kind == arbiter.Will })
	if due && !v.leftWill && v.speaks && !v.shared && v.unknown == nil {
		v.violate(Violation{Election, v.name, at, string(elect.WillBeforeLeaving), "its own will, before DISCONNECT", "DISCONNECT without it", state})
	}
}

func (v *voter) end() {
	at := v.conn.Ended()
	if at.Frame == 0 {
		at = v.last
	}
	if d := v.debt; d != nil && d.received {
		v.undecided = true
		v.doubt(Stretch{Election, v.name, d.cause, at, "its announcement was due, but its traffic ends too soon to tell"})
	}
	v.see(at)
}

// tick fires the subject's timers up to now.
func (v *voter) tick(at decode.Mark) {
	last := time.Duration(-1)
	for range maxTicks {
		due, ok := v.subject.Deadline()
		if !ok || due > v.clock || due <= last {
			return
		}
		last = due
		v.publish(at, due, v.subject.Step(due, elect.Input{}, nil))
	}
}

func (v *voter) drive(at decode.Mark, in elect.Input) {
	v.publish(at, v.clock, v.subject.Step(v.clock, in, nil))
}

func (v *voter) publish(at decode.Mark, now time.Duration, out []elect.Output) {
	for _, o := range out {
		switch o.Message.Kind {
		case arbiter.Announce:
			v.judge(at, o.Message.Node, v.delivered, now+inFlight)
		case arbiter.Will:
			v.leftWill = true
		}
	}
}

func (v *voter) phase() string {
	switch {
	case v.unknown != nil:
		return "unknown"
	case v.ref.Arbiter() == "":
		return string(v.ref.Phase())
	}
	return fmt.Sprintf("%s, arbiter %s", v.ref.Phase(), v.ref.Arbiter())
}

func (v *voter) state() string {
	var entries []string
	for i, c := range v.ref.Table() {
		if i < maxShown || c.Node == v.name {
			entries = append(entries, c.Node+" "+millis(c.RTT))
		} else if entries[len(entries)-1] != "..." {
			entries = append(entries, "...")
		}
	}
	if entries == nil {
		return v.phase() + "; no registrations"
	}
	return v.phase() + "; " + strings.Join(entries, ", ")
}
