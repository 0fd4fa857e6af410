package page

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
)

const maxCloseUps = 3

// ring gathers what the page shows of token traffic.
type ring struct {
	clock   *clock
	tokens  *measure.Tokens
	summary measure.TokenSummary

	members  *membership
	sections *chart
	// first is drawn close up, as are the first phases with an overlap or an entry out of turn.
	first  *measure.Phase
	faulty []*measure.Phase

	list                       report.Table
	outages                    []report.Outage
	phases, faults, departures int
	overlaps, entries, noted   int
	longestStall               report.Figure
}

func newRing(c *clock) *ring {
	r := &ring{clock: c, members: newMembership(), sections: newChart(newLane("phase")), longestStall: report.Unknown}
	r.tokens = measure.NewTokens(r.phase)
	return r
}

func (r *ring) observe(e *decode.Event) { r.tokens.Observe(e) }

func (r *ring) flush() {
	r.tokens.Flush()
	r.summary = r.tokens.Summary()
}

func (r *ring) found() bool { return r.summary.First.Frame != 0 }

func (r *ring) phase(p measure.Phase) {
	r.members.phase(&p)
	addSections(r.sections, r.clock, &p)
	if r.phases++; r.phases <= maxRows {
		row := report.PhaseTable(report.NewPhase(&p, r.clock.first.Time))
		r.list.Columns, r.list.Rows = row.Columns, append(r.list.Rows, row.Rows...)
	}
	if len(p.Removed) > 0 {
		o := report.NewOutage(&p, r.clock.first.Time)
		if r.departures++; r.departures <= maxRows {
			r.outages = append(r.outages, o)
		}
		if !r.longestStall.Known() || o.Stalled > r.longestStall {
			r.longestStall = o.Stalled
		}
	}
	for _, e := range p.Entries {
		if r.entries++; !e.Derived {
			r.noted++
		}
	}
	r.overlaps += len(p.Overlaps)
	if len(p.Overlaps) > 0 || slices.ContainsFunc(p.Entries, func(e measure.Entry) bool { return e.Breach != "" }) {
		if r.faults++; r.faults <= maxCloseUps {
			r.faulty = append(r.faulty, &p)
		}
	}
	if r.first == nil && p.Ending == measure.Completed && len(p.Entries) > 1 {
		r.first = &p
	}
}

func (r *ring) parts(sheet newSheet) []part {
	t := report.NewTokens(&r.summary)
	nodes := part{ID: "waiting", Title: "Waiting time", Items: []item{{Figure: waits(sheet("waiting", "Mean waiting time of each node"), &t), Section: t.Section()}}}
	nodes.fold(report.Count(len(t.Nodes), "node"), t.NodeSection(), len(t.Nodes), false)
	if r.phases == 0 {
		return []part{nodes}
	}
	members := part{ID: "ring", Title: "Ring", Items: []item{{Figure: r.members.figure(sheet("ring", "Nodes in the ring, by phase"))}}}
	if r.departures > 0 {
		members.fold(report.Count(r.departures, "departure"), report.OutageSection(r.outages), r.departures, r.departures <= allDrawn)
	}
	members.fold(report.Count(r.phases, "phase"), report.Section{Table: r.list}, r.phases, false)

	whole := drawSections(sheet("sections", "Nodes in the critical section"), r.sections, r.clock.at(r.summary.First), r.clock.at(r.summary.Last))
	sections := part{ID: "sections", Title: "Critical sections", Items: []item{{Figure: whole}}}
	for i, p := range r.faulty {
		sections.Items = append(sections.Items, r.closeUp(sheet, i, p, bad))
	}
	if len(r.faulty) == 0 && r.first != nil {
		sections.Items = append(sections.Items, r.closeUp(sheet, 0, r.first, plain))
	}
	if r.faults > len(r.faulty) {
		sections.Lead = fmt.Sprintf("Summarised: of %d phases with an overlap or an entry out of turn, the first %d are drawn close up.", r.faults, len(r.faulty))
	}
	return []part{members, sections, nodes}
}

func (r *ring) closeUp(sheet newSheet, index int, p *measure.Phase, t tone) item {
	c, whole := newChart(), r.clock.instant(p.Start)
	addSections(c, r.clock, p)
	for _, l := range c.lanes {
		for _, track := range l.tracks {
			for _, s := range track {
				whole.from, whole.to = min(whole.from, s.from), max(whole.to, s.to)
			}
		}
	}
	var overlaps report.Table
	overlaps.Columns = []string{"overlap of", "length ms", "frames", "shown by"}
	for _, o := range report.NewPhase(p, r.clock.first.Time).Overlaps {
		by := "the capture's times only"
		if o.Certain {
			by = "the nodes' clocks and the capture's"
		}
		overlaps.Add(report.Text(fmt.Sprintf("%d and %d", o.Nodes[0], o.Nodes[1])), o.Length.Cell(3), report.Text(report.Numbers(o.Frames[:])), report.Text(by))
	}
	title := fmt.Sprintf("Phase %d, close up", p.Number)
	return item{
		Fold: title, Tone: t, Open: index == 0 && t == bad, Section: cutRows(report.Section{Table: overlaps}, len(overlaps.Rows), nodeRows),
		Figure: drawSections(sheet("close-up-"+strconv.Itoa(index+1), title), c, whole.from, whole.to),
	}
}

// answers says whether the ring kept running, and how fast.
func (r *ring) answers() (headline string, cards []card) {
	s, t := &r.summary, report.NewTokens(&r.summary)
	held := card{Question: "Did exclusion hold?", Link: "sections"}
	switch {
	case r.overlaps > 0:
		held.Answer, held.Tone = "No: "+report.Count(r.overlaps, "overlap"), bad
	case r.noted == 0:
		held.Answer, held.Tone = "Unknown", noted
		held.Lines = []string{"No entry has a note, and only notes can show an overlap."}
	default:
		held.Answer, held.Tone = "No overlap seen", good
	}
	if r.noted > 0 && r.noted < r.entries {
		held.Lines = []string{fmt.Sprintf("Overlaps show only in notes, which %d of %d entries have.", r.noted, r.entries)}
	}
	if r.phases == 0 {
		held.Link = ""
	}
	for _, o := range r.outages[:min(len(r.outages), cardLines-1)] {
		text := fmt.Sprintf("phase %d timed out waiting for node %d", o.Phase, o.WaitedFor)
		if len(o.Live) > 0 {
			text += ", and dropped " + report.Count(len(o.Live), "live node")
		}
		held.Entries = append(held.Entries, entry{Link: "ring", Value: withUnit(o.Time/1000, 1, "s"), Text: text})
	}
	if more := r.departures - len(held.Entries); more > 0 {
		held.Lines = slices.Insert(held.Lines, 0, fmt.Sprintf("and %s", report.Count(more, "more departure")))
	}
	speed := card{
		Question: "How fast?", Link: "waiting", Lines: []string{"A node's wait is its time in operation divided by its entries."},
		Figures: []entry{{Value: ms(t.Waiting.Mean, 3), Text: "mean wait"}, {Value: ms(t.Waiting.Worst, 3), Text: "worst 5%"}},
	}
	if r.departures > 0 {
		speed.Figures = append(speed.Figures, entry{Value: ms(r.longestStall, 3), Text: "longest stall"})
	}
	headline = fmt.Sprintf("%s of %s, %s", report.Count(s.Phases, "phase"), report.Count(len(s.Nodes), "node"), report.Count(s.Timeouts, "timeout"))
	if r.overlaps > 0 {
		headline += ", " + report.Count(r.overlaps, "overlap")
	}
	return headline, []card{held, speed}
}
