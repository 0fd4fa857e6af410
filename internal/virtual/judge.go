package virtual

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/hwlab"
	"github.com/willshark/willshark/internal/virtual/lan"
)

// ringJudge is the hwlab.Judge of the token protocol.
type ringJudge struct {
	ring    []string    // of p0's latest token
	formed  decode.Mark // the first token with these members
	entered [lan.MaxHosts]time.Duration
}

func (j *ringJudge) Observe(e *decode.Event) {
	switch m := e.Token; {
	case m == nil || e.Repeat || m.Sender >= lan.MaxHosts:
	case m.Type == token.Enter:
		j.entered[m.Sender] = e.Frame.Time
	case m.Type == token.Token && m.Hop == 1:
		var ring []string
		for _, id := range m.Ring {
			ring = append(ring, peerName(id))
		}
		if !slices.Equal(slices.Sorted(slices.Values(ring)), slices.Sorted(slices.Values(j.ring))) {
			j.formed = e.Mark()
		}
		j.ring = ring
	}
}

// Settled puts p0, which never leaves, last, and its successor in the ring first.
func (j *ringJudge) Settled(nodes []string, since time.Duration) (order []string, missing string) {
	if missing = j.idle(nodes, nil, since); missing != "" {
		return nil, missing
	}
	return slices.Concat(j.ring[1:], j.ring[:1]), ""
}

// Recovered names the first token of a ring that holds just the survivors.
func (j *ringJudge) Recovered(nodes, cut []string, since time.Duration) (_ hwlab.Recovery, missing string) {
	return hwlab.Recovery{At: j.formed}, j.idle(nodes, cut, since)
}

// idle says who is wrongly in the ring or out of it, or has not entered in it. Nodes are listed by id.
func (j *ringJudge) idle(nodes, cut []string, since time.Duration) string {
	for id, name := range nodes {
		switch member, gone := slices.Contains(j.ring, name), slices.Contains(cut, name); {
		case gone && member:
			return "p0 has not removed " + name
		case gone:
		case !member:
			return fmt.Sprintf("%s is not in the ring %v", name, j.ring)
		case j.entered[id] < max(since, j.formed.Time):
			return name + " has not entered the critical section"
		}
	}
	return ""
}
