package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/measure"
)

// Failover is a measure.Failover as it is reported.
type Failover struct {
	Number       int             `json:"number"`
	Capture      string          `json:"capture,omitempty"`
	Time         Figure          `json:"time_ms"`
	Departed     string          `json:"departed"`
	Assumed      bool            `json:"arbiter_assumed"`
	AlsoDeparted []string        `json:"also_departed"`
	Trigger      decode.Trigger  `json:"trigger"`
	Detection    Figure          `json:"detection_ms"`
	LastFrame    Figure          `json:"last_frame"`
	WillFrame    int             `json:"first_will_frame"`
	Elected      *string         `json:"elected"`
	Announcers   []string        `json:"announcers"`
	Outcome      measure.Outcome `json:"outcome"`
	Nodes        []Node          `json:"nodes"`

	measured *measure.Failover
}

// Node is one row of a failover.
type Node struct {
	Node           string       `json:"node"`
	Role           measure.Role `json:"role"`
	WillFrame      Figure       `json:"will_frame"`
	AnnounceFrame  Figure       `json:"announce_frame"`
	Latency        Figure       `json:"latency_ms"`
	Packets        Figure       `json:"packets"`
	Messages       Figure       `json:"mqtt_messages"`
	Waiting        Figure       `json:"waiting_ms"`
	Nagle          Figure       `json:"nagle_ms"`
	NodeNagle      Figure       `json:"node_nagle_ms"`
	Retransmission Figure       `json:"retransmission_ms"`
	WillHeld       Figure       `json:"will_held_ms"`
	SameSegment    bool         `json:"same_segment"`
	Frames         []int        `json:"frames"`
}

// NewFailover numbers a failover of a capture that began at start.
func NewFailover(f *measure.Failover, number int, start time.Duration) Failover {
	out := Failover{
		Number: number, Time: Millis(f.Will.Time-start, true), Departed: f.Node, Assumed: f.Assumed, Trigger: f.Trigger,
		Detection: Millis(f.Detection()), LastFrame: FrameOf(f.LastFrame), WillFrame: f.Will.Frame, Elected: Name(f.Elected()),
		Outcome: f.Outcome, AlsoDeparted: []string{}, Announcers: []string{}, Nodes: []Node{}, measured: f,
	}
	for _, d := range f.Others {
		out.AlsoDeparted = append(out.AlsoDeparted, d.Node)
	}
	for _, a := range f.Announcements {
		out.Announcers = append(out.Announcers, a.Node)
	}
	for _, n := range f.Nodes {
		row := Node{
			Node: n.Name, Role: n.Role, WillFrame: FrameOf(n.Will), AnnounceFrame: FrameOf(n.Announce),
			Latency: Millis(n.Latency, n.Timed), Packets: If(n.Packets, n.Counted), Messages: If(n.Messages, n.Counted),
			Waiting:   Millis(n.Spent(measure.Announcer)+n.Spent(measure.Broker), n.Timed),
			Nagle:     Millis(n.Spent(measure.BrokerNagle)+n.Spent(measure.NodeNagle), n.Timed),
			NodeNagle: Millis(n.Spent(measure.NodeNagle), n.Timed), Retransmission: Millis(n.Spent(measure.Retransmission), n.Timed),
			WillHeld: Millis(n.WillHeld, n.Timed), SameSegment: n.SameSegment(), Frames: []int{},
		}
		for _, frame := range n.Frames {
			if frame.Frame != n.Will.Frame {
				row.Frames = append(row.Frames, frame.Frame)
			}
		}
		out.Nodes = append(out.Nodes, row)
	}
	return out
}

// Result says in a few words how it ended.
func (f *Failover) Result() string {
	switch f.Outcome {
	case measure.Resolved:
		return *f.Elected + " elected"
	case measure.Split:
		return "SPLIT between " + strings.Join(f.Announcers, " and ")
	case measure.Stalled:
		return "STALLED, nobody announced"
	}
	return "INCOMPLETE, the capture does not show its end"
}

