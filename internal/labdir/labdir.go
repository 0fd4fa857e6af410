// Package labdir is the stored format of a lab run's folder, which docs/lab.md describes.
// Every time in it counts from the Unix epoch on the host's clock, as the capture's do.
package labdir

import "time"

// Format is the version of the layout. It rises only if an older reader would misread it.
const Format = 1

// The files.
const (
	CaptureFile  = "capture.pcapng"
	ProfileFile  = "profile.toml" // only if the run was given one
	settingsFile = "lab.json"
	eventsFile   = "events.jsonl"
	resultsFile  = "results.json"
	serialFolder = "serial"
)

// Now reads the capture's clock.
func Now() time.Duration { return time.Duration(time.Now().UnixNano()) }

// Settings is how a run was set up. No password may go into it.
type Settings struct {
	Format    int               `json:"format"`
	Started   time.Duration     `json:"started_ns"`
	Scenario  string            `json:"scenario"`
	Trials    int               `json:"trials"`
	Broker    string            `json:"broker,omitempty"`
	Interface string            `json:"interface"`
	Nodes     []Node            `json:"nodes"`
	Other     map[string]string `json:"settings,omitempty"`
	Versions  map[string]string `json:"versions"`
}

// Node is one node, under the testbed's name.
type Node struct {
	Name  string `json:"name"`
	Power string `json:"power"` // the kind of switch
}

// Kind says what an Event records.
type Kind string

// The kinds. A reader passes over those that it does not know.
const (
	PowerOff   Kind = "power-off"
	PowerOn    Kind = "power-on"
	Identified Kind = "identified" // Node goes by the name Detail in the capture
	TrialBegan Kind = "trial-began"
	Recovered  Kind = "recovered" // Detail leads now
	TrialEnded Kind = "trial-ended"
	RunEnded   Kind = "run-ended" // Detail says why, if it failed
)

// Event is one line of the log. Trial is 0 while the run warms up.
type Event struct {
	Time time.Duration `json:"time_ns"`
	// Asked is when a switch was told to act; Time is when it had answered.
	Asked  time.Duration `json:"asked_ns,omitempty"`
	Kind   Kind          `json:"event"`
	Trial  int           `json:"trial,omitempty"`
	Node   string        `json:"node,omitempty"`
	Switch string        `json:"switch,omitempty"` // its kind; "reset" holds the reset pin and leaves the power on
	Frame  int           `json:"frame,omitempty"`
	Detail string        `json:"detail,omitempty"`
	Error  string        `json:"error,omitempty"` // the switch failed, so its state is unknown
}

// Line is one line of a serial log.
type Line struct {
	Time time.Duration
	Text string // the bytes as received, which need not be printable
}

// Trial is one result.
type Trial struct {
	Number int      `json:"trial"`
	Cut    []string `json:"cut"` // the testbed's names
	Switch string   `json:"switch"`
	// The cut of the first of them lies between CutFrom and CutTo.
	CutFrom time.Duration `json:"cut_from_ns"`
	CutTo   time.Duration `json:"cut_to_ns"`
	// Outlived is set if the node still sent after its switch had answered.
	Outlived bool `json:"outlived_switch,omitempty"`

	// Agreed is the frame with which the last survivor learnt the outcome; 0 if that never came.
	Agreed   time.Duration `json:"agreed_ns,omitempty"`
	Frame    int           `json:"agreed_frame,omitempty"`
	Previous string        `json:"leader_before,omitempty"`
	Leader   string        `json:"leader_after,omitempty"`
	Error    string        `json:"error,omitempty"`
}

type results struct {
	Trials []Trial `json:"trials"`
}
