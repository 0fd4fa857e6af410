package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/willshark/willshark/internal/brokertest"
)

// copyTestbed puts the sample testbed in a new folder, on a free port.
func copyTestbed(t *testing.T) (dir, address string) {
	needRoot(t)
	brokertest.Need(t, "mosquitto")
	free, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer free.Close()
	dir = t.TempDir()
	text, err := os.ReadFile("testdata/lab/testbed.toml")
	if err != nil {
		t.Fatal(err)
	}
	relay, _ := filepath.Abs("testdata/lab/relay")
	edited := strings.NewReplacer("18831", fmt.Sprint(free.Addr().(*net.TCPAddr).Port), "./relay", relay).Replace(string(text))
	if err := os.WriteFile(dir+"/testbed.toml", []byte(edited), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		for _, name := range []string{"a", "b", "c"} {
			off := exec.Command(relay, name, "off")
			off.Dir = dir
			_ = off.Run()
		}
	})
	return dir, free.Addr().String()
}

func TestTestbedIsCheckedAndRun(t *testing.T) {
	t.Parallel()
	dir, _ := copyTestbed(t)
	if out := willshark(t, "lab", "check", dir+"/testbed.toml"); strings.Count(out, "ok: ") != 5 {
		t.Fatal(out)
	}
	out := launch(t, nil, "lab", "run", dir+"/testbed.toml", "--trials", "2", "--out", dir+"/run", "--format", "csv").finish(t)
	if strings.Count(out, ",command,") != 2 {
		t.Error(out)
	}
	out = willshark(t, "failover", dir+"/run", "--format", "json")
	if strings.Count(out, `"departed"`) != 2 || strings.Count(out, `"outage_ms"`) != 2 {
		t.Error(out)
	}
}

func TestTerminatedRunRestoresPowerAndStopsItsBroker(t *testing.T) {
	t.Parallel()
	dir, address := copyTestbed(t)
	p := launch(t, nil, "lab", "run", dir+"/testbed.toml", "--out", dir+"/run")
	await(t, p.err, "cutting")
	_ = p.Process.Signal(syscall.SIGTERM)
	await(t, p.err, "stopped: ")
	if _ = p.Wait(); p.ProcessState.ExitCode() != 130 {
		t.Error(p.ProcessState)
	}
	if running, _ := filepath.Glob(dir + "/*.pid"); len(running) != 3 {
		t.Errorf("only %v have power", running)
	}
	if c, err := net.Dial("tcp", address); err == nil {
		c.Close()
		t.Error("the broker still listens")
	}
	if out := willshark(t, "failover", dir+"/run"); !strings.Contains(out, "Trial 1 did not finish: interrupted") {
		t.Error(out)
	}
}
