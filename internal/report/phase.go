package report

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/measure"
)

// Phase is a measure.Phase as it is reported. A nil list is unknown.
type Phase struct {
	Number      uint16     `json:"phase"`
	Time        Figure     `json:"time_ms"`
	Duration    Figure     `json:"duration_ms"`
	Ring        []token.ID `json:"ring"`
	Entered     []token.ID `json:"entered"`
	Derived     int        `json:"derived_entries"`
	Tokens      int        `json:"tokens"`
	Hops        int        `json:"hops"`
	MissingHops int        `json:"missing_hops"`
	Timeout     *bool      `json:"timeout"`
	Removed     []token.ID `json:"removed"`
	Admitted    []token.ID `json:"admitted"`
	Missed      int        `json:"phases_missed_after"`
	StartFrame  int        `json:"start_frame"`
	RingFrame   Figure     `json:"ring_frame"`
	EndFrame    Figure     `json:"end_frame"`
	Entries     []Entry    `json:"entries"`
	Strays      []Entry    `json:"stray_entries"`
	Overlaps    []Overlap  `json:"overlaps"`
}

// Entry is a measure.Entry as it is reported.
type Entry struct {
	Node       token.ID `json:"node"`
	Start      Figure   `json:"start_ms"`
	End        Figure   `json:"end_ms"`
	Derived    bool     `json:"derived"`
	OutOfTurn  *string  `json:"out_of_turn"`
	StartFrame Figure   `json:"start_frame"`
	EndFrame   Figure   `json:"end_frame"`
	ProofFrame Figure   `json:"proof_frame"`
}

// Overlap is a measure.Overlap as it is reported.
type Overlap struct {
	Nodes   [2]token.ID `json:"nodes"`
	Length  Figure      `json:"length_ms"`
	Certain bool        `json:"certain"`
	Frames  [2]int      `json:"frames"`
}

func timeOf(m decode.Mark, start time.Duration) Figure { return Millis(m.Time-start, m.Frame != 0) }

func newEntries(entries []measure.Entry, start time.Duration) []Entry {
	out := make([]Entry, len(entries))
	for i, e := range entries {
		out[i] = Entry{
			e.Node, timeOf(e.Enter, start), timeOf(e.Leave, start), e.Derived, Name(string(e.Breach)),
			FrameOf(e.Enter), FrameOf(e.Leave), FrameOf(e.Proof),
		}
	}
	return out
}

// NewPhase describes a phase of a capture that began at start.
func NewPhase(p *measure.Phase, start time.Duration) Phase {
	out := Phase{
		Number: p.Number, Time: timeOf(p.Start, start), Duration: Millis(p.Duration, p.Timed), Ring: p.Ring, Entered: []token.ID{},
		Tokens: p.Tokens, Hops: p.Hops, MissingHops: p.MissingHops, Admitted: p.Admitted, Missed: p.Missed,
		StartFrame: p.Start.Frame, RingFrame: FrameOf(p.RingAt), EndFrame: FrameOf(p.End),
		Entries: newEntries(p.Entries, start), Strays: newEntries(p.Strays, start), Overlaps: []Overlap{},
	}
	for _, e := range p.Entries {
		if out.Entered = append(out.Entered, e.Node); e.Derived {
			out.Derived++
		}
	}
	if p.Ending != measure.Unseen {
		out.Timeout = new(p.Ending == measure.TimedOut)
	}
	if p.Removed != nil {
		out.Removed = []token.ID{}
	}
	for _, r := range p.Removed {
		out.Removed = append(out.Removed, r.Node)
	}
	for _, o := range p.Overlaps {
		out.Overlaps = append(out.Overlaps, Overlap{
			[2]token.ID{o.First.Node, o.Second.Node}, Millis(o.Length, o.Length > 0), o.Certain, [2]int{o.First.At().Frame, o.Second.At().Frame},
		})
	}
	return out
}

// Nodes words a list of nodes, with runs such as 3-7. Nil is unknown.
func Nodes(ids []token.ID) string {
	if ids == nil {
		return "?"
	}
	if len(ids) == 0 {
		return "none"
	}
	var words []string
	for i := 0; i < len(ids); i++ {
		word, end := strconv.Itoa(int(ids[i])), i
		for end+1 < len(ids) && ids[end+1] == ids[end]+1 {
			end++
		}
		if end > i+1 {
			word, i = word+"-"+strconv.Itoa(int(ids[end])), end
		}
		words = append(words, word)
	}
	return strings.Join(words, " ")
}

