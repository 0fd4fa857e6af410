// Package serial logs what a board prints, through power cuts that take the
// port away, and drives the lines that hold the board in reset.
package serial

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	driver "go.bug.st/serial"
)

// DefaultBaud is the rate of the ESP8266's ROM. Firmware that keeps it gives a log in which all is readable.
const DefaultBaud = 74880

// Remark starts a line of the log that the board did not print.
const Remark = "[willshark] "

const (
	// retryEvery is short, since what a board prints before its port is open again is lost.
	retryEvery = 20 * time.Millisecond
	// quiet ends a line that has no newline.
	quiet = 250 * time.Millisecond
)

// Port is a board's serial port. Its methods may be called from several goroutines.
type Port struct {
	path string
	baud int
	dial func(string, *driver.Mode) (driver.Port, error)

	mu      sync.Mutex
	device  driver.Port // nil while it is away
	signals driver.ModemOutputBits
	closed  bool
}

// Open opens a port, which must be there now. A baud of 0 means DefaultBaud.
func Open(path string, baud int) (*Port, error) { return open(path, baud, driver.Open) }

func open(path string, baud int, dial func(string, *driver.Mode) (driver.Port, error)) (*Port, error) {
	p := &Port{path: path, baud: cmp.Or(baud, DefaultBaud), dial: dial}
	if _, err := p.connect(); err != nil {
		return nil, fmt.Errorf("serial port %s: %w%s", path, err, remedy(err))
	}
	return p, nil
}

func remedy(err error) string {
	var known *driver.PortError
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return "; plug the board in, or look for its name in /dev/serial/by-id"
	case !errors.As(err, &known):
	case known.Code() == driver.PermissionDenied:
		return "; join the group that owns it, usually dialout, and log in again"
	case known.Code() == driver.PortBusy:
		return "; close the serial monitor that has it open"
	}
	return ""
}

// connect returns the device, which it opens if need be.
func (p *Port) connect() (driver.Port, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, fs.ErrClosed
	}
	if p.device != nil {
		return p.device, nil
	}
	// RTS and DTR are set in one step, since RTS without DTR resets a board.
	signals := p.signals
	device, err := p.dial(p.path, &driver.Mode{BaudRate: p.baud, InitialStatusBits: &signals})
	if known, ok := errors.AsType[*driver.PortError](err); ok && known.Code() == driver.InvalidSerialPort {
		// A pseudo-terminal, such as socat makes of a remote port, has neither line.
		device, err = p.dial(p.path, &driver.Mode{BaudRate: p.baud})
	}
	if err != nil {
		return nil, err
	}
	if err := device.SetReadTimeout(quiet); err != nil {
		return nil, errors.Join(err, device.Close())
	}
	p.device = device
	return device, nil
}

func (p *Port) disconnect() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.device != nil {
		err, p.device = p.device.Close(), nil
	}
	return err
}

// Log passes on each line, with the time of its first byte, until ctx ends or the port is closed.
// Its text may be any bytes. Lines that start with Remark tell of the port itself.
func (p *Port) Log(ctx context.Context, line func(at time.Time, text string)) error {
	told := ""
	remark := func(text string) {
		if text != told {
			line(time.Now(), Remark+text)
		}
		told = text
	}
	for ; ctx.Err() == nil; time.Sleep(retryEvery) {
		switch device, err := p.connect(); {
		case errors.Is(err, fs.ErrClosed):
			return err
		case err == nil:
			remark(fmt.Sprintf("reading %s at %d baud", p.path, p.baud))
			if copyLines(ctx, device, line) != nil {
				// While it is held open, Linux would bring the port back under another name.
				_ = p.disconnect()
				remark("the port is gone")
			}
		case !errors.Is(err, fs.ErrNotExist):
			remark("cannot open the port yet: " + err.Error())
		}
	}
	return nil
}

// SetLines asserts or releases RTS and DTR. They stay so if the port goes and comes back.
func (p *Port) SetLines(rts, dtr bool) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.device == nil {
		p.signals.RTS, p.signals.DTR = p.signals.RTS && rts, p.signals.DTR && dtr // a release must not be lost
		return fmt.Errorf("serial port %s is not there", p.path)
	}
	// DTR goes first: the ROM reads GPIO0 as RTS lets the board out of reset.
	if err := errors.Join(p.device.SetDTR(dtr), p.device.SetRTS(rts)); err != nil {
		return fmt.Errorf("serial port %s cannot set RTS and DTR: %w", p.path, err)
	}
	p.signals = driver.ModemOutputBits{RTS: rts, DTR: dtr}
	return nil
}

// Close lets go of the port.
func (p *Port) Close() error {
	p.mu.Lock()
	p.closed = true
	p.mu.Unlock()
	return p.disconnect()
}
