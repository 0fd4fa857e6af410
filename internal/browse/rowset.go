package browse

import "math/bits"

// none stands for no row.
const none = -1

// rowSet is a set of rows, at a bit each. Rows are added in rising order.
type rowSet struct {
	base  int // the row of the first bit
	words []uint64
	count int
}

func (s *rowSet) add(row int) {
	if len(s.words) == 0 {
		s.base = row
	}
	at := row - s.base
	for len(s.words) <= at/64 {
		s.words = append(s.words, 0)
	}
	s.words[at/64] |= 1 << (at % 64)
	s.count++
}

func (s *rowSet) has(row int) bool { return row != none && s.after(row-1) == row }

// after returns the first member above row, or none.
func (s *rowSet) after(row int) int {
	for at := max(0, row+1-s.base); at/64 < len(s.words); at += 64 - at%64 {
		if word := s.words[at/64] >> (at % 64); word != 0 {
			return s.base + at + bits.TrailingZeros64(word)
		}
	}
	return none
}

// before returns the last member below row, or none.
func (s *rowSet) before(row int) int {
	for at := min(row-s.base, 64*len(s.words)) - 1; at >= 0; at -= at%64 + 1 {
		if word := s.words[at/64] << (63 - at%64); word != 0 {
			return s.base + at - bits.LeadingZeros64(word)
		}
	}
	return none
}

// rank counts the members below row.
func (s *rowSet) rank(row int) (n int) {
	at := max(0, row-s.base)
	for _, word := range s.words[:min(at/64, len(s.words))] {
		n += bits.OnesCount64(word)
	}
	if at/64 < len(s.words) {
		n += bits.OnesCount64(s.words[at/64] << (64 - at%64))
	}
	return n
}

// dropBefore removes the members below row.
func (s *rowSet) dropBefore(row int) {
	at := max(0, row-s.base)
	s.count -= s.rank(row)
	if s.base, s.words = s.base+at/64*64, s.words[min(at/64, len(s.words)):]; len(s.words) > 0 {
		s.words[0] &^= 1<<(at%64) - 1
	}
}
