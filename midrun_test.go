package main

import (
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/annotate"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
)

// Wherever a capture starts, from two seconds before a will, inference finds that failover with the same latencies.
func TestALateStartLosesNoFailover(t *testing.T) {
	eachRecording(t, func(t *testing.T, path string, truth record) {
		frames := framesOf(t, path)
		for _, want := range truth.Failovers {
			if len(want.Announcers) == 0 {
				continue // without an answer, nothing shows that the departed was the arbiter
			}
			will := frames[slices.MinFunc(want.Nodes, func(a, b row) int { return a.WillFrame - b.WillFrame }).WillFrame-1]
			for _, lead := range []time.Duration{2000, 3300, 5100, 7700} {
				from := slices.IndexFunc(frames, func(f capture.Frame) bool { return f.Time >= will.Time-lead*time.Millisecond })
				to := slices.IndexFunc(frames, func(f capture.Frame) bool { return f.Time > will.Time+3*time.Second })
				if to < 0 {
					to = len(frames)
				}
				found := measureSpan(t, path, annotate.Span{From: from + 1, To: to})
				i := slices.IndexFunc(found, func(f measure.Failover) bool { return f.Will.Time == will.Time })
				if len(found) == 1 && found[0].Assumed && len(found[0].Others) > 0 {
					continue // two left together, and either may have been the arbiter
				}
				if i < 0 || !slices.ContainsFunc(found[i].Nodes, func(n measure.Node) bool {
					return math.Abs(measure.Milliseconds(n.Latency)-*want.Nodes[0].Latency) < 0.001
				}) {
					t.Errorf("frames %d to %d: the failover at frame %d is not among %d found", from+1, to, will.Number, len(found))
				}
			}
		}
	})
}

// From frame 219 on, nothing shows that the second of two wills is the arbiter's.
func TestTwoWillsAfterALateStartGetACaution(t *testing.T) {
	for from, want := range map[int]bool{1: false, 219: true} {
		var pooled measure.Summary
		for _, f := range measureSpan(t, "testdata/arbiter/f_double_3.pcap.zst", annotate.Span{From: from, To: math.MaxInt}) {
			pooled.Add(&f)
		}
		if cautions := strings.Join(report.NewSummary(&pooled).Cautions, " "); strings.Contains(cautions, "which was the arbiter") != want {
			t.Errorf("from frame %d: %q", from, cautions)
		}
	}
}

func measureSpan(t *testing.T, path string, span annotate.Span) (found []measure.Failover) {
	src, err := capture.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	m := measure.NewFailovers(measure.Config{}, func(f measure.Failover) { found = append(found, f) })
	for e, err := range decode.Events(t.Context(), annotate.Window{Reader: src, Span: span}, decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		m.Observe(e)
	}
	m.Flush()
	return found
}
