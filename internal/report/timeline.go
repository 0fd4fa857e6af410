package report

import (
	"fmt"

	"github.com/willshark/willshark/internal/timeline"
)

// Moment is a timeline.Entry as it is reported.
type Moment struct {
	Time  Figure        `json:"time_ms"`
	Kind  timeline.Kind `json:"kind"`
	Node  *string       `json:"node"`
	Frame Figure        `json:"frame"`
	Text  string        `json:"text"`
}

// NewMoments describes a timeline.
func NewMoments(t *timeline.Timeline) []Moment {
	var moments []Moment
	for _, e := range t.Entries() {
		moments = append(moments, Moment{Millis(e.Time-t.Start, true), e.Kind, Name(e.Node), If(e.Frame, e.Frame != 0), e.Text})
	}
	return moments
}

func (m *Moment) cells(time Cell) []Cell {
	node, frame := "", Text("")
	if m.Node != nil {
		node = *m.Node
	}
	if m.Frame.Known() {
		frame = m.Frame.Cell(0)
	}
	return []Cell{time, frame, Text(node), Text(m.Kind), Text(m.Text)}
}

// TimelineSection lists the moments for people.
func TimelineSection(moments []Moment) Section {
	s := Section{Title: fmt.Sprintf("Timeline of %s", Count(len(moments), "event")), Table: Table{Columns: []string{"time s", "frame", "node", "kind", "text"}}}
	for _, m := range moments {
		s.Table.Add(m.cells((m.Time / 1000).Cell(3))...)
	}
	s.Notes = []string{"Times count from the capture's first frame."}
	return s
}

// TimelineData gives one CSV row per moment.
func TimelineData(moments []Moment) Table {
	t := Table{Columns: []string{"time_ms", "frame", "node", "kind", "text"}}
	for _, m := range moments {
		t.Add(m.cells(m.Time.Cell(3))...)
	}
	return t
}
