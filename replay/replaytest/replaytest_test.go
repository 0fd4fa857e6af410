package replaytest_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/elect"
	"github.com/willshark/willshark/replay/replaytest"
)

const recordings = "../../testdata/arbiter/"

// spy collects a test's failures.
type spy struct {
	testing.TB
	said strings.Builder
}

func (s *spy) Errorf(format string, args ...any) { fmt.Fprintf(&s.said, format+"\n", args...) }
func (s *spy) Fatalf(format string, args ...any) { s.Errorf(format, args...); runtime.Goexit() }
func (s *spy) Fatal(args ...any)                 { s.Fatalf("%s", fmt.Sprint(args...)) }

func failures(t *testing.T, path string, options replaytest.Options) string {
	s, done := &spy{TB: t}, make(chan struct{})
	go func() {
		defer close(done)
		replaytest.Trace(s, path, options)
	}()
	<-done
	return s.said.String()
}

func copyOf(t *testing.T, name, to string) string {
	t.Helper()
	b, err := os.ReadFile(recordings + name)
	if err != nil {
		t.Fatal(err)
	}
	write(t, filepath.Join(to, name), string(b))
	return filepath.Join(to, name)
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

func TestOurRecordings(t *testing.T) {
	paths, _ := filepath.Glob(recordings + "*.pcap.zst")
	if len(paths) == 0 {
		t.Fatal("no recordings")
	}
	guilty := map[string]string{"f_fresh_1": "192.0.2.13", "f_nobody_1": "192.0.2.12", "f_wrong_1": "192.0.2.14"}
	for _, path := range paths {
		name := strings.TrimSuffix(filepath.Base(path), ".pcap.zst")
		t.Run(name, func(t *testing.T) {
			if guilty[name] == "" {
				replaytest.Trace(t, path, replaytest.Options{})
			} else if v := replaytest.Trace(t, path, replaytest.Options{Want: replay.Violates}).Violations; len(v) != 1 || v[0].Node != guilty[name] {
				t.Errorf("%+v, want %s blamed", v, guilty[name])
			}
			// The reference itself conforms on any inputs.
			for _, rules := range []elect.Rules{elect.Paper, elect.Hardened} {
				reference := func(name string) replay.Elector { return elect.New(elect.Config{Name: name, Rules: rules}) }
				if said := failures(t, path, replaytest.Options{Config: replay.Config{Rules: rules, Elector: reference}}); said != "" && !strings.Contains(name, "midrun") {
					t.Errorf("%s: %s", rules, said)
				}
			}
		})
	}
}

func TestOurTokenRecordings(t *testing.T) {
	replaytest.Trace(t, "../../testdata/token/faulty-a", replaytest.Options{Want: replay.Violates})
	replaytest.Trace(t, "../../testdata/token/fig1-nishikawa-a", replaytest.Options{Golden: true})
}

// broken is the reference with its inputs or outputs tampered with.
type broken struct {
	*elect.Node
	name   string
	kept   map[string]time.Duration
	before func(*elect.Input)
	after  func(b *broken, in elect.Input, out []elect.Output) []elect.Output
}

func (b *broken) Step(now time.Duration, in elect.Input, out []elect.Output) []elect.Output {
	if b.before != nil {
		b.before(&in)
	}
	if out = b.Node.Step(now, in, out); b.after != nil {
		out = b.after(b, in, out)
	}
	return out
}

func TestBrokenImplementationsAreCaught(t *testing.T) {
	for name, c := range map[string]struct {
		fault broken
		want  string
	}{
		"inverted comparison": {broken{before: func(in *elect.Input) { in.Message.RTT = time.Hour - in.Message.RTT }}, "wins with"},
		"keeps the departed": {broken{after: func(b *broken, in elect.Input, out []elect.Output) []elect.Output {
			if m := in.Message; m.Kind == arbiter.Register {
				b.kept[m.Node] = m.RTT
			} else if m.Kind == arbiter.Will && b.kept[m.Node] < b.kept[b.name] {
				return nil
			}
			return out
		}}, "none by frame"},
		"announces as a follower": {broken{after: func(b *broken, in elect.Input, out []elect.Output) []elect.Output {
			if in.Message.Kind == arbiter.Register && b.Phase() == elect.Application {
				out = append(out, elect.Output{Message: arbiter.Message{Kind: arbiter.Announce, Node: b.name}})
			}
			return out
		}}, "select-on-will"},
		"never announces": {broken{after: func(*broken, elect.Input, []elect.Output) []elect.Output { return nil }}, "none by frame"},
	} {
		elector := func(name string) replay.Elector {
			b := c.fault
			b.Node, b.name, b.kept = elect.New(elect.Config{Name: name}), name, map[string]time.Duration{}
			return &b
		}
		if said := failures(t, recordings+"a_paper_1.pcap.zst", replaytest.Options{Config: replay.Config{Elector: elector}}); !strings.Contains(said, c.want) {
			t.Errorf("%s: want %q in:\n%s", name, c.want, said)
		}
	}
}

func TestWhatFails(t *testing.T) {
	for _, c := range []struct {
		trace   string
		options replaytest.Options
		want    string
	}{
		{"f_wrong_1.pcap.zst", replaytest.Options{}, `frame 457: "192.0.2.14" violates lowest-announces`},
		{"a_paper_1.pcap.zst", replaytest.Options{MaxLatency: 50 * time.Millisecond}, "is 220.215ms, above 50ms"},
		{"a_paper_1.pcap.zst", replaytest.Options{MaxDetection: time.Second}, "the detection of"},
		{"f_follower_1.pcap.zst", replaytest.Options{MaxLatency: time.Hour}, "no failover"},
		{"f_tie_1.pcap.zst", replaytest.Options{MaxLatency: time.Hour}, "is split"},
		{"a_paper_1.pcap.zst", replaytest.Options{Profile: &arbiter.Profile{}}, `"inconclusive"`},
		{"missing.pcap", replaytest.Options{}, "missing.pcap"},
	} {
		if said := failures(t, recordings+c.trace, c.options); !strings.Contains(said, c.want) {
			t.Errorf("%s: want %q in:\n%s", c.trace, c.want, said)
		}
	}
}

func TestGoldenTranscripts(t *testing.T) {
	folder := t.TempDir()
	path, golden := copyOf(t, "f_loss_1.pcap.zst", folder), replaytest.Options{Golden: true}
	t.Setenv("REPLAYTEST_UPDATE", "")
	if said := failures(t, path, golden); !strings.Contains(said, "REPLAYTEST_UPDATE=1") {
		t.Errorf("without the file: %s", said)
	}
	t.Setenv("REPLAYTEST_UPDATE", "1")
	replaytest.Dir(t, folder, golden)
	t.Setenv("REPLAYTEST_UPDATE", "")
	b, err := os.ReadFile(path + ".golden")
	if err != nil {
		t.Fatal(err)
	}
	text := string(b)
	for stored, want := range map[string]string{
		"\ufeff# a note\r\n" + strings.ReplaceAll(text, "\n", " \r\n"): "",
		strings.Replace(text, "gets will", "gets well", 1):             "the run differs",
		text + "999 x gets will y [selection]\n":                       "(the end)",
		text[:strings.LastIndex(text[:len(text)-1], "\n")]:             "past its end",
	} {
		write(t, path+".golden", stored)
		if said := failures(t, path, golden); !strings.Contains(said, want) || want == "" && said != "" {
			t.Errorf("want %q in %q", want, said)
		}
	}
}
