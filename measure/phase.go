package measure

import (
	"cmp"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

// Ending is how a phase ended.
type Ending uint8

// The endings.
const (
	Unseen    Ending = iota // the capture does not show it
	Completed               // the tokens visited the whole ring
	TimedOut
)

// Phase is one round of token mutual exclusion, from p0's entry to its next.
type Phase struct {
	Number uint16
	// Start is its first frame, and End the next phase's; zero for the last.
	Start, End decode.Mark
	// Timed says whether Duration is known: the starts of both phases were captured.
	Timed    bool
	Duration time.Duration
	// Missed counts the phases after it of which nothing was captured.
	Missed int

	Ring   []token.ID  // nil if none of its tokens was captured
	RingAt decode.Mark // the first token
	// Admitted are the members that the phase before did not hand on; nil if unknown.
	Admitted []token.ID
	Requests []Request // those first seen while it ran

	Entries []Entry // in the order of entering
	// Strays are entries made meanwhile on stale or corrupt tokens.
	Strays   []Entry
	Overlaps []Overlap

	Tokens, Hops int
	MissingHops  int // not captured, though a later hop of their token was
	Lost         []Hop

	Ending Ending
	// Removed is in ring order, so the first is the one that the token waited for; nil if unknown.
	Removed []Removal
	// Stalled is the end of the last entry before a timeout, or zero.
	Stalled decode.Mark
}

// Entry is one stay in the critical section.
type Entry struct {
	Node token.ID
	// Enter and Leave are its notes or, if it is Derived, the hops that brought
	// the token and took it on. One that was not captured is zero.
	Enter, Leave decode.Mark
	// Derived is set if no note was captured, and the protocol's rules imply it.
	Derived bool
	Breach  Breach
	// Proof shows the Breach, or that a Derived entry's turn had come.
	Proof decode.Mark
}

// At returns the first frame that shows the entry.
func (e *Entry) At() decode.Mark { return cmp.Or(e.Enter, e.Leave, e.Proof) }

// Breach is how an entry was out of turn.
type Breach string

// The breaches. An entry in turn has none.
const (
	Twice    Breach = "twice"    // the node had another entry in the phase
	Outsider Breach = "outsider" // it was not in the ring
	Early    Breach = "early"    // it did not wait for the token to admit it
	// Unadmitted is only probable: no captured token admitted the node, or the member before it.
	Unadmitted Breach = "unadmitted"
)

// Overlap is two nodes in the critical section at once.
type Overlap struct {
	First, Second Entry
	Length        time.Duration // 0 if a note of either is missing
	// Certain is set if the nodes' clocks show it, and agree with the capture's.
	// Otherwise it rests on the times at which the notes were captured.
	Certain bool
}

// Hop is one transmission of a token.
type Hop struct {
	decode.Mark
	Serial           uint32
	Count            uint16
	Sender, Receiver token.ID
}

// Request is a node's request to join.
type Request struct {
	decode.Mark
	Node token.ID
}

// Removal is a member that a timeout dropped.
type Removal struct {
	Node token.ID
	// Alive shows that it still took part when it was dropped. If that is zero
	// it had left, or was out of reach: messages cannot tell which.
	Alive     decode.Mark
	LastHeard decode.Mark // up to the end of the phase; zero if never
}

func later(a, b decode.Mark) decode.Mark {
	if b.Frame > a.Frame {
		return b
	}
	return a
}
