package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/measure/diagnose"
)

// shownItems is how many frames or nodes a line for people lists, and shownRTTs how many rows a table.
const shownItems, shownRTTs = 8, 10

// Finding is a diagnose.Group as it is reported.
type Finding struct {
	Code     string            `json:"code"`
	Severity diagnose.Severity `json:"severity"`
	Capture  string            `json:"capture,omitempty"`
	Time     Figure            `json:"time_ms"`
	Frames   []int             `json:"frames"`
	Message  string            `json:"message"`
	Advice   string            `json:"advice"`
	Count    int               `json:"count"`
	Nodes    []string          `json:"nodes"`
	Repeats  []int             `json:"repeat_frames"`
	LastTime Figure            `json:"last_time_ms"`
	RTTs     []RegisteredRTT   `json:"rtts"`
	Log      []LogLine         `json:"log,omitempty"`
}

// LogLine is a line of a serial log, or a power event, that a finding rests on.
type LogLine struct {
	Source string `json:"source"`
	Time   Figure `json:"time_ms"`
	Text   string `json:"text"`
}

func (l LogLine) String() string {
	return fmt.Sprintf("In the %s at %.3f s: %s", l.Source, l.Time/1000, l.Text)
}

// RegisteredRTT is a row of the RTT table.
type RegisteredRTT struct {
	Node  string `json:"node"`
	RTT   Figure `json:"rtt_ms"`
	Frame int    `json:"frame"`
}

// NewFinding describes a group from a capture that began at start.
func NewFinding(g diagnose.Group, capture string, start time.Duration) Finding {
	f := Finding{
		Code: g.Code, Severity: g.Severity, Capture: capture, Time: Millis(g.At.Time-start, true), Frames: g.Frames,
		Message: g.Message, Advice: g.Advice, Count: g.Count, Nodes: append([]string{}, g.Nodes...),
		Repeats: append([]int{}, g.Repeats...), LastTime: Millis(g.Last.Time-start, true), RTTs: []RegisteredRTT{},
	}
	slices.Sort(f.Repeats)
	for _, r := range g.RTTs {
		f.RTTs = append(f.RTTs, RegisteredRTT{r.Node, Millis(r.RTT, true), r.Frame})
	}
	for _, l := range g.Log {
		f.Log = append(f.Log, LogLine{l.Source, Millis(l.Time-start, true), l.Text})
	}
	return f
}

// Title names the finding and its time.
func (f *Finding) Title() string {
	title := fmt.Sprintf("%s: %s at %.3f s", f.Severity, f.Code, f.Time/1000)
	if f.Count > 1 {
		title += fmt.Sprintf(", %d times", f.Count)
	}
	if f.Capture != "" {
		title += " (" + f.Capture + ")"
	}
	return title
}

// Section describes the finding.
func (f *Finding) Section() Section {
	s := Section{Title: f.Title(), Lines: []string{f.Message, "Frames: " + firstFew(f.Frames, len(f.Frames))}}
	for _, l := range f.Log {
		s.Lines = append(s.Lines, l.String())
	}
	if f.Count > 1 {
		s.Lines = append(s.Lines, "Again at frames: "+firstFew(f.Repeats, f.Count-1))
	}
	if len(f.Nodes) > 1 {
		s.Lines = append(s.Lines, "Nodes: "+firstFew(f.Nodes, len(f.Nodes)))
	}
	s.Table = Table{Repeated: true, Columns: []string{"node", "registered RTT ms", "frame"}}
	for _, r := range f.RTTs[:min(len(f.RTTs), shownRTTs)] {
		s.Table.Add(Text(r.Node), r.RTT.Cell(3), Int(r.Frame))
	}
	if len(f.RTTs) > shownRTTs {
		s.Notes = []string{fmt.Sprintf("and %s with no lower RTT", Count(len(f.RTTs)-shownRTTs, "node"))}
	}
	s.Notes = append(s.Notes, "Advice: "+f.Advice)
	return s
}

// firstFew lists the start of total items.
func firstFew[T int | string](items []T, total int) string {
	var words []string
	for _, item := range items[:min(len(items), shownItems)] {
		words = append(words, fmt.Sprint(item))
	}
	if total > len(words) {
		return fmt.Sprintf("%s and %d more", strings.Join(words, ", "), total-len(words))
	}
	return strings.Join(words, ", ")
}

// FindingData gives one CSV row per finding.
func FindingData(findings []Finding) Table {
	t := Table{Columns: []string{"capture", "severity", "code", "time_ms", "count", "nodes", "frames", "repeat_frames", "message", "advice"}}
	for _, f := range findings {
		t.Add(Text(f.Capture), Text(f.Severity), Text(f.Code), f.Time.Cell(3), Int(f.Count), Text(strings.Join(f.Nodes, " ")),
			Text(Numbers(f.Frames)), Text(Numbers(f.Repeats)), Text(f.Message), Text(f.Advice))
	}
	return t
}

// FindingTally counts findings by severity. Repeats count once.
type FindingTally struct {
	Errors   int `json:"errors"`
	Warnings int `json:"warnings"`
	Notes    int `json:"notes"`
}

// Add counts a finding.
func (t *FindingTally) Add(f *Finding) {
	switch f.Severity {
	case diagnose.Error:
		t.Errors++
	case diagnose.Warning:
		t.Warnings++
	default:
		t.Notes++
	}
}

func (t FindingTally) String() string {
	if t == (FindingTally{}) {
		return "No fault found"
	}
	return fmt.Sprintf("%s, %s and %s", Count(t.Errors, "error"), Count(t.Warnings, "warning"), Count(t.Notes, "note"))
}

// RepeatSection gives the final counts of findings that were shown as they first happened.
func RepeatSection(findings []Finding) Section {
	t := Table{Columns: []string{"severity", "code", "first s", "last s", "count"}}
	for _, f := range findings {
		t.Add(Text(f.Severity), Text(f.Code), (f.Time / 1000).Cell(3), (f.LastTime / 1000).Cell(3), Int(f.Count))
	}
	return Section{Table: t}
}
