// Package transcript plays the scripts in testdata/elect to an implementation
// of the election. Their README gives the format.
package transcript

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay/elect"
)

// Node is what a script is played to.
type Node interface {
	Step(now time.Duration, in elect.Input, out []elect.Output) []elect.Output
	Deadline() (time.Duration, bool)
	Phase() elect.Phase
	Arbiter() string
}

// Play runs each script in a folder as a subtest.
func Play(t *testing.T, folder string, start func(*testing.T, elect.Config) Node) {
	paths, _ := filepath.Glob(filepath.Join(folder, "*.txt"))
	if len(paths) == 0 {
		t.Fatalf("%s holds no script", folder)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			script, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			var node Node
			measuring := false
			for i, line := range strings.Split(string(script), "\n") {
				step, want, _ := strings.Cut(line, "=>")
				switch words := strings.Fields(step); {
				case len(words) == 0 || words[0] == "#":
				case words[0] == "node":
					node, measuring = start(t, elect.Config{Name: words[1], Rules: elect.Rules(words[2])}), len(words) > 3
				default:
					out := node.Step(millis(t, words[0]), input(t, words[1:]), nil)
					if got := describe(node, out, measuring); got != strings.TrimSpace(want) {
						t.Errorf("%s:%d: %s=> %s\nwant%s", path, i+1, step, got, want)
					}
				}
			}
		})
	}
}

func millis(t *testing.T, word string) time.Duration {
	d, err := time.ParseDuration(word + "ms")
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func input(t *testing.T, words []string) elect.Input {
	if kind, ok := map[string]elect.InputKind{
		"tick": elect.Tick, "connected": elect.Connected, "disconnected": elect.Disconnected, "leaving": elect.Leaving,
	}[words[0]]; ok {
		return elect.Input{Kind: kind}
	}
	in := elect.Input{Kind: elect.Delivered, Message: arbiter.Message{Node: words[1]}, Retained: words[len(words)-1] == "retained"}
	switch words[0] {
	case "echo":
		serial, _ := strconv.ParseUint(words[1], 10, 32)
		in.Message, in.Serial = arbiter.Message{Kind: arbiter.Probe}, uint32(serial)
	case "register":
		in.Message.Kind, in.Message.RTT = arbiter.Register, millis(t, words[2])
	case "will":
		in.Message.Kind = arbiter.Will
	case "announce":
		in.Message.Kind = arbiter.Announce
	default:
		t.Fatalf("unknown input %q", words[0])
	}
	return in
}

func describe(node Node, out []elect.Output, measuring bool) string {
	parts := []string{strings.TrimSpace(string(node.Phase()) + " " + node.Arbiter())}
	for _, o := range out {
		switch m := o.Message; {
		case o.Rule != elect.Measure:
			parts = append(parts, fmt.Sprintf("%s (%s)", m.Kind, o.Rule))
		case measuring && m.Kind == arbiter.Probe:
			parts = append(parts, fmt.Sprint("probe ", o.Serial))
		case measuring:
			parts = append(parts, fmt.Sprint("register ", float64(m.RTT)/1e6))
		}
	}
	if at, ok := node.Deadline(); ok && measuring {
		parts = append(parts, fmt.Sprint("wake at ", at.Milliseconds()))
	}
	return strings.Join(parts, "; ")
}
