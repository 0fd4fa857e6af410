package measure

import (
	"cmp"
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

// Variant is one of the two token protocols.
type Variant string

// The variants.
const (
	ChenWelch Variant = "chen-welch"
	Nishikawa Variant = "nishikawa"
)

// Sign is something that only one variant does.
type Sign struct {
	decode.Mark
	Variant Variant
	What    string
}

// evidence holds the first sign of each variant.
type evidence struct{ chenWelch, nishikawa Sign }

func (e *evidence) add(v Variant, at decode.Mark, what string) {
	sign := &e.chenWelch
	if v == Nishikawa {
		sign = &e.nishikawa
	}
	if sign.Frame == 0 {
		*sign = Sign{at, v, what}
	}
}

func (e *evidence) merge(other evidence) {
	e.chenWelch, e.nishikawa = cmp.Or(e.chenWelch, other.chenWelch), cmp.Or(e.nishikawa, other.nishikawa)
}

// verdict names the variant if all signs agree.
func (e *evidence) verdict() (Variant, []Sign) {
	signs := slices.DeleteFunc([]Sign{e.chenWelch, e.nishikawa}, func(s Sign) bool { return s.Frame == 0 })
	if len(signs) == 1 {
		return signs[0].Variant, signs
	}
	return "", signs
}

// tellVariant reads a timeout. Chen and Welch drop the whole rest of the ring;
// Nishikawa et al. drop at most one member that p0 has heard of.
func (m *Tokens) tellVariant(next *draft, dropped, asked []token.ID) {
	d := m.current
	heard, after, out, back := 0, false, members{ids: dropped}, members{ids: asked}
	for _, id := range d.ring {
		switch {
		case out.has(id):
			if after = true; d.of(id).collected {
				heard++
			}
		case after && !back.has(id) && d.of(id).routed.Frame != 0:
			m.variants.add(Nishikawa, next.seen, "a timeout kept a member whose turn had not come")
		}
	}
	if heard > 1 {
		m.variants.add(ChenWelch, next.seen, "a timeout dropped several members that p0 had heard of")
	}
}
