package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay/elect"
)

// This file answers the other question: must the node announce itself? Only if
// every reading of the rules says so, and only a node that lives on can be blamed.

const (
	// reaction is how long after acknowledging a will a node may still take in more before it decides.
	reaction = 50 * time.Millisecond
	// tooYoung is how long after connecting the paper may leave a node unready to select.
	tooYoung = 5 * time.Second
	// Packets that a loss held up arrive in a burst; those further apart were sent in their own time.
	burst = 200 * time.Millisecond
)

// debt is an announcement that the reference has made and the node has not.
type debt struct {
	rule     elect.Rule
	cause    decode.Mark
	expected string
	state    string
	onWill   bool
	stale    bool // the node may hold a rival from an earlier connection

	seq      uint32
	received bool
	at       time.Duration
}

// owe takes the reference's announcement on the delivery e.
func (v *voter) owe(rule elect.Rule, e *decode.Event) {
	paper := v.Rules == elect.Paper
	if v.debt != nil || v.shared || v.claimed || paper && (rule != elect.LowestAnnounces || e.Packet.Retain || v.whole && v.clock-v.began < tooYoung) {
		return
	}
	d := &debt{rule: rule, cause: e.Mark(), state: v.state(), onWill: rule == elect.LowestAnnounces && e.Arbiter.Kind == arbiter.Will, seq: v.delivered}
	d.stale = len(v.stale) > 0
	d.expected = "an announcement, after " + describe(e.Arbiter, e.Packet.Retain)
	if rule == elect.ListenFirst {
		d.expected = "an announcement, once it had listened"
	}
	if v.bound(d) && (v.whole || rule != elect.GreetNewcomer) {
		v.debt = d
	}
}

// bound reports whether the reference's state leaves the node no choice.
func (v *voter) bound(d *debt) bool {
	if d.rule == elect.GreetNewcomer {
		return v.ref.Arbiter() == v.name
	}
	own, rival := v.ref.Candidates()
	if v.ref.Phase() != elect.Selection || !v.Rules.Wins(own, rival) {
		return false
	}
	return v.Rules == elect.Hardened || rival.Node == "" || slices.Max(append([]time.Duration{own.RTT}, v.unechoed...)) < rival.RTT
}

// reconsider drops a debt that the node, with more deliveries in hand, need not have seen.
func (v *voter) reconsider() {
	d := v.debt
	if d == nil || d.onWill && d.received && (v.subject != nil || v.clock-d.at > reaction) {
		return
	}
	if !v.bound(d) {
		v.debt = nil
	}
}

// rivalAnnounced drops a debt if another has become the lowest, and said so first.
func (v *voter) rivalAnnounced(node string) {
	if v.debt == nil {
		return
	}
	if own, rival := v.ref.Candidates(); node == v.name || node == rival.Node && rival.RTT <= own.RTT {
		v.debt = nil
	}
}

// collect blames the node if it is alive at the given frame and its debt is overdue.
func (v *voter) collect(at decode.Mark, echoed bool) {
	d := v.debt
	if d == nil || !d.received {
		return
	}
	observed := fmt.Sprintf("none in the %.1f s until frame %d", (v.clock - d.at).Seconds(), at.Frame)
	switch {
	case echoed:
		observed = fmt.Sprintf("none by frame %d, where the recorded node's came back", at.Frame)
	case v.subject != nil && v.clock-d.at > v.Patience:
	case v.subject == nil && v.sentBefore-d.at > v.Patience && v.sentAt-v.sentBefore > burst:
		observed += ", although it went on sending"
	default:
		return
	}
	if v.debt = nil; (!v.whole || d.stale) && v.subject == nil {
		v.undecided = true
		v.doubt(Stretch{Election, v.name, d.cause, at, "it did not announce itself, but may hold a registration that the capture lacks"})
		return
	}
	v.violate(Violation{Election, v.name, d.cause, string(d.rule), d.expected, observed, d.state})
	if v.Trace != nil {
		v.Trace(Step{Election, v.name, at, "has not announced", v.phase(), "violates " + string(d.rule), false})
	}
}
