// Package mutex is the reference for self-stabilizing token mutual exclusion in
// mobile ad hoc networks, as Chen and Welch proposed it and as Nishikawa et al.
// improve it. A Node is a state machine with no clock and no socket.
//
// Comments mark a rule as the paper's [P], as the usual reading of LRV [L], or as ours [O].
package mutex

import (
	"cmp"
	"time"

	"github.com/willshark/willshark/decode/token"
)

// Variant is one of the two protocols.
type Variant string

// The variants.
const (
	ChenWelch Variant = "chen-welch"
	Nishikawa Variant = "nishikawa"
)

// Params are the same on every node. NewParams gives the usual ones.
type Params struct {
	Variant  Variant
	Hop      time.Duration // d: the longest hop, waiting and critical section included
	Section  time.Duration // the time spent in the critical section
	HopLimit uint16        // L
	Timeout  time.Duration // T: the longest phase
	Period   time.Duration // P: between two tokens of a phase
	Idle     time.Duration // J: without an entry, before asking to join
	MaxPhase uint16        // M: phases count modulo M+1
}

// NewParams returns the parameters for at most n nodes. L and T are the paper's, the others ours.
func NewParams(variant Variant, n int, hop, section time.Duration) Params {
	n = min(n, 65535/3)
	p := Params{Variant: cmp.Or(variant, Nishikawa), Hop: hop, Section: section, HopLimit: uint16(3 * n), MaxPhase: 65535}
	p.Period = time.Duration(n) * hop
	p.Timeout = 3 * p.Period
	p.Idle = 2 * p.Window()
	return p
}

// Drain is L·d: the longest life of a token.
func (p *Params) Drain() time.Duration { return time.Duration(p.HopLimit) * p.Hop }

// Window is W: every token of a phase is dead this long after its start.
func (p *Params) Window() time.Duration { return p.Timeout + p.Drain() }

// after returns the phase that comes the given steps after phase.
func (p *Params) after(phase uint16, steps uint32) uint16 {
	return uint16((uint32(phase) + steps) % (uint32(p.MaxPhase) + 1))
}

// Input is an arrival or, with no Message, only the passing of time.
type Input struct {
	Message *Message // the node now owns it
	// Neighbours are the nodes in reach at this moment, in any order.
	Neighbours []token.ID
}

// OutputKind is what a node does.
type OutputKind uint8

// The kinds of output.
const (
	Send    OutputKind = iota + 1 // Message goes to To; the driver now owns it
	Enter                         // the critical section
	Leave                         // it
	Begin                         // p0 starts a phase with the ring in Nodes
	Timeout                       // p0 gives the phase up, and removes Nodes
)

// Output is one action. Nodes is never changed afterwards.
type Output struct {
	Kind    OutputKind
	To      token.ID
	Phase   uint16
	Serial  uint32 // counts a node's entries from 1
	Message *Message
	Nodes   []token.ID
}

// Wire returns what a node puts on the air for an output at its time now: a hop, a note, or nil.
func (o *Output) Wire(sender token.ID, now time.Duration) *token.Message {
	note := token.Enter
	switch o.Kind {
	case Send:
		return o.Message.Wire(sender, o.To)
	case Leave:
		note = token.Leave
	case Begin, Timeout:
		return nil
	}
	return &token.Message{Type: note, Sender: sender, Receiver: token.Everyone, Phase: o.Phase, Serial: o.Serial, Clock: uint64(now)}
}
