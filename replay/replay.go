// Package replay checks a recorded run against the reference protocols. Each
// node's recorded deliveries go to a reference node of its own, and what it
// published is held against what that reference would.
//
// What a capture cannot prove is inconclusive, never a violation.
package replay

import (
	"cmp"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/replay/elect"
	"github.com/willshark/willshark/replay/mutex"
)

// maxListed bounds the violations and the stretches of a Result.
const maxListed = 1000

// Config adjusts the check. The zero value holds recorded nodes to the paper's rules.
type Config struct {
	Rules elect.Rules
	// RegisterEvery is the firmware's registration period, which times start-up. The default is 1 s.
	RegisterEvery time.Duration
	// Patience is how long a node may take to announce itself. The default is 2 s.
	Patience time.Duration
	// Elector, if set, makes the implementation that is checked in place of each recorded node.
	Elector func(name string) Elector

	// Mutex holds what is known of a token run's parameters, which are not
	// transmitted. Without Variant either is accepted; without HopLimit the
	// limit is not checked, and without Hop and Timeout, the draining.
	Mutex mutex.Params

	// Trace, if set, is given every step, and Found every violation, as they happen.
	Trace func(Step)
	Found func(Violation)
}

// Elector is an implementation of one node of the election, as *elect.Node is.
// It is given connections, ticks and deliveries, except of probes: its RTT is
// the one in the registrations that the recording delivers.
type Elector interface {
	Step(now time.Duration, in elect.Input, out []elect.Output) []elect.Output
	Deadline() (at time.Duration, ok bool)
}

// Protocol is one of the two that are checked.
type Protocol string

// The protocols.
const (
	Election Protocol = "election"
	Token    Protocol = "token"
)

// Verdict is the outcome of a check.
type Verdict string

// The verdicts.
const (
	Conforms     Verdict = "conforms"
	Violates     Verdict = "violates"
	Inconclusive Verdict = "inconclusive" // nothing that matters could be checked
)

// Violation is something that a node did, or failed to do, against a rule.
type Violation struct {
	Protocol Protocol
	Node     string
	At       decode.Mark
	Rule     string
	Expected string
	Observed string
	State    string // the reference's, then
}

// Stretch is a part of a node's run that could not be checked.
type Stretch struct {
	Protocol Protocol
	Node     string
	From, To decode.Mark
	Reason   string
}

// Step is one input to a reference node, or one output of the node under test.
type Step struct {
	Protocol Protocol
	Node     string
	At       decode.Mark
	Event    string
	State    string // the reference's, afterwards
	Result   string // what the reference does, or how an output was judged
	Routine  bool   // it changed no phase and called for no output
}

// Result is the outcome of a check.
type Result struct {
	Verdict Verdict
	// Steps counts the inputs and outputs that were checked, and Decisions
	// those among them that decide something: announcements, entries, new rings.
	Steps, Decisions int
	Nodes            []string // those checked, in order of appearance
	// Violations and Stretches hold the first 1,000 each, in order of their frames.
	Violations []Violation
	Stretches  []Stretch
	Omitted    int

	// In a token run, Unstable is the last sign of a corrupt state, and
	// Stabilized the start of the first phase after it. Either may be zero.
	Unstable, Stabilized decode.Mark
}

// Checker checks a stream of events.
type Checker struct {
	ledger   ledger
	election election
	tokens   tokens
}

// NewChecker returns a Checker.
func NewChecker(config Config) *Checker {
	config.Rules = cmp.Or(config.Rules, elect.Paper)
	config.RegisterEvery, config.Patience = cmp.Or(config.RegisterEvery, time.Second), cmp.Or(config.Patience, 2*time.Second)
	c := &Checker{ledger: ledger{Config: config, named: map[string]bool{}}}
	c.election, c.tokens = newElection(&c.ledger), newTokens(&c.ledger)
	return c
}

// Observe takes the next event.
func (c *Checker) Observe(e *decode.Event) {
	if c.election.observe(e); e.Token != nil && !e.Repeat {
		c.tokens.observe(e)
	}
}

// Finish ends the input, and returns the result.
func (c *Checker) Finish() Result {
	c.election.finish()
	c.tokens.judgeEntries(nil)
	r := c.ledger.result
	slices.SortStableFunc(r.Violations, func(a, b Violation) int { return cmp.Compare(a.At.Frame, b.At.Frame) })
	slices.SortStableFunc(r.Stretches, func(a, b Stretch) int { return cmp.Compare(a.From.Frame, b.From.Frame) })
	switch {
	case len(r.Violations) > 0:
		r.Verdict = Violates
	case r.Steps == 0, r.Decisions == 0 && c.ledger.undecided:
		r.Verdict = Inconclusive
	default:
		r.Verdict = Conforms
	}
	return r
}

// ledger is where each protocol's checker writes.
type ledger struct {
	Config
	result    Result
	named     map[string]bool
	undecided bool // some decision could not be judged
}

func (l *ledger) meet(node string) {
	if !l.named[node] && len(l.named) < elect.MaxNodes {
		l.named[node] = true
		l.result.Nodes = append(l.result.Nodes, node)
	}
}

func (l *ledger) decided() {
	l.result.Steps++
	l.result.Decisions++
}

func (l *ledger) violate(v Violation) {
	if l.decided(); len(l.result.Violations) == maxListed {
		l.result.Omitted++
		return
	}
	if l.result.Violations = append(l.result.Violations, v); l.Found != nil {
		l.Found(v)
	}
}

func (l *ledger) doubt(s Stretch) {
	if len(l.result.Stretches) == maxListed {
		l.result.Omitted++
		return
	}
	l.result.Stretches = append(l.result.Stretches, s)
}
