package report

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/willshark/willshark/replay"
)

// NodeName is a node in JSON: an election's has a name, a token ring's a number.
type NodeName struct {
	Name   string
	Number bool
}

func nodeName(p replay.Protocol, name string) NodeName { return NodeName{name, p == replay.Token} }

// MarshalJSON implements json.Marshaler.
func (n NodeName) MarshalJSON() ([]byte, error) {
	if n.Number {
		return []byte(n.Name), nil
	}
	return json.Marshal(n.Name)
}

func (n NodeName) String() string {
	if n.Number {
		return "node " + n.Name
	}
	return n.Name
}

// Violation is a replay.Violation as it is reported.
type Violation struct {
	Capture  string          `json:"capture,omitempty"`
	Protocol replay.Protocol `json:"protocol"`
	Node     NodeName        `json:"node"`
	Frame    int             `json:"frame"`
	Time     Figure          `json:"time_ms"`
	Rule     string          `json:"rule"`
	Expected string          `json:"expected"`
	Observed string          `json:"observed"`
	State    string          `json:"state"`
}

// NewViolation describes a violation in a capture that began at start.
func NewViolation(v replay.Violation, capture string, start time.Duration) Violation {
	return Violation{capture, v.Protocol, nodeName(v.Protocol, v.Node), v.At.Frame, Millis(v.At.Time-start, true), v.Rule, v.Expected, v.Observed, v.State}
}

// Section explains the violation.
func (v *Violation) Section() Section {
	return Section{
		Title: labelled(v.Capture, fmt.Sprintf("Frame %d at %.3f s: %s violates %s", v.Frame, v.Time/1000, v.Node, v.Rule)),
		Lines: []string{"expected:  " + v.Expected, "observed:  " + v.Observed, "reference: " + v.State},
	}
}

// ViolationData gives one row per violation.
func ViolationData(violations ...Violation) Table {
	t := Table{Columns: strings.Fields("capture node frame time_ms rule expected observed state")}
	for _, v := range violations {
		t.Add(Text(v.Capture), Text(v.Node.Name), Int(v.Frame), v.Time.Cell(3), Text(v.Rule), Text(v.Expected), Text(v.Observed), Text(v.State))
	}
	return t
}

// Stretch is a replay.Stretch as it is reported.
type Stretch struct {
	Capture string   `json:"capture,omitempty"`
	Node    NodeName `json:"node"`
	From    int      `json:"from_frame"`
	To      int      `json:"to_frame"`
	Reason  string   `json:"reason"`
}

// Step is a replay.Step as it is reported.
type Step struct {
	Node   NodeName `json:"node"`
	Frame  int      `json:"frame"`
	Time   Figure   `json:"time_ms"`
	Event  string   `json:"event"`
	State  string   `json:"state"`
	Result string   `json:"result,omitempty"`
}

// NewStep describes a step in a capture that began at start.
func NewStep(s replay.Step, start time.Duration) Step {
	return Step{nodeName(s.Protocol, s.Node), s.At.Frame, Millis(s.At.Time-start, true), s.Event, s.State, s.Result}
}

func (s Step) String() string {
	return strings.TrimSuffix(fmt.Sprintf("%6d %11.6f  %s %s  [%s]  %s", s.Frame, s.Time/1000, s.Node, s.Event, s.State, s.Result), "  ")
}

// Replay is the check of one capture.
type Replay struct {
	Capture    string         `json:"capture,omitempty"`
	Verdict    replay.Verdict `json:"verdict"`
	Steps      int            `json:"steps"`
	Decisions  int            `json:"decisions"`
	Nodes      []string       `json:"-"`
	Violations []Violation    `json:"-"`
	Stretches  []Stretch      `json:"-"`
	Omitted    int            `json:"omitted"`
	Stabilized Figure         `json:"stabilized_ms"`
	Notes      []string       `json:"-"`
}

