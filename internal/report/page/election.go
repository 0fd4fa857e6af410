package page

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
)

// Up to allDrawn failovers each get a diagram. Of more, the first, the slowest and the first unresolved do.
const (
	allDrawn                              = 20
	firstDrawn, slowestDrawn, faultyDrawn = 3, 5, 12
)

// trial is a failover that is kept whole.
type trial struct {
	report.Failover
	measured *measure.Failover
	slowest  time.Duration
}

// election gathers what the page shows of MQTT traffic.
type election struct {
	clock     *clock
	failovers *measure.Failovers
	absences  *measure.Absences
	history   *history
	rtts      rtts
	labs      []Lab

	pooled                 measure.Summary
	count, warmUps         int
	first, slowest, faulty []*trial
	list                   report.Table
	departures             []report.Absence
	departed               int
}

func newElection(c *clock, config measure.Config) *election {
	el := &election{clock: c, history: newHistory(c), rtts: rtts{}}
	el.failovers, el.absences = measure.NewFailovers(config, el.failover), measure.NewAbsences(el.absence)
	el.list.Columns = []string{"failover", "at s", "left", "result", "detection ms", "slowest latency ms", "will frame"}
	return el
}

func (el *election) observe(e *decode.Event) {
	el.failovers.Observe(e)
	el.absences.Observe(e)
	el.history.observe(e, el.failovers.Arbiter())
	if m := e.Arbiter; e.Kind == decode.MQTT && m.Kind == arbiter.Register && !e.FromBroker {
		el.rtts.add(m.Node, point{el.clock.at(e.Mark()), measure.Milliseconds(m.RTT)})
	}
}

func (el *election) flush() {
	el.failovers.Flush()
	el.absences.Flush()
	el.history.flush()
	slices.SortStableFunc(el.departures, func(a, b report.Absence) int { return cmp.Compare(a.Time, b.Time) })
}

func (el *election) absence(a measure.Absence) {
	el.history.absence(&a)
	if el.departed++; len(el.departures) < maxRows {
		el.departures = append(el.departures, report.NewAbsence(&a, el.clock.first.Time))
	}
}

func (el *election) failover(f measure.Failover) {
	if slices.ContainsFunc(el.labs, func(lab Lab) bool { return lab.WarmingUp(f.Will.Time) }) {
		el.warmUps++
		return
	}
	el.count++
	el.pooled.Add(&f)
	t := &trial{Failover: report.NewFailover(&f, el.count, el.clock.first.Time), measured: &f}
	el.history.failover(&t.Failover, f.Will)
	timed := len(f.Nodes) > 0
	for _, n := range f.Nodes {
		t.slowest, timed = max(t.slowest, n.Latency), timed && n.Timed
	}
	if el.count <= maxRows {
		el.list.Add(report.Int(t.Number), (t.Time / 1000).Cell(3), report.Text(t.Departed), report.Text(t.Result()),
			t.Detection.Cell(3), report.Millis(t.slowest, timed).Cell(3), report.Int(t.WillFrame))
	}
	if el.count <= allDrawn {
		el.first = append(el.first, t)
	}
	if f.Outcome == measure.Resolved {
		el.slowest = append(el.slowest, t)
		slices.SortStableFunc(el.slowest, func(a, b *trial) int { return cmp.Compare(b.slowest, a.slowest) })
		el.slowest = el.slowest[:min(len(el.slowest), slowestDrawn)]
	} else if len(el.faulty) < faultyDrawn {
		el.faulty = append(el.faulty, t)
	}
}

// drawn returns the failovers that get a diagram, in order.
func (el *election) drawn() []*trial {
	if el.count <= allDrawn {
		return el.first
	}
	trials := slices.Concat(el.first[:firstDrawn], el.slowest, el.faulty)
	slices.SortFunc(trials, func(a, b *trial) int { return cmp.Compare(a.Number, b.Number) })
	return slices.Compact(trials)
}

func (el *election) parts(sheet newSheet) (parts []part) {
	if len(el.history.lanes) > 0 {
		p := part{ID: "timeline", Title: "Timeline", Items: el.history.items(sheet)}
		if el.departed > 0 {
			p.fold(report.Count(el.departed, "departure"), report.AbsenceSection(el.departures), el.departed, el.count == 0 && el.departed <= allDrawn)
		}
		parts = append(parts, p)
	}
	if el.count > 0 {
		summary := report.NewSummary(&el.pooled)
		figure := latencies(sheet("latency", "Latency by role, and detection"), &el.pooled, &summary)
		parts = append(parts, el.sequences(sheet), part{ID: "latency", Title: "Latency", Items: []item{{Figure: figure, Section: summary.Section()}}})
	}
	if len(el.rtts) > 0 {
		figure := el.rtts.figure(sheet("rtt", "The RTT that each node registered"), el.clock.length())
		parts = append(parts, part{ID: "rtt", Title: "Registered RTT", Items: []item{{Figure: figure}}})
	}
	return parts
}

