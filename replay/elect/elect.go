// Package elect is the reference for the arbiter election of Maruyama et al.,
// "Arbitration mechanism using MQTT in M2M network": one node, as a state
// machine with no clock and no socket. Its driver connects with a will that
// names the node, subscribes, passes in what happens, and publishes what comes out.
//
// Comments number the paper's rules as docs/election.md does, and say where a rule is ours.
package elect

import (
	"cmp"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
)

// MaxNodes bounds a node's table. Registrations of further names are ignored.
const MaxNodes = 1024

// listenPeriods is how many registration periods a node waits to hear the others.
const listenPeriods = 3

// Node is one participant.
type Node struct {
	name  string
	rules Rules
	meter meter

	connected bool
	phase     Phase
	arbiter   string
	rtts      map[string]time.Duration // as the broker delivered them, its own included
	claimed   bool                     // it has announced itself, and awaits the echo

	listening   bool
	listenUntil time.Duration
	unheard     bool // its arbiter is from a retained announcement, and has not greeted it
}

// New returns a node that has just been switched on.
func New(config Config) *Node {
	return &Node{
		name: config.Name, rules: cmp.Or(config.Rules, Paper), phase: Startup, rtts: map[string]time.Duration{},
		meter: meter{period: cmp.Or(config.RegisterEvery, time.Second)},
	}
}

// Step takes one input at the time now, which never runs backwards, and
// appends to out what the node publishes. Timers that are due fire first.
func (n *Node) Step(now time.Duration, in Input, out []Output) []Output {
	if n.connected && in.Kind != Disconnected && in.Kind != Connected {
		out = n.meter.tick(now, n.name, out)
		out = n.endListening(now, out)
	}
	switch {
	case in.Kind == Connected:
		n.onConnected(now)
		return n.meter.tick(now, n.name, out)
	case !n.connected:
	case in.Kind == Delivered:
		return n.onMessage(now, &in, out)
	case in.Kind == Leaving && n.rules == Hardened:
		// Ours: after a DISCONNECT the broker sends no will.
		out = append(out, Output{Message: arbiter.Message{Kind: arbiter.Will, Node: n.name}, Rule: WillBeforeLeaving})
		fallthrough
	case in.Kind == Leaving, in.Kind == Disconnected:
		n.connected = false
	}
	return out
}

// Deadline returns when the node next needs a Tick. It needs none while disconnected.
func (n *Node) Deadline() (at time.Duration, ok bool) {
	if at = n.meter.deadline(); n.listening {
		at = min(at, n.listenUntil)
	}
	return at, n.connected
}

func (n *Node) onConnected(now time.Duration) {
	if n.rules == Hardened {
		// Ours: wills and announcements may have been missed, so start again.
		n.phase, n.arbiter, n.claimed, n.unheard = Startup, "", false, false
		clear(n.rtts)
	}
	n.connected, n.listening, n.listenUntil = true, n.phase == Startup, now+listenPeriods*n.meter.period
	n.meter.start(now)
}

// endListening is ours under both rule sets: the paper does not say how the first arbiter is found.
func (n *Node) endListening(now time.Duration, out []Output) []Output {
	if !n.listening || now < n.listenUntil {
		return out
	}
	n.listening = false
	if n.phase == Startup || n.unheard {
		return n.beginSelection(ListenFirst, out)
	}
	return out
}

func (n *Node) onMessage(now time.Duration, in *Input, out []Output) []Output {
	switch m := in.Message; {
	case m.Kind == arbiter.Probe:
		n.meter.echo(now, in.Serial)
	case m.Kind == arbiter.Announce:
		n.onAnnouncement(m.Node, in.Retained)
	case in.Retained && n.rules == Hardened:
		// Ours: a stored will or registration says nothing of the present.
	case m.Kind == arbiter.Register:
		return n.onRegistration(m.Node, m.RTT, out)
	case m.Kind == arbiter.Will:
		return n.onWill(m.Node, out)
	}
	return out
}

// onRegistration is rule 2: keep the latest value per name.
func (n *Node) onRegistration(node string, rtt time.Duration, out []Output) []Output {
	_, known := n.rtts[node]
	if !known && len(n.rtts) == MaxNodes {
		return out
	}
	if n.rtts[node] = rtt; n.rules == Paper {
		return out
	}
	switch {
	case n.phase == Selection:
		// Ours: the node that was lowest a moment ago may not have been selecting yet.
		return n.choose(SelectAgain, out)
	case !known && node != n.name && n.arbiter == n.name:
		return n.announce(GreetNewcomer, out)
	}
	return out
}

// onWill is rule 3: the departed is no candidate, and if it was the arbiter, selection begins.
func (n *Node) onWill(node string, out []Output) []Output {
	delete(n.rtts, node)
	switch {
	case n.phase == Application && node == n.arbiter:
		return n.beginSelection(LowestAnnounces, out)
	case n.phase == Selection && n.rules == Hardened:
		// Ours: the successor may have died with the arbiter.
		return n.choose(SelectAgain, out)
	}
	return out
}

// onAnnouncement is rule 5: the last one delivered stands.
func (n *Node) onAnnouncement(node string, retained bool) {
	n.phase, n.arbiter, n.claimed = Application, node, false
	n.unheard = retained && n.rules == Hardened && node != n.name // ours: it may be dead, or deposed
}

func (n *Node) beginSelection(rule Rule, out []Output) []Output {
	n.phase, n.arbiter, n.claimed, n.unheard = Selection, "", false, false
	return n.choose(rule, out)
}

// choose is rule 4: the node whose registered RTT is lowest announces itself.
func (n *Node) choose(rule Rule, out []Output) []Output {
	if n.claimed || !n.rules.Wins(n.Candidates()) {
		return out
	}
	n.claimed = true
	return n.announce(rule, out)
}

// announce retains the message under both rule sets, or a node that starts late would never learn the arbiter.
func (n *Node) announce(rule Rule, out []Output) []Output {
	return append(out, Output{Message: arbiter.Message{Kind: arbiter.Announce, Node: n.name}, Retain: true, Rule: rule})
}

// Phase returns the node's phase.
func (n *Node) Phase() Phase { return n.phase }

// Arbiter returns the node that it follows, or "" outside the Application phase.
func (n *Node) Arbiter() string { return n.arbiter }

// Candidates returns the node's own entry and the best of the others. One that is missing is zero.
func (n *Node) Candidates() (own, rival Candidate) {
	for node, rtt := range n.rtts {
		if c := (Candidate{node, rtt}); node == n.name {
			own = c
		} else if rival.Node == "" || c.compare(rival) < 0 {
			rival = c
		}
	}
	return own, rival
}

// Table returns the registrations that the node holds, best first.
func (n *Node) Table() []Candidate {
	table := make([]Candidate, 0, len(n.rtts))
	for node, rtt := range n.rtts {
		table = append(table, Candidate{node, rtt})
	}
	slices.SortFunc(table, Candidate.compare)
	return table
}
