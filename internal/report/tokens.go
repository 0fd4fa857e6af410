package report

import (
	"fmt"
	"strconv"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/measure"
)

// Outage is a timeout that dropped members: a departure, as far as messages show one.
type Outage struct {
	Phase      uint16     `json:"phase"`
	Time       Figure     `json:"time_ms"`
	WaitedFor  token.ID   `json:"waited_for"`
	Silent     []token.ID `json:"silent"`
	Live       []token.ID `json:"live_removed"`
	LiveFrames []int      `json:"live_frames"`
	Stalled    Figure     `json:"stalled_ms"`
	Recovery   Figure     `json:"recovery_ms"`
	LastFrame  Figure     `json:"last_heard_frame"`
	StallFrame Figure     `json:"stall_frame"`
	BackFrame  int        `json:"resume_frame"`
}

// NewOutage describes a phase that removed somebody.
func NewOutage(p *measure.Phase, start time.Duration) Outage {
	o := Outage{
		Phase: p.Number, Time: timeOf(p.Stalled, start), WaitedFor: p.Removed[0].Node, Silent: []token.ID{}, Live: []token.ID{}, LiveFrames: []int{},
		Stalled: Millis(p.End.Time-p.Stalled.Time, p.Stalled.Frame != 0), Recovery: Unknown, LastFrame: Unknown,
		StallFrame: FrameOf(p.Stalled), BackFrame: p.End.Frame,
	}
	for _, r := range p.Removed {
		if r.Alive.Frame != 0 {
			o.Live, o.LiveFrames = append(o.Live, r.Node), append(o.LiveFrames, r.Alive.Frame)
		} else if o.Silent = append(o.Silent, r.Node); len(o.Silent) == 1 {
			o.Recovery, o.LastFrame = Millis(p.End.Time-r.LastHeard.Time, r.LastHeard.Frame != 0), FrameOf(r.LastHeard)
		}
	}
	return o
}

// OutageSection lists departures for people.
func OutageSection(outages []Outage) Section {
	if len(outages) == 0 {
		return Section{}
	}
	t := Table{Columns: []string{"phase", "fell silent", "live removed", "stalled ms", "recovery ms", "last heard", "stall frame", "resume frame"}}
	for _, o := range outages {
		live := strconv.Itoa(len(o.Live))
		if len(o.Live) > 0 {
			live += " (" + Nodes(o.Live) + ")"
		}
		t.Add(Int(int(o.Phase)), Text(Nodes(o.Silent)), Text(live), o.Stalled.Cell(3), o.Recovery.Cell(3), o.LastFrame.Cell(0), o.StallFrame.Cell(0), Int(o.BackFrame))
	}
	return Section{Title: "Departures", Table: t, Notes: []string{
		"A silent node has left or is out of reach: messages cannot tell which. The ring runs again with the next phase; " +
			"the stall counts from the last entry, and the recovery from the silent node's last frame.",
	}}
}

// OutageData gives one CSV row per departure.
func OutageData(outages []Outage) Table {
	t := Table{Columns: []string{
		"phase", "time_ms", "waited_for", "silent", "live_removed", "live_count", "stalled_ms", "recovery_ms", "last_heard_frame", "stall_frame", "resume_frame",
	}}
	for _, o := range outages {
		t.Add(Int(int(o.Phase)), o.Time.Cell(3), Int(int(o.WaitedFor)), idsCell(o.Silent), idsCell(o.Live), Int(len(o.Live)),
			o.Stalled.Cell(3), o.Recovery.Cell(3), o.LastFrame.Cell(0), o.StallFrame.Cell(0), Int(o.BackFrame))
	}
	return t
}

// TokenNode is a measure.TokenNode as it is reported.
type TokenNode struct {
	Node       token.ID `json:"node"`
	Entries    int      `json:"entries"`
	Derived    int      `json:"derived_entries"`
	Wait       Figure   `json:"mean_wait_ms"`
	Operating  Figure   `json:"operating_ms"`
	Counted    int      `json:"counted_entries"`
	Unheard    Figure   `json:"unheard_ms"`
	Removals   int      `json:"removals"`
	Gone       bool     `json:"gone"`
	FirstFrame int      `json:"first_frame"`
	LastFrame  Figure   `json:"last_frame"`
}

// Waiting compares the mean waiting time with the worst 5% of nodes.
type Waiting struct {
	Mean         Figure     `json:"mean_ms"`
	Worst        Figure     `json:"worst_5_percent_ms"`
	Gap          Figure     `json:"gap_ms"`
	WorstNodes   []token.ID `json:"worst_nodes"`
	NeverEntered []token.ID `json:"never_entered"`
}

// Sign is a measure.Sign as it is reported.
type Sign struct {
	Variant measure.Variant `json:"variant"`
	Frame   int             `json:"frame"`
	What    string          `json:"what"`
}

// Tokens is a measure.TokenSummary as it is reported.
type Tokens struct {
	Signs   []Sign
	Nodes   []TokenNode
	Waiting Waiting
	// Cautions say what limits the figures.
	Cautions []string

	measured *measure.TokenSummary
}

