package main

import (
	"encoding/binary"
	"io"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/annotate"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/internal/traffic"
	"github.com/willshark/willshark/internal/view"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/replay/elect"
)

// edit applies a script of six-byte steps: what to do, to which frame, and three arguments.
// It returns the numbers of the frames that it touched.
func edit(frames []capture.Frame, script []byte) ([]capture.Frame, map[int]bool) {
	frames, touched := slices.Clone(frames), map[int]bool{}
	for ; len(script) >= 6 && len(frames) > 1 && len(frames) < 4000; script = script[6:] {
		i, a, b, c := int(binary.BigEndian.Uint16(script[1:]))%len(frames), int(script[3]), script[4], int(script[5])
		f, run := &frames[i], frames[i:min(len(frames), i+1+a)]
		touched[i+1] = true
		switch script[0] % 8 {
		case 0:
			frames = slices.Delete(frames, i, i+len(run))
		case 1:
			frames = slices.Insert(frames, min(len(frames), i+int(b)*c), slices.Clone(run)...)
		case 2:
			other := &frames[(i+a)%len(frames)]
			f.Data, f.Length, other.Data, other.Length = other.Data, other.Length, f.Data, f.Length
		case 3:
			for j := i; j < len(frames); j++ {
				frames[j].Time = max(0, frames[j].Time+time.Duration(int8(b))<<(c%56))
			}
		case 4:
			f.Data = f.Data[:min(len(f.Data), a)]
		case 5:
			size := min(a, len(script)-6)
			f.Data = slices.Concat(f.Data[:min(len(f.Data), c)], script[6:6+size], f.Data[min(len(f.Data), c+size):])
			f.Length, script = max(f.Length, len(f.Data)), script[size:]
		default:
			if f.Data = slices.Clone(f.Data); len(f.Data) > 0 {
				f.Data[len(f.Data)-1-a%len(f.Data)] ^= b
			}
		}
	}
	return frames, touched
}

// FuzzAnalysers damages the recordings of both protocols, and gives them to every analyser and view.
func FuzzAnalysers(f *testing.F) {
	paths, _ := filepath.Glob("testdata/arbiter/[cf]_*.pcap.zst")
	var recordings [][]capture.Frame
	for i, path := range append(paths, "testdata/arbiter/b_json_1.pcap.zst", "testdata/token/arp-stall", "testdata/token/faulty-a",
		"testdata/token/fig1-chen-welch-a", "testdata/token/fragmented-b/node-0-0.pcap.zst", "testdata/token/mobile-a/node-0-0.pcap.zst") {
		frames := framesOf(f, path)
		recordings = append(recordings, frames[:min(len(frames), 1200)])
		f.Add(uint8(i), []byte{byte(i), 1, 9, 3, 0x81, 30, 6, 0, 200, 2, 1, 0, byte(i / 3), 0, 90, 20, 7, 7})
	}
	f.Fuzz(func(t *testing.T, which uint8, script []byte) {
		frames, touched := edit(recordings[int(which)%len(recordings)], script)
		notes, counted, all := annotate.New(elect.Paper, 0), traffic.New(), view.NewColumns(field.All()...)
		absences := measure.NewAbsences(func(a measure.Absence) { report.NewAbsence(&a, 0) })
		failovers := measure.NewFailovers(measure.Config{}, func(f measure.Failover) {
			for _, n := range f.Nodes {
				var spent time.Duration
				for _, w := range n.Waits {
					spent += w.To - w.From
				}
				if n.Latency < 0 || spent != n.Latency {
					t.Errorf("waits of %v in a latency of %v", spent, n.Latency)
				}
			}
		})
		tokens := measure.NewTokens(func(p measure.Phase) { report.PhaseData(report.NewPhase(&p, 0)) })
		rows := view.Rows{Keep: func(e *decode.Event) bool { return touched[e.Frame.Number] }, Emit: func(e *decode.Event) {
			e = field.HideSecrets(e)
			all.AppendJSON(new(view.Trees).Append(new(view.Lines).Append(nil, e), e), e)
		}}
		for e, err := range decode.Events(t.Context(), (&scene.Scene{Frames: frames}).Source(), decode.Config{Patient: true}) {
			if err != nil {
				t.Fatal(err)
			}
			for _, observe := range []func(*decode.Event){notes.Observe, counted.Observe, absences.Observe, failovers.Observe, tokens.Observe, rows.Observe} {
				observe(e)
			}
		}
		for _, flush := range []func(){notes.Flush, counted.Flush, absences.Flush, failovers.Flush, tokens.Flush, rows.Flush} {
			flush()
		}
		// JSON refuses a figure that is not a number.
		out, stats, ring := report.NewPrinter(io.Discard, report.AsJSON), report.NewTraffic(counted, 0), report.NewTokens(new(tokens.Summary()))
		stats.Values(out)
		ring.Values(out)
		if err := out.Close(); err != nil {
			t.Error(err)
		}
	})
}
