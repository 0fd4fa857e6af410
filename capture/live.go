package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"sync"
	"time"
)

const (
	maxFilterTerms = 16
	defaultBuffer  = 32 << 20
	minBuffer      = 1 << 20
	maxBuffer      = 1 << 30
)

// LiveConfig says what to capture. Only Interface is required.
type LiveConfig struct {
	Interface string // its name, or "any" on Linux
	// Namespace is the file of a Linux network namespace to capture in, such as /run/netns/NAME.
	Namespace string
	// Program is "dumpcap" or "tcpdump", to capture through it. The default is
	// our own socket on Linux, and whichever is installed elsewhere.
	Program     string
	Promiscuous bool
	Buffer      int // the kernel's, in bytes; the default is 32 MiB

	// A frame is kept if it matches one of Hosts and one of Ports, where they
	// are given. ARP and ICMP are always kept, and fragments need no port.
	Ports []uint16
	Hosts []netip.Prefix

	// The capture ends after Duration or Count frames, if they are not 0.
	Duration time.Duration
	Count    int

	// Save says where the frames are written as they are delivered, if anywhere.
	Save Recording
}

// tap is a way to get frames from an interface.
type tap interface {
	Source
	// stop may be called from any goroutine. Next then delivers what was captured before, and io.EOF.
	stop()
	dropped() (n int, known bool)
	// link is known before the first frame only with our own socket.
	link() (_ LinkType, known bool)
	close()
}

// Live is a Source of frames as they pass an interface.
type Live struct {
	tap      tap
	stop     func()
	release  context.CancelFunc
	recorder *recorder
	limit    int
	frames   int
	end      error // what Next returned last, if not a frame
	closed   bool
}

// Listen returns once frames are being captured. When ctx ends, or the context
// of a call to Next, so does the capture: Next delivers what was captured until
// then, and io.EOF. Without the rights, the error says how to grant them.
func Listen(ctx context.Context, config LiveConfig) (*Live, error) {
	config.Buffer = cmp.Or(config.Buffer, defaultBuffer)
	if err := cmp.Or(config.check(), config.Save.check()); err != nil {
		return nil, err
	}
	t, err := openTap(ctx, &config)
	if err != nil {
		return nil, err
	}
	l := &Live{tap: t, stop: sync.OnceFunc(t.stop), limit: config.Count}
	if config.Save.Path != "" {
		if l.recorder, err = newRecorder(config.Save, config.Interface, t); err != nil {
			t.close()
			return nil, err
		}
	}
	if config.Duration > 0 {
		ctx, l.release = context.WithTimeout(ctx, config.Duration)
	} else {
		ctx, l.release = context.WithCancel(ctx)
	}
	context.AfterFunc(ctx, l.stop)
	return l, nil
}

func (c *LiveConfig) check() error {
	switch {
	case c.Interface == "":
		return errors.New("no interface is named")
	case len(c.Ports) > maxFilterTerms || len(c.Hosts) > maxFilterTerms:
		return fmt.Errorf("the limit is %d ports and %d hosts; a subnet counts as one", maxFilterTerms, maxFilterTerms)
	case c.Buffer < minBuffer || c.Buffer > maxBuffer:
		return errors.New("the buffer must be between 1 MiB and 1 GiB")
	case c.Duration < 0 || c.Count < 0:
		return errors.New("a duration or count cannot be negative")
	}
	for _, host := range c.Hosts {
		if !host.IsValid() {
			return errors.New("a host is not a valid address or subnet")
		}
	}
	return nil
}

// Next implements Source.
func (l *Live) Next(ctx context.Context, f *Frame) error {
	if l.end == nil {
		l.end = l.next(ctx, f)
	}
	return l.end
}

func (l *Live) next(ctx context.Context, f *Frame) error {
	if l.closed || l.limit > 0 && l.frames == l.limit {
		return io.EOF
	}
	if ctx.Err() != nil {
		l.stop()
	}
	// A tap waits no longer than one tick, so it needs no context.
	if err := l.tap.Next(context.Background(), f); err != nil {
		return err
	}
	if l.recorder != nil {
		if err := l.recorder.add(f); err != nil {
			return err
		}
	}
	if !f.Idle {
		l.frames++
		f.Number = l.frames
	}
	return nil
}

// Wait reads to the end of the capture, for a caller that only wants it saved.
func (l *Live) Wait() error {
	var f Frame
	for {
		if err := l.Next(context.Background(), &f); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// Frames counts the frames delivered. Like every method, it must not overlap a call to another.
func (l *Live) Frames() int { return l.frames }

// Dropped counts the frames that the kernel had no room for. Another program tells that only when it ends.
func (l *Live) Dropped() (n int, known bool) { return l.tap.dropped() }

// Files names the saved files that still exist, earliest first.
func (l *Live) Files() []string {
	if l.recorder == nil {
		return nil
	}
	return l.recorder.files
}

// Close ends the capture, and writes the count of drops into the file.
func (l *Live) Close() error {
	if l.closed {
		return nil
	}
	l.closed = true
	l.stop()
	l.release()
	if l.tap.close(); l.recorder == nil {
		return nil
	}
	return l.recorder.finish()
}
