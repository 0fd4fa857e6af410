package scene

import (
	"net/netip"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/craft"
)

// Stay is how long a node of a Ring is in the critical section.
const Stay = 4 * time.Millisecond

// Ring speaks token mutual exclusion over UDP. A test may change its fields between lines.
type Ring struct {
	*Scene
	Token  token.Message              // as last sent
	Offset map[token.ID]time.Duration // of each node's clock
	Quiet  bool                       // no notes are sent

	entries, requests map[token.ID]uint32
}

// NewRing returns a scene whose first phase will be 1.
func NewRing() *Ring {
	return &Ring{Scene: New(), Offset: map[token.ID]time.Duration{}, entries: map[token.ID]uint32{}, requests: map[token.ID]uint32{}}
}

// Say sends any message.
func (r *Ring) Say(m token.Message) { r.SayBytes(m.Sender, m.Append(nil)) }

// SayBytes sends a datagram from a node.
func (r *Ring) SayBytes(from token.ID, b []byte) {
	address := func(host byte) netip.AddrPort {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, 0, host}), token.Port)
	}
	r.Add(craft.Datagram(address(byte(from+1)), address(255), 1, b))
}

// Note sends a node's ENTER or LEAVE.
func (r *Ring) Note(kind token.Type, id token.ID) {
	if kind == token.Enter {
		r.entries[id]++
	}
	if !r.Quiet {
		r.Say(token.Message{
			Type: kind, Sender: id, Receiver: token.Everyone, Phase: r.Token.Phase, Serial: r.entries[id], Clock: uint64(r.Now - Start + time.Hour + r.Offset[id]),
		})
	}
}

// Section has a node enter and leave.
func (r *Ring) Section(id token.ID) {
	r.Note(token.Enter, id)
	r.Wait(Stay)
	r.Note(token.Leave, id)
}

// Begin has p0 enter the next phase, and make its first token.
func (r *Ring) Begin(ring ...token.ID) {
	r.Token.Phase, r.Token.Ring = r.Token.Phase+1, ring
	r.Section(0)
	r.Mint()
}

// Mint has p0 make another token.
func (r *Ring) Mint() {
	t := r.Token
	r.Token = token.Message{Type: token.Token, Phase: t.Phase, Serial: t.Serial + 1, Ring: t.Ring, Visit: []token.ID{0}, Route: []token.ID{0}}
}

// Hop has the token's holder forward it.
func (r *Ring) Hop(to token.ID) {
	t := &r.Token
	t.Sender, t.Receiver, t.Hop = t.Receiver, to, t.Hop+1
	if head, _ := t.Head(); head == t.Sender && head != 0 {
		t.Visit = append(t.Visit, head)
	}
	if !slices.Contains(t.Route, t.Sender) {
		t.Route = append(t.Route, t.Sender)
	}
	t.Stamps = append(slices.DeleteFunc(t.Stamps, func(s token.Stamp) bool { return s.Node == t.Sender }), token.Stamp{Node: t.Sender, Hop: t.Hop})
	r.Say(*t)
	r.Wait(Stay / 10)
}

// Pass takes the token through nodes that do not enter.
func (r *Ring) Pass(path ...token.ID) {
	for _, id := range path {
		r.Hop(id)
	}
}

// Serve takes the token to nodes that enter.
func (r *Ring) Serve(path ...token.ID) {
	for _, id := range path {
		r.Hop(id)
		r.Section(id)
	}
}

// Phase plays a whole phase.
func (r *Ring) Phase(ring ...token.ID) {
	r.Begin(ring...)
	r.Serve(ring[1:]...)
	r.Hop(0)
}

// Ask has a node send a request to join straight to p0.
func (r *Ring) Ask(id token.ID) {
	r.requests[id]++
	r.Say(token.Message{Type: token.Join, Sender: id, Origin: id, Serial: r.requests[id], Hop: 1})
}
