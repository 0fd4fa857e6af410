package measure

import (
	"cmp"
	"slices"
	"time"
)

const (
	// sameClock is how far two nodes' clocks may differ, as seen from the capture, to be taken for one.
	sameClock = 2 * time.Millisecond
	// maxRivals bounds the stays with which one is compared.
	maxRivals = 16
	// maxOutlasting bounds the stays carried into the next phase, as all would be if the clock stood still.
	maxOutlasting = 64
)

func (s *stay) whole() bool { return s.Enter.Frame != 0 && s.Leave.Frame != 0 }

// span returns a stay's times on its node's clock. With one note missing it is an instant.
func (s *stay) span() (from, to time.Duration) {
	switch {
	case s.Leave.Frame == 0:
		return s.from, s.from
	case s.Enter.Frame == 0:
		return s.to, s.to
	}
	return s.from, max(s.from, s.to)
}

// offset turns the node's clock into the capture's, by the note that was delayed least.
func (s *stay) offset() time.Duration {
	switch {
	case s.Leave.Frame == 0:
		return s.Enter.Time - s.from
	case s.Enter.Frame == 0:
		return s.Leave.Time - s.to
	}
	return min(s.Enter.Time-s.from, s.Leave.Time-s.to)
}

func (s *stay) captured() (from, to time.Duration) {
	from, to = s.span()
	return from + s.offset(), to + s.offset()
}

// shareClock reports whether the capture bears out that two nodes' clocks differ by less than margin.
func shareClock(a, b *stay, margin time.Duration) bool {
	return (a.offset() - b.offset()).Abs() < min(margin, sameClock)
}

// findOverlaps compares a phase's stays with each other and with those just before.
func (m *Tokens) findOverlaps(p *Phase, stays []*stay) {
	all := append(m.recent, stays...)
	slices.SortStableFunc(all, func(a, b *stay) int {
		x, _ := a.captured()
		y, _ := b.captured()
		return cmp.Compare(x, y)
	})
	for i, a := range all {
		_, end := a.captured()
		for _, b := range all[i+1 : min(len(all), i+1+maxRivals)] {
			if start, _ := b.captured(); start > end+sameClock {
				break
			}
			if o, found := overlap(a, b); found && (!a.compared || !b.compared) {
				p.Overlaps = append(p.Overlaps, o)
			}
		}
	}
	for _, s := range stays {
		s.compared = true
	}
	all = slices.DeleteFunc(all, func(s *stay) bool {
		_, end := s.captured()
		return end+sameClock < p.End.Time
	})
	m.recent = all[:min(len(all), maxOutlasting)]
}

func overlap(a, b *stay) (Overlap, bool) {
	// A token that went from one node to the other after it had left outweighs any clock.
	if a.Node == b.Node || a.chain != 0 && a.chain == b.chain && !a.overstayed && !b.overstayed {
		return Overlap{}, false
	}
	o := Overlap{First: a.Entry, Second: b.Entry}
	aFrom, aTo := a.span()
	bFrom, bTo := b.span()
	// depth is how wrong a clock would have to be for the stays to be apart.
	depth := min(aTo-bFrom, bTo-aFrom)
	if o.Certain = shareClock(a, b, depth); !o.Certain {
		if shareClock(a, b, sameClock) && depth <= 0 || !a.whole() || !b.whole() || b.Enter.Frame > a.Leave.Frame || a.Enter.Frame > b.Leave.Frame {
			return o, false
		}
		aFrom, aTo = a.captured()
		bFrom, bTo = b.captured()
		// Delays on the way to the capture must not explain it.
		jitter := (a.Leave.Time - a.to - a.Enter.Time + a.from).Abs() + (b.Leave.Time - b.to - b.Enter.Time + b.from).Abs()
		if min(aTo-bFrom, bTo-aFrom) <= jitter+sameClock/2 {
			return o, false
		}
	}
	o.Length = min(aTo, bTo) - max(aFrom, bFrom)
	return o, true
}
