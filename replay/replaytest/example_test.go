package replaytest_test

import (
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/elect"
	"github.com/willshark/willshark/replay/replaytest"
)

// myNode stands for your own implementation of the election.
type myNode struct {
	name, arbiter string
	rtts          map[string]time.Duration
}

func newMyNode(name string) replay.Elector {
	return &myNode{name: name, rtts: map[string]time.Duration{}}
}

func (n *myNode) Deadline() (time.Duration, bool) { return 0, false }

func (n *myNode) Step(_ time.Duration, in elect.Input, out []elect.Output) []elect.Output {
	switch m := in.Message; m.Kind {
	case arbiter.Register:
		n.rtts[m.Node] = m.RTT
	case arbiter.Announce:
		n.arbiter = m.Node
	case arbiter.Will:
		if delete(n.rtts, m.Node); m.Node == n.arbiter && n.fastest() {
			out = append(out, elect.Output{Message: arbiter.Message{Kind: arbiter.Announce, Node: n.name}})
		}
	}
	return out
}

func (n *myNode) fastest() bool {
	own, registered := n.rtts[n.name]
	for _, rtt := range n.rtts {
		if rtt < own {
			return false
		}
	}
	return registered
}

// The recorded boards are checked, with a budget.
func TestRecordedBoards(t *testing.T) {
	replaytest.Trace(t, "../../testdata/arbiter/a_paper_4and1_1.pcap.zst", replaytest.Options{MaxLatency: 10 * time.Millisecond, Golden: true})
}

// myNode is checked, on the inputs of a run in which the recorded boards chose wrongly.
func TestMyNode(t *testing.T) {
	replaytest.Trace(t, "../../testdata/arbiter/f_wrong_1.pcap.zst", replaytest.Options{Config: replay.Config{Elector: newMyNode}})
}
