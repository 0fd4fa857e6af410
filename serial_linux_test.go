package main

import (
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/willshark/willshark/internal/ptytest"
)

// The lines are made up, and the port is a pseudo-terminal.
func TestARunLogsAPortThatGoesAndComesBack(t *testing.T) {
	t.Parallel()
	dir, _ := copyTestbed(t)
	port, log := dir+"/ttyUSB0", dir+"/run/serial/c.log"
	text, err := os.ReadFile(dir + "/testbed.toml")
	if err == nil {
		err = os.WriteFile(dir+"/testbed.toml", append(text, "serial = '"+port+"'\n"...), 0o600) // the last node is c
	}
	if err != nil {
		t.Fatal(err)
	}
	logged := func(want string) {
		t.Helper()
		for limit := time.Now().Add(30 * time.Second); !strings.Contains(string(text), want); time.Sleep(10 * time.Millisecond) {
			if text, _ = os.ReadFile(log); time.Now().After(limit) {
				t.Fatalf("no %q in the log:\n%q", want, text)
			}
		}
	}
	board := ptytest.Plug(t, port)
	p := launch(t, nil, "lab", "run", dir+"/testbed.toml", "--out", dir+"/run")
	await(t, p.err, "until all")
	board.Print("\xff\x1b[2J\r\nSoft WDT reset\r\n")
	logged(` \xff\x1b[2J`)
	logged("Soft WDT reset")
	board.Unplug()
	logged("the port is gone")
	board = ptytest.Plug(t, port)
	board.Print("\r\n ets Jan  8 2013,rst cause:2, boot mode:(3,6)\r\n")
	logged("rst cause")
	_ = p.Process.Signal(syscall.SIGTERM)
	_ = p.Wait()
	if out := willshark(t, "lab", "timeline", dir+"/run", "--format", "csv"); !strings.Contains(out, ",c,crash,software watchdog reset") {
		t.Error(out)
	}
	if out := willshark(t, "diagnose", dir+"/run"); !strings.Contains(out, "The log of esp-c shows a software watchdog reset") {
		t.Error(out)
	}
}