func (el *election) sequences(sheet newSheet) part {
	p, trials := part{ID: "failovers", Title: "Failovers"}, el.drawn()
	if len(trials) < el.count {
		p.Lead = fmt.Sprintf("Summarised: %d of %d failovers are drawn: the first %d, the %d slowest that resolved, and the first %d that did not.",
			len(trials), el.count, firstDrawn, len(el.slowest), len(el.faulty))
		if len(el.faulty) == 0 {
			p.Lead = fmt.Sprintf("Summarised: %d of %d failovers are drawn: the first %d and the %d slowest.", len(trials), el.count, firstDrawn, len(el.slowest))
		}
	}
	opened := trials[0]
	if len(el.faulty) > 0 {
		opened = el.faulty[0]
	}
	for _, t := range trials {
		section := t.Section()
		it := item{ID: fmt.Sprint("failover-", t.Number), Fold: section.Title, Open: t == opened, Tone: outcomeTone(t.Outcome), Section: cutRows(section, len(t.Nodes), nodeRows)}
		if len(t.Nodes) > 0 {
			it.Figure = sequence(sheet(it.ID, fmt.Sprintf("Failover %d, from the will of %s", t.Number, shorten(t.Departed, nameWidth))), t.measured)
		}
		p.Items = append(p.Items, it)
	}
	if len(trials) < el.count {
		p.fold("List of "+report.Count(el.count, "failover"), report.Section{Table: el.list}, el.count, false)
	}
	return p
}

func outcomeTone(o measure.Outcome) tone {
	switch o {
	case measure.Resolved:
		return good
	case measure.Incomplete:
		return doubtful
	}
	return bad
}

var outcomeAnswers = map[measure.Outcome]string{
	measure.Resolved: "Yes", measure.Split: "No, it split", measure.Stalled: "No, it stalled", measure.Incomplete: "Unknown",
}

// answers says whether it failed over, and how fast. why explains a run without a failover.
func (el *election) answers(why []string) (headline string, cards []card, cautions []string) {
	happened := card{Question: "Did it fail over?", Link: "failovers"}
	speed := card{Question: "How fast?", Link: "latency"}
	if el.warmUps > 0 {
		cautions = []string{report.WarmUps(el.warmUps)}
	}
	if el.count == 0 {
		happened.Link, happened.Answer, happened.Lines = "", "No failover found", why
		speed.Link, speed.Answer, speed.Lines = "", "Unknown", []string{"There is no failover to time."}
		if headline = "No failover"; el.departed > 0 {
			headline += ", " + report.Count(el.departed, "departure")
			speed.Link, speed.Lines = "timeline", append(speed.Lines, "Each departure's detection time is listed under the timeline.")
		}
		return headline, []card{happened, speed}, cautions
	}
	s := report.NewSummary(&el.pooled)
	resolved, failed := s.Outcomes[measure.Resolved], s.Outcomes[measure.Split]+s.Outcomes[measure.Stalled]
	headline = report.Count(el.count, "failover") + ": " + s.Tally()
	switch {
	case resolved == el.count:
		headline, happened.Answer, happened.Tone = report.Count(el.count, "failover")+", all resolved", fmt.Sprintf("Yes, %d of %d", resolved, el.count), good
	case failed == 0:
		happened.Answer, happened.Tone = fmt.Sprintf("%d of %d seen to resolve", resolved, el.count), doubtful
	case resolved == 0:
		happened.Answer, happened.Tone = "No: "+s.Tally(), bad
	default:
		happened.Answer, happened.Tone = fmt.Sprintf("Only %d of %d", resolved, el.count), bad
	}
	if el.count == 1 {
		outcome := el.first[0].Outcome
		headline, happened.Answer = "1 failover, "+string(outcome), outcomeAnswers[outcome]
	}
	told, of, kind := el.first, el.count, ""
	if len(el.faulty) > 0 {
		told, of, kind = el.faulty, el.count-resolved, " unresolved"
	}
	for _, t := range told[:min(len(told), cardLines)] {
		happened.Entries = append(happened.Entries, entry{
			Link: fmt.Sprint("failover-", t.Number), Value: fmt.Sprintf("%.1f s", t.Time/1000), Text: shorten(t.Departed, nameWidth) + " left, " + shorten(t.Result(), 70),
		})
	}
	if more := of - len(happened.Entries); more > 0 {
		happened.Lines = []string{fmt.Sprintf("and %d more%s", more, kind)}
	}
	speed.Figures = []entry{
		{Value: ms(s.Detection.Mean, 0), Text: "detection"}, {Value: ms(s.Arbiter.Latency.Mean, 3), Text: "arbiter latency"},
		{Value: ms(s.Follower.Latency.Mean, 3), Text: "follower latency"},
	}
	speed.Lines = []string{"Means. Latency is from will to announcement, where it resolved."}
	return headline, []card{happened, speed}, append(s.Cautions, cautions...)
}
