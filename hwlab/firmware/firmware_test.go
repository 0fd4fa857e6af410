package firmware_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/transcript"
	"github.com/willshark/willshark/replay/elect"
)

// The limits in elect.h.
const maxName, maxNodes = 47, 64

func TestCoreBuildsForTheBoardWithoutAHeap(t *testing.T) {
	w := newWorkshop(t)
	w.run("xtensa-lx106-elf-gcc", "-std=c99 -Os -mlongcalls -ffreestanding -Wvla -Wstack-usage=256", warnings, "-nostdlib -r -o core.o", coreFiles)
	symbols := w.run("xtensa-lx106-elf-nm", "core.o")
	if !strings.Contains(symbols, " T elect_step") {
		t.Fatalf("the object lacks the core:\n%s", symbols)
	}
	// The compiler itself calls these, to copy structs and for arithmetic.
	harmless := regexp.MustCompile(`^(memcpy|memset|__u?(div|mod|mul)[sd]i3)$`)
	for _, needed := range regexp.MustCompile(` U (\S+)`).FindAllStringSubmatch(symbols, -1) {
		if !harmless.MatchString(needed[1]) {
			t.Errorf("the core needs %s", needed[1])
		}
	}
	t.Log(w.run("xtensa-lx106-elf-size", "core.o"))
}

