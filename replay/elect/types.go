package elect

import (
	"cmp"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
)

// Rules is a rule set.
type Rules string

// The rule sets.
const (
	Paper    Rules = "paper"    // what the paper states, and the least that it needs to start
	Hardened Rules = "hardened" // that, and our remedies for its holes
)

// Config describes a node.
type Config struct {
	Name          string
	Rules         Rules         // Paper by default
	RegisterEvery time.Duration // 1 s by default
}

// Phase is what a node is doing.
type Phase string

// The phases. Startup is ours.
const (
	Startup     Phase = "startup"
	Application Phase = "application"
	Selection   Phase = "selection"
)

// InputKind is what happened to a node.
type InputKind uint8

// The kinds of input.
const (
	Tick         InputKind = iota // only time has passed
	Connected                     // it is connected and subscribed
	Delivered                     // the broker sent it a message
	Disconnected                  // the connection is lost
	Leaving                       // it is about to say DISCONNECT
)

// Input is one thing that happened. The fields after Kind describe a delivery.
type Input struct {
	Kind     InputKind
	Message  arbiter.Message
	Retained bool
	Serial   uint32 // a probe's counter
}

// Output is a message to publish, and the rule that asks for it.
type Output struct {
	Message arbiter.Message
	Retain  bool
	Serial  uint32 // a probe's counter
	Rule    Rule
}

// Rule names a rule of the election.
type Rule string

// The paper's rules.
const (
	Measure         Rule = "measure"          // 2: probe, and register the mean RTT
	SelectOnWill    Rule = "select-on-will"   // 3: only the arbiter's will begins a selection
	LowestAnnounces Rule = "lowest-announces" // 4
)

// Our rules. Only ListenFirst also runs under Paper.
const (
	ListenFirst       Rule = "listen-first"
	LowestNameWins    Rule = "lowest-name-wins"
	SelectAgain       Rule = "select-again"
	GreetNewcomer     Rule = "greet-newcomer"
	WillBeforeLeaving Rule = "will-before-leaving"
)

// Candidate is a node and its registered RTT.
type Candidate struct {
	Node string
	RTT  time.Duration
}

func (a Candidate) compare(b Candidate) int {
	if a.RTT != b.RTT {
		return cmp.Compare(a.RTT, b.RTT)
	}
	return arbiter.CompareNames(a.Node, b.Node)
}

// Wins reports whether a selecting node announces itself, given its best rival.
// The paper leaves a tie open, so each tied node does; under our rules the lowest name.
func (r Rules) Wins(own, rival Candidate) bool {
	switch {
	case own.Node == "" || rival.Node == "":
		return own.Node != ""
	case r == Hardened:
		return own.compare(rival) < 0
	}
	return own.RTT <= rival.RTT
}
