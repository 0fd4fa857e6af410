package diagnose_test

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/measure/diagnose"
)

var secureBroker, webServer = netip.MustParseAddrPort("192.0.2.1:8883"), netip.MustParseAddrPort("192.0.2.2:443")

func diagnosed(t *testing.T, s *scene.Scene, profile *arbiter.Profile) []diagnose.Group {
	t.Helper()
	var groups diagnose.Groups
	d := diagnose.New(func(f diagnose.Finding) { groups.Add(f) })
	d.Explain(records[s])
	for e, err := range decode.Events(context.Background(), s.Source(), decode.Config{Profile: profile}) {
		if err != nil {
			t.Fatal(err)
		}
		d.Observe(e)
	}
	d.Flush()
	return groups.All()
}

func find(groups []diagnose.Group, code string) *diagnose.Group {
	if i := slices.IndexFunc(groups, func(g diagnose.Group) bool { return g.Code == code }); i >= 0 {
		return &groups[i]
	}
	return nil
}

func TestEveryCodeIsRaisedAndNearlyMissed(t *testing.T) {
	for _, fault := range diagnose.Catalogue() {
		t.Run(fault.Code, func(t *testing.T) {
			build := faults[fault.Code]
			if build == nil {
				t.Fatal("no scene")
			}
			s := build(true)
			groups := diagnosed(t, s, new(arbiter.Default()))
			g := find(groups, fault.Code)
			if g == nil {
				t.Fatalf("not among %+v", groups)
			}
			if g.Fault != fault || g.Frames[0] < 1 || slices.Max(g.Frames) > s.Last() || !strings.HasSuffix(g.Message, ".") {
				t.Errorf("got %+v", g)
			}
			for _, other := range groups {
				if other.Severity == diagnose.Error && other.Code != fault.Code {
					t.Errorf("also raises %+v", other)
				}
			}
			for _, g := range diagnosed(t, build(false), new(arbiter.Default())) {
				if g.Code == fault.Code || g.Severity == diagnose.Error {
					t.Errorf("the near miss raises %+v", g)
				}
			}
		})
	}
}

func TestManualListsEveryCode(t *testing.T) {
	manual, err := os.ReadFile("../../docs/diagnose.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, f := range diagnose.Catalogue() {
		if row := fmt.Sprintf("| `%s` | %s |", f.Code, f.Severity); !strings.Contains(string(manual), row) {
			t.Errorf("no row %s", row)
		}
	}
}

func TestElectionFaultsCarryTheRTTTable(t *testing.T) {
	g := find(diagnosed(t, faults["wrong-winner"](true), nil), "wrong-winner")
	if g == nil || len(g.RTTs) != 3 || g.RTTs[0].Node != "192.0.2.12" || g.Node != "192.0.2.13" {
		t.Errorf("got %+v", g)
	}
}

func TestRepeatsAreGroupedWithinBounds(t *testing.T) {
	s := scene.New()
	for i := range 300 {
		o := device(fmt.Sprint("lamp-", i))
		o.Host, o.RTT = 11, ms
		c := s.Join(o)
		c.Up(scene.ACK, []byte{0x0a, 0})
		ping(s, c, 3)
	}
	groups, total := diagnosed(t, s, nil), 0
	for _, g := range groups {
		total += g.Count
	}
	if last := groups[len(groups)-1]; len(groups) != 21 || total != 300 || len(last.Repeats) != 100 || len(last.Nodes) != 100 {
		t.Errorf("%d groups of %d findings, the last %+v", len(groups), total, last)
	}
}

