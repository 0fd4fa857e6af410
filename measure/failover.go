// Package measure turns events into figures: failovers, departures and their
// statistics. Every figure keeps the frames that it comes from.
package measure

import (
	"cmp"
	"time"

	"github.com/willshark/willshark/decode"
)

// Outcome is how a failover ended.
type Outcome string

// The outcomes.
const (
	Resolved   Outcome = "resolved"   // one node announced
	Split      Outcome = "split"      // several did
	Stalled    Outcome = "stalled"    // none did, though there was time
	Incomplete Outcome = "incomplete" // the capture ends too early to say, or lacks bytes
)

// Role is a node's part in a failover.
type Role string

// The roles.
const (
	Arbiter  Role = "arbiter"
	Follower Role = "follower"
)

// Failover is one re-arbitration, from the arbiter's will to the announcement.
type Failover struct {
	*decode.Departure
	// Assumed is set if no arbiter was known, and an announcement answered this will.
	Assumed bool
	// Others are the nodes whose wills came while it was undecided.
	Others        []*decode.Departure
	Announcements []Announcement // each announcer's first, in the broker's order
	Outcome       Outcome
	Nodes         []Node
	RTTs          []Registration // of the other nodes at the will: the lowest 1,024, lowest first
	End           decode.Mark    // the last frame that was looked at

	last string // the latest announcer, which may have repeated itself after a rival
}

// Announcement is a node's claim, as it reached the broker.
type Announcement struct {
	Node string
	decode.Mark
}

// Registration is a node's latest registered RTT.
type Registration struct {
	Node string
	RTT  time.Duration
	decode.Mark
}

// Elected returns the last announcer, whom every node ends up believing, or "".
func (f *Failover) Elected() string {
	if len(f.Announcements) == 0 {
		return ""
	}
	return cmp.Or(f.last, f.Announcements[len(f.Announcements)-1].Node)
}

// Node is one survivor's view of a failover.
type Node struct {
	Name     string
	Role     Role
	Will     decode.Mark // first transmission of the will to it; zero if not captured
	Announce decode.Mark // and of the announcement

	// Timed says whether Latency and Waits are known, and Counted whether Packets and Messages are.
	Timed, Counted bool
	Latency        time.Duration
	Packets        int
	Messages       int

	// Waits divide Latency, in order and without overlap.
	Waits []Wait
	// WillHeld is how long Nagle kept the will itself from this node, which Latency leaves out.
	WillHeld time.Duration
	// Frames are the will's frame and then those counted.
	Frames []Frame
}

// SameSegment reports whether will and announcement came in one frame, which gives 0 ms and 0 packets.
func (n *Node) SameSegment() bool { return n.Will.Frame != 0 && n.Will.Frame == n.Announce.Frame }

// Spent returns how much of the latency went to one cause.
func (n *Node) Spent(cause Cause) (total time.Duration) {
	for _, w := range n.Waits {
		if w.Cause == cause {
			total += w.To - w.From
		}
	}
	return total
}

// Cause is what a node was waiting for.
type Cause uint8

// The causes.
const (
	Announcer      Cause = iota // the announcement had not reached the broker
	Broker                      // the broker had it and nothing held it back
	BrokerNagle                 // the broker held data until an ACK
	NodeNagle                   // the announcer probably did; only its effect can be seen
	Retransmission              // a lost segment had to be sent again
)

// Wait is a stretch of a node's latency.
type Wait struct {
	Cause    Cause
	From, To time.Duration
	Frame    int // the one that ended it
}

// Frame is one TCP frame of a node's connection.
type Frame struct {
	decode.Mark
	FromBroker bool
	TCP        decode.TCP
	Size       int
	Messages   []string // the meaning or type of each MQTT packet that it completes
}