const phaseLayout = "%5s %10s %12s %5s %8s  %s"

// PhaseHeading heads the lines of the phases, which print one by one.
var PhaseHeading = fmt.Sprintf(phaseLayout, "phase", "at s", "duration ms", "hops", "frame", "ring and events")

// Line puts a phase under PhaseHeading.
func (p *Phase) Line() string {
	return fmt.Sprintf(phaseLayout, strconv.Itoa(int(p.Number)), (p.Time / 1000).Cell(3).Shown(), p.Duration.Cell(3).Shown(),
		strconv.Itoa(p.Hops), strconv.Itoa(p.StartFrame), p.events())
}

func (p *Phase) events() string {
	words := []string{"ring " + Nodes(p.Ring)}
	if len(p.Admitted) > 0 {
		words = append(words, "admitted "+Nodes(p.Admitted))
	}
	entered := "entered " + Nodes(p.Entered)
	if slices.Equal(p.Entered, p.Ring) {
		entered = "all entered"
	}
	if p.Derived > 0 {
		entered += fmt.Sprintf(" (%d derived)", p.Derived)
	}
	words = append(words, entered)
	for _, e := range p.Entries {
		if e.OutOfTurn != nil {
			words = append(words, fmt.Sprintf("%d OUT OF TURN", e.Node))
		}
	}
	if len(p.Strays) > 0 {
		words = append(words, fmt.Sprintf("%d more on stray tokens", len(p.Strays)))
	}
	if len(p.Overlaps) > 0 {
		words = append(words, Count(len(p.Overlaps), "overlap"))
	}
	switch {
	case p.Missed > 0:
		words = append(words, "then "+Count(p.Missed, "phase")+" not captured")
	case p.Timeout == nil:
		words = append(words, "end unknown")
	case *p.Timeout:
		words = append(words, "TIMEOUT, removed "+Nodes(p.Removed))
	}
	return strings.Join(words, "; ")
}

// PhaseTable gives phases to people, for a format that needs a real table.
func PhaseTable(phases ...Phase) Table {
	t := Table{Columns: []string{"phase", "at s", "duration ms", "hops", "frame", "ring and events"}}
	for _, p := range phases {
		t.Add(Int(int(p.Number)), (p.Time / 1000).Cell(3), p.Duration.Cell(3), Int(p.Hops), Int(p.StartFrame), Text(p.events()))
	}
	return t
}

// idsCell spells a list out for CSV, where an empty cell is unknown.
func idsCell(ids []token.ID) Cell {
	if ids != nil && len(ids) == 0 {
		return Text("none")
	}
	return Text(Numbers(ids))
}

// PhaseData gives one CSV row per phase.
func PhaseData(phases ...Phase) Table {
	t := Table{Columns: []string{
		"phase", "time_ms", "duration_ms", "ring", "entered", "derived_entries", "tokens", "hops", "missing_hops", "timeout",
		"removed", "admitted", "phases_missed_after", "start_frame", "end_frame",
	}}
	for _, p := range phases {
		var timeout Cell
		if p.Timeout != nil {
			timeout = Text(strconv.FormatBool(*p.Timeout))
		}
		t.Add(Int(int(p.Number)), p.Time.Cell(3), p.Duration.Cell(3), idsCell(p.Ring), idsCell(p.Entered), Int(p.Derived), Int(p.Tokens),
			Int(p.Hops), Int(p.MissingHops), timeout, idsCell(p.Removed), idsCell(p.Admitted), Int(p.Missed), Int(p.StartFrame), p.EndFrame.Cell(0))
	}
	return t
}

// EntryData gives one row per entry. One on a stray token has no phase.
func EntryData(phases ...Phase) Table {
	t := Table{Repeated: true, Columns: []string{"phase", "node", "start_ms", "end_ms", "derived", "out_of_turn", "start_frame", "end_frame", "proof_frame"}}
	for _, p := range phases {
		for i, e := range slices.Concat(p.Entries, p.Strays) {
			var breach Cell
			if e.OutOfTurn != nil {
				breach = Text(*e.OutOfTurn)
			}
			t.Add(If(int(p.Number), i < len(p.Entries)).Cell(0), Int(int(e.Node)), e.Start.Cell(3), e.End.Cell(3), Text(strconv.FormatBool(e.Derived)),
				breach, e.StartFrame.Cell(0), e.EndFrame.Cell(0), e.ProofFrame.Cell(0))
		}
	}
	return t
}
