package index

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/internal/view"
)

func fill(t *testing.T, x *Index, src capture.Source, also func(*decode.Event)) {
	t.Helper()
	t.Cleanup(x.Close)
	w := x.Writer(false, func(text string) { t.Error(text) })
	for e, err := range decode.Events(t.Context(), src, decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		if also(e); !w.Observe(e) {
			break
		}
	}
	w.Flush()
	w.End(nil)
}

// A field that reads something new of an event fails here until record stores it.
func checkRows(t *testing.T, src capture.Source) {
	everything := view.NewColumns(field.All()...)
	describe := func(e *decode.Event) string {
		return view.ColourOf(e) + string(everything.AppendJSON(nil, e))
	}
	var want []string
	rows := view.Rows{Keep: func(*decode.Event) bool { return true }, Emit: func(e *decode.Event) {
		want = append(want, describe(field.HideSecrets(e)))
	}}
	x := New(0)
	fill(t, x, src, rows.Observe)
	if rows.Flush(); x.Status().End != len(want) || len(want) == 0 {
		t.Fatalf("%d rows, want %d", x.Status().End, len(want))
	}
	r := x.Reader()
	for row := len(want) - 1; row >= 0; row-- {
		if got := describe(r.Row(row)); got != want[row] {
			t.Fatalf("row %d is\n%s\nbut at its moment was\n%s", row, got, want[row])
		}
	}
}

func TestRowsKeepEveryFieldOfTheirMoment(t *testing.T) {
	for _, name := range []string{
		"arbiter/a_any_1.pcap.zst", "arbiter/b_midrun_1.pcap.zst", "arbiter/f_loss_1.pcap.zst", "arbiter/f_dupid_1.pcap.zst", "token/faulty-a",
	} {
		t.Run(name, func(t *testing.T) {
			src, err := capture.Open(filepath.Join("../../../testdata", name))
			if err != nil {
				t.Fatal(err)
			}
			defer src.Close()
			checkRows(t, src)
		})
	}
	t.Run("gaps, faults and a long message", func(t *testing.T) {
		s, nodes := scene.Fleet(2)
		s.Unseen(func() { nodes[0].Publish("lost", "1") })
		nodes[0].Publish("behind/a/gap", "2")
		nodes[1].Publish("long", strings.Repeat("x", 40_000))
		nodes[1].Up(decode.ACK, []byte{0x30, 0x01, 0xff})
		s.Run(3)
		checkRows(t, s.Source())
	})
	t.Run("a topic alias", func(t *testing.T) {
		s, o := scene.New(), scene.Node(11)
		o.Version = mqtt.V5
		c := s.Join(o)
		for _, topic := range []string{"aliased", ""} {
			p := scene.Message(topic, "1")
			p.Properties = p.Properties.Append(mqtt.Property{ID: mqtt.TopicAlias, Number: 1})
			c.Send(p)
		}
		checkRows(t, s.Source())
	})
}

func chatter(messages int) *scene.Scene {
	s, nodes := scene.Fleet(3)
	s.PowerCut(nodes[0])
	for i := range messages {
		s.Wait(time.Millisecond)
		nodes[1].Publish("count", fmt.Sprint(i))
	}
	return s
}

func TestLimitDropsTheOldestRowsAndTheirMarks(t *testing.T) {
	const limit = 160 << 10
	s := chatter(20_000)
	whole, x := New(0), New(limit)
	fill(t, whole, s.Source(), func(*decode.Event) {})
	fill(t, x, s.Source(), func(*decode.Event) {})
	var size int64
	for _, f := range x.files {
		info, _ := f.Stat()
		size += info.Size()
	}
	status, r := x.Status(), x.Reader()
	if size > limit || size < limit/2 || status.First == 0 || status.End != whole.Status().End {
		t.Fatalf("%d bytes hold %+v", size, status)
	}
	if r.Row(status.First-1) != nil || r.Row(status.First).Frame.Number != status.FirstFrame || r.Row(status.End-1).Frame.Number != s.Last() {
		t.Errorf("the rows do not run from frame %d to %d", status.FirstFrame, s.Last())
	}
	before, _, _ := whole.Nearest(Finding, status.FirstFrame, false)
	if kept, _, _ := x.Nearest(Finding, status.FirstFrame, false); len(before) == 0 || len(kept) > 0 {
		t.Errorf("of the early marks %v, %v are kept", before, kept)
	}
}

func TestAFloodOfOneFindingHidesNoOther(t *testing.T) {
	x := New(0)
	var warnings []string
	w := x.Writer(false, func(text string) { warnings = append(warnings, text) })
	for frame := range maxMarks + 5 {
		w.mark(Mark{Kind: Finding, Frame: 1 + frame, code: "common"})
	}
	w.mark(Mark{Kind: Finding, Frame: 2 * maxMarks, code: "rare"})
	if found, _, total := x.Nearest(Finding, maxMarks, true); total != maxMarks+1 || found[0].code != "rare" || len(warnings) != 1 {
		t.Errorf("found %v of %d, with warnings %q", found, total, warnings)
	}
}

func TestAWarmUpTakesNoNumber(t *testing.T) {
	s, n := scene.Fleet(4)
	s.PowerCut(n[0])
	n[1].Announce()
	s.Run(2)
	began := s.Now
	s.PowerCut(n[1])
	n[2].Announce()
	x := New(0)
	t.Cleanup(x.Close)
	w := x.Writer(false, nil)
	w.WarmingUp = func(at time.Duration) bool { return at < began }
	for e, err := range decode.Events(t.Context(), s.Source(), decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		w.Observe(e)
	}
	w.Flush()
	frame := 0
	for _, want := range []string{"Before the first trial: 192.0.2.11 left", "Failover 1 at"} {
		found, _, _ := x.Nearest(Failover, frame, true)
		if len(found) == 0 || !strings.HasPrefix(found[0].Title, want) {
			t.Fatalf("found %v, want %q", found, want)
		}
		frame = found[0].Frame
	}
}

func TestRowsSoFarOutliveAFailedWrite(t *testing.T) {
	src := chatter(2000).Source()
	x := New(0)
	missing := filepath.Join(t.TempDir(), "missing")
	fill(t, x, src, func(e *decode.Event) {
		if e.Kind == decode.Profiled {
			t.Setenv("TMPDIR", missing)
			t.Setenv("TMP", missing)
		}
	})
	if s := x.Status(); s.Err == nil || !strings.Contains(s.Err.Error(), "TMPDIR") || x.Reader().Row(s.End-1) == nil {
		t.Errorf("%+v", s)
	}
}
