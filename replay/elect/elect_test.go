package elect_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/transcript"
	"github.com/willshark/willshark/replay/elect"
)

func TestTranscripts(t *testing.T) {
	transcript.Play(t, "../../testdata/elect", func(_ *testing.T, c elect.Config) transcript.Node { return elect.New(c) })
}

func Example() {
	node := elect.New(elect.Config{Name: "b"})
	node.Step(0, elect.Input{Kind: elect.Connected}, nil)
	for _, m := range []arbiter.Message{
		{Kind: arbiter.Announce, Node: "a"},
		{Kind: arbiter.Register, Node: "b", RTT: 8 * time.Millisecond},
		{Kind: arbiter.Register, Node: "c", RTT: 12 * time.Millisecond},
		{Kind: arbiter.Will, Node: "a"},
	} {
		for _, out := range node.Step(0, elect.Input{Kind: elect.Delivered, Message: m}, nil) {
			fmt.Println(out.Message.Kind, out.Message.Node, "by rule", out.Rule)
		}
	}
	// Output: announce b by rule lowest-announces
}
