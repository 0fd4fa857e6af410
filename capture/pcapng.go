package capture

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"time"
)

const (
	blockSection    = 0x0a0d0d0a
	blockInterface  = 1
	blockObsolete   = 2
	blockSimple     = 3
	blockStatistics = 5
	blockEnhanced   = 6

	byteOrderMagic = 0x1a2b3c4d
	blockOverhead  = 12 // the type, and the length twice
	packetFields   = 20

	optionComment    = 1
	optionName       = 2
	optionUserAppl   = 4
	optionDropped    = 5
	optionResolution = 9
	optionTimeOffset = 14

	maxInterfaces = 4096
	anySize       = -1
)

var errShortBlock = errors.New("a block is too short for its contents")

type ngInterface struct {
	link      LinkType
	snap      uint32
	perSecond uint64
	offset    int64 // seconds
	dropped   int
}

// pcapng reads the blocks of a pcapng file.
type pcapng struct {
	order       endian
	interfaces  []ngInterface
	earlier     int // interfaces of the sections before this one
	last        time.Duration
	dropped     int // by all interfaces
	application string
}

func (p *pcapng) header(ctx context.Context, in *input) error {
	_, err := p.block(ctx, in, nil) // the magic showed it to be a section header
	return err
}

func (p *pcapng) next(ctx context.Context, in *input, f *Frame) error {
	for {
		if isFrame, err := p.block(ctx, in, f); isFrame || err != nil {
			return err
		}
	}
}

func (p *pcapng) block(ctx context.Context, in *input, f *Frame) (isFrame bool, err error) {
	b, err := in.peek(ctx, blockOverhead)
	if err != nil {
		return false, err
	}
	kind := p.order.u32(b)
	if kind == blockSection {
		p.order = bigEndian.u32(b[8:]) == byteOrderMagic
		if p.order.u32(b[8:]) != byteOrderMagic {
			return false, errors.New("a section has no byte-order mark")
		}
	}
	size := p.order.u32(b[4:])
	switch {
	case size == 0 && kind == 0:
		return false, errZeros
	case size > maxRecord:
		return false, fmt.Errorf("a block of %d bytes is above the limit of %d", size, maxRecord)
	case size < blockOverhead || size%4 != 0:
		return false, fmt.Errorf("a block has the impossible length %d", size)
	}
	if b, err = in.peek(ctx, int(size)); err != nil {
		return false, err
	}
	if p.order.u32(b[size-4:]) != size {
		return false, errors.New("a block's two lengths differ")
	}
	switch body := b[8 : size-4]; kind {
	case blockSection:
		err = p.section(body)
	case blockInterface:
		err = p.describe(body)
	case blockStatistics:
		p.statistics(body)
	case blockEnhanced, blockObsolete:
		isFrame, err = true, p.packet(kind, body, f)
	case blockSimple:
		isFrame, err = true, p.simple(body, f)
	}
	if err == nil {
		in.skip(len(b))
	}
	return isFrame, err
}

func (p *pcapng) section(b []byte) error {
	if len(b) < 16 {
		return errShortBlock
	}
	if major := p.order.u16(b[4:]); major != 1 {
		return fmt.Errorf("pcapng version %d is not known", major)
	}
	if name, _ := p.option(b[16:], optionUserAppl, anySize); p.application == "" {
		p.application = string(name)
	}
	p.earlier = (p.earlier + len(p.interfaces)) % maxInterfaces
	p.interfaces = p.interfaces[:0]
	return nil
}

func (p *pcapng) describe(b []byte) error {
	if len(b) < 8 {
		return errShortBlock
	}
	if len(p.interfaces) == maxInterfaces {
		return fmt.Errorf("a section has more than the limit of %d interfaces", maxInterfaces)
	}
	i := ngInterface{link: LinkType(p.order.u16(b)), snap: p.order.u32(b[4:]), perSecond: 1e6}
	resolution, err := p.option(b[8:], optionResolution, 1)
	if err != nil {
		return err
	}
	if resolution != nil {
		if i.perSecond = ticksPerSecond(resolution[0]); i.perSecond == 0 {
			return fmt.Errorf("an interface has the impossible time resolution %#x", resolution[0])
		}
	}
	if offset, _ := p.option(b[8:], optionTimeOffset, 8); offset != nil {
		i.offset = int64(p.order.u64(offset))
	}
	p.interfaces = append(p.interfaces, i)
	return nil
}

