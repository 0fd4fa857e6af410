package main

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/dissector"
	"github.com/willshark/willshark/internal/scene"
)

func framesOf(t testing.TB, path string) (frames []capture.Frame) {
	t.Helper()
	src, err := capture.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	for {
		var f capture.Frame
		if err := src.Next(context.Background(), &f); err == io.EOF { //nolint:errorlint // Next promises io.EOF itself
			return frames
		} else if err != nil {
			t.Fatal(err)
		}
		f.Data, f.Interface = bytes.Clone(f.Data), 0
		frames = append(frames, f)
	}
}

func TestAnnotateKeepsFramesAndCutsKeepFigures(t *testing.T) {
	eachRecording(t, func(t *testing.T, path string, truth record) {
		out := filepath.Join(t.TempDir(), "out.pcapng")
		willshark(t, "annotate", path, "-o", out)
		if !slices.EqualFunc(framesOf(t, path), framesOf(t, out), func(a, b capture.Frame) bool {
			return a.Time == b.Time && a.Length == b.Length && a.Link == b.Link && bytes.Equal(a.Data, b.Data)
		}) {
			t.Error("the frames differ")
		}
		for i, want := range truth.Failovers {
			willshark(t, "annotate", path, "--failover", strconv.Itoa(i+1), "-o", out)
			got := parse[record](t, willshark(t, "failover", out, "--format", "json")).Failovers
			if len(got) != 1 {
				t.Fatalf("cut %d holds %d failovers", i+1, len(got))
			}
			if diff := cmp.Diff(want, got[0], cmpopts.SortSlices(func(a, b row) bool { return a.Node < b.Node }),
				cmpopts.EquateApprox(0, 0.0005), cmpopts.IgnoreFields(row{}, "WillFrame", "AnnounceFrame")); diff != "" {
				t.Errorf("cut %d: %s", i+1, diff)
			}
			if verdict := parse[struct{ Verdict string }](t, willshark(t, "replay", out, "--format", "json")).Verdict; truth.Expect.Verdict != "" && verdict != truth.Expect.Verdict {
				t.Errorf("cut %d: %s", i+1, verdict)
			}
		}
	})
}

// byFrame joins tab-separated rows that start with a frame number, as tshark joins a frame's messages.
func byFrame(rows string) map[string][]string {
	frames := map[string][]string{}
	for line := range strings.Lines(rows) {
		cells := strings.Split(strings.TrimRight(line, "\n"), "\t")
		if frames[cells[0]] == nil {
			frames[cells[0]] = make([]string, len(cells))
		}
		for i, cell := range cells[1:] {
			for value := range strings.SplitSeq(cell, ",") {
				if n, err := strconv.ParseFloat(value, 64); err == nil {
					value = strconv.FormatFloat(n, 'g', 12, 64)
				}
				if value != "" {
					frames[cells[0]][i] += value + " "
				}
			}
		}
	}
	return frames
}

func TestWiresharkAgreesThroughThePlugin(t *testing.T) {
	brokertest.Need(t, "tshark")
	s, nodes := scene.Fleet(3)
	s.PowerCut(nodes[0])
	nodes[1].Announce()
	nodes[1].Publish("token/2", string((&token.Message{Type: token.Join, Origin: 7, Hop: 1, Stamps: []token.Stamp{{Node: 7, Hop: 1}}}).Append(nil)))
	nodes[1].Publish("token/2", "TK\x01\x01 is cut short")
	nodes[1].Publish(scene.RegisterTopic, " ノード , 1e1\x00")
	nodes[1].Publish(scene.RegisterTopic, "no number,")
	nodes[1].PublishRetained(scene.AnnounceTopic, "")
	crafted := save(t, "crafted.pcapng", s.Pcapng())
	columns := []string{"-e", "frame.number"}
	for _, f := range dissector.Fields() {
		columns = append(columns, "-e", f.Name)
	}
	for _, input := range [][]string{
		{"testdata/arbiter/a_paper_1.pcap.zst"},
		{"testdata/arbiter/b_json_1.pcap.zst"},
		{"testdata/arbiter/c_terse_1.pcap.zst"},
		{"testdata/token/mobile-a/node-0-0.pcap.zst"},
		{"testdata/token/fragmented-b/node-0-0.pcap.zst"},
		{crafted, "--profile", "default"},
	} {
		t.Run(filepath.Base(input[0]), func(t *testing.T) {
			t.Parallel()
			folder := t.TempDir()
			file, plugin := filepath.Join(folder, "run.pcapng"), filepath.Join(folder, "willshark.lua")
			willshark(t, append([]string{"annotate", "-o", file}, input...)...)
			if err := os.WriteFile(plugin, []byte(willshark(t, append([]string{"dissector"}, input...)...)), 0o600); err != nil {
				t.Fatal(err)
			}
			tshark := func(args ...string) string {
				out, err := exec.Command("tshark", append([]string{"-X", "lua_script:" + plugin, "-r", file, "-T", "fields"}, args...)...).Output()
				if err != nil {
					t.Fatal(err)
				}
				return string(out)
			}
			// tshark does not dissect data that TCP sends again, and neither do we.
			ours := byFrame(willshark(t, slices.Concat([]string{"decode", file, "-Y", "token or arbiter"}, columns, input[1:])...))
			if diff := cmp.Diff(ours, byFrame(tshark(append([]string{"-Y", "token or arbiter or _ws.lua.error"}, columns...)...))); diff != "" || len(ours) == 0 {
				t.Errorf("%d frames: %.3000s", len(ours), diff)
			}
			if comments := tshark("-Y", "frame.comment", "-e", "frame.comment"); !strings.Contains(comments, "failover 1: ") && !strings.Contains(comments, "phase 1: ring 0 ") {
				t.Errorf("comments: %.300s", comments)
			}
		})
	}
}
