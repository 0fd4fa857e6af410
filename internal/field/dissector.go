package field

import (
	"slices"

	"github.com/willshark/willshark/decode"
)

// Item is one occurrence of a field.
type Item struct {
	Field  *Field
	Number int64
	Bytes  []byte
	// At and Size are its range in the bytes that Protocol.Message names. Size
	// is 0 for a value that is worked out, or whose bytes are not at hand.
	At, Size int
}

// Dissector lists the values of chosen fields. It reuses its memory.
type Dissector struct {
	wanted    []bool
	protocols []*Protocol
	items     []Item
	found     []tally // by field
	scratch   []byte  // holds the values that are in no packet
	data      []byte  // what ranges refer to
}

type tally struct{ count, last int32 }

// NewDissector returns a Dissector that spends time only on the given fields.
func NewDissector(fields ...*Field) *Dissector {
	d := &Dissector{wanted: make([]bool, len(byName)), found: make([]tally, len(byName))}
	for _, f := range fields {
		d.wanted[f.index] = true
	}
	for _, p := range protocols {
		if slices.ContainsFunc(fields, func(f *Field) bool { return f.Protocol == p }) {
			d.protocols = append(d.protocols, p)
		}
	}
	return d
}

// Dissect returns e's values in wire order. They are valid as long as e, until the next call.
func (d *Dissector) Dissect(e *decode.Event) []Item {
	for i := range d.items {
		d.found[d.items[i].Field.index] = tally{}
	}
	d.items, d.scratch = d.items[:0], d.scratch[:0]
	for _, p := range d.protocols {
		if p.present(e) {
			if d.data = frameBytes(e); p.Message {
				d.data = e.Bytes
			}
			p.dissect(d, e)
		}
	}
	return d.items
}

// Last returns how often f occurred in the event last dissected, and its last occurrence.
func (d *Dissector) Last(f *Field) (it *Item, count int) {
	if t := d.found[f.index]; t.count > 0 {
		return &d.items[t.last], int(t.count)
	}
	return nil, 0
}

func (d *Dissector) wants(f *Field) bool { return d.wanted[f.index] }

// has reports whether a range is at hand.
func (d *Dissector) has(at, size int) bool { return at >= 0 && at+size <= len(d.data) }

func (d *Dissector) add(f *Field, n int64, b []byte, at, size int) {
	if !d.has(at, size) {
		at, size = 0, 0
	}
	found, i := &d.found[f.index], len(d.items)
	found.count, found.last = found.count+1, int32(i)
	// Filling it in place saves a copy, which is most of the cost.
	if i == cap(d.items) {
		d.items = slices.Grow(d.items, 1)
	}
	d.items = d.items[:i+1]
	it := &d.items[i]
	it.Field, it.Number, it.Bytes, it.At, it.Size = f, n, b, at, size
}

func (d *Dissector) number(f *Field, n, at, size int) {
	if d.wanted[f.index] {
		d.add(f, int64(n), nil, at, size)
	}
}

// derived adds a number that stands nowhere in the bytes.
func (d *Dissector) derived(f *Field, n int64) {
	if d.wanted[f.index] {
		d.add(f, n, nil, 0, 0)
	}
}

func (d *Dissector) bytes(f *Field, b []byte, at, size int) {
	if d.wanted[f.index] {
		d.add(f, 0, b, at, size)
	}
}

func (d *Dissector) label(f *Field, present bool) {
	if present {
		d.derived(f, 0)
	}
}

// built adds the value that was appended to d.scratch to give grown.
func (d *Dissector) built(f *Field, grown []byte, at, size int) {
	d.add(f, 0, grown[len(d.scratch):], at, size)
	d.scratch = grown
}

func (d *Dissector) text(f *Field, s string) {
	if d.wants(f) && s != "" {
		d.built(f, append(d.scratch, s...), 0, 0)
	}
}

// slice adds a range of the bytes, if it is at hand.
func (d *Dissector) slice(f *Field, at, size int) {
	if d.wanted[f.index] {
		d.addSlice(f, at, size)
	}
}

func (d *Dissector) addSlice(f *Field, at, size int) {
	if d.has(at, size) {
		d.add(f, 0, d.data[at:at+size], at, size)
	}
}

// read adds a big-endian number, if its bytes are at hand.
func (d *Dissector) read(f *Field, at, size int) {
	if d.wanted[f.index] {
		d.addRead(f, at, size)
	}
}

// addRead, addSlice and addLayer are apart so that the test before them is inlined.
func (d *Dissector) addRead(f *Field, at, size int) {
	if d.has(at, size) {
		var n int64
		for _, b := range d.data[at : at+size] {
			n = n<<8 | int64(b)
		}
		d.add(f, n, nil, at, size)
	}
}

// bits adds the part of value under mask.
func (d *Dissector) bits(f *Field, value, mask byte, at int) {
	if d.wanted[f.index] {
		d.add(f, int64(value&mask/(mask&-mask)), nil, at, 1)
	}
}

// layer adds a protocol whose header is size bytes at at.
func (d *Dissector) layer(p *Protocol, at, size int) {
	if d.wanted[p.index] {
		d.addLayer(p, at, size)
	}
}

func (d *Dissector) addLayer(p *Protocol, at, size int) {
	var rest []byte
	if d.has(at, 0) {
		rest = d.data[at:]
	}
	d.add(p.Field, 0, rest, at, size)
}

// nowhere is an offset that stays negative when a header's offsets are added to it.
const nowhere = -1 << 20

func located(at int) int {
	if at < 0 {
		return nowhere
	}
	return at
}

// frameBytes is empty for a problem, which may come to light in another connection's frame.
func frameBytes(e *decode.Event) []byte {
	if e.Kind == decode.Trouble {
		return nil
	}
	return e.Frame.Data
}

// BytesOf returns a message's own bytes, or else the frame's.
func BytesOf(e *decode.Event) []byte {
	if IsMessage(e) {
		return e.Bytes
	}
	return frameBytes(e)
}

// wide adds a number of four bytes, which an int may not hold.
func (d *Dissector) wide(f *Field, n uint32, at int) {
	if d.wanted[f.index] {
		d.add(f, int64(n), nil, at, 4)
	}
}
