package framer

const (
	maxSpares    = 64
	maxSpareSize = 16 << 10
)

// Spares passes buffers between Framers, so that packets which span segments
// cost no allocation and idle connections hold no memory.
type Spares [][]byte

func (s *Spares) take() []byte {
	if s == nil || len(*s) == 0 {
		return nil
	}
	last := len(*s) - 1
	b := (*s)[last]
	(*s)[last], *s = nil, (*s)[:last]
	return b
}

func (s *Spares) give(b []byte) {
	if s != nil && len(*s) < maxSpares && cap(b) <= maxSpareSize {
		*s = append(*s, b[:0])
	}
}
