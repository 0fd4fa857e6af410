package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/mosquitto"
)

// virtualRun is a `lab run --virtual` under way.
type virtualRun struct {
	*testing.T
	cmd      *exec.Cmd
	dir, log string
}

// startVirtual runs the bench as nobody, if it is asked to and the test is root.
func startVirtual(t *testing.T, unprivileged bool, args ...string) *virtualRun {
	t.Helper()
	home, err := os.MkdirTemp("", "willshark-virtual-") // only its owner may enter t.TempDir
	check := func() {
		if err != nil {
			t.Fatal(err)
		}
	}
	check()
	t.Cleanup(func() { os.RemoveAll(home) })
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute)
	t.Cleanup(cancel)
	r := &virtualRun{T: t, dir: filepath.Join(home, "run"), log: filepath.Join(home, "log")}
	r.cmd = exec.CommandContext(ctx, "willshark", append([]string{"lab", "run", "--virtual", "--out", r.dir}, args...)...)
	if unprivileged && os.Geteuid() == 0 {
		err = exec.Command(brokertest.Need(t, "cp"), r.cmd.Path, home).Run()
		check()
		err = os.Chmod(home, 0o777)
		check()
		r.cmd.Path, r.cmd.Dir, r.cmd.Env = filepath.Join(home, "willshark"), home, append(os.Environ(), "TMPDIR="+home)
		r.cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
	}
	log, err := os.Create(r.log)
	check()
	defer log.Close()
	r.cmd.Stdout, r.cmd.Stderr = log, log
	err = r.cmd.Start()
	check()
	return r
}

// said returns the output so far, and skips the test if this system cannot run the bench.
func (r *virtualRun) said() string {
	text, _ := os.ReadFile(r.log)
	if s := string(text); strings.Contains(s, "no network namespaces") || strings.Contains(s, "setcap") {
		r.Skip(s)
	}
	return string(text)
}

func (r *virtualRun) eventually(what string, holds func() bool) {
	r.Helper()
	for limit := time.Now().Add(time.Minute); !holds(); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(limit) {
			r.Fatalf("waited for %s:\n%s", what, r.said())
		}
	}
}

func (r *virtualRun) awaitCut() {
	r.Helper()
	r.eventually("the first cut", func() bool { return strings.Contains(r.said(), "cutting") })
}

func (r *virtualRun) finish(code int) *labdir.Run {
	r.Helper()
	_ = r.cmd.Wait()
	if said := r.said(); r.cmd.ProcessState.ExitCode() != code {
		r.Fatalf("%v, want exit %d:\n%s", r.cmd.ProcessState, code, said)
	}
	lab, err := labdir.Open(r.dir)
	if err != nil {
		r.Fatal(err)
	}
	if lab.Settings.Other["bench"] != "virtual" || !lab.Ended() {
		r.Errorf("the folder is not that of a whole virtual run: %+v", lab)
	}
	return lab
}

func (r *virtualRun) analyse(into any, args ...string) {
	r.Helper()
	if err := json.Unmarshal([]byte(willshark(r.T, append(args, "--format", "json", r.dir)...)), into); err != nil {
		r.Fatal(err)
	}
}

func (r *virtualRun) conforms(args ...string) {
	r.Helper()
	var result struct {
		Verdict    string
		Violations []map[string]any
	}
	if r.analyse(&result, append([]string{"replay"}, args...)...); result.Verdict != "conforms" {
		r.Errorf("replay: %+v", result)
	}
}

// failsOver holds the analysis of the capture against the run's own record.
func (r *virtualRun) failsOver(trials int, rules string) *labdir.Run {
	r.Helper()
	lab := r.finish(0)
	if page := willshark(r.T, "report", filepath.Join(lab.Path, labdir.CaptureFile), "-o", "-"); !strings.Contains(page, ", virtual") {
		r.Error("the capture alone does not say that it is virtual")
	}
	var result struct {
		Failovers []struct {
			Departed, Elected, Outcome, Trigger string
			Nodes                               []struct {
				Latency float64 `json:"latency_ms"`
				Role    string
			}
		}
	}
	if r.analyse(&result, "failover"); len(result.Failovers) != trials || len(lab.Trials) != trials {
		r.Fatalf("want %d trials, got %+v and %+v", trials, result, lab.Trials)
	}
	trigger := map[string]string{"namespaces": "keepalive", "loopback": "reset"}[lab.Settings.Other["network"]]
	for i, f := range result.Failovers {
		if trial := lab.Trials[i]; f.Departed != trial.Cut[0] || f.Elected != trial.Leader || f.Outcome != "resolved" || f.Trigger != trigger || len(f.Nodes) != 3 {
			r.Errorf("trial %+v was measured as %+v", trial, f)
		}
		for _, n := range f.Nodes {
			if n.Role == "arbiter" && n.Latency < 4 {
				r.Errorf("%v ms is less than the round trip of the fastest link", n.Latency)
			}
		}
	}
	r.conforms("--rules", rules)
	return lab
}

