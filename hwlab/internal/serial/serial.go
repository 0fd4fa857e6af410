// Package serial logs what a board prints, through power cuts that take the
// port away, and drives the lines that hold the board in reset.
package serial

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"sync"
	"time"

	driver "go.bug.st/serial"
)

// DefaultBaud is the rate of the ESP8266's ROM. Firmware that keeps it gives a log in which all is readable.
const DefaultBaud = 74880

const (
	// retryEvery is short, since what a board prints before its port is open again is lost.
	retryEvery = 20 * time.Millisecond
	// quiet ends a line that has no newline.
	quiet = 250 * time.Millisecond
)

// Port is a serial port that is being logged.
type Port struct {
	path string
	baud int
	dial func(string, *driver.Mode) (driver.Port, error)
	log  logger

	mu      sync.Mutex
	device  driver.Port // nil while it is away
	signals driver.ModemOutputBits

	stop     chan struct{}
	stopOnce sync.Once
	done     chan struct{}
}

// Open opens a port, which must be there now, and writes its lines to log until Close.
// A baud of 0 means DefaultBaud.
func Open(path string, baud int, log io.Writer) (*Port, error) {
	return open(path, baud, log, driver.Open)
}

func open(path string, baud int, log io.Writer, dial func(string, *driver.Mode) (driver.Port, error)) (*Port, error) {
	p := &Port{path: path, baud: cmp.Or(baud, DefaultBaud), dial: dial, log: logger{w: log}, stop: make(chan struct{}), done: make(chan struct{})}
	if err := p.connect(); err != nil {
		return nil, fmt.Errorf("serial port %s: %w%s", path, err, remedy(err))
	}
	go p.run()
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

// connect sets RTS and DTR in one step, since RTS without DTR resets a board.
func (p *Port) connect() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	signals := p.signals
	device, err := p.dial(p.path, &driver.Mode{BaudRate: p.baud, InitialStatusBits: &signals})
	if known := (*driver.PortError)(nil); errors.As(err, &known) && known.Code() == driver.InvalidSerialPort {
		// A pseudo-terminal, such as socat makes of a remote port, has neither line.
		device, err = p.dial(p.path, &driver.Mode{BaudRate: p.baud})
	}
	if err != nil {
		return err
	}
	if err := device.SetReadTimeout(quiet); err != nil {
		return errors.Join(err, device.Close())
	}
	p.device = device
	p.log.remark(fmt.Sprintf("opened %s at %d baud", p.path, p.baud))
	return nil
}

func (p *Port) run() {
	defer close(p.done)
	for p.read() {
		p.log.remark("the port is gone")
		if !p.reconnect() {
			return
		}
	}
}

// read logs until the port fails, which it reports, or until Close.
// It lets go of the device at once, or Linux would bring the port back under another name.
func (p *Port) read() (failed bool) {
	buffer := make([]byte, 4096)
	for stopped := false; !stopped && !failed; {
		select {
		case <-p.stop:
			stopped = true // one more read takes what is waiting
			_ = p.device.SetReadTimeout(retryEvery)
		default:
		}
		n, err := p.device.Read(buffer)
		if failed = err != nil; n == 0 {
			p.log.endLine()
		}
		p.log.take(time.Now(), buffer[:n])
	}
	p.log.endLine()
	p.mu.Lock()
	defer p.mu.Unlock()
	_ = p.device.Close() // it may be gone
	p.device = nil
	return failed
}

func (p *Port) reconnect() bool {
	told := ""
	for {
		select {
		case <-p.stop:
			return false
		case <-time.After(retryEvery):
		}
		err := p.connect()
		if err == nil {
			return true
		}
		if !errors.Is(err, fs.ErrNotExist) && err.Error() != told {
			told = err.Error()
			p.log.remark("cannot open it yet: " + told)
		}
	}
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

// Close ends the log, and returns the first error in writing it.
func (p *Port) Close() error {
	p.stopOnce.Do(func() { close(p.stop) })
	<-p.done
	return p.log.err
}