// option returns the value of an option with that code and size, or nil.
func (p *pcapng) option(b []byte, code uint16, size int) (value []byte, _ error) {
	for len(b) >= 4 {
		n := int(p.order.u16(b[2:]))
		if 4+n > len(b) {
			return nil, errShortBlock
		}
		if p.order.u16(b) == code && (n == size || size == anySize) {
			value = b[4 : 4+n]
		}
		b = b[4+padded(n):]
	}
	return value, nil
}

// statistics notes an interface's running count of drops. No frame depends on the block, so a bad one is passed over.
func (p *pcapng) statistics(b []byte) {
	const fields = 12
	if len(b) < fields || p.order.u32(b) >= uint32(len(p.interfaces)) {
		return
	}
	if count, _ := p.option(b[fields:], optionDropped, 8); count != nil && p.order.u64(count) <= math.MaxInt32 {
		i, n := &p.interfaces[p.order.u32(b)], int(p.order.u64(count))
		p.dropped, i.dropped = p.dropped+n-i.dropped, n
	}
}

// ticksPerSecond expands if_tsresol, or returns 0 if 64 bits cannot hold it.
func ticksPerSecond(resolution byte) uint64 {
	switch {
	case resolution&0x80 != 0:
		return 1 << (resolution & 0x7f)
	case resolution > 19:
		return 0
	}
	return uint64(math.Pow10(int(resolution)))
}

func (i *ngInterface) time(ticks uint64) time.Duration {
	// Damaged times are clamped, so that sums and differences cannot overflow.
	const latest = 1 << 32
	hi, lo := bits.Mul64(ticks%i.perSecond, uint64(time.Second))
	nanos, _ := bits.Div64(hi, lo, i.perSecond)
	seconds := int64(min(ticks/i.perSecond, latest)) + min(max(i.offset, -latest), latest)
	return time.Duration(min(max(seconds, 0), latest))*time.Second + time.Duration(nanos)
}

func (p *pcapng) packet(kind uint32, b []byte, f *Frame) error {
	if len(b) < packetFields {
		return errShortBlock
	}
	id := p.order.u32(b)
	if kind == blockObsolete {
		id = uint32(p.order.u16(b))
	}
	if id >= uint32(len(p.interfaces)) {
		return fmt.Errorf("a frame names interface %d, which is not described", id)
	}
	size := p.order.u32(b[12:])
	if size > uint32(len(b)-packetFields) {
		return errShortBlock
	}
	i := &p.interfaces[id]
	p.last = i.time(uint64(p.order.u32(b[4:]))<<32 | uint64(p.order.u32(b[8:])))
	f.Time, f.Data, f.Length = p.last, b[packetFields:packetFields+size], wireLength(size, p.order.u32(b[16:]))
	f.Link, f.Interface, f.Untimed = i.link, p.earlier+int(id), false
	return nil
}

func (p *pcapng) simple(b []byte, f *Frame) error {
	if len(b) < 4 {
		return errShortBlock
	}
	if len(p.interfaces) == 0 {
		return errors.New("a frame comes before any interface is described")
	}
	i, length := &p.interfaces[0], p.order.u32(b)
	size := min(length, uint32(len(b)-4))
	if i.snap != 0 {
		size = min(size, i.snap)
	}
	f.Time, f.Data, f.Length = p.last, b[4:4+size], wireLength(size, length)
	f.Link, f.Interface, f.Untimed = i.link, p.earlier, true
	return nil
}

func padded(n int) int { return (n + 3) &^ 3 }
