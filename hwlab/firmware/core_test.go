// Package firmware_test builds the C in the folders below, and holds it to the Go reference.
package firmware_test

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/replay/elect"
)

const (
	warnings   = "-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Werror"
	sanitizers = "-g -fsanitize=address,undefined -fno-sanitize-recover=all"
	coreFiles  = "arbiter/elect.c arbiter/elect_name.c arbiter/elect_wire.c"
	// The core has no heap to leak, and the leak checker cannot run in every container.
	noLeakCheck = "detect_leaks=0"
)

var codec, _ = arbiter.NewCodec(arbiter.Default())

// workshop is a copy of the sources. Reading them here tells go test's cache when they change.
type workshop struct {
	*testing.T
	dir string
}

func newWorkshop(t *testing.T) workshop {
	w := workshop{t, t.TempDir()}
	for _, folder := range []string{"arbiter", "host"} {
		if err := os.CopyFS(filepath.Join(w.dir, folder), os.DirFS(folder)); err != nil {
			t.Fatal(err)
		}
	}
	return w
}

func (w workshop) run(tool string, args ...string) string {
	cmd := exec.Command(brokertest.Need(w, tool), strings.Fields(strings.Join(args, " "))...)
	cmd.Dir = w.dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		w.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

// core is the C core behind host/script.c, with the methods of the Go reference.
type core struct {
	t   *testing.T
	in  io.Writer
	out *bufio.Reader

	name     string
	offset   uint32 // of the board's clock
	phase    elect.Phase
	arbiter  string
	deadline time.Duration // -1 if none
}

func buildCore(t *testing.T) *core {
	w := newWorkshop(t)
	w.run("gcc", "-std=c99", warnings, sanitizers, "-Iarbiter -o script host/script.c", coreFiles)
	cmd := exec.Command(filepath.Join(w.dir, "script"))
	cmd.Env, cmd.Stderr = append(os.Environ(), "ASAN_OPTIONS="+noLeakCheck), os.Stderr
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		in.Close()
		if err := cmd.Wait(); err != nil {
			t.Error(err)
		}
	})
	return &core{t: t, in: in, out: bufio.NewReader(out)}
}

func (c *core) ask(format string, args ...any) []string {
	fmt.Fprintf(c.in, format+"\n", args...)
	answer, err := c.out.ReadString('\n')
	if err != nil {
		c.t.Fatalf("the core died on: "+format, args...)
	}
	return strings.Split(strings.TrimSuffix(answer, "\n"), "\t")
}

// switchOn starts a node whose clock wraps after wrapAfter.
func (c *core) switchOn(t *testing.T, config elect.Config, wrapAfter time.Duration) *core {
	c.t, c.name, c.offset = t, config.Name, -uint32(wrapAfter.Microseconds())
	c.ask("node %s %d %d", config.Name, bit(config.Rules == elect.Hardened), config.RegisterEvery.Milliseconds())
	return c
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}

func number(field string) int64 {
	n, _ := strconv.ParseInt(field, 10, 64)
	return n
}

// Step passes messages both ways as topics and payloads, through the Go codec at this end.
func (c *core) Step(now time.Duration, in elect.Input, out []elect.Output) []elect.Output {
	topic, payload := "-", []byte(nil)
	if in.Message.Kind == arbiter.Probe {
		in.Message.Node = c.name
	}
	if in.Kind == elect.Delivered {
		topic, payload = codec.Append(nil, in.Message, fmt.Sprint(in.Serial))
	}
	fields := c.ask("step %d %d %d %s x%x", uint32(now.Microseconds())+c.offset, in.Kind, bit(in.Retained), topic, payload)
	c.phase, c.arbiter, c.deadline = []elect.Phase{elect.Startup, elect.Application, elect.Selection}[number(fields[0])], fields[1], -1
	if wait := number(fields[2]); wait >= 0 {
		c.deadline = now + time.Duration(wait)*time.Microsecond
	}
	for f := fields[3:]; len(f) > 0; f = f[4:] {
		o := elect.Output{Message: codec.Parse(f[0], f[1]), Retain: f[2] == "1", Rule: elect.Rule(f[3])}
		if o.Message.Kind == arbiter.Probe {
			o.Serial = uint32(number(f[1]))
		}
		out = append(out, o)
	}
	return out
}

func (c *core) Deadline() (time.Duration, bool) { return c.deadline, c.deadline >= 0 }
func (c *core) Phase() elect.Phase              { return c.phase }
func (c *core) Arbiter() string                 { return c.arbiter }
