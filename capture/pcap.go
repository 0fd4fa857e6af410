package capture

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/bits"
	"time"
)

const (
	pcapMicros     = 0xa1b2c3d4
	pcapNanos      = 0xa1b23c4d
	pcapHeaderSize = 24
	pcapRecordSize = 16

	// maxRecord is 64 times tcpdump's largest snap length.
	maxRecord = 16 << 20
)

// endian reads integers in a file's byte order. Unlike binary.ByteOrder it inlines.
type endian bool

const bigEndian endian = true

func (e endian) u16(b []byte) uint16 {
	if e == bigEndian {
		return binary.BigEndian.Uint16(b)
	}
	return binary.LittleEndian.Uint16(b)
}

func (e endian) u32(b []byte) uint32 {
	v := binary.LittleEndian.Uint32(b)
	if e == bigEndian {
		return bits.ReverseBytes32(v)
	}
	return v
}

func (e endian) u64(b []byte) uint64 {
	if e == bigEndian {
		return binary.BigEndian.Uint64(b)
	}
	return binary.LittleEndian.Uint64(b)
}

// pcap reads the records of a classic pcap file.
type pcap struct {
	order endian
	unit  time.Duration
	link  LinkType
}

// pcapByMagic returns nil if magic is not a pcap file's.
func pcapByMagic(magic []byte) *pcap {
	for _, order := range []endian{bigEndian, !bigEndian} {
		switch order.u32(magic) {
		case pcapMicros:
			return &pcap{order: order, unit: time.Microsecond}
		case pcapNanos:
			return &pcap{order: order, unit: time.Nanosecond}
		}
	}
	return nil
}

func (p *pcap) header(ctx context.Context, in *input) error {
	b, err := in.peek(ctx, pcapHeaderSize)
	if err != nil {
		return err
	}
	p.link = LinkType(p.order.u32(b[20:])) // the upper bits describe the FCS
	in.skip(pcapHeaderSize)
	return nil
}

func (p *pcap) next(ctx context.Context, in *input, f *Frame) error {
	var err error
	b := in.buf[in.at:] // most records are there already, and need no call
	if len(b) < pcapRecordSize {
		if b, err = in.fill(ctx, pcapRecordSize); err != nil {
			return err
		}
	}
	head, order := (*[pcapRecordSize]byte)(b), p.order
	seconds, fraction := time.Duration(order.u32(head[:]))*time.Second, time.Duration(order.u32(head[4:]))*p.unit
	size, length := order.u32(head[8:]), order.u32(head[12:])
	switch {
	case size > maxRecord:
		return fmt.Errorf("a frame of %d bytes is above the limit of %d", size, maxRecord)
	case fraction > time.Second:
		return fmt.Errorf("a frame's time has a fraction of %v", fraction)
	case seconds == 0 && length == 0:
		return errZeros
	}
	if whole := pcapRecordSize + int(size); len(b) >= whole {
		b = b[:whole]
	} else if b, err = in.fill(ctx, whole); err != nil {
		return err
	}
	in.skip(len(b))
	f.Time, f.Data, f.Length = seconds+fraction, b[pcapRecordSize:], wireLength(size, length)
	f.Link, f.Interface, f.Untimed = p.link, 0, false
	return nil
}

// wireLength mends a length that is below the bytes stored, or would overflow a 32-bit int.
func wireLength(size, length uint32) int { return int(min(max(size, length), 1<<30)) }