// Section describes the failover. Columns for where the time went appear when TCP took some of it.
func (f *Failover) Section() Section {
	s := Section{Title: fmt.Sprintf("Failover %d at %.3f s: %s left, %s", f.Number, f.Time/1000, f.Departed, f.Result())}
	if f.Capture != "" {
		s.Title += " (" + f.Capture + ")"
	}
	detection := fmt.Sprintf("detection unknown (will in frame %d)", f.WillFrame)
	if f.Detection.Known() {
		detection = fmt.Sprintf("detected after %.3f ms (frames %.0f to %d)", f.Detection, f.LastFrame, f.WillFrame)
	}
	s.Lines = []string{fmt.Sprintf("trigger %s, %s", f.Trigger, detection)}
	if len(f.AlsoDeparted) > 0 {
		s.Lines = append(s.Lines, "also left: "+strings.Join(f.AlsoDeparted, ", "))
	}
	if f.Assumed {
		s.Lines = append(s.Lines, "no arbiter was known; it is taken for one because an announcement answered its will")
	}
	delayed := slices.ContainsFunc(f.Nodes, func(n Node) bool { return n.Nagle > 0 || n.Retransmission > 0 })
	s.Table.Repeated = true
	s.Table.Columns = []string{"node", "role", "latency ms", "packets", "MQTT", "will frame", "announce frame"}
	if delayed {
		s.Table.Columns = slices.Insert(s.Table.Columns, 3, "= waiting", "+ Nagle", "+ resent")
	}
	for _, n := range f.Nodes {
		row := []Cell{Text(n.Node), Text(n.Role), n.Latency.Cell(3), n.Packets.Cell(0), n.Messages.Cell(0), n.WillFrame.Cell(0), n.AnnounceFrame.Cell(0)}
		if delayed {
			row = slices.Insert(row, 3, n.Waiting.Cell(3), n.Nagle.Cell(3), n.Retransmission.Cell(3))
		}
		s.Table.Add(row...)
		switch {
		case n.SameSegment && n.WillHeld > 0:
			s.Notes = append(s.Notes, fmt.Sprintf("%s: will and announcement in one segment, after Nagle held the will for %.3f ms", n.Node, n.WillHeld))
		case n.SameSegment:
			s.Notes = append(s.Notes, n.Node+": will and announcement in one segment")
		case n.AnnounceFrame.Known() && !(n.Latency.Known() && n.Packets.Known()):
			s.Notes = append(s.Notes, n.Node+": the capture lacks frames or times that this row needs")
		}
	}
	if len(f.Nodes) == 0 {
		s.Notes = append(s.Notes, "no live node received the will")
	}
	return s
}

// Frames lists the frames behind each row.
func (f *Failover) Frames() Section {
	t := Table{Repeated: true, Columns: []string{"node", "frame", "after ms", "count", "direction", "carries"}}
	for _, n := range f.measured.Nodes {
		for i, frame := range n.Frames {
			direction := "to broker"
			if frame.FromBroker {
				direction = "to node"
			}
			t.Add(Text(n.Name), Int(frame.Frame), Millis(frame.Time-n.Will.Time, true).Cell(3), Int(i), Text(direction), Text(Carries(frame)))
		}
	}
	return Section{Table: t}
}

// Carries says what a frame holds.
func Carries(f measure.Frame) string {
	switch {
	case len(f.Messages) > 0:
		return strings.Join(f.Messages, ", ")
	case f.TCP.Retransmission:
		return "retransmission"
	case f.Size > 0:
		return "part of a message"
	case f.TCP.Flags&decode.RST != 0:
		return "RST"
	case f.TCP.Flags&decode.FIN != 0:
		return "FIN"
	}
	return "ACK"
}

// FailoverColumns heads the CSV form.
var FailoverColumns = []string{
	"failover", "capture", "departed", "trigger", "detection_ms", "outcome", "elected", "node", "role", "latency_ms", "packets",
	"mqtt_messages", "will_frame", "announce_frame", "waiting_ms", "nagle_ms", "retransmission_ms", "same_segment", "frames",
}

// Data gives one row per node, or one without a node if none survived.
func (f *Failover) Data() Table {
	t := Table{Columns: FailoverColumns}
	head := []Cell{Int(f.Number), Text(f.Capture), Text(f.Departed), Text(f.Trigger), f.Detection.Cell(3), Text(f.Outcome), Text(f.measured.Elected())}
	for _, n := range f.Nodes {
		t.Add(append(slices.Clone(head), Text(n.Node), Text(n.Role), n.Latency.Cell(3), n.Packets.Cell(0), n.Messages.Cell(0),
			n.WillFrame.Cell(0), n.AnnounceFrame.Cell(0), n.Waiting.Cell(3), n.Nagle.Cell(3), n.Retransmission.Cell(3),
			Text(fmt.Sprint(n.SameSegment)), Text(Numbers(n.Frames)))...)
	}
	if len(f.Nodes) == 0 {
		t.Add(append(head, make([]Cell, len(t.Columns)-len(head))...)...)
	}
	return t
}
