package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/willshark/willshark/internal/compare"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/measure/diagnose"
)

// Comparison is two runs side by side.
type Comparison struct {
	A, B     ComparedRun
	Figures  []Difference
	Findings []FindingChange
	Notes    []string
	story    []string
}

// ComparedRun is one side of a Comparison.
type ComparedRun struct {
	Capture  string                  `json:"capture"`
	Outcomes map[measure.Outcome]int `json:"outcomes"`
	Phases   int                     `json:"phases"`
	Timeouts int                     `json:"timeouts"`
}

// Difference is a compare.Difference as it is reported.
type Difference struct {
	Figure     string          `json:"figure"`
	A          Figure          `json:"a"`
	B          Figure          `json:"b"`
	TrialsA    int             `json:"trials_a"`
	TrialsB    int             `json:"trials_b"`
	Difference Figure          `json:"difference"`
	Low        Figure          `json:"ci95_low"`
	High       Figure          `json:"ci95_high"`
	Verdict    compare.Verdict `json:"verdict"`
	Needed     Figure          `json:"trials_needed"`
}

// FindingChange is how often a fault occurs in each run.
type FindingChange struct {
	Code     string            `json:"code"`
	Severity diagnose.Severity `json:"severity"`
	A        int               `json:"a"`
	B        int               `json:"b"`
	Change   string            `json:"change"`
}

// NewComparison compares the run a with the run b.
func NewComparison(nameA, nameB string, a, b *compare.Side) Comparison {
	side := func(name string, s *compare.Side) ComparedRun {
		return ComparedRun{name, NewSummary(&s.Summary).Outcomes, s.Phases, s.Timeouts}
	}
	c := Comparison{A: side(nameA, a), B: side(nameB, b), Figures: []Difference{}, Findings: findingChanges(a, b), Notes: []string{}}
	for _, role := range []measure.Role{measure.Arbiter, measure.Follower} {
		latency, nagle := c.add(string(role)+"_latency_ms", a.Role(role).Latency, b.Role(role).Latency), compare.Of(a.Nagle[role], b.Nagle[role])
		if nagle.A.Max > 0 || nagle.B.Max > 0 {
			c.add(string(role)+"_nagle_ms", a.Nagle[role], b.Nagle[role])
		}
		c.add(string(role)+"_packets", a.Role(role).Packets, b.Role(role).Packets)
		if c.tell(fmt.Sprintf("The %s's latency", role), latency) && nagle.Mean/latency.Mean > 0.5 {
			c.story[len(c.story)-1] += fmt.Sprintf(" That is Nagle's algorithm, not the election: its part went from %.3f to %.3f ms.", nagle.A.Mean, nagle.B.Mean)
		}
	}
	c.tell("Detection time", c.add("detection_ms", a.Detection, b.Detection))
	c.tell("A phase's duration", c.add("phase_ms", a.PhaseTime, b.PhaseTime))
	c.add("phase_hops", a.Hops, b.Hops)
	c.tell("The mean wait", c.add("mean_wait_ms", a.Wait, b.Wait))
	c.add("worst_5_percent_wait_ms", a.WorstWait, b.WorstWait)
	if a.Phases+b.Phases > 0 {
		c.Notes = append(c.Notes, "Phases of one run are not independent, so their intervals are too narrow. Waiting times have one only with --each and several runs.")
	}
	if a.Unpooled+b.Unpooled > 0 {
		c.Notes = append(c.Notes, fmt.Sprintf("Limit reached: the last %d failovers of A and %d of B are not compared.", a.Unpooled, b.Unpooled))
	}
	if max(a.Phases, b.Phases) > compare.MaxPhases {
		c.Notes = append(c.Notes, fmt.Sprintf("Limit reached: only the first %d phases are compared.", compare.MaxPhases))
	}
	if len(c.Figures) == 0 {
		c.story = []string{"Neither run holds a failover or a token phase."}
	} else if c.story == nil {
		c.story = []string{"These trials show no difference in time. That does not show that there is none."}
	}
	return c
}

func (c *Comparison) add(figure string, a, b measure.Sample) compare.Difference {
	d := compare.Of(a, b)
	if len(a)+len(b) > 0 {
		c.Figures = append(c.Figures, Difference{
			figure, Figure(d.A.Mean), Figure(d.B.Mean), d.A.Trials, d.B.Trials, Figure(d.Mean), Figure(d.Low), Figure(d.High), d.Verdict, Figure(d.Needed),
		})
	}
	return d
}

