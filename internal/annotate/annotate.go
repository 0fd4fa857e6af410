// Package annotate words what the analysers find as comments on frames.
package annotate

import (
	"fmt"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/measure/diagnose"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/elect"
)

// MaxBytes bounds the comments of one capture.
const MaxBytes = 32 << 20

// Notes collects the comments of a capture.
type Notes struct {
	Comments   map[int][]string // by frame
	Failovers  []Failover
	Violations []replay.Violation
	Full       bool // MaxBytes was reached, and later failovers are left out too
	// WarmingUp, if set, tells the failovers that are not the experiment's, and so have no number.
	WarmingUp func(*measure.Failover) bool

	bytes     int
	warmUps   int
	claims    []claim // the latest announcements, oldest first
	failovers *measure.Failovers
	tokens    *measure.Tokens
	findings  *diagnose.Diagnoser
	checker   *replay.Checker
}

type claim struct {
	node  string
	frame int
}

// New returns empty Notes.
func New(rules elect.Rules, timeout time.Duration) *Notes {
	n := &Notes{Comments: map[int][]string{}, checker: replay.NewChecker(replay.Config{Rules: rules})}
	n.failovers, n.tokens = measure.NewFailovers(measure.Config{Timeout: timeout}, n.failover), measure.NewTokens(n.phase)
	n.findings = diagnose.New(func(f diagnose.Finding) {
		n.add(f.At.Frame, "%s %s: %s", f.Severity, f.Code, f.Message)
	})
	return n
}

// Observe takes the next event.
func (n *Notes) Observe(e *decode.Event) {
	if e.Kind == decode.MQTT && e.Packet.Type == mqtt.PUBLISH && (e.Departure != nil || e.Arbiter.Kind == arbiter.Will || e.Arbiter.Kind == arbiter.Announce) {
		way := "from"
		if e.FromBroker {
			way = "to"
		} else if e.Arbiter.Kind == arbiter.Announce {
			n.claims = append(n.claims[max(0, len(n.claims)-64):], claim{e.Arbiter.Node, e.Frame.Number})
		}
		n.add(e.Frame.Number, "%s, %s %s", field.AppendSummary(nil, e), way, e.Conn.Name())
	}
	n.failovers.Observe(e)
	n.tokens.Observe(e)
	n.findings.Observe(e)
	n.checker.Observe(e)
}

// Flush ends the input.
func (n *Notes) Flush() {
	n.failovers.Flush()
	n.tokens.Flush()
	n.findings.Flush()
	n.Violations = n.checker.Finish().Violations
	for _, v := range n.Violations {
		n.add(v.At.Frame, "violation: %s breaks %s; expected %s; observed: %s", v.Node, v.Rule, v.Expected, v.Observed)
	}
}

func (n *Notes) add(frame int, format string, args ...any) {
	if n.Full = n.bytes > MaxBytes; frame != 0 && !n.Full {
		text := report.Plain(fmt.Sprintf(format, args...))
		n.Comments[frame], n.bytes = append(n.Comments[frame], text), n.bytes+len(text)+64
	}
}

func (n *Notes) failover(measured measure.Failover) {
	if n.WarmingUp != nil && n.WarmingUp(&measured) {
		n.warmUps++
		n.add(measured.Will.Frame, "a failover before the first trial: %s left", measured.Node)
		return
	}
	if n.Full {
		return
	}
	f := report.NewFailover(&measured, len(n.Failovers)+1, 0)
	n.Failovers = append(n.Failovers, n.locate(&measured, &f))
	n.add(measured.LastFrame.Frame, "failover %d: the last frame of %s", f.Number, f.Departed)
	n.add(f.WillFrame, "failover %d: %s left, %s; trigger %s, detection %s ms", f.Number, f.Departed, f.Result(), f.Trigger, f.Detection.Cell(3).Shown())
	for i, node := range measured.Nodes {
		row := f.Nodes[i]
		n.add(node.Announce.Frame, "failover %d: %s %s, latency %s ms, packets %s", f.Number, row.Role, row.Node, row.Latency.Cell(3).Shown(), row.Packets.Cell(0).Shown())
		for _, w := range node.Waits {
			if cause := map[measure.Cause]string{
				measure.BrokerNagle: "the broker's Nagle algorithm", measure.NodeNagle: "probably the announcer's Nagle algorithm", measure.Retransmission: "a retransmission",
			}[w.Cause]; cause != "" {
				n.add(w.Frame, "failover %d: %s has waited %.3f ms for %s", f.Number, row.Node, measure.Milliseconds(w.To-w.From), cause)
			}
		}
	}
}

func (n *Notes) phase(p measure.Phase) {
	n.add(p.RingAt.Frame, "phase %d: ring %s", p.Number, report.Numbers(p.Ring))
	if p.Ending == measure.TimedOut {
		var removed []uint16
		for _, r := range p.Removed {
			removed = append(removed, uint16(r.Node))
		}
		n.add(p.End.Frame, "phase %d has timed out; removed: %v", p.Number, removed)
	}
}
