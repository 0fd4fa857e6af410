package election

import (
	"cmp"
	"context"
	"math"
	"slices"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/internal/craft"
)

// epoch is when every capture begins: the first of January 2000.
const epoch = 946_684_800 * time.Second

// world is one run.
type world struct {
	Config
	clock
	dice   dice
	loss   int // frames in a million
	nodes  []*node
	broker broker
	log    log

	ctx     context.Context
	out     *capture.Writer // nil in a study
	payload []byte
	err     error
}

func newWorld(ctx context.Context, config Config, out *capture.Writer) *world {
	w := &world{Config: config, ctx: ctx, out: out, dice: newDice(config.Seed, 0), loss: int(math.Round(config.Loss * million))}
	w.broker = broker{world: w, up: true}
	w.log = log{clock: &w.clock, Record: Record{Simulated: true, Seed: w.Seed, Rules: w.Rules, Faults: []Strike{}, Failovers: []Failover{}}}
	// The fastest link is the first arbiter's, and the second fastest its successor's.
	brokenRank := w.Nodes - 1
	if w.Broken == Mute || w.Broken == KeepsDeparted {
		brokenRank = 1
	}
	for _, rank := range w.dice.order(w.Nodes) {
		n := w.join((w.Delay + w.Delay*time.Duration(rank)/time.Duration(w.Nodes-1)).Truncate(time.Microsecond))
		if rank == brokenRank && w.Broken != Sound {
			n.flaw.kind, w.log.Broken = w.Broken, n.name
		}
	}
	return w
}

func (w *world) join(delay time.Duration) *node {
	address := nodeAddress(len(w.nodes))
	n := &node{world: w, address: address, name: address.String(), link: link{delay: delay, jitter: w.Jitter}}
	w.nodes, w.log.Nodes = append(w.nodes, n), append(w.log.Nodes, n.name)
	n.switchOn(w.dice.upTo(time.Second / 2))
	return n
}

func (w *world) timeout() time.Duration { return w.KeepAlive * 3 / 2 }

// run lets d pass, unless the run has failed or is interrupted.
func (w *world) run(d time.Duration) {
	for ; d > 0 && w.err == nil; d -= time.Second {
		w.advance(min(d, time.Second))
		w.err = cmp.Or(w.err, w.ctx.Err())
	}
}

// runUntil looks at done after each step, for at most limit, and reports whether it came true.
func (w *world) runUntil(step, limit time.Duration, done func() bool) bool {
	for end := w.now + limit; !done(); w.run(step) {
		if w.now >= end || w.err != nil {
			return false
		}
	}
	return true
}

// capture is the tap on the broker's interface.
func (w *world) capture(c *connection, fromBroker bool, g segment) {
	if w.log.frame(c, fromBroker, g); w.out == nil || w.err != nil {
		return
	}
	s := craft.Segment{Src: c.address, Dst: brokerAddress, ID: uint16(c.frames), Seq: g.seq, Ack: g.ack, Flags: g.flags, Payload: w.payload[:0]}
	if fromBroker {
		s.Src, s.Dst = s.Dst, s.Src
	}
	if g.chunk != nil {
		for _, p := range g.chunk.packets {
			s.Payload = append(s.Payload, p.wire...)
		}
	}
	var comments []string
	if w.log.Frames == 1 {
		comments = []string{disclaimer}
	}
	w.payload = s.Payload
	w.err = w.out.Write(&capture.Frame{Time: epoch + w.now, Data: s.Frame(), Link: capture.LinkEthernet}, comments...)
}

// live returns the running nodes: the last announcer first, then by the speed of their links.
func (w *world) live() []*node {
	live := slices.DeleteFunc(slices.Clone(w.nodes), func(n *node) bool { return !n.powered() || n.leaving })
	rank := func(n *node) time.Duration {
		if c := w.log.announcer; c != nil && c.node == n {
			return -1
		}
		return n.link.delay
	}
	slices.SortStableFunc(live, func(a, b *node) int { return cmp.Compare(rank(a), rank(b)) })
	return live
}

// Ending is what the live nodes believe.
type Ending string

// The endings.
const (
	Agreed       Ending = "agreed"       // all follow one live node
	NoArbiter    Ending = "no-arbiter"   // none leads, and none follows a dead node
	DeadArbiter  Ending = "dead-arbiter" // none leads, and some follow a dead node
	Disagreement Ending = "disagreement" // one leads, and not all follow it
)

func (w *world) ending() Ending {
	live, ending := w.live(), NoArbiter
	for _, n := range live {
		switch leader := n.machine.Arbiter(); {
		case leader == n.name && slices.ContainsFunc(live, func(other *node) bool { return other.machine.Arbiter() != leader }):
			return Disagreement
		case leader == n.name:
			return Agreed
		case leader != "" && !slices.ContainsFunc(live, func(other *node) bool { return other.name == leader }):
			ending = DeadArbiter
		}
	}
	return ending
}