// NewTokens describes a run.
func NewTokens(s *measure.TokenSummary) Tokens {
	mean, worstMean, worst := s.Fairness()
	known := len(worst) > 0
	t := Tokens{Signs: []Sign{}, Nodes: []TokenNode{}, Cautions: []string{}, measured: s, Waiting: Waiting{
		Millis(mean, known), Millis(worstMean, known), Millis(worstMean-mean, known), append([]token.ID{}, worst...), []token.ID{},
	}}
	for _, sign := range s.Signs {
		t.Signs = append(t.Signs, Sign{sign.Variant, sign.Frame, sign.What})
	}
	entries, derived := 0, 0
	var unheard []token.ID
	for _, n := range s.Nodes {
		t.Nodes = append(t.Nodes, TokenNode{
			n.ID, n.Entries, n.Derived, Millis(n.Wait()), Millis(n.Operating, true), n.Counted, Millis(n.Unheard, true),
			n.Removals, n.Gone, n.First.Frame, FrameOf(n.Last),
		})
		if entries, derived = entries+n.Entries, derived+n.Derived; n.Entries == 0 {
			t.Waiting.NeverEntered = append(t.Waiting.NeverEntered, n.ID)
		}
		if n.Unheard > 0 {
			unheard = append(unheard, n.ID)
		}
	}
	t.caution(derived > 0, "%d of %d entries have no note, and are derived from the protocol's rules.", derived, entries)
	t.caution(len(t.Waiting.NeverEntered) > 0, "Never entered, and so in neither mean: %s.", Nodes(t.Waiting.NeverEntered))
	t.caution(len(unheard) > 0, "Silent for a while, which counts as waiting though they may have been switched off: %s.", Nodes(unheard))
	t.caution(s.Blind > 0, "Waiting times leave out %.3f ms in which the capture misses whole phases or their tokens.", Millis(s.Blind, true))
	t.caution(s.MissingHops > 0, "The capture misses at least %s, so it may miss entries too; merge the files of all nodes.", Count(s.MissingHops, "hop"))
	t.caution(s.StrayHops > 0, "Stale or corrupt tokens made %s, which belong to no phase.", Count(s.StrayHops, "hop"))
	for _, limit := range s.Limits {
		t.caution(true, "Limit reached: %s.", limit)
	}
	return t
}

func (t *Tokens) caution(applies bool, format string, args ...any) {
	if applies {
		t.Cautions = append(t.Cautions, fmt.Sprintf(format, args...))
	}
}

// Values writes the JSON keys.
func (t *Tokens) Values(p *Printer) {
	s := t.measured
	Value(p, "nodes", t.Nodes)
	Value(p, "waiting", t.Waiting)
	Value(p, "variant", Name(string(s.Variant)))
	Value(p, "variant_signs", t.Signs)
	Value(p, "timeouts", s.Timeouts)
	Value(p, "missed_phases", s.MissedPhases)
	Value(p, "token_hops", s.TokenHops)
	Value(p, "stray_hops", s.StrayHops)
	Value(p, "missing_hops", s.MissingHops)
	Value(p, "join_hops", s.JoinHops)
}

// NodeData gives one CSV row per node.
func (t *Tokens) NodeData() Table {
	table := Table{Columns: []string{
		"node", "entries", "derived_entries", "mean_wait_ms", "operating_ms", "counted_entries", "unheard_ms", "removals", "gone", "first_frame", "last_frame",
	}}
	for _, n := range t.Nodes {
		table.Add(Int(int(n.Node)), Int(n.Entries), Int(n.Derived), n.Wait.Cell(3), n.Operating.Cell(3), Int(n.Counted), n.Unheard.Cell(3),
			Int(n.Removals), Text(strconv.FormatBool(n.Gone)), Int(n.FirstFrame), n.LastFrame.Cell(0))
	}
	return table
}

// NodeSection lists the nodes for people.
func (t *Tokens) NodeSection() Section {
	table := Table{Columns: []string{"node", "entries", "mean wait ms", "operating ms", "removals", "first frame", "last frame", "at the end"}}
	for _, n := range t.Nodes {
		state := "present"
		if n.Gone {
			state = "silent"
		}
		table.Add(Int(int(n.Node)), Int(n.Entries), n.Wait.Cell(3), n.Operating.Cell(3), Int(n.Removals), Int(n.FirstFrame), n.LastFrame.Cell(0), Text(state))
	}
	return Section{Title: "Nodes", Table: table}
}

// Section gives the totals, the waiting times and the variant.
func (t *Tokens) Section() Section {
	s, w := t.measured, t.Waiting
	out := Section{Notes: t.Cautions, Title: fmt.Sprintf("%s with %s, %s and %s",
		Count(s.Phases, "phase"), Count(s.Timeouts, "timeout"), Count(len(s.Nodes), "node"), Count(s.TokenHops, "token hop"))}
	if w.Mean.Known() {
		out.Lines = append(out.Lines, fmt.Sprintf("Mean wait %.3f ms; worst 5%% of nodes (%s) %.3f ms; gap %.3f ms.", w.Mean, Nodes(w.WorstNodes), w.Worst, w.Gap))
	}
	switch len(t.Signs) {
	case 0:
		out.Lines = append(out.Lines, "Variant unknown: nothing happened in which the two differ.")
	case 1:
		out.Lines = append(out.Lines, fmt.Sprintf("Variant %s: %s (frame %d).", s.Variant, t.Signs[0].What, t.Signs[0].Frame))
	default:
		a, b := t.Signs[0], t.Signs[1]
		out.Lines = append(out.Lines, fmt.Sprintf("Variant unknown: as in %s, %s (frame %d); but as in %s, %s (frame %d).", a.Variant, a.What, a.Frame, b.Variant, b.What, b.Frame))
	}
	return out
}

// Data gives the totals as one CSV row.
func (t *Tokens) Data() Table {
	s, w := t.measured, t.Waiting
	table := Table{Columns: []string{"variant", "phases", "timeouts", "nodes", "token_hops", "mean_wait_ms", "worst_5_percent_ms", "gap_ms"}}
	table.Add(Text(s.Variant), Int(s.Phases), Int(s.Timeouts), Int(len(s.Nodes)), Int(s.TokenHops), w.Mean.Cell(3), w.Worst.Cell(3), w.Gap.Cell(3))
	return table
}
