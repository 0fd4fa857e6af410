// Package page shows one run as a single HTML file that needs no network.
//
// It computes no figure of its own: it listens to the analysers, keeps a
// bounded part of what they report, and says on the page what it left out.
package page

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/measure/diagnose"
	"github.com/willshark/willshark/replay"
)

// Bounds on what the page lists.
const (
	maxRows        = 1000
	nodeRows       = 128 // in the table of one failover
	maxNotes       = 12  // under one table
	cardLines      = 3
	shownViolation = 20
)

// Run gathers a page from the events of one run.
type Run struct {
	clock     clock
	election  *election
	ring      *ring
	diagnoser *diagnose.Diagnoser
	groups    diagnose.Groups
	labs      []Lab
}

// About is what the events do not tell.
type About struct {
	Name string
	// Application is the program that the capture names as its writer.
	Application string
	// Facts are further names and values for the last part of the page.
	Facts [][2]string
	// Warnings are what may have changed a figure.
	Warnings []string
	// WhyNoFailover is shown if there is none.
	WhyNoFailover []string
	Replay        report.Replay
}

// New returns an empty Run. The labs are the lab folders among its captures.
func New(config measure.Config, labs ...Lab) *Run {
	r := &Run{labs: labs}
	r.election, r.ring = newElection(&r.clock, config), newRing(&r.clock)
	r.diagnoser = diagnose.New(func(f diagnose.Finding) { r.groups.Add(f) })
	var stops []diagnose.Stop
	for _, lab := range labs {
		stops = append(stops, lab.Timeline.Stops...)
	}
	r.diagnoser.Explain(stops)
	r.election.labs = labs
	return r
}

// Observe takes the next event.
func (r *Run) Observe(e *decode.Event) {
	r.clock.observe(e)
	r.election.observe(e)
	r.ring.observe(e)
	r.diagnoser.Observe(e)
}

// Flush ends the input.
func (r *Run) Flush() {
	r.election.flush()
	r.ring.flush()
	r.diagnoser.Flush()
	for _, lab := range r.labs {
		r.election.history.addLab(lab)
	}
}

// origin is set if the run is known not to be from hardware.
func (r *Run) origin(application string) string {
	switch {
	case strings.Contains(application, "Simulated"):
		return "simulated"
	case slices.ContainsFunc(r.labs, virtual), strings.Contains(application, "virtual bench"):
		return "virtual"
	}
	return ""
}

type newSheet func(name, title string) *sheet

// Write writes the page, after Flush.
func (r *Run) Write(w io.Writer, about About) error {
	source, origin := shorten(about.Name, 40), r.origin(about.Application)
	if origin != "" {
		source += ", " + origin
	}
	blank := func(name, title string) *sheet { return &sheet{name: name, title: title, source: source} }
	d := document{Name: about.Name, Origin: origin, Extent: r.clock.String(), Warnings: about.Warnings}
	// A broker that only carries tokens holds no election to ask about.
	if !r.ring.found() || r.election.count > 0 {
		d.Headline, d.Cards, d.Cautions = r.election.answers(about.WhyNoFailover)
		d.Parts = r.election.parts(blank)
	}
	if r.ring.found() {
		headline, cards := r.ring.answers()
		if d.Headline != "" {
			headline = d.Headline + "; " + headline
		}
		d.Headline, d.Cards, d.Parts = headline, append(d.Cards, cards...), append(d.Parts, r.ring.parts(blank)...)
		if r.election.count == 0 {
			d.Parts = append(d.Parts, r.election.parts(blank)...)
		}
	}
	traffic := len(d.Parts) > 0
	if len(r.labs) > 0 {
		d.Parts = append(d.Parts, labPart(r.labs))
	}
	findings, wrong := r.findings(traffic)
	check := replayPart(&about.Replay)
	wrong.Entries = append(wrong.Entries, entry{Link: check.ID, Tone: check.Items[0].Tone, Text: "replay: " + string(about.Replay.Verdict)})
	if violations := len(about.Replay.Violations); violations > 0 && wrong.Tone != bad {
		wrong.Answer, wrong.Tone = report.Count(violations, "violation")+" of the rules", bad
	}
	d.Cards, d.Parts = append(d.Cards, wrong), append(d.Parts, findings, check, r.facts(about))
	return d.write(w)
}

