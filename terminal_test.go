//go:build unix

package main

import (
	"bytes"
	"io"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	uv "github.com/charmbracelet/ultraviolet"
	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"
)

// terminal runs willshark on a pseudo-terminal, and reads its screen through an emulator.
type terminal struct {
	t           testing.TB
	cmd         *exec.Cmd
	master, tty *os.File
	cooked      *term.State

	mu      sync.Mutex
	screen  *vt.Emulator
	raw     bytes.Buffer
	changed chan struct{}
}

// patience only bounds a failure: every wait ends when the screen is right.
const patience = 2 * time.Minute

func startTerminal(t testing.TB, stdin *os.File, env []string, args ...string) *terminal {
	t.Helper()
	master, tty, err := pty.Open()
	if err != nil {
		t.Skip("no pseudo-terminals:", err)
	}
	x := &terminal{t: t, cmd: exec.Command("willshark", args...), master: master, tty: tty, screen: vt.NewEmulator(80, 24), changed: make(chan struct{}, 1)}
	x.resize(80, 24)
	x.cooked, _ = term.GetState(int(master.Fd()))
	x.cmd.Stdin, x.cmd.Stdout, x.cmd.Stderr = tty, tty, tty
	if stdin != nil {
		x.cmd.Stdin = stdin
	}
	x.cmd.Env = append([]string{"TERM=xterm-256color", "PATH=" + os.Getenv("PATH"), "TMPDIR=" + t.TempDir()}, env...)
	x.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true, Ctty: 1}
	if err := x.cmd.Start(); err != nil {
		t.Fatal(err)
	}
	go func() { _, _ = io.Copy(x, master) }()
	go func() { _, _ = io.Copy(io.Discard, x.screen) }() // its answers to queries
	t.Cleanup(func() {
		_ = x.cmd.Process.Kill()
		_ = x.cmd.Wait()
		tty.Close()
		master.Close()
	})
	return x
}

func (x *terminal) Write(b []byte) (int, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.raw.Write(b)
	select {
	case x.changed <- struct{}{}:
	default:
	}
	return x.screen.Write(b)
}

func (x *terminal) resize(width, height int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.screen.Resize(width, height)
	if err := pty.Setsize(x.master, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}); err != nil {
		x.t.Fatal(err)
	}
}

// until waits for a condition, which may read the emulator.
func (x *terminal) until(what string, holds func() bool) {
	x.t.Helper()
	for deadline := time.After(patience); ; {
		x.mu.Lock()
		done, text := holds(), x.screen.String()
		if x.mu.Unlock(); done {
			return
		}
		select {
		case <-x.changed:
		case <-deadline:
			x.t.Fatalf("waited for %s on this screen:\n%s", what, text)
		}
	}
}

// press types keys, and waits for a screen that matches every pattern, but none that starts with "not ".
func (x *terminal) press(keys string, patterns ...string) {
	x.t.Helper()
	if _, err := x.master.WriteString(keys); err != nil {
		x.t.Fatal(err)
	}
	x.until(strings.Join(patterns, " and "), func() bool {
		for _, pattern := range patterns {
			pattern, absent := strings.CutPrefix(pattern, "not ")
			if regexp.MustCompile("(?m)"+pattern).MatchString(x.screen.String()) == absent {
				return false
			}
		}
		return true
	})
}

// cells returns the text of the cells from a corner to the screen's end whose style passes.
func (x *terminal) cells(left, top int, passes func(uv.Style) bool) (text string) {
	for row := top; row < x.screen.Height(); row++ {
		for column := left; column < x.screen.Width(); column++ {
			if c := x.screen.CellAt(column, row); c != nil && passes(c.Style) {
				text += c.Content
			}
		}
	}
	return text
}

func reversed(s uv.Style) bool { return s.Attrs&uv.AttrReverse != 0 }
func coloured(s uv.Style) bool { return s.Fg != nil || s.Bg != nil }

// ends waits for the exit, and checks that the terminal is as it was found.
func (x *terminal) ends(code int) {
	x.t.Helper()
	defer time.AfterFunc(patience, func() { _ = x.cmd.Process.Kill() }).Stop()
	if _ = x.cmd.Wait(); x.cmd.ProcessState.ExitCode() != code {
		x.t.Errorf("%v, want exit %d", x.cmd.ProcessState, code)
	}
	x.until("the ordinary screen and its cursor", func() bool { return !x.screen.IsAltScreen() && !x.screen.CursorHidden() })
	if now, _ := term.GetState(int(x.master.Fd())); !reflect.DeepEqual(now, x.cooked) {
		x.t.Error("the terminal's modes were not restored")
	}
}
