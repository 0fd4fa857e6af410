package serial

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	driver "go.bug.st/serial"

	"github.com/willshark/willshark/internal/ptytest"
)

type line struct {
	at   time.Time
	text string
}

type bench struct {
	*testing.T
	path  string
	lines chan line
	stop  func()
}

func newBench(t *testing.T) *bench {
	return &bench{T: t, path: filepath.Join(t.TempDir(), "ttyUSB0"), lines: make(chan line, 100)}
}

func (b *bench) open(dial func(string, *driver.Mode) (driver.Port, error)) *Port {
	p, err := open(b.path, 0, dial)
	if err != nil {
		b.Fatal(err)
	}
	ctx, cancel := context.WithCancel(b.Context())
	var logger sync.WaitGroup
	logger.Go(func() {
		if err := p.Log(ctx, func(at time.Time, text string) { b.lines <- line{at, text} }); err != nil {
			b.Error(err)
		}
	})
	b.stop = func() { cancel(); logger.Wait() }
	b.Cleanup(func() { b.stop(); p.Close() })
	b.expectOpen()
	return p
}

func (b *bench) expectOpen() { b.expect(Remark + "reading " + b.path + " at 74880 baud") }

// expect checks the next lines, and returns the stamp of the last.
func (b *bench) expect(texts ...string) (at time.Time) {
	b.Helper()
	for _, want := range texts {
		select {
		case got := <-b.lines:
			if at = got.at; got.text != want {
				b.Fatalf("got %q, want %q", got.text, want)
			}
		case <-time.After(20 * time.Second):
			b.Fatalf("%q never came", want)
		}
	}
	return at
}

func TestLinesAreStampedAndBounded(t *testing.T) {
	b := newBench(t)
	board := ptytest.Plug(t, b.path)
	b.open(driver.Open)
	before := time.Now()
	board.Print("température\r\n\r\n\x1b[2J\x00\x03\x11\x13\xff\n" + strings.Repeat("x", maxLine+1) + "\rno newline")
	at := b.expect("température", "\x1b[2J\x00\x03\x11\x13\xff", strings.Repeat("x", maxLine), "x", "no newline")
	if at.Before(before) || time.Since(at) < quiet/2 {
		t.Errorf("the stamp %v is not that of the first byte, sent at %v", at, before)
	}
}

func TestThePortGoesAndComesBack(t *testing.T) {
	b := newBench(t)
	board := ptytest.Plug(t, b.path)
	p := b.open(driver.Open)
	board.Print("one\n")
	b.expect("one")
	board.Unplug()
	b.expect(Remark + "the port is gone")
	if err := p.SetLines(true, false); err == nil {
		t.Error("a port that is gone took RTS")
	}
	board = ptytest.Plug(t, b.path)
	b.expectOpen()
	board.Print("two\nunfinished")
	b.expect("two")
	b.stop()
	b.expect("unfinished")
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
	b.expect(Remark + "the port is gone")
	ptytest.Plug(t, b.path)
	for _, want := range []string{"open {RTS:false DTR:false}", "DTR false", "RTS true", "open {RTS:true DTR:false}"} {
		if got := <-changes; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestFailuresSayWhy(t *testing.T) {
	b := newBench(t)
	if _, err := Open(b.path, 0); err == nil || !strings.Contains(err.Error(), "plug the board in") {
		t.Errorf("a missing port: %v", err)
	}
	ptytest.Plug(t, b.path)
	p := b.open(driver.Open)
	if err := p.SetLines(true, false); err == nil || !strings.Contains(err.Error(), "cannot set RTS") {
		t.Errorf("a port without lines: %v", err)
	}
}