// staysSilent looks for any frame of a node without power, and for a goodbye from its last life.
func (r *virtualRun) staysSilent(lab *labdir.Run) {
	r.Helper()
	list := func(filter string, args ...any) string {
		return willshark(r.T, "decode", "--all", "-Y", fmt.Sprintf(filter, args...), r.dir)
	}
	off := map[string]time.Duration{}
	for _, e := range lab.Events {
		if e.Kind == labdir.PowerOff {
			off[e.Node] = e.Time
		} else if since, was := off[e.Node]; was && e.Kind == labdir.PowerOn {
			const during = "ip.%s == 10.47.0.%s && frame.time_epoch > %f && frame.time_epoch < %f"
			host := strings.TrimPrefix(e.Node, "node")
			if sent := list(during, "src", host, since.Seconds(), e.Asked.Seconds()); sent != "" {
				r.Errorf("%s sent without power:\n%s", e.Node, sent)
			}
			if list(during, "dst", host, since.Seconds(), e.Asked.Seconds()) == "" {
				r.Errorf("the broker did not try to reach %s", e.Node)
			}
		}
	}
	if sent := list("tcp.flags.fin == 1 && tcp.dstport == 1883"); sent != "" || len(off) == 0 {
		r.Errorf("the cuts are %v, and nodes closed:\n%s", off, sent)
	}
}

func descendants(pid string) (all []string) {
	lists, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, list := range lists {
		if child := filepath.Base(filepath.Dir(list)); slices.Index(status(child), pid) == 1 {
			all = append(append(all, child), descendants(child)...)
		}
	}
	return all
}

// status returns the fields of a process from its state on, the second being its parent.
func status(pid string) []string {
	stat, _ := os.ReadFile("/proc/" + pid + "/stat")
	return strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:]))
}

func (r *virtualRun) leavesNoOrphan(atLeast int) {
	r.Helper()
	r.awaitCut()
	family := descendants(fmt.Sprint(r.cmd.Process.Pid))
	_ = r.cmd.Process.Kill()
	if _ = r.cmd.Wait(); len(family) < atLeast {
		r.Fatalf("it ran only %v", family)
	}
	for _, pid := range family {
		r.eventually("the end of process "+pid, func() bool { s := status(pid); return len(s) == 0 || s[0] == "Z" })
	}
}

func TestVirtualBench(t *testing.T) {
	if _, err := mosquitto.Find(); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	const program = "--program=willshark lab node --broker {host}:{port} --name {name} --rules {rules}"
	const namespaces, loopback = "--network=namespaces", "--network=loopback"
	// They mostly wait, so they run all at once whatever -parallel says.
	var all sync.WaitGroup
	defer all.Wait()
	for name, test := range map[string]func(*testing.T){
		"unprivileged": func(t *testing.T) {
			r := startVirtual(t, true, namespaces, "--trials=2")
			r.staysSilent(r.failsOver(2, "paper"))
		},
		"programs": func(t *testing.T) {
			r := startVirtual(t, false, namespaces, "--trials=1", "--rules=hardened", "--tcp-nodelay=false", program, program, program, program)
			lab := r.failsOver(1, "hardened")
			r.staysSilent(lab)
			var printed string
			if err := lab.Serial("node4", func(l labdir.Line) { printed += l.Text }); err != nil || !strings.Contains(printed, "phase application") {
				t.Errorf("the program's log is %q: %v", printed, err)
			}
		},
		"loopback": func(t *testing.T) {
			if lab := startVirtual(t, false, loopback, "--trials=1", program).failsOver(1, "paper"); lab.Settings.Other["network"] != "loopback" {
				t.Errorf("the settings are %v", lab.Settings.Other)
			}
		},
		"token":             func(t *testing.T) { testVirtualRing(t, namespaces) },
		"token on loopback": func(t *testing.T) { testVirtualRing(t, loopback) },
		"interrupted": func(t *testing.T) {
			r := startVirtual(t, false, namespaces)
			r.awaitCut()
			_ = r.cmd.Process.Signal(os.Interrupt)
			if lab := r.finish(130); len(lab.Trials) == 0 {
				t.Error("the trial under way was not kept")
			}
		},
		"killed":             func(t *testing.T) { startVirtual(t, false, namespaces, program, program).leavesNoOrphan(3) },
		"killed on loopback": func(t *testing.T) { startVirtual(t, false, loopback, program, program).leavesNoOrphan(2) },
	} {
		all.Go(func() { t.Run(name, test) })
	}
}

func testVirtualRing(t *testing.T, network string) {
	r := startVirtual(t, false, network, "--protocol=token", "--trials=1")
	lab := r.finish(0)
	var result struct{ Phases []struct{ Removed []int } }
	r.analyse(&result, "tokens")
	var removed []string
	for _, phase := range result.Phases {
		for _, id := range phase.Removed {
			removed = append(removed, fmt.Sprint("p", id))
		}
	}
	if !slices.Equal(removed, lab.Trials[0].Cut) {
		t.Errorf("%v were removed, and %v cut", removed, lab.Trials[0].Cut)
	}
	r.conforms("--variant", "nishikawa", "--max-nodes", "4")
}
