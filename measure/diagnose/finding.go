package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/measure"
)

// Finding is one occurrence of a fault. Its text may hold any bytes that the network sent.
type Finding struct {
	Fault
	At      decode.Mark // where it shows
	Frames  []int       // those that prove it, in order, At among them
	Node    string      // whom it befell, or ""
	Message string      // one sentence
	// RTTs is the table of that moment, for a fault of the election.
	RTTs []measure.Registration
	// Log is the proof from beside the capture, for a fault that rests on a Stop.
	Log []LogLine

	subject string // findings of one fault and subject are repeats
}

const (
	maxSubjects = 20 // per code; later ones share a group
	maxListed   = 100
)

// Group is a finding and its repeats.
type Group struct {
	Finding          // the first
	Count   int      // with the first
	Nodes   []string // the first 100 that it befell
	Repeats []int    // the frames at which the next 100 show
	Last    decode.Mark
}

// Groups folds repeats, in bounded memory. The zero value is empty.
type Groups struct {
	byFault map[Fault]map[string]*Group
	all     []*Group
}

// Add takes a finding, and returns its group so far.
func (gs *Groups) Add(f Finding) Group {
	if gs.byFault == nil {
		gs.byFault = map[Fault]map[string]*Group{}
	}
	if gs.byFault[f.Fault] == nil {
		gs.byFault[f.Fault] = map[string]*Group{}
	}
	subjects := gs.byFault[f.Fault]
	if subjects[f.subject] == nil && len(subjects) >= maxSubjects {
		f.subject = ""
	}
	g := subjects[f.subject]
	if g == nil {
		g = &Group{Finding: f}
		subjects[f.subject], gs.all = g, append(gs.all, g)
	} else if len(g.Repeats) < maxListed {
		g.Repeats = append(g.Repeats, f.At.Frame)
	}
	if g.Count++; f.At.Frame >= g.Last.Frame {
		g.Last = f.At
	}
	if f.Node != "" && len(g.Nodes) < maxListed && !slices.Contains(g.Nodes, f.Node) {
		g.Nodes = append(g.Nodes, f.Node)
	}
	return *g
}

// All returns the groups, the gravest first and then in the capture's order.
func (gs *Groups) All() []Group {
	all := make([]Group, len(gs.all))
	for i, g := range gs.all {
		all[i] = *g
	}
	slices.SortStableFunc(all, func(a, b Group) int {
		return cmp.Or(a.Severity.Compare(b.Severity), cmp.Compare(a.At.Frame, b.At.Frame))
	})
	return all
}

// finding begins a finding about a node. Its repeats are those about the same node.
func (f Fault) finding(node, message string, at decode.Mark, proof ...decode.Mark) Finding {
	frames := []int{at.Frame}
	for _, m := range proof[:min(len(proof), maxListed)] {
		if m.Frame != 0 {
			frames = append(frames, m.Frame)
		}
	}
	slices.Sort(frames)
	return Finding{Fault: f, At: at, Frames: slices.Compact(frames), Node: node, Message: message, subject: node}
}

// about groups a finding by something other than its node.
func (f Finding) about(subject string) Finding {
	f.subject = subject
	return f
}

func (f Finding) with(rtts []measure.Registration) Finding {
	f.RTTs = rtts
	return f
}

// span words a length of time.
func span(d time.Duration) string {
	if d.Abs() < time.Second {
		return fmt.Sprintf("%.4g ms", float64(d.Round(10*time.Microsecond))/1e6)
	}
	return strings.TrimSuffix(fmt.Sprintf("%.1f", d.Seconds()), ".0") + " s"
}

// list words a few names.
func list(names []string) string {
	const most = 5
	switch n := len(names); {
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most-1], ", "), n-most+1)
	case n > 1:
		return strings.Join(names[:n-1], ", ") + " and " + names[n-1]
	}
	return strings.Join(names, "")
}
