package firmware_test

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/cli"
)

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"willshark": func() { os.Exit(cli.Main()) }})
}

func TestSketchCompilesForTheBoardAgainstStandIns(t *testing.T) {
	w := newWorkshop(t)
	if err := os.Rename(filepath.Join(w.dir, "arbiter/settings.example.h"), filepath.Join(w.dir, "arbiter/settings.h")); err != nil {
		t.Fatal(err)
	}
	w.run("xtensa-lx106-elf-g++", "-std=c++17 -Os -mlongcalls -ffreestanding -fno-exceptions -fno-rtti -Wstack-usage=1024", warnings, "-Ihost -c -x c++ arbiter/arbiter.ino")
}

// buildSketch returns the sketch as a program for this machine.
func buildSketch(t *testing.T) string {
	w := newWorkshop(t)
	w.run("gcc", "-std=c99 -c", warnings, sanitizers, coreFiles)
	w.run("g++", "-std=c++17", warnings, sanitizers, "-Iarbiter -Ihost -o node host/host.cpp host/PubSubClient.cpp elect.o elect_name.o elect_wire.o")
	return filepath.Join(w.dir, "node")
}

func TestSketchOnTheHost(t *testing.T) {
	sketch := buildSketch(t)
	t.Setenv("ASAN_OPTIONS", noLeakCheck)
	// The subtests mostly wait, so they run at once whatever -parallel says.
	var all sync.WaitGroup
	all.Go(func() { t.Run("a retained announcement", func(t *testing.T) { retainedAnnouncement(t, sketch) }) })
	for _, rules := range []string{"paper", "hardened"} {
		all.Go(func() { t.Run("a virtual run, "+rules, func(t *testing.T) { virtualRun(t, sketch, rules) }) })
	}
	all.Wait()
}

// Only a node that sees the retain flag gives up an arbiter that is long dead.
func retainedAnnouncement(t *testing.T, sketch string) {
	broker := brokertest.Start(t).Address
	publish := exec.Command(brokertest.Need(t, "mosquitto_pub"), "-h", broker.Addr().String(), "-p", fmt.Sprint(broker.Port()), "-q", "1", "-r", "-t", "arbitration/arbiter", "-m", "ghost")
	if out, err := publish.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	node := exec.CommandContext(ctx, sketch, broker.String(), "", "hardened", "15")
	out, _ := node.StdoutPipe()
	if err := node.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cancel(); _ = node.Wait() }) // it is killed
	printed, want := "", regexp.MustCompile(`(?s)arbiter is ghost.*arbiter is esp-[0-9a-f]{6}\n`)
	for lines := bufio.NewScanner(out); !want.MatchString(printed); printed += lines.Text() + "\n" {
		if !lines.Scan() {
			t.Fatalf("the sketch printed:\n%s", printed)
		}
	}
}

// The sketch is the two fastest of three nodes, so one of them succeeds the other.
func virtualRun(t *testing.T, sketch, rules string) {
	brokertest.Start(t).Stop() // skips without mosquitto
	dir := filepath.Join(t.TempDir(), "run")
	willshark := func(args ...string) []byte {
		var stderr strings.Builder
		cmd := exec.Command("willshark", args...)
		cmd.Stderr = &stderr
		out, err := cmd.Output()
		if err != nil && (runtime.GOOS != "linux" || strings.Contains(stderr.String(), "setcap")) {
			t.Skip("cannot capture here:", &stderr)
		} else if err != nil {
			t.Fatalf("%v: %v\n%s%s", args, err, out, &stderr)
		}
		return out
	}
	program := `"` + sketch + `" {broker} {name} {rules} 2`
	willshark("lab", "run", "--virtual", "--nodes", "3", "--trials", "1", "--link-delay", "20ms", "--rules", rules, "--program", program, "--program", program, "--out", dir)
	var found struct {
		Verdict   string
		Failovers []struct{ Elected, Outcome string }
		Findings  []struct {
			Code  string
			Count int
		}
	}
	for _, command := range [][]string{{"replay", "--rules", rules}, {"failover"}, {"diagnose"}} {
		if err := json.Unmarshal(willshark(append(command, "--format", "json", dir)...), &found); err != nil {
			t.Fatal(err)
		}
	}
	won, cuts := 0, 0
	for _, f := range found.Failovers {
		won += bit(f.Outcome == "resolved" && f.Elected != "node3")
	}
	for _, f := range found.Findings {
		cuts += f.Count * bit(f.Code == "will-from-power-cut")
	}
	if found.Verdict != "conforms" || won == 0 || cuts == 0 {
		t.Errorf("got %+v", found)
	}
}