func TestCore(t *testing.T) {
	c := buildCore(t)
	t.Run("transcripts", func(t *testing.T) {
		transcript.Play(t, "../../testdata/elect", func(t *testing.T, config elect.Config) transcript.Node {
			return c.switchOn(t, config, 1105*time.Millisecond) // between a probe and its echo
		})
	})
	t.Run("random inputs", func(t *testing.T) { randomInputs(t, c) })
	t.Run("random payloads", func(t *testing.T) { randomPayloads(t, c) })
	t.Run("a full table", func(t *testing.T) { fullTable(t, c) })
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func state(n transcript.Node, out []elect.Output) string {
	deadline, ok := n.Deadline()
	if !ok {
		deadline = 0
	}
	return fmt.Sprintf("%s %q, wake %v at %v, %+v", n.Phase(), n.Arbiter(), ok, deadline, out)
}

func randomInput(r *rand.Rand, names []string, serial uint32) elect.Input {
	if r.IntN(5) == 0 {
		return elect.Input{Kind: pick(r, elect.Tick, elect.Tick, elect.Tick, elect.Connected, elect.Connected, elect.Connected, elect.Disconnected, elect.Leaving)}
	}
	m := arbiter.Message{Kind: pick(r, arbiter.Probe, arbiter.Register, arbiter.Register, arbiter.Register, arbiter.Will, arbiter.Will, arbiter.Announce), Node: pick(r, names...)}
	if m.Kind == arbiter.Register {
		m.RTT = pick(r, 0, 8*time.Millisecond, 8*time.Millisecond, 8*time.Millisecond+1, time.Duration(r.IntN(2e7)))
	}
	return elect.Input{Kind: elect.Delivered, Message: m, Retained: r.IntN(4) == 0, Serial: serial - pick[uint32](r, 0, 0, 1, 7, 8)}
}

func randomInputs(t *testing.T, c *core) {
	rules := map[elect.Rule]bool{}
	for seed := range uint64(200) {
		r := rand.New(rand.NewPCG(seed, 0))
		names := make([]string, 3)
		for i := range names {
			names[i] = pick(r, "a", "ab", "0-board", "10.0.0.9", "10.0.0.10", "9.255.0.1", "10.0.0.09", "10.0.0.256", "10.0.0", "10.0.0.1.2", "x,1", strings.Repeat("n", maxName))
		}
		config := elect.Config{Name: names[0], Rules: pick(r, elect.Paper, elect.Hardened, elect.Hardened), RegisterEvery: pick(r, 0, 300*time.Millisecond, 5*time.Second)}
		reference := elect.New(config)
		c.switchOn(t, config, time.Duration(r.IntN(20000))*time.Millisecond)
		var now time.Duration
		var serial uint32
		for step := range 150 {
			if deadline, ok := reference.Deadline(); ok && r.IntN(4) == 0 {
				now = max(now, deadline-pick(r, 0, time.Microsecond))
			} else if now += time.Duration(r.IntN(pick(r, 1, 20_000, 1_000_000))) * time.Microsecond; r.IntN(100) == 0 {
				now += 71 * time.Minute // nearly a turn of the clock
			}
			in := randomInput(r, names, serial)
			out := reference.Step(now, in, nil)
			if got, want := state(c, c.Step(now, in, nil)), state(reference, out); got != want {
				t.Fatalf("seed %d, step %d, %+v at %v:\n C: %s\nGo: %s", seed, step, in, now, got, want)
			}
			for _, o := range out {
				rules[o.Rule], serial = true, max(serial, o.Serial)
			}
		}
	}
	for _, rule := range []elect.Rule{elect.Measure, elect.LowestAnnounces, elect.ListenFirst, elect.SelectAgain, elect.GreetNewcomer, elect.WillBeforeLeaving} {
		if !rules[rule] {
			t.Errorf("no input reached %s", rule)
		}
	}
}

func randomPayloads(t *testing.T, c *core) {
	c.switchOn(t, elect.Config{Name: "a"}, 0)
	r := rand.New(rand.NewPCG(1, 0))
	beyondLimits := regexp.MustCompile(`[eE][+-]?\d{4}|[eE]\+?[2-9]\d\d`)
	registrations := 0
	for range 20000 {
		payload := pick(r, "", "a,", "b, ")
		for range r.IntN(6) {
			payload += pick(r, "0", "1", "25", "999999999999", ".", ".", "e", "E", "-", "+", ",", " ", "a", "\x00", "\r\n", "%s", "é",
				string([]byte{byte(r.Uint32())}), strings.Repeat("7", pick(r, 40, maxName, maxName+1, 300)))
		}
		topic := pick(r, "arbitration/register", "arbitration/register", "arbitration/will", "arbitration/arbiter", "arbitration/wil", "arbitration/wills", "arbitration/rtt/a")
		fields, want := c.ask("parse %s x%x", topic, payload), codec.Parse(topic, payload)
		got := arbiter.Message{Kind: []arbiter.Kind{arbiter.None, arbiter.Will, arbiter.Register, arbiter.Announce, arbiter.Probe}[number(fields[0])]}
		if got.Kind != arbiter.None {
			got.Node, got.RTT = fields[1], time.Duration(number(fields[2]))
		}
		if want.Kind == arbiter.Probe || beyondLimits.MatchString(payload) {
			continue
		}
		if want.Kind == arbiter.Clear || len(want.Node) > maxName || strings.ContainsFunc(want.Node, func(r rune) bool { return r > '~' }) {
			want = arbiter.Message{}
		}
		// Go goes through a float, so it may round the last digit the other way.
		if off := math.Abs(float64(got.RTT) - float64(want.RTT)); got.Kind != want.Kind || got.Node != want.Node || off > 1+1e-15*math.Abs(float64(want.RTT)) {
			t.Fatalf("%s %q: C reads %+v, Go %+v", topic, payload, got, want)
		}
		registrations += bit(got.Kind == arbiter.Register)
	}
	if registrations < 300 {
		t.Errorf("only %d payloads were registrations", registrations)
	}
	for _, probe := range [][3]string{{"a", "4294967295", "4"}, {"a", "4294967297", "0"}, {"a", "1x", "0"}, {"ab", "1", "0"}, {"", "1", "0"}} {
		if kind := c.ask("parse arbitration/rtt/%s x%x", probe[0], probe[1])[0]; kind != probe[2] {
			t.Errorf("probe %q has kind %s", probe, kind)
		}
	}
}

func fullTable(t *testing.T, c *core) {
	c.switchOn(t, elect.Config{Name: "0"}, 0).Step(0, elect.Input{Kind: elect.Connected}, nil)
	deliver := func(kind arbiter.Kind, node int, rtt time.Duration) []elect.Output {
		return c.Step(0, elect.Input{Kind: elect.Delivered, Message: arbiter.Message{Kind: kind, Node: fmt.Sprint(node), RTT: rtt}}, nil)
	}
	for node := range 3 * maxNodes {
		deliver(arbiter.Register, node, time.Duration(bit(node < maxNodes)*(node+1)))
	}
	deliver(arbiter.Announce, 1, 0)
	if out := deliver(arbiter.Will, 1, 0); len(out) != 1 {
		t.Errorf("the fastest of the first %d nodes published %v", maxNodes, out)
	}
}
