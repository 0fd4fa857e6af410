// Package tcp puts one direction of a TCP connection back in order.
package tcp

import (
	"bytes"
	"slices"
	"sort"
)

// Limits on the data that waits behind a gap. Past them the gap is given up.
const (
	MaxHeldBytes    = 4 << 20
	MaxHeldSegments = 4096

	maxHoles = 64
	// segmentCost is about what a held segment takes beside its data.
	segmentCost = 320
	// How far before a mid-stream start a late segment is still believed.
	lookBack = 1 << 24
)

// Before orders sequence numbers across the wrap.
func Before(a, b uint32) bool { return int32(a-b) < 0 }

// Sink receives a stream's bytes, each once. T tags the frame that brought them.
type Sink[T any] interface {
	// Data continues the stream. The tag is nil for the segment being added.
	Data(tag *T, seq uint32, b []byte)
	// Gap skips n bytes that were never captured.
	Gap(n int)
	// Late delivers bytes of a gap that was already skipped.
	Late(seq uint32, b []byte)
}

// Class is how a segment relates to those before it.
type Class uint8

// The classes.
const (
	InOrder  Class = iota
	Early          // beyond a gap
	Filling        // new data below the highest seen: it was lost or overtaken on its way here
	Repeated       // some or all of it was seen before
)

type segment[T any] struct {
	seq  uint32
	data []byte
	size uint32 // on the wire
	tag  T
}

type hole struct{ from, to uint32 }

// Stream is one direction. The zero value starts at the first data that it is given.
type Stream[T any] struct {
	next, acked      uint32
	started, haveAck bool
	held             []segment[T]
	heldBytes        int
	holes            []hole
}

// Start fixes the first byte's sequence number, as a SYN does.
func (s *Stream[T]) Start(seq uint32) { s.next, s.started = seq, true }

// Next returns the sequence number of the first byte not yet delivered.
func (s *Stream[T]) Next() (seq uint32, started bool) { return s.next, s.started }

// Acked reports whether the peer has acknowledged every byte before seq.
func (s *Stream[T]) Acked(seq uint32) bool { return s.haveAck && !Before(s.acked, seq) }

// Held returns the memory taken by the segments that wait behind a gap.
func (s *Stream[T]) Held() int { return s.heldBytes + len(s.held)*segmentCost }

// Classify says what Add would make of size bytes at seq.
func (s *Stream[T]) Classify(seq uint32, size int) Class {
	if !s.started || seq == s.next && len(s.held) == 0 {
		return InOrder
	}
	end := seq + uint32(size)
	if Before(seq, s.next) {
		if slices.ContainsFunc(s.holes, func(h hole) bool { return !Before(seq, h.from) && !Before(h.to, end) }) {
			return Filling
		}
		return Repeated
	}
	switch i := s.place(seq); {
	case i > 0 && Before(seq, s.held[i-1].seq+s.held[i-1].size):
		return Repeated
	case i < len(s.held):
		return Filling
	}
	return Early
}

func (s *Stream[T]) place(seq uint32) int {
	return sort.Search(len(s.held), func(i int) bool { return Before(seq, s.held[i].seq) })
}

// Add takes a segment's data, of which the snap length cut off missing more bytes.
func (s *Stream[T]) Add(seq uint32, data []byte, missing int, tag *T, sink Sink[T]) {
	if !s.started {
		s.Start(seq)
		s.holes = append(s.holes, hole{seq - lookBack, seq})
	}
	size := uint32(len(data) + missing)
	if Before(s.next, seq) {
		if i := s.place(seq); i == 0 || Before(s.held[i-1].seq+s.held[i-1].size, seq+size) {
			s.held = slices.Insert(s.held, i, segment[T]{seq, bytes.Clone(data), size, *tag})
			s.heldBytes += len(data)
		}
	} else {
		if seq != s.next {
			s.fillHoles(seq, data, sink)
		}
		s.deliver(seq, data, size, nil, sink)
	}
	if len(s.held) > 0 {
		s.drain(sink, false)
	}
}

// Ack takes the peer's acknowledgement. Bytes that the peer has and we lack will never come.
func (s *Stream[T]) Ack(ack uint32, sink Sink[T]) {
	if !s.haveAck || Before(s.acked, ack) {
		s.acked, s.haveAck = ack, true
	}
	if len(s.held) > 0 {
		s.drain(sink, false)
	}
}

// Flush gives up every gap.
func (s *Stream[T]) Flush(sink Sink[T]) {
	s.drain(sink, true)
	// The FIN takes one sequence number.
	if s.started && s.Acked(s.next+2) {
		s.skip(s.acked-1, sink)
	}
}

func (s *Stream[T]) deliver(seq uint32, data []byte, size uint32, tag *T, sink Sink[T]) {
	if seen := s.next - seq; seen < uint32(len(data)) {
		s.next = seq + uint32(len(data))
		sink.Data(tag, seq+seen, data[seen:])
	}
	if Before(s.next, seq+size) {
		s.skip(seq+size, sink)
	}
}

func (s *Stream[T]) drain(sink Sink[T], force bool) {
	for len(s.held) > 0 {
		first := &s.held[0]
		if Before(s.next, first.seq) {
			if !force && !s.Acked(first.seq) && s.heldBytes <= MaxHeldBytes && len(s.held) <= MaxHeldSegments {
				return
			}
			s.skip(first.seq, sink)
		}
		s.deliver(first.seq, first.data, first.size, &first.tag, sink)
		s.heldBytes -= len(first.data)
		*first, s.held = segment[T]{}, s.held[1:]
	}
	s.held = nil
}

func (s *Stream[T]) skip(to uint32, sink Sink[T]) {
	s.holes = append(s.holes[max(0, len(s.holes)-maxHoles):], hole{s.next, to})
	n := int(to - s.next)
	s.next = to
	sink.Gap(n)
}

// fillHoles delivers the parts of a seeming retransmission that were never seen.
func (s *Stream[T]) fillHoles(seq uint32, data []byte, sink Sink[T]) {
	var left []hole
	for _, h := range s.holes {
		from, to := max(int(int32(h.from-seq)), 0), min(int(int32(h.to-seq)), len(data))
		if from >= to {
			left = append(left, h)
			continue
		}
		sink.Late(seq+uint32(from), data[from:to])
		for _, rest := range []hole{{h.from, seq + uint32(from)}, {seq + uint32(to), h.to}} {
			if rest.from != rest.to {
				left = append(left, rest)
			}
		}
	}
	s.holes = left[max(0, len(left)-maxHoles):]
}