// Each story ends in one finding of the code, with this severity, or in none.
func TestCircumstances(t *testing.T) {
	refuse := func(s *scene.Scene) {
		c := s.Dial(device("lamp"))
		c.Up(scene.SYN, nil)
		c.Down(scene.RST|scene.ACK, nil)
		s.Wait(time.Second)
	}
	for _, tc := range []struct {
		story, code string
		want        diagnose.Severity
		play        func(*scene.Scene)
	}{
		{"the broker starts late", "broker-not-listening", diagnose.Warning, func(s *scene.Scene) {
			refuse(s)
			s.Join(device("lamp"))
		}},
		{"a library falls back to an older version", "connection-refused", diagnose.Note, func(s *scene.Scene) {
			s.Dial(device("lamp")).Connect().Receive(&mqtt.Packet{Type: mqtt.CONNACK, Reason: 1})
			s.Join(device("lamp"))
		}},
		{"the broker closes instead of answering", "connection-refused", diagnose.Error, func(s *scene.Scene) {
			s.Dial(device("lamp")).Connect().Down(scene.FIN|scene.ACK, nil)
		}},
		{"the capture missed a DISCONNECT", "will-missing", "", func(s *scene.Scene) {
			monitor, c := s.Join(scene.Options{ID: "monitor", Filters: []string{"#"}}), s.Join(device("lamp"))
			s.Unseen(func() { c.Send(&mqtt.Packet{Type: mqtt.DISCONNECT}) })
			c.Up(scene.FIN|scene.ACK, nil)
			c.Down(scene.FIN|scene.ACK, nil)
			ping(s, monitor, 12)
		}},
		{"two clients behind one address share an id", "duplicate-client-id", diagnose.Error, func(s *scene.Scene) {
			o := scene.Options{ID: "shared", Host: 11}
			old := s.Join(o)
			for range 3 {
				s.Wait(2 * time.Second)
				next := s.Dial(o).Connect()
				old.Expire()
				old.Ack()
				old = next.Accept()
			}
		}},
		{"a status will outlives its owner's return", "retained-will", diagnose.Warning, func(s *scene.Scene) {
			s.Relay("status/lamp", "offline", true)
			c := s.Join(device("lamp"))
			ping(s, c, 3)
			s.Join(scene.Options{ID: "monitor", Filters: []string{"#"}})
			ping(s, c, 1)
		}},
	} {
		s := scene.New()
		tc.play(s)
		var got diagnose.Severity
		if g := find(diagnosed(t, s, nil), tc.code); g != nil {
			got = g.Severity
		}
		if got != tc.want {
			t.Errorf("%s: %s is %q, want %q", tc.story, tc.code, got, tc.want)
		}
	}
}

func load(t *testing.T, path string) (frames []capture.Frame) {
	t.Helper()
	src, err := capture.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	for {
		var f capture.Frame
		if err := src.Next(context.Background(), &f); errors.Is(err, io.EOF) {
			return frames
		} else if err != nil {
			t.Fatal(err)
		}
		f.Data = bytes.Clone(f.Data)
		frames = append(frames, f)
	}
}

func TestHeldProbesDecideAnElection(t *testing.T) {
	groups := diagnosed(t, &scene.Scene{Frames: load(t, "../../testdata/arbiter/a_paper_1.pcap.zst")}, nil)
	if !slices.ContainsFunc(groups, func(g diagnose.Group) bool {
		return g.Code == "nagle-skews-rtt" && slices.Contains(g.Nodes, "192.0.2.14") && len(g.RTTs) > 0
	}) {
		t.Errorf("the worst link's win is not among %+v", groups)
	}
}

// However badly a recording was captured, it shows no error but those that it really holds.
func TestPoorCapturesRaiseNoFalseError(t *testing.T) {
	spoilers := map[string]func(*rand.Rand, []capture.Frame) []capture.Frame{
		"lossy": func(r *rand.Rand, frames []capture.Frame) []capture.Frame {
			rate := r.Float64() * 0.3
			return slices.DeleteFunc(frames, func(capture.Frame) bool { return r.Float64() < rate })
		},
		"with a hole": func(r *rand.Rand, frames []capture.Frame) []capture.Frame {
			from := r.IntN(len(frames))
			return slices.Delete(frames, from, min(len(frames), from+r.IntN(200)))
		},
		"begun late":  func(r *rand.Rand, frames []capture.Frame) []capture.Frame { return frames[r.IntN(len(frames)):] },
		"ended early": func(r *rand.Rand, frames []capture.Frame) []capture.Frame { return frames[:r.IntN(len(frames))] },
		"of one node": func(r *rand.Rand, frames []capture.Frame) []capture.Frame {
			address := []byte{192, 0, 2, byte(11 + r.IntN(4))}
			return slices.DeleteFunc(frames, func(f capture.Frame) bool { return !bytes.Contains(f.Data[:min(len(f.Data), 44)], address) })
		},
		"doubled": func(_ *rand.Rand, frames []capture.Frame) (both []capture.Frame) {
			for _, f := range frames {
				both = append(both, f)
				f.Interface++
				both = append(both, f)
			}
			return both
		},
	}
	paths, _ := filepath.Glob("../../testdata/arbiter/*.pcap.zst")
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	for _, path := range paths {
		var truth struct{ Expect struct{ Findings []string } }
		text, err := os.ReadFile(strings.TrimSuffix(path, ".pcap.zst") + ".truth.json")
		if err = errors.Join(err, json.Unmarshal(text, &truth)); err != nil {
			t.Fatal(err)
		}
		frames := load(t, path)
		for name, spoil := range spoilers {
			for seed := range uint64(6) {
				s := &scene.Scene{Frames: spoil(rand.New(rand.NewPCG(seed, 1)), slices.Clone(frames))}
				for _, g := range diagnosed(t, s, nil) {
					if g.Severity == diagnose.Error && !slices.Contains(truth.Expect.Findings, g.Code) {
						t.Errorf("%s %s, seed %d: %s %v: %s", filepath.Base(path), name, seed, g.Code, g.Frames, g.Message)
					}
				}
			}
		}
	}
}
