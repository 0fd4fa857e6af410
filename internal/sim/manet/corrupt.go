package manet

import (
	"math/rand/v2"
	"slices"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// ghosts is how many ids that belong to no node a corrupt list may hold.
const ghosts = 2

// corrupter draws arbitrary states. It favours the harmful ones: phases close
// to each other, and tokens whose receiver is next in their ring.
type corrupter struct {
	*rand.Rand
	params  mutex.Params
	members int
	ids     int
	around  int // a phase
}

func newCorrupter(c *Config) *corrupter {
	k := &corrupter{Rand: stream(c.Seed, forCorruption), params: c.params(), members: c.Nodes - c.Joins, ids: c.Nodes + ghosts}
	k.around = k.IntN(k.phases())
	return k
}

func (k *corrupter) phases() int { return int(k.params.MaxPhase) + 1 }

func (k *corrupter) phase() uint16 {
	if k.IntN(5) == 0 {
		return uint16(k.IntN(k.phases()))
	}
	return uint16((k.around + k.IntN(3)) % k.phases())
}

func (k *corrupter) list() []token.ID {
	var ids []token.ID
	for _, id := range k.Perm(k.ids)[:k.IntN(k.ids+1)] {
		ids = append(ids, token.ID(id))
	}
	return ids
}

func (k *corrupter) start(id token.ID) mutex.Start {
	s := mutex.Start{Memory: mutex.Memory{Phase: k.phase(), Lost: k.IntN(4) == 0}}
	if id != 0 {
		s.Wait = -clock(k.IntN(int(k.params.Idle / round)))
		return s
	}
	s.Roll, s.Collecting, s.Wait = mutex.NewRoll(k.list()), k.IntN(2) == 0, clock(k.IntN(int(k.params.Timeout/round)))
	s.Roll.Collect(k.list(), k.list())
	for _, id := range k.list() {
		s.Roll.Ask(id)
	}
	return s
}

// tokens returns hops that are in flight as the run starts.
func (k *corrupter) tokens() []*token.Message {
	var all []*token.Message
	for range 1 + k.IntN(k.members) {
		from := k.IntN(k.members)
		t := &token.Message{
			Type: token.Token, Sender: token.ID(from), Receiver: token.ID((from + 1 + k.IntN(max(1, k.members-1))) % k.members),
			Phase: k.phase(), Serial: k.Uint32(), Hop: uint16(1 + k.IntN(int(k.params.HopLimit))),
			Ring: k.list(), Visit: k.list(), Route: k.list(),
		}
		if place := slices.Index(t.Ring, t.Receiver); place >= 0 && k.IntN(4) != 0 {
			t.Visit = t.Ring[:place]
		}
		for _, id := range slices.Sorted(slices.Values(k.list())) {
			t.Stamps = append(t.Stamps, token.Stamp{Node: id, Hop: uint16(1 + k.IntN(int(k.params.HopLimit)))})
		}
		all = append(all, t)
	}
	return all
}
