// Package hwlab runs failover experiments on a bench of nodes: it cuts their power, follows
// the live capture until they have recovered, and records it all in a folder.
package hwlab

import (
	"context"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
)

// Bench is what a run works on: boards, or stand-ins for them.
type Bench struct {
	Nodes   []Node
	Broker  string             // its address, for the record
	Capture capture.LiveConfig // the run sets Save, but for its Application
	Profile *arbiter.Profile   // nil has it inferred
	// Judge makes the protocol's Judge; nil means the arbiter election. It is
	// called again whenever a better profile makes the run read the capture anew.
	Judge func() Judge
	// Settings and Versions are recorded as they are, so they must hold no password.
	Settings, Versions map[string]string
	// Close, if not nil, is called once power is restored and the capture has ended.
	Close func() error
}

// Node is one node of a bench.
type Node struct {
	Name string
	// ID is its name in messages, its client id or its IP address, if Name is none of them.
	ID string
	// Power is switched on once the capture runs, so a node may begin switched off.
	Power Switch
	// Reset, if not nil, takes the place of Power in the Reset scenario.
	Reset Switch
	// Serial, if not nil, passes on the lines that the node prints until ctx ends.
	// It is started before the power is touched. An error ends the run.
	Serial func(ctx context.Context, line func(at time.Time, text string)) error
}

// Switch stops and starts one node. Off and On return once that has happened,
// and do no harm if it is so already. Their context bounds only the call.
type Switch interface {
	Off(context.Context) error
	On(context.Context) error
	// Kind is one word for the record, such as "uhubctl" or "virtual".
	Kind() string
}

// Judge tells from the capture how the nodes stand. Its methods are never called at once.
// Times count from the Unix epoch. While the answer is no, missing says why, as in "n2 has not connected".
type Judge interface {
	Observe(*decode.Event)
	// Settled asks whether frames after since show all nodes at work. The order lists
	// them all: the one to cut first, such as the arbiter, and then its likely successors.
	Settled(nodes []string, since time.Duration) (order []string, missing string)
	// Recovered asks whether the other nodes have got over the loss of those cut at since.
	Recovered(nodes, cut []string, since time.Duration) (_ Recovery, missing string)
}

// Recovery is how the survivors got over a cut.
type Recovery struct {
	At     decode.Mark // the frame that completed it
	Leader string      // if the protocol has one
	// The first node to be cut still ran at Alive, and was known to be gone at Noticed.
	// They narrow the time of the cut, and either may be 0.
	Alive, Noticed time.Duration
}
