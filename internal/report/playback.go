package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/broker"
)

// Playback is a recording's replay to a live broker.
type Playback struct {
	broker.Result
	Broker    string
	Complete  bool
	LateFails bool
}

// Verdict says whether the broker delivered as recorded. Only a complete replay conforms.
func (b *Playback) Verdict() replay.Verdict {
	switch {
	case slices.ContainsFunc(b.Differences, b.fails):
		return replay.Violates
	case b.Expected == 0 || !b.Complete:
		return replay.Inconclusive
	}
	return replay.Conforms
}

func (b *Playback) fails(d broker.Difference) bool {
	return d.Excuse == "" && (d.Kind != broker.Late || b.LateFails)
}

type difference struct {
	Kind    broker.Kind `json:"kind"`
	Node    string      `json:"node"`
	Frame   Figure      `json:"frame"`
	Topic   string      `json:"topic"`
	Payload string      `json:"payload"`
	Late    Figure      `json:"late_ms"`
	Excuse  *string     `json:"excuse"`
}

type deliveryViolation struct {
	Node     string `json:"node"`
	Frame    Figure `json:"frame"`
	Rule     string `json:"rule"`
	Expected string `json:"expected"`
	Observed string `json:"observed"`
}

type playedWill struct {
	Node     string `json:"node"`
	Frame    Figure `json:"frame"`
	After    string `json:"after"`
	Came     bool   `json:"came"`
	Recorded Figure `json:"recorded_ms"`
	Live     Figure `json:"live_ms"`
}

var excuses = []struct {
	excuse broker.Excuse
	text   string
}{
	{broker.Retained, "held by the broker from this replay or an earlier one, or from other clients. willshark leaves them there; `mosquitto_pub -r -n -t TOPIC` clears one."},
	{broker.Outside, "published by clients outside the replay."},
	{broker.Resumed, "sent to a session that the broker had kept, perhaps from an earlier replay."},
	{broker.Gap, "sent on connections of which the capture lacks bytes."},
}

func (b *Playback) notes() []string {
	notes := append([]string{}, b.Notes...)
	total := b.Missing + b.Extra + b.Late
	for _, e := range excuses {
		if n := b.Excused[e.excuse]; n > 0 {
			total += n
			notes = append(notes, fmt.Sprintf("Excused as %s: %s, %s", e.excuse, Count(n, "extra message"), e.text))
		}
	}
	if b.Unplayed > 0 {
		notes = append(notes, fmt.Sprintf("Not compared: %s whose publisher is not part of the replay.", Count(b.Unplayed, "recorded message")))
	}
	if total > len(b.Differences) {
		notes = append(notes, fmt.Sprintf("Limit reached: %d more differences are counted but not listed.", total-len(b.Differences)))
	}
	if !b.Complete {
		notes = append(notes, "The replay did not reach its end; the figures cover what was played.")
	} else if b.Expected == 0 && b.Connections > 0 {
		notes = append(notes, "Nothing could be compared: the capture shows no message going from one played client to another.")
	}
	return notes
}

// Print writes the whole report.
func (b *Playback) Print(p *Printer) {
	// Faults first, so that a table cut short shows them.
	rank := func(d broker.Difference) int {
		if b.fails(d) {
			return 0
		}
		return 1
	}
	sorted := slices.SortedStableFunc(slices.Values(b.Differences), func(x, y broker.Difference) int { return cmp.Or(rank(x)-rank(y), x.Frame-y.Frame) })
	differences, violations, wills := []difference{}, []deliveryViolation{}, []playedWill{}
	for _, d := range sorted {
		row := difference{d.Kind, d.Node, If(d.Frame, d.Frame != 0), d.Topic, d.Payload, Millis(d.By, d.Kind == broker.Late), Name(string(d.Excuse))}
		if differences = append(differences, row); b.fails(d) {
			violations = append(violations, row.violation())
		}
	}
	for _, w := range b.Wills {
		wills = append(wills, playedWill{w.Node, If(w.Frame, w.Frame != 0), w.After, w.Came, Millis(w.Recorded, w.Frame != 0), Millis(w.Live, w.Came)})
	}
	timed := b.Packets > 0
	Value(p, "verdict", b.Verdict())
	Value(p, "broker", b.Broker)
	Value(p, "complete", b.Complete)
	Value(p, "connections", b.Connections)
	Value(p, "packets", b.Packets)
	Value(p, "added_pings", b.Pings)
	Value(p, "elapsed_ms", Millis(b.Elapsed, true))
	Value(p, "held_ms", Millis(b.Held, true))
	Value(p, "timing_error_ms", map[string]Figure{"median": Millis(b.TimingMedian, timed), "p99": Millis(b.TimingP99, timed), "max": Millis(b.TimingMax, timed)})
	Value(p, "deliveries", map[string]int{
		"expected": b.Expected, "delivered": b.Delivered, "missing": b.Missing, "extra": b.Extra, "late": b.Late, "excused": b.excused(), "unplayed": b.Unplayed,
	})
	Value(p, "wills", wills)
	Value(p, "differences", differences)
	Value(p, "violations", violations)
	Value(p, "notes", b.notes())
	p.Data(differenceData(differences))
	p.Show(b.played(), willSection(wills), differenceSection(differences), Section{Title: "Verdict " + b.Headline(), Notes: b.notes()})
}

