package manet

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// world is one run.
type world struct {
	config Config
	params mutex.Params
	graph  *graph
	loss   *rand.Rand

	changes []change      // still to come
	nodes   []*mutex.Node // nil while switched off
	wake    time.Duration // no ordinary node has a timer before this

	round            int
	flying, arriving []flight
	inside           []token.ID // the nodes that entered in this round
	out              []mutex.Output

	Counts
	// watch, if set, sees everything that a node does.
	watch func(now time.Duration, id token.ID, o *mutex.Output)
}

type flight struct {
	to      token.ID
	message *mutex.Message
}

func newWorld(c Config) *world {
	w := &world{config: c, params: c.params(), loss: stream(c.Seed, forLoss), nodes: make([]*mutex.Node, c.Nodes)}
	lives := lives(&c)
	w.graph, w.changes, w.Entries = newGraph(&w.config), changes(lives), make([]int, c.Nodes)
	for _, l := range lives {
		w.Rounds = append(w.Rounds, l.until-l.from)
	}
	return w
}

// run plays every round, unless ctx ends first.
func (w *world) run(ctx context.Context) {
	w.switchOn()
	for ; w.round < w.config.Rounds; w.round++ {
		if w.round%1024 == 0 && ctx.Err() != nil {
			return
		}
		w.play()
	}
}

// switchOn starts the members of the first ring.
func (w *world) switchOn() {
	c := &w.config
	ring := make([]token.ID, c.Nodes-c.Joins)
	for id := range ring {
		ring[id] = token.ID(id)
	}
	before := uint16((int(c.FirstPhase) + int(w.params.MaxPhase)) % (int(w.params.MaxPhase) + 1))
	corrupter := newCorrupter(c)
	for _, id := range ring {
		start := mutex.Start{Memory: mutex.Memory{Phase: before}}
		if c.Corrupt {
			start = corrupter.start(id)
		} else if id == 0 {
			start.Roll = mutex.NewRoll(ring)
		}
		w.add(id, start)
	}
	if c.Corrupt {
		for _, t := range corrupter.tokens() {
			w.apply(0, t.Sender, &mutex.Output{Kind: mutex.Send, To: t.Receiver, Message: mutex.FromWire(t)})
		}
	}
}

func (w *world) add(id token.ID, start mutex.Start) {
	w.nodes[id], w.wake = mutex.New(w.params, id, clock(w.round), start), 0
	w.graph.add(id)
}

// play is one round: comings and goings, arrivals, timers, and the end of the critical section.
func (w *world) play() {
	for ; w.changes[0].round == w.round; w.changes = w.changes[1:] {
		if c := w.changes[0]; c.arrives {
			w.add(c.node, mutex.Start{Newcomer: true})
		} else {
			w.nodes[c.node] = nil
			w.graph.remove(c.node)
		}
	}
	now := clock(w.round)
	for _, f := range w.arriving {
		if w.nodes[f.to] != nil {
			w.step(now, f.to, f.message)
		}
	}
	if w.nodes[0].Deadline() <= now {
		w.step(now, 0, nil)
	}
	if w.wake <= now {
		w.idleTimers(now)
	}
	if w.config.Section > 0 {
		for _, id := range w.inside {
			w.step(now+w.config.Section, id, nil)
		}
	}
	if len(w.inside) > 1 {
		w.Overlaps++
	}
	w.arriving, w.flying, w.inside = w.flying, w.arriving[:0], w.inside[:0]
}

// idleTimers runs those that are due. Entries only put a timer off, so none needs a look before wake.
func (w *world) idleTimers(now time.Duration) {
	w.wake = clock(never)
	for _, id := range w.graph.present[1:] {
		if w.nodes[id].Deadline() <= now {
			w.step(now, id, nil)
		}
		w.wake = min(w.wake, w.nodes[id].Deadline())
	}
}

func (w *world) step(now time.Duration, id token.ID, m *mutex.Message) {
	w.out = w.nodes[id].Step(now, mutex.Input{Message: m, Neighbours: w.graph.neighbours(id, w.round)}, w.out[:0])
	for i := range w.out {
		w.apply(now, id, &w.out[i])
	}
}

func (w *world) apply(now time.Duration, id token.ID, o *mutex.Output) {
	if w.watch != nil {
		w.watch(now, id, o)
	}
	switch o.Kind {
	case mutex.Send:
		if w.config.Loss == 0 || w.loss.Float64() >= w.config.Loss {
			w.flying = append(w.flying, flight{o.To, o.Message})
		}
	case mutex.Enter:
		w.Entries[id]++
		w.inside = append(w.inside, id)
	case mutex.Timeout:
		w.Timeouts++
		w.Removed += len(o.Nodes)
	}
}
