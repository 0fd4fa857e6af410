package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/willshark/willshark/internal/labdir"
)

// Trial is one outage of a lab run, from the cut to agreement.
type Trial struct {
	Trial   int      `json:"trial"`
	Capture string   `json:"capture,omitempty"`
	Cut     []string `json:"cut"`
	Switch  string   `json:"switch"`
	Leader  *string  `json:"leader"`
	// The outage lies within Margin of Time.
	Time     Figure  `json:"outage_ms"`
	Margin   Figure  `json:"margin_ms"`
	Frame    Figure  `json:"agreed_frame"`
	Outlived bool    `json:"outlived_switch"`
	Error    *string `json:"error"`

	spared bool // the leader kept its power
}

// NewTrials describes the trials of a run.
func NewTrials(run *labdir.Run, capture string) []Trial {
	outages := []Trial{}
	for _, t := range run.Trials {
		margin, agreed := (t.CutTo-t.CutFrom)/2, t.Frame != 0
		outages = append(outages, Trial{
			Trial: t.Number, Capture: capture, Cut: t.Cut, Switch: t.Switch, Leader: Name(t.Leader),
			Time: Millis(t.Agreed-t.CutFrom-margin, agreed), Margin: Millis(margin, agreed), Frame: If(t.Frame, agreed),
			Outlived: t.Outlived, Error: Name(t.Error), spared: t.Leader != "" && !slices.Contains(t.Cut, t.Previous),
		})
	}
	return outages
}

// WarmUps says that failovers from before a lab run's first trial are left out.
func WarmUps(n int) string {
	return fmt.Sprintf("Left out: %s from before the first trial. Name %s itself to see all.", Count(n, "failover"), labdir.CaptureFile)
}

// certainty says, for each kind of switch, what the margin covers and what it cannot.
var certainty = map[string]string{
	"manual":  "By hand, the cut lies between the prompt and the Enter key, so the margin is seconds unless frames narrow it.",
	"tasmota": "With a plug, the cut lies between the command and its reply. A mains adapter may feed the board for a second more, which the margin leaves out.",
	"uhubctl": "With uhubctl, the cut lies within the program's run. The board's capacitors last a little longer, which the margin leaves out.",
	"reset":   "With the reset pin, the cut lies within one call to the serial driver. A USB adapter may add a few milliseconds.",
	"command": "With a command, the cut is taken to lie within its run. If it returns before it acts, the outage is overstated.",
}

func (o *Trial) cells() []Cell {
	var leader string
	if o.Leader != nil {
		leader = *o.Leader
	}
	return []Cell{Int(o.Trial), Text(strings.Join(o.Cut, " ")), Text(o.Switch), Text(leader), o.Time.Cell(3), o.Margin.Cell(3), o.Frame.Cell(0)}
}

// TrialData is the outages for a spreadsheet.
func TrialData(outages []Trial) Table {
	t := Table{Columns: []string{"trial", "cut", "switch", "leader", "outage_ms", "margin_ms", "agreed_frame"}}
	for _, o := range outages {
		t.Add(o.cells()...)
	}
	return t
}

// TrialSection is the outages for people, with how certain each cut is.
func TrialSection(outages []Trial) Section {
	s := Section{Title: "Outages, from the cut to agreement", Table: TrialData(outages)}
	s.Table.Columns = []string{"trial", "cut", "switch", "leader", "outage ms", "± ms", "frame"}
	for i, o := range outages {
		trial := fmt.Sprintf("Trial %d", o.Trial)
		if o.Capture != "" {
			trial += " of " + o.Capture
			s.Table.Rows[i][0] = Text(fmt.Sprintf("%s %d", o.Capture, o.Trial))
		}
		if o.Error != nil {
			s.Notes = append(s.Notes, fmt.Sprintf("%s did not finish: %s.", trial, *o.Error))
		}
		if o.Outlived {
			s.Notes = append(s.Notes, trial+": the node still sent after its switch had answered, so the cut lies between its last frame and its will.")
		}
		if note := cmp.Or(certainty[o.Switch], "The cut lies between the call to the switch and its return."); o.Time.Known() && !slices.Contains(s.Notes, note) {
			s.Notes = append(s.Notes, note)
		}
	}
	if slices.ContainsFunc(outages, func(o Trial) bool { return o.spared }) {
		s.Notes = append(s.Notes, "Where the leader kept its power, the figure is the time until all knew of the loss.")
	}
	return s
}