func (b *Playback) excused() (n int) {
	for _, count := range b.Excused {
		n += count
	}
	return n
}

// Headline gives the verdict, and what it rests on.
func (b *Playback) Headline() string {
	text := fmt.Sprintf("%s: %d of %d recorded deliveries came; %d missing, %d extra, %d late", b.Verdict(), b.Delivered, b.Expected, b.Missing, b.Extra, b.Late)
	if n := b.excused(); n > 0 {
		text += fmt.Sprintf("; %d more extra but excused", n)
	}
	return text
}

// Summary is the headline and the notes, for a format that has no place for them.
func (b *Playback) Summary() string {
	return strings.Join(append([]string{b.Headline() + "."}, b.notes()...), " ")
}

func (b *Playback) played() Section {
	if b.Connections == 0 {
		return Section{}
	}
	s := Section{Title: fmt.Sprintf("Played %s on %s to %s in %.1f s", Count(b.Packets, "packet"), Count(b.Connections, "connection"), b.Broker, b.Elapsed.Seconds())}
	if b.Packets > 0 {
		s.Lines = append(s.Lines, fmt.Sprintf("Timing error: median %.3f ms, 99th percentile %.3f ms, most %.3f ms.",
			Millis(b.TimingMedian, true), Millis(b.TimingP99, true), Millis(b.TimingMax, true)))
	}
	if b.Held > 0 {
		s.Lines = append(s.Lines, fmt.Sprintf("Waiting for wills moved the schedule by %.3f s.", b.Held.Seconds()))
	}
	if b.Pings > 0 {
		s.Lines = append(s.Lines, fmt.Sprintf("Added %s to keep clients alive.", Count(b.Pings, "ping")))
	}
	return s
}

func (d *difference) violation() deliveryViolation {
	v := deliveryViolation{d.Node, d.Frame, string(d.Kind) + "-delivery", d.Topic + " " + d.Payload, "no delivery"}
	switch d.Kind {
	case broker.Extra:
		v.Expected, v.Observed = v.Observed, v.Expected
	case broker.Late:
		v.Observed = fmt.Sprintf("it came %.3f ms late", d.Late)
	}
	return v
}

const shownRows = 20

func firstRows(title string, t Table) Section {
	if len(t.Rows) == 0 {
		return Section{}
	}
	s := Section{Title: title, Table: t}
	if more := len(t.Rows) - shownRows; more > 0 {
		s.Table.Rows, s.Notes = t.Rows[:shownRows], []string{fmt.Sprintf("And %d more; --format json lists them.", more)}
	}
	return s
}

func willSection(wills []playedWill) Section {
	t := Table{Columns: []string{"node", "frame", "after", "recorded ms", "live ms"}}
	for _, w := range wills {
		live := w.Live.Cell(1)
		if !w.Came {
			live.Text = "never"
		}
		t.Add(Text(w.Node), w.Frame.Cell(0), Text(w.After), w.Recorded.Cell(1), live)
	}
	return firstRows("Wills", t)
}

func differenceSection(differences []difference) Section {
	t := Table{Columns: []string{"delivery", "to", "frame", "topic", "payload"}}
	for _, d := range differences {
		kind := string(d.Kind)
		if d.Excuse != nil {
			kind += " (" + *d.Excuse + ")"
		} else if d.Late.Known() {
			kind += fmt.Sprintf(" by %.0f ms", d.Late)
		}
		const width = 32
		if len(d.Payload) > width {
			d.Payload = d.Payload[:width] + "..."
		}
		t.Add(Text(kind), Text(d.Node), d.Frame.Cell(0), Text(d.Topic), Text(d.Payload))
	}
	return firstRows("Differences", t)
}

func differenceData(differences []difference) Table {
	t := Table{Columns: strings.Fields("kind node frame topic payload late_ms excuse")}
	for _, d := range differences {
		t.Add(Text(d.Kind), Text(d.Node), d.Frame.Cell(0), Text(d.Topic), Text(d.Payload), d.Late.Cell(3), Text(*cmp.Or(d.Excuse, new(""))))
	}
	return t
}