// NewReplay describes the check of a capture that began at start.
func NewReplay(r replay.Result, capture string, start time.Duration) Replay {
	out := Replay{Capture: capture, Verdict: r.Verdict, Steps: r.Steps, Decisions: r.Decisions, Nodes: r.Nodes, Omitted: r.Omitted}
	for _, v := range r.Violations {
		out.Violations = append(out.Violations, NewViolation(v, capture, start))
	}
	for _, s := range r.Stretches {
		out.Stretches = append(out.Stretches, Stretch{capture, nodeName(s.Protocol, s.Node), s.From.Frame, s.To.Frame, s.Reason})
	}
	if r.Omitted > 0 {
		out.Notes = []string{fmt.Sprintf("Limit reached: %d more violations or stretches are not listed.", r.Omitted)}
	}
	if out.Stabilized = Millis(r.Stabilized.Time-start, r.Stabilized.Frame != 0); r.Unstable.Frame != 0 {
		text := fmt.Sprintf("The last sign of a corrupt state, a token that p0 did not make or an overlap, is frame %d. ", r.Unstable.Frame)
		if out.Stabilized.Known() {
			text += fmt.Sprintf("The run stabilized at %.3f s, with the phase that starts at frame %d.", out.Stabilized/1000, r.Stabilized.Frame)
		} else {
			text += "No phase starts after it, so the run is not seen to stabilize."
		}
		out.Notes = append(out.Notes, text)
	}
	return out
}

// Headline gives the verdict, and what it rests on.
func (r *Replay) Headline() string {
	text := fmt.Sprintf("%s: %s of %s checked, %d of them decisions", r.Verdict, Count(r.Steps, "step"), Count(len(r.Nodes), "node"), r.Decisions)
	if len(r.Violations) > 0 {
		text += "; " + Count(len(r.Violations), "violation")
	}
	return text
}

// Sections gives what could not be checked, and the verdict.
func (r *Replay) Sections() []Section {
	const shown = 20
	var unchecked Section
	if len(r.Stretches) > 0 {
		unchecked = Section{Title: labelled(r.Capture, "Inconclusive stretches"), Table: Table{Columns: []string{"node", "from frame", "to frame", "reason"}}}
	}
	for i, s := range r.Stretches {
		if i == shown {
			unchecked.Notes = []string{fmt.Sprintf("And %d more; --format json lists them.", len(r.Stretches)-shown)}
			break
		}
		unchecked.Table.Add(Text(s.Node.Name), Int(s.From), Int(s.To), Text(s.Reason))
	}
	return []Section{unchecked, {Title: labelled(r.Capture, "Verdict "+r.Headline()), Notes: r.Notes}}
}

func labelled(capture, text string) string {
	if capture == "" {
		return text
	}
	return capture + ": " + text
}

// Replays completes the JSON and CSV of several checks, and returns their
// verdict: a violation in any, else conformance of any.
func Replays(p *Printer, checks []Replay) replay.Verdict {
	all := Replay{Verdict: replay.Inconclusive, Violations: []Violation{}, Stretches: []Stretch{}, Notes: []string{}}
	for _, c := range checks {
		if all.Verdict != replay.Violates && c.Verdict != replay.Inconclusive {
			all.Verdict = c.Verdict
		}
		all.Steps, all.Decisions = all.Steps+c.Steps, all.Decisions+c.Decisions
		all.Violations, all.Stretches, all.Notes = append(all.Violations, c.Violations...), append(all.Stretches, c.Stretches...), append(all.Notes, c.Notes...)
	}
	Value(p, "verdict", all.Verdict)
	Value(p, "steps", all.Steps)
	Value(p, "decisions", all.Decisions)
	Value(p, "violations", all.Violations)
	Value(p, "inconclusive", all.Stretches)
	Value(p, "runs", checks)
	Value(p, "notes", all.Notes)
	p.Data(ViolationData())
	return all.Verdict
}
