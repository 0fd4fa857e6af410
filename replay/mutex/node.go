package mutex

import (
	"math"
	"time"

	"github.com/willshark/willshark/decode/token"
)

const (
	never = time.Duration(math.MaxInt64)
	// maxQueued bounds the tokens that wait for the end of a critical section.
	maxQueued = 1024
)

// Start is the state in which a node is switched on. The zero value is a member
// of the first ring; any other, however corrupt, is recovered from.
type Start struct {
	Memory
	// Wait delays the first timer: an ordinary node's idle timer, or p0's first
	// phase. Negative, the idle timer has already run that long.
	Wait time.Duration

	Newcomer  bool // it asks to join at once [O]
	Restarted bool // and before that ignores all traffic for W: it may have entered in this phase [O]

	// Roll holds p0's first ring; nil is p0 alone. If Wait is above zero p0
	// spends it draining or, with Collecting, in the rest of phase Phase.
	Roll       *Roll
	Collecting bool
}

// Node is one participant: p0 if its id is 0, and otherwise an ordinary node.
type Node struct {
	params Params
	id     token.ID
	memory Memory

	leaveAt time.Duration // never outside the critical section
	held    *Message      // the token that let it in
	queued  []*Message
	entries uint32
	serial  uint32 // of its last token or join request

	// timer ends the idle time; on p0, the phase or the draining.
	timer     time.Duration
	deafUntil time.Duration

	roll      *Roll
	draining  bool
	nextToken time.Duration
}

// New returns a node that is switched on at the time now. It takes over start.Roll.
func New(params Params, id token.ID, now time.Duration, start Start) *Node {
	n := &Node{params: params, id: id, memory: start.Memory, leaveAt: never, nextToken: never, timer: now + start.Wait, deafUntil: now}
	switch {
	case id == 0:
		if n.roll, n.draining = start.Roll, !start.Collecting; n.roll == nil {
			n.roll = NewRoll([]token.ID{0})
		}
	case start.Restarted:
		n.deafUntil = now + params.Window()
		n.timer = n.deafUntil
	case !start.Newcomer:
		n.timer += params.Idle
	}
	return n
}

// Deadline returns when the node next needs a Step with no message.
func (n *Node) Deadline() time.Duration { return min(n.leaveAt, n.timer, n.nextToken) }

// Step takes one input at the time now, which never runs backwards, and appends
// what the node does to out. An arrival comes before a timer of the same instant [O].
func (n *Node) Step(now time.Duration, in Input, out []Output) []Output {
	for n.Deadline() < now || in.Message == nil && n.Deadline() == now {
		out = n.fire(now, in.Neighbours, out)
	}
	if in.Message == nil || now < n.deafUntil {
		return out
	}
	return n.receive(now, in.Message, in.Neighbours, out)
}

func (n *Node) fire(now time.Duration, near []token.ID, out []Output) []Output {
	switch due := n.Deadline(); {
	case due == n.leaveAt:
		return n.leave(now, near, out)
	case n.id != 0:
		// [O] The paper only says that idle nodes ask.
		n.memory.Lost, n.timer = true, now+max(1, n.params.Idle)
		n.serial++
		return n.forward(&Message{kind: token.Join, origin: n.id, serial: n.serial}, near, out)
	case due < n.timer:
		// [O] Another token each period, in case the last is lost.
		period := max(1, n.params.Period)
		n.nextToken += ((now-due)/period + 1) * period
		return n.forward(n.newToken(), near, out)
	case n.draining:
		return n.begin(now, near, out)
	}
	// [P] The phase has timed out. Its tokens must die before the next begins.
	n.draining, n.timer, n.nextToken = true, now+n.params.Drain(), never
	return append(out, Output{Kind: Timeout, Phase: n.memory.Phase, Nodes: n.roll.Expire(n.params.Variant)})
}

func (n *Node) receive(now time.Duration, m *Message, near []token.ID, out []Output) []Output {
	switch {
	case m.kind == token.Join && n.id == 0:
		n.roll.Ask(m.origin)
		return out
	case m.kind == token.Join:
	case n.leaveAt != never:
		// [O] A second token would overtake the first, and let the successor in.
		if len(n.queued) < maxQueued {
			n.queued = append(n.queued, m)
		}
		return out
	case n.id != 0:
		if n.memory.Receive(&n.params, n.id, m) {
			n.timer = now + n.params.Idle
			return n.enter(now, m, near, out)
		}
	case n.draining || m.phase != n.memory.Phase: // [O]
		return out
	case n.roll.Collect(m.visit, m.route):
		return n.begin(now, near, out)
	}
	return n.forward(m, near, out)
}

// begin starts a phase: p0 enters first, and then sends the first token [P].
func (n *Node) begin(now time.Duration, near []token.ID, out []Output) []Output {
	ring := n.roll.Next()
	n.memory.Phase, n.draining = n.params.after(n.memory.Phase, 1), false
	n.timer, n.nextToken = now+max(1, n.params.Timeout), now+max(1, n.params.Period)
	out = append(out, Output{Kind: Begin, Phase: n.memory.Phase, Nodes: ring})
	return n.enter(now, n.newToken(), near, out)
}

func (n *Node) newToken() *Message {
	n.serial++
	t := newToken(n.memory.Phase, n.serial, n.roll.ring)
	t.addVisit(0)
	t.addRoute(0)
	return t
}

func (n *Node) enter(now time.Duration, t *Message, near []token.ID, out []Output) []Output {
	n.entries++
	n.held, n.leaveAt = t, now+n.params.Section
	if out = append(out, Output{Kind: Enter, Phase: n.memory.Phase, Serial: n.entries}); n.params.Section == 0 {
		return n.leave(now, near, out)
	}
	return out
}

func (n *Node) leave(now time.Duration, near []token.ID, out []Output) []Output {
	out = append(out, Output{Kind: Leave, Phase: n.memory.Phase, Serial: n.entries})
	out = n.forward(n.held, near, out)
	queued := n.queued
	n.leaveAt, n.held, n.queued = never, nil, nil
	for _, t := range queued {
		out = n.receive(now, t, near, out)
	}
	return out
}

func (n *Node) forward(m *Message, near []token.ID, out []Output) []Output {
	if to, ok := m.Forward(n.id, near, n.params.HopLimit); ok {
		out = append(out, Output{Kind: Send, To: to, Message: m})
	}
	return out
}
