package annotate

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"slices"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
)

// Failover is where a failover lies in its capture.
type Failover struct {
	claim, will, end int    // frames; claim is the departed's last announcement, or 0
	figures          string // all that is reported of it, but for frame numbers
}

func (n *Notes) locate(measured *measure.Failover, f *report.Failover) Failover {
	out := Failover{will: f.WillFrame, end: measured.End.Frame}
	for _, c := range n.claims {
		// The cut must also hold the departed's last frame, and a round of registrations.
		if c.node == f.Departed && c.frame <= cmp.Or(measured.LastFrame, measured.Will).Frame {
			out.claim = c.frame
		}
	}
	figures := fmt.Append(nil, f.Departed, f.Trigger, f.Detection, f.Outcome, f.Announcers)
	for _, row := range f.Nodes {
		figures = fmt.Appendln(figures, row.Node, row.Role, row.Latency, row.Packets, row.Messages)
	}
	out.figures = string(figures)
	return out
}

// Span is a range of frames, both ends included.
type Span struct{ From, To int }

// Everything is the Span of a whole capture.
var Everything = Span{1, math.MaxInt}

// Cuts returns the spans that may hold failover i as a trace of its own, shortest first.
func (n *Notes) Cuts(i int) []Span {
	f := n.Failovers[i]
	span := Span{1, f.end}
	if i+1 < len(n.Failovers) {
		span.To = min(span.To, n.Failovers[i+1].will-1)
	}
	if i == 0 && n.warmUps == 0 || f.claim == 0 {
		return []Span{span}
	}
	return []Span{{f.claim, span.To}, span}
}

// Shows reports whether cut, the notes of a span, end with failover i and give it the same figures and violations.
func (n *Notes) Shows(cut *Notes, i int, span Span) bool {
	blamed := func(notes *Notes, from, to int) (nodes []string) {
		for _, v := range notes.Violations {
			if v.At.Frame >= from && v.At.Frame <= to {
				nodes = append(nodes, v.Node+v.Rule)
			}
		}
		return nodes
	}
	f, last := n.Failovers[i], len(cut.Failovers)-1
	return last >= 0 && cut.Failovers[last].figures == f.figures &&
		slices.Equal(blamed(n, f.will, span.To), blamed(cut, cut.Failovers[last].will, math.MaxInt))
}

// Window is the frames of a Span, numbered from 1.
type Window struct {
	*capture.Reader
	Span
}

// Next implements capture.Source.
func (w Window) Next(ctx context.Context, f *capture.Frame) error {
	for {
		if err := w.Reader.Next(ctx, f); err != nil {
			return err
		}
		if f.Number > w.To {
			return io.EOF
		}
		if f.Number >= w.From {
			f.Number -= w.From - 1
			return nil
		}
	}
}
