// Package timeline puts a lab run's power events, serial logs and packets in one order.
package timeline

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/measure/diagnose"
)

// maxPerKind bounds each kind by itself, so that chatter cannot crowd out a crash.
const maxPerKind = 100_000

// Kind is what an Entry tells of.
type Kind string

// The kinds.
const (
	Trial      Kind = "trial"
	PowerOff   Kind = "power-off"
	PowerOn    Kind = "power-on"
	Recovered  Kind = "recovered"
	Boot       Kind = "boot"
	Crash      Kind = "crash"
	Serial     Kind = "serial" // any line of a log
	Connect    Kind = "connect"
	Disconnect Kind = "disconnect"
	Will       Kind = "will"
	Announce   Kind = "announce"
	Packet     Kind = "packet" // any other MQTT packet
)

// Entry is one thing that happened. Its text may hold any bytes.
type Entry struct {
	Time  time.Duration // since the Unix epoch
	Kind  Kind
	Node  string // by the testbed's name if it has one; "" for the whole run
	Text  string
	Frame int // 0 unless the capture shows it
}

// Detail asks for the two kinds that are left out by default.
type Detail struct{ Serial, Packets bool }

// Timeline is a lab run in order of time. Load it, have it Observe the capture, and take its Entries.
type Timeline struct {
	Nodes []string // the testbed's
	// Start is the time of the capture's first frame, from which every report counts.
	Start time.Duration
	// Stops is what the power events and the logs give to diagnose.Diagnoser.Explain.
	Stops []diagnose.Stop

	detail  Detail
	warn    func(string)
	names   map[string]string // the testbed's, by the capture's
	entries []Entry
	counts  map[Kind]int
}

// Load reads all of a lab folder but its capture. What cannot be read or kept is told to warn.
func Load(path string, detail Detail, warn func(string)) (*Timeline, error) {
	run, err := labdir.Open(path)
	if err != nil {
		return nil, err
	}
	t := &Timeline{Start: run.Settings.Started, detail: detail, warn: warn, names: map[string]string{}, counts: map[Kind]int{}}
	for _, e := range run.Events {
		t.event(e, run.WireName)
	}
	for _, n := range run.Settings.Nodes {
		wire := run.WireName(n.Name)
		t.Nodes, t.names[wire] = append(t.Nodes, n.Name), n.Name
		if err := t.log(run, n.Name, wire); err != nil {
			return nil, err
		}
	}
	for _, problem := range run.Problems {
		warn(problem)
	}
	return t, nil
}

// add reports whether there was room.
func (t *Timeline) add(e Entry) bool {
	switch t.counts[e.Kind]++; {
	case t.counts[e.Kind] <= maxPerKind:
		t.entries = append(t.entries, e)
		return true
	case t.counts[e.Kind] == maxPerKind+1:
		t.warn(fmt.Sprintf("only the first %d entries of the kind %s are kept", maxPerKind, e.Kind))
	}
	return false
}

// Observe takes the capture's next event.
func (t *Timeline) Observe(e *decode.Event) {
	if e.Now.Frame != 0 {
		t.Start = e.Start
	}
	if e.Kind != decode.MQTT {
		return
	}
	entry := Entry{Time: e.Frame.Time, Node: e.Conn.Name(), Frame: e.Frame.Number}
	switch d, p := e.Departure, e.Packet; {
	case d != nil && e.FromBroker && d.Will == e.Mark():
		entry.Kind, entry.Node, entry.Text = Will, d.Node, "trigger: "+string(d.Trigger)
	case e.Arbiter.Kind == arbiter.Announce && !e.FromBroker:
		entry.Kind, entry.Text = Announce, e.Arbiter.Node+" is the arbiter"
	case p.Type == mqtt.CONNECT:
		entry.Kind, entry.Text = Connect, "from "+e.Conn.Client.String()
	case p.Type == mqtt.DISCONNECT:
		entry.Kind = Disconnect
	case !t.detail.Packets:
		return
	default:
		verb := "sends"
		if e.FromBroker {
			verb = "is sent"
		}
		if entry.Kind, entry.Text = Packet, fmt.Sprint(verb, " ", p.Type); p.Type == mqtt.PUBLISH {
			entry.Text += fmt.Sprintf(" %.80s %.40s", p.Topic, p.Payload)
		}
	}
	entry.Node = cmp.Or(t.names[entry.Node], entry.Node)
	t.add(entry)
}

// Entries returns all so far, in order of time. At one time, a frame comes before what the run made of it.
func (t *Timeline) Entries() []Entry {
	rank := map[Kind]int{Recovered: 1}
	slices.SortStableFunc(t.entries, func(a, b Entry) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(rank[a.Kind], rank[b.Kind]))
	})
	return t.entries
}
