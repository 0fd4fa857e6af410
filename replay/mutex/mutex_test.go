package mutex_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// round is one hop.
const round = time.Millisecond

// room is nodes that all hear each other. Each message goes through its wire form.
type room struct {
	params mutex.Params
	nodes  map[token.ID]*mutex.Node
	flying []*token.Message
	now    time.Duration
	log    strings.Builder
}

func newRoom(p mutex.Params, members int, phase uint16) *room {
	r := &room{params: p, nodes: map[token.ID]*mutex.Node{}}
	var ring []token.ID
	for id := range token.ID(members) {
		ring = append(ring, id)
	}
	for _, id := range ring {
		r.nodes[id] = mutex.New(p, id, 0, mutex.Start{Memory: mutex.Memory{Phase: phase}, Roll: mutex.NewRoll(ring)})
	}
	return r
}

func (r *room) step(id token.ID, m *mutex.Message) {
	var near []token.ID
	for other := range r.nodes {
		if other != id {
			near = append(near, other)
		}
	}
	for _, o := range r.nodes[id].Step(r.now, mutex.Input{Message: m, Neighbours: near}, nil) {
		switch o.Kind {
		case mutex.Send:
			r.flying = append(r.flying, o.Wire(id, r.now))
		case mutex.Begin:
			fmt.Fprintf(&r.log, "\n%d: phase %d %v enter", r.now/round, o.Phase, o.Nodes)
		case mutex.Enter:
			fmt.Fprint(&r.log, " ", id)
		case mutex.Timeout:
			fmt.Fprintf(&r.log, "; %d: remove %v", r.now/round, o.Nodes)
		}
	}
}

func (r *room) until(rounds time.Duration) {
	for ; r.now < rounds*round; r.now += round {
		arriving := r.flying
		r.flying = nil
		for _, w := range arriving {
			if r.nodes[w.Receiver] != nil {
				r.step(w.Receiver, mutex.FromWire(w))
			}
		}
		for id := range token.ID(16) {
			if r.nodes[id] != nil {
				r.step(id, nil)
			}
		}
	}
}

func (r *room) want(t *testing.T, want string) {
	t.Helper()
	if got := r.log.String(); got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}

// Figure 1 of Nishikawa et al.: p2 leaves a ring of eight before its turn.
func TestFigure1(t *testing.T) {
	for variant, want := range map[mutex.Variant]string{
		mutex.ChenWelch: `
0: phase 1 [0 1 2 3 4 5 6 7] enter 0 1; 24: remove [2 3 4 5 6 7]
48: phase 2 [0 1] enter 0 1`,
		mutex.Nishikawa: `
0: phase 1 [0 1 2 3 4 5 6 7] enter 0 1; 24: remove [2]
48: phase 2 [0 1 3 4 5 6 7] enter 0 1 3 4 5 6 7`,
	} {
		r := newRoom(mutex.NewParams(variant, 8, round, 0), 8, 0)
		delete(r.nodes, 2)
		r.until(55)
		r.want(t, want)
	}
}

func TestANewcomerIsAdmittedAcrossTheWrap(t *testing.T) {
	p := mutex.NewParams(mutex.Nishikawa, 4, round, 0)
	p.MaxPhase = 99
	r := newRoom(p, 3, 98)
	r.until(3)
	r.nodes[3] = mutex.New(p, 3, r.now, mutex.Start{Newcomer: true, Memory: mutex.Memory{Phase: 40}})
	r.until(11)
	r.want(t, `
0: phase 99 [0 1 2] enter 0 1 2
3: phase 0 [0 1 2] enter 0 1 2
7: phase 1 [0 1 2 3] enter 0 1 2 3`)
}

