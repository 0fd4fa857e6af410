package report

import (
	"fmt"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/measure"
)

// Absence is a measure.Absence as it is reported.
type Absence struct {
	Capture   string         `json:"capture,omitempty"`
	Node      string         `json:"node"`
	Time      Figure         `json:"time_ms"`
	Trigger   decode.Trigger `json:"trigger"`
	Detection Figure         `json:"detection_ms"`
	Back      Figure         `json:"back_after_ms"`
	LastFrame Figure         `json:"last_frame"`
	WillFrame Figure         `json:"will_frame"`
	BackFrame Figure         `json:"back_frame"`
}

// NewAbsence describes an absence in a capture that began at start.
func NewAbsence(a *measure.Absence, start time.Duration) Absence {
	return Absence{
		Node: a.Node, Time: Millis(a.Left.Time-start, true), Trigger: a.Trigger, Detection: Millis(a.Detection()),
		Back: Millis(a.Away()), LastFrame: FrameOf(a.LastFrame), WillFrame: FrameOf(a.Will), BackFrame: FrameOf(a.Back),
	}
}

func (a Absence) String() string {
	back := "not back"
	if a.Back.Known() {
		back = fmt.Sprintf("back after %.3f ms", a.Back)
	}
	return fmt.Sprintf("%s left at %.3f s: trigger %s, detection %s ms, %s", a.Node, a.Time/1000, a.Trigger, a.Detection.Cell(3).Shown(), back)
}

// AbsenceSection lists departures.
func AbsenceSection(absences []Absence) Section {
	s := Section{Title: "Departures"}
	s.Table.Columns = []string{"node", "at s", "trigger", "detection ms", "back after ms", "last frame", "will frame", "back frame"}
	unheard := false
	for _, a := range absences {
		back, backFrame := a.Back.Cell(3), a.BackFrame.Cell(0)
		if !a.Back.Known() {
			back.Text, backFrame.Text = "not back", "-"
		}
		s.Table.Add(Text(a.Node), (a.Time / 1000).Cell(3), Text(a.Trigger), a.Detection.Cell(3), back, a.LastFrame.Cell(0), a.WillFrame.Cell(0), backFrame)
		unheard = unheard || !a.WillFrame.Known()
	}
	if unheard {
		s.Notes = []string{"Where no will frame is known, the connection ended but no subscriber was sent its will."}
	}
	return s
}

// AbsenceData gives one row per departure.
func AbsenceData(absences ...Absence) Table {
	t := Table{Columns: []string{"capture", "node", "time_ms", "trigger", "detection_ms", "back_after_ms", "last_frame", "will_frame", "back_frame"}}
	for _, a := range absences {
		t.Add(Text(a.Capture), Text(a.Node), a.Time.Cell(3), Text(a.Trigger), a.Detection.Cell(3), a.Back.Cell(3),
			a.LastFrame.Cell(0), a.WillFrame.Cell(0), a.BackFrame.Cell(0))
	}
	return t
}