// tell words a difference in time, if the trials show one.
func (c *Comparison) tell(what string, d compare.Difference) bool {
	shown := d.Verdict == compare.Lower || d.Verdict == compare.Higher
	if shown {
		c.story = append(c.story, fmt.Sprintf("%s is %.3f ms %s in B: %.3f against %.3f ms.", what, math.Abs(d.Mean), d.Verdict, d.B.Mean, d.A.Mean))
	}
	return shown
}

func findingChanges(a, b *compare.Side) []FindingChange {
	both := maps.Clone(a.Findings)
	maps.Copy(both, b.Findings)
	changes := []FindingChange{}
	for fault := range both {
		f := FindingChange{fault.Code, fault.Severity, a.Findings[fault], b.Findings[fault], "both"}
		if f.A == 0 {
			f.Change = "came"
		} else if f.B == 0 {
			f.Change = "went"
		}
		changes = append(changes, f)
	}
	order := []string{"came", "went", "both"}
	slices.SortFunc(changes, func(x, y FindingChange) int {
		return cmp.Or(cmp.Compare(slices.Index(order, x.Change), slices.Index(order, y.Change)), x.Severity.Compare(y.Severity), cmp.Compare(x.Code, y.Code))
	})
	return changes
}

func (r *ComparedRun) String() string {
	var parts []string
	if tally := (&Summary{Outcomes: r.Outcomes}).Tally(); tally != "" {
		parts = append(parts, "failovers: "+tally)
	}
	if r.Phases > 0 {
		parts = append(parts, Count(r.Phases, "phase")+", "+Count(r.Timeouts, "timeout"))
	}
	return fmt.Sprintf("%s (%s)", r.Capture, cmp.Or(strings.Join(parts, "; "), "no failover or phase"))
}

func (d *Difference) reading() string {
	switch {
	case d.Verdict == compare.Same:
		return "same"
	case d.Verdict != compare.Unsure:
		return "B is " + string(d.Verdict)
	case !d.Low.Known():
		return "too few trials"
	case d.Needed <= 1000:
		return fmt.Sprintf("cannot tell; needs about %.0f trials", d.Needed)
	}
	return "cannot tell"
}

// Print writes the comparison.
func (c *Comparison) Print(p *Printer) {
	Value(p, "a", c.A)
	Value(p, "b", c.B)
	Value(p, "figures", c.Figures)
	Value(p, "findings", c.Findings)
	Value(p, "notes", c.Notes)
	shown := Table{Columns: []string{"mean", "A", "B", "B - A", "95% CI", "reading"}}
	data := Table{Columns: strings.Fields("figure a b trials_a trials_b difference ci95_low ci95_high verdict trials_needed")}
	for _, d := range c.Figures {
		decimals := 1
		if strings.HasSuffix(d.Figure, "_ms") && d.Figure != "detection_ms" {
			decimals = 3
		}
		label := strings.NewReplacer("arbiter_nagle", "of which Nagle", "follower_nagle", "of which Nagle", "_percent", "%", "_", " ").Replace(d.Figure)
		shown.Add(Text(label), d.A.Cell(decimals), d.B.Cell(decimals), d.Difference.Cell(decimals), Interval(d.Low, d.High, decimals), Text(d.reading()))
		data.Add(Text(d.Figure), d.A.Cell(4), d.B.Cell(4), Int(d.TrialsA), Int(d.TrialsB), d.Difference.Cell(4), d.Low.Cell(4), d.High.Cell(4), Text(d.Verdict), d.Needed.Cell(0))
	}
	findings := Section{Title: "Findings", Table: Table{Columns: []string{"change", "severity", "code", "A", "B"}}}
	for _, f := range c.Findings {
		findings.Table.Add(Text(f.Change), Text(f.Severity), Text(f.Code), Int(f.A), Int(f.B))
	}
	if len(c.Findings) == 0 {
		findings.Title = "No finding in either"
	}
	p.Show(Section{Lines: []string{"A: " + c.A.String(), "B: " + c.B.String()}}, Section{Lines: c.story}, Section{Table: shown, Notes: c.Notes}, findings)
	p.Data(data)
}