func TestARestartedNodeKeepsOutForAWindow(t *testing.T) {
	p := mutex.NewParams(mutex.Nishikawa, 4, round, 0)
	n := mutex.New(p, 1, 0, mutex.Start{Restarted: true})
	offer := mutex.FromWire(&token.Message{Type: token.Token, Phase: 1, Hop: 1, Ring: []token.ID{0, 1}, Visit: []token.ID{0}})
	if out := n.Step(round, mutex.Input{Message: offer, Neighbours: []token.ID{0}}, nil); len(out) > 0 || n.Deadline() != p.Window() {
		t.Errorf("%+v, deadline %v", out, n.Deadline())
	}
	if out := n.Step(p.Window(), mutex.Input{Neighbours: []token.ID{0}}, nil); len(out) != 1 || out[0].Message.Type() != token.Join {
		t.Errorf("%+v, want a JOIN", out)
	}
}

func TestASecondTokenWaitsOutTheSection(t *testing.T) {
	n := mutex.New(mutex.NewParams(mutex.ChenWelch, 4, 10*round, 4*round), 1, 0, mutex.Start{})
	var got []string
	step := func(now time.Duration, w *token.Message) {
		in := mutex.Input{Neighbours: []token.ID{2}}
		if w != nil {
			in.Message = mutex.FromWire(w)
		}
		for _, o := range n.Step(now, in, nil) {
			sent := o.Wire(1, now)
			got = append(got, fmt.Sprint(now, " ", sent.Type, " ", sent.Serial))
		}
	}
	for serial := range uint32(2) {
		step(0, &token.Message{Type: token.Token, Phase: 1, Serial: serial + 7, Hop: 1, Ring: []token.ID{0, 1, 2}, Visit: []token.ID{0}})
	}
	step(round, &token.Message{Type: token.Join, Origin: 3, Serial: 5, Hop: 1})
	step(n.Deadline(), nil)
	if want := []string{"0s ENTER 1", "1ms JOIN 5", "4ms LEAVE 1", "4ms TOKEN 7", "4ms TOKEN 8"}; !slices.Equal(got, want) {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestLRV(t *testing.T) {
	w := &token.Message{Type: token.Token, Hop: 5, Ring: []token.ID{0, 8, 6, 4}, Stamps: []token.Stamp{{Node: 0, Hop: 1}, {Node: 4, Hop: 3}}}
	for _, c := range []struct {
		near []token.ID
		want token.ID
	}{{[]token.ID{4, 0}, 0}, {[]token.ID{0, 2, 6, 8}, 8}, {[]token.ID{4, 3, 2}, 2}} {
		if to, ok := mutex.FromWire(w).Forward(9, c.near, 6); !ok || to != c.want {
			t.Errorf("among %v: %d, want %d", c.near, to, c.want)
		}
	}
	if _, ok := mutex.FromWire(w).Forward(9, []token.ID{0}, 5); ok {
		t.Error("forwarded at the hop limit")
	}
}

func ExampleNode() {
	p0 := mutex.New(mutex.NewParams(mutex.Nishikawa, 3, 10*time.Millisecond, 0), 0, 0, mutex.Start{Roll: mutex.NewRoll([]token.ID{0, 2, 1})})
	for _, out := range p0.Step(0, mutex.Input{Neighbours: []token.ID{1, 2}}, nil) {
		if m := out.Wire(0, 0); m != nil {
			fmt.Println(m.Type, "to", m.Receiver)
		}
	}
	// Output:
	// ENTER to 65535
	// LEAVE to 65535
	// TOKEN to 2
}

func TestHighIDsAreNodesLikeAnyOther(t *testing.T) {
	m := mutex.FromWire(&token.Message{Type: token.Token, Hop: 2, Ring: []token.ID{0, 65534, 3}, Stamps: []token.Stamp{{Node: 3, Hop: 1}, {Node: 40000, Hop: 2}}})
	to, _ := m.Forward(30000, []token.ID{40000, 3, 50000, 65534}, 9)
	if got := fmt.Sprint(to, m.Wire(30000, to).Stamps); got != "65534 [{3 1} {30000 3} {40000 2}]" {
		t.Errorf("got %s", got)
	}
}
