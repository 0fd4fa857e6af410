package lan

import (
	"bytes"
	"context"
	"sync"
	"time"
)

// maxInFlight bounds a line. Past it the sender waits, and the kernel's socket buffer takes the rest.
const maxInFlight = 1024

// power is what the lines of one host run on.
type power struct {
	on         context.Context
	off        context.CancelFunc
	delivering sync.RWMutex
}

func newPower() *power {
	p := &power{}
	p.on, p.off = context.WithCancel(context.Background())
	return p
}

// cut loses what is in flight. No delivery follows its return.
func (p *power) cut() {
	p.off()
	p.delivering.Lock()
	defer p.delivering.Unlock()
}

// line is one direction of a link. It keeps order.
type line struct {
	*power
	delay  time.Duration
	flight chan parcel
}

type parcel struct {
	due  time.Time
	data []byte
}

func (p *power) newLine(delay time.Duration, deliver func([]byte)) *line {
	l := &line{p, delay, make(chan parcel, maxInFlight)}
	go func() {
		for {
			select {
			case <-p.on.Done():
				return
			case next, open := <-l.flight:
				if !open {
					return
				}
				sleepUntil(next.due)
				if p.delivering.RLock(); p.on.Err() == nil {
					deliver(next.data)
				}
				p.delivering.RUnlock()
			}
		}
	}()
	return l
}

func (l *line) send(data []byte) {
	select {
	case l.flight <- parcel{time.Now().Add(l.delay), bytes.Clone(data)}:
	case <-l.on.Done():
	}
}

// close ends the line after what is in flight. Nothing may be sent afterwards.
func (l *line) close() { close(l.flight) }
