// Package framer cuts a byte stream into MQTT packets, and finds the next one
// after a gap, a start in mid-message or a client's fault.
package framer

import (
	"errors"
	"fmt"
	"io"

	"github.com/willshark/willshark/decode/mqtt"
)

// MaxPacket is the largest packet that is kept. Larger ones are skipped and reported.
const MaxPacket = 8 << 20

// The faults that a Handler hears of.
var (
	ErrShortWrite = errors.New("a PUBLISH was only partly written before the next packet")
	ErrTooLarge   = fmt.Errorf("a packet is above the limit of %d MiB", MaxPacket>>20)
)

// Handler receives what a Framer finds.
type Handler interface {
	// Packet takes a whole packet, which ends after bytes before the end of
	// the data fed, and returns an error if it does not parse.
	Packet(b []byte, after int) error
	Fault(error)
}

// Framer is the state of one direction. The zero value expects a packet's first byte.
type Framer struct {
	// FromClient turns on the search for short writes, which brokers do not make.
	FromClient bool
	// Spares, if not nil, lends the buffer for an unfinished packet.
	Spares *Spares

	buf       []byte // an unfinished packet, or an undecided candidate for one
	skip      int    // bytes of a lost packet that are still to come
	searching bool
}

// Lose forgets where packets start.
func (f *Framer) Lose() { f.buf, f.skip, f.searching = nil, 0, true }

// Buffered returns the bytes held of an unfinished packet, with the slack of a lent buffer.
func (f *Framer) Buffered() int { return max(len(f.buf), min(cap(f.buf), maxSpareSize)) }

// Gap skips n bytes. If they end inside the current packet, the next is still known.
func (f *Framer) Gap(n int) {
	if _, total, err := mqtt.Size(f.buf); err == nil && !f.searching {
		f.buf, f.skip = nil, total-len(f.buf)
	}
	if f.skip -= n; f.skip < 0 {
		f.Lose()
	}
}

// Feed takes the stream's next bytes.
func (f *Framer) Feed(b []byte, h Handler) {
	skipped := min(f.skip, len(b))
	f.skip, b = f.skip-skipped, b[skipped:]
	pieced := len(f.buf) > 0
	if pieced {
		f.buf = append(f.buf, b...)
		b = f.buf
	}
	rest := f.cut(b, pieced, h)
	if pieced && len(rest) == len(b) {
		return
	}
	used := f.buf
	if f.buf = nil; len(rest) > 0 {
		f.buf = append(f.Spares.take(), rest...)
	}
	if pieced {
		f.Spares.give(used)
	}
}

// End looks for whole packets inside one that the connection never finished.
func (f *Framer) End(h Handler) {
	if b := f.buf; f.FromClient && !f.searching {
		if at := restart(b, len(b)); at > 0 {
			h.Fault(ErrShortWrite)
			f.cut(b[at:], false, h)
		}
	}
	f.Lose()
}

// cut hands over the whole packets in b and returns the remainder.
func (f *Framer) cut(b []byte, pieced bool, h Handler) []byte {
	for len(b) > 0 {
		if f.searching {
			at, sure := search(b)
			if b = b[at:]; !sure {
				return b
			}
			f.searching = false
		}
		_, total, err := mqtt.Size(b)
		switch {
		case err != nil && errors.Is(err, io.ErrUnexpectedEOF):
			return b
		case err != nil:
			h.Fault(err)
			b, f.searching = b[1:], true
			continue
		case total > len(b) && len(b) < topicReach:
			return b
		case total > len(b) && !f.worthWaiting(b, total, h):
			b = b[min(len(b), f.leap(b, total)):]
			continue
		case total > len(b):
			return b
		}
		if at := f.shortWrite(b, total, pieced); at > 0 {
			h.Fault(ErrShortWrite)
			b = b[at:]
			continue
		}
		if err := h.Packet(b[:total], len(b)-total); err != nil {
			// The length may be as wrong as the rest.
			h.Fault(err)
			if f.searching = true; total < len(b) && chain(b[total:], 1) == no {
				total = 1
			}
		}
		b, pieced = b[total:], false
	}
	return nil
}

var errNonsense = errors.New("a packet's header does not fit its type")

// worthWaiting rejects an unfinished packet that would swallow those after it.
func (f *Framer) worthWaiting(b []byte, total int, h Handler) bool {
	switch {
	case !believable(b, total):
		h.Fault(errNonsense)
	case total > MaxPacket:
		h.Fault(ErrTooLarge)
	default:
		return true
	}
	return false
}

// leap says how far to move past a packet that is not worth waiting for.
func (f *Framer) leap(b []byte, total int) int {
	if !believable(b, total) {
		f.searching = true
		return 1
	}
	f.skip = total - len(b)
	return len(b)
}

// shortWrite returns where another packet starts inside the PUBLISH b[:total],
// or 0. It takes a packet that straddles the declared end, so a payload that
// merely contains MQTT is safe.
func (f *Framer) shortWrite(b []byte, total int, pieced bool) int {
	if !f.FromClient || total == len(b) || mqtt.Type(b[0]>>4) != mqtt.PUBLISH {
		return 0
	}
	switch after := chain(b[total:], 1); {
	case after == no && !wellFormedHeader(b[total:]), after != yes && pieced && repeatsTopic(b[:total]):
		if at := restart(b, total); at > 0 && straddles(b[at:], total-at) {
			return at
		}
	}
	return 0
}

// Awaited returns how many bytes of next belong to the unfinished packet.
func (f *Framer) Awaited(next []byte) int {
	if len(f.buf) == 0 || f.searching {
		return 0
	}
	const longestHeader = 5
	head := append(f.buf[:min(len(f.buf), longestHeader):min(len(f.buf), longestHeader)], next[:min(len(next), longestHeader)]...)
	if _, total, err := mqtt.Size(head); err == nil {
		return total - len(f.buf)
	}
	return len(next)
}