var severityTones = map[diagnose.Severity]tone{diagnose.Error: bad, diagnose.Warning: doubtful, diagnose.Note: noted}

func (r *Run) findings(traffic bool) (part, card) {
	p, c := part{ID: "findings", Title: "Findings"}, card{Question: "What is wrong?", Link: "findings", Tone: good}
	var tally report.FindingTally
	var codes []string
	for i, g := range r.groups.All() {
		f := report.NewFinding(g, "", r.clock.first.Time)
		tally.Add(&f)
		it := item{ID: fmt.Sprint("finding-", i+1), Fold: f.Title(), Open: f.Severity != diagnose.Note && i < allDrawn/2, Tone: severityTones[f.Severity], Section: f.Section()}
		it.Evidence, it.Section.Lines = it.Section.Lines[1:], it.Section.Lines[:1]
		if i == 0 && f.Severity == diagnose.Error {
			c.Lines = []string{shorten(f.Message, 200)}
		}
		if p.Items = append(p.Items, it); !slices.Contains(codes, f.Code) {
			if codes = append(codes, f.Code); len(codes) <= cardLines {
				c.Entries = append(c.Entries, entry{Link: it.ID, Tone: it.Tone, Text: f.Code})
			}
		}
	}
	switch p.Lead, c.Answer = tally.String()+".", tally.String(); {
	case tally.Errors > 0:
		c.Answer, c.Tone = report.Count(tally.Errors, "error"), bad
	case tally.Warnings > 0:
		c.Answer, c.Tone = report.Count(tally.Warnings, "warning"), doubtful
	case !traffic:
		c.Answer, c.Tone = "Unknown", plain
		p.Lead = "No MQTT or token traffic was found, so there was little to check."
	case tally.Notes > 0:
		c.Answer = "No fault, " + report.Count(tally.Notes, "note")
	}
	if more := len(codes) - cardLines; more > 0 {
		c.Entries[cardLines-1].Text += fmt.Sprintf(", and %d more", more)
	}
	return p, c
}

var verdictTones = map[replay.Verdict]tone{replay.Conforms: good, replay.Violates: bad, replay.Inconclusive: noted}

func replayPart(check *report.Replay) part {
	sections := check.Sections()
	unchecked, verdict := sections[0], sections[1]
	p := part{ID: "replay", Title: "Replay", Items: []item{{Heading: verdict.Title, Tone: verdictTones[check.Verdict], Section: verdict}}}
	if len(check.Violations) > shownViolation {
		p.Lead = fmt.Sprintf("Summarised: the first %d violations are shown. `willshark replay` lists the others.", shownViolation)
	}
	for i, v := range check.Violations[:min(len(check.Violations), shownViolation)] {
		s := v.Section()
		p.Items = append(p.Items, item{Fold: s.Title, Tone: bad, Open: i < cardLines, Section: s})
	}
	if unchecked.Title != "" {
		p.Items = append(p.Items, item{Fold: unchecked.Title, Section: unchecked})
	}
	return p
}

func (r *Run) facts(about About) part {
	facts := [][2]string{{"capture", about.Name}, {"holds", r.clock.String()}}
	if r.clock.first.Frame != 0 {
		facts = append(facts, [2]string{"first frame", time.Unix(0, int64(r.clock.first.Time)).UTC().Format("2006-01-02 15:04:05.000 UTC")})
	}
	if about.Application != "" {
		facts = append(facts, [2]string{"written by", about.Application})
	}
	return part{ID: "about", Title: "About", Facts: append(facts, about.Facts...)}
}
