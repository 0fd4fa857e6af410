package serial

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	driver "go.bug.st/serial"

	"github.com/willshark/willshark/internal/ptytest"
)

type bench struct {
	*testing.T
	path string
	log  *os.File
}

func newBench(t *testing.T) bench {
	log, err := os.Create(filepath.Join(t.TempDir(), "log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	return bench{t, filepath.Join(t.TempDir(), "ttyUSB0"), log}
}

func (b bench) open(dial func(string, *driver.Mode) (driver.Port, error)) *Port {
	p, err := open(b.path, 0, b.log, dial)
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() { p.Close() })
	return p
}

// await returns the log's lines once there are n, with their stamps apart.
func (b bench) await(n int) (stamps []time.Time, lines []string) {
	var text []byte
	for end := time.Now().Add(20 * time.Second); strings.Count(string(text), "\n") < n; time.Sleep(2 * time.Millisecond) {
		if text, _ = os.ReadFile(b.log.Name()); time.Now().After(end) {
			b.Fatalf("the log has fewer than %d lines:\n%s", n, text)
		}
	}
	for line := range strings.Lines(string(text)) {
		stamp, rest, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		at, err := time.Parse(time.RFC3339, stamp)
		if err != nil {
			b.Fatal(err)
		}
		stamps, lines = append(stamps, at), append(lines, strings.ReplaceAll(rest, b.path, "PORT"))
	}
	return stamps, lines
}

func TestLinesAreStampedBoundedAndHarmless(t *testing.T) {
	b := newBench(t)
	board := ptytest.Plug(t, b.path)
	b.open(driver.Open)
	before := time.Now().Truncate(time.Microsecond)
	board.Print("température\r\n\r\n\x1b[2J\x00\xff\u202e\n" + strings.Repeat("x", maxLine+1) + "\rno newline")
	stamps, got := b.await(6)
	want := []string{"* opened PORT at 74880 baud", "| température", `| \x1b[2J\x00\xff\xe2\x80\xae`, "| " + strings.Repeat("x", maxLine), "| x", "| no newline"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
	if stamps[1].Before(before) || stamps[5].After(time.Now().Add(-quiet/2)) {
		t.Errorf("stamps %v are not those of the first bytes, sent at %v", stamps, before)
	}
}

func TestThePortGoesAndComesBack(t *testing.T) {
	b := newBench(t)
	board := ptytest.Plug(t, b.path)
	p := b.open(driver.Open)
	board.Print("one\n")
	b.await(2)
	board.Unplug()
	b.await(3)
	if err := p.SetLines(true, false); err == nil {
		t.Error("a port that is gone took RTS")
	}
	board = ptytest.Plug(t, b.path)
	b.await(4)
	board.Print("two")
	if err := p.Close(); err != nil {
		t.Error(err)
	}
	_, got := b.await(5)
	if want := []string{"* opened PORT at 74880 baud", "| one", "* the port is gone", "* opened PORT at 74880 baud", "| two"}; !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}
}

// wired adds to a pseudo-terminal the two lines that it lacks.
type wired struct {
	driver.Port
	changes chan string
}

func (w wired) SetRTS(on bool) error { w.changes <- fmt.Sprint("RTS ", on); return nil }
func (w wired) SetDTR(on bool) error { w.changes <- fmt.Sprint("DTR ", on); return nil }

func TestResetIsHeldOnlyWhenAsked(t *testing.T) {
	b := newBench(t)
	board := ptytest.Plug(t, b.path)
	changes := make(chan string, 16)
	p := b.open(func(path string, mode *driver.Mode) (driver.Port, error) {
		device, err := driver.Open(path, &driver.Mode{BaudRate: mode.BaudRate})
		if err == nil {
			changes <- fmt.Sprintf("open %+v", *mode.InitialStatusBits)
		}
		return wired{device, changes}, err
	})
	if err := p.SetLines(true, false); err != nil {
		t.Fatal(err)
	}
	board.Unplug()
	b.await(2)
	ptytest.Plug(t, b.path)
	for _, want := range []string{"open {RTS:false DTR:false}", "DTR false", "RTS true", "open {RTS:true DTR:false}"} {
		if got := <-changes; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	b := newBench(t)
	if _, err := Open(b.path, 0, b.log); err == nil || !strings.Contains(err.Error(), "plug the board in") {
		t.Errorf("a missing port: %v", err)
	}
	ptytest.Plug(t, b.path)
	b.log.Close()
	p := b.open(driver.Open)
	if err := p.SetLines(true, false); err == nil || !strings.Contains(err.Error(), "cannot set RTS") {
		t.Errorf("a port without lines: %v", err)
	}
	if p.Close() == nil {
		t.Error("a log that cannot be written gave no error")
	}
}
