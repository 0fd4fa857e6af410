package election

import (
	"slices"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay/elect"
)

// Flaw is a mistake in one node's firmware.
type Flaw string

// The flaws.
const (
	Sound         Flaw = "none"
	Inverted      Flaw = "inverted"       // the highest RTT wins
	KeepsDeparted Flaw = "keeps-departed" // a will removes no candidate
	Usurps        Flaw = "usurps"         // once it has had a will, it announces itself while following
	Mute          Flaw = "mute"           // it never announces
)

// flaw bends what goes into the reference machine and what comes out.
type flaw struct {
	kind    Flaw
	hadWill bool
}

func (f *flaw) step(n *node, in elect.Input) []elect.Output {
	m := &in.Message
	f.hadWill = f.hadWill || m.Kind == arbiter.Will
	var out []elect.Output
	switch {
	case f.kind == Inverted:
		m.RTT = time.Hour - m.RTT
	case f.kind == KeepsDeparted && m.Kind == arbiter.Will:
		for _, c := range n.machine.Table() {
			if c.Node == m.Node { // it stays on under a name that no will removes
				ghost := arbiter.Message{Kind: arbiter.Register, Node: "late " + c.Node, RTT: c.RTT}
				out = n.machine.Step(n.now, elect.Input{Kind: elect.Delivered, Message: ghost}, out)
			}
		}
	}
	out = n.machine.Step(n.now, in, out)
	switch leader := n.machine.Arbiter(); {
	case f.kind == Mute:
		return slices.DeleteFunc(out, func(o elect.Output) bool { return o.Message.Kind == arbiter.Announce })
	case f.kind == Usurps && f.hadWill && m.Kind == arbiter.Register && m.Node == n.name && leader != "" && leader != n.name:
		return append(out, elect.Output{Message: arbiter.Message{Kind: arbiter.Announce, Node: n.name}, Retain: true})
	}
	return out
}
