package diagnose

import (
	"fmt"
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/measure"
)

var (
	mutexOverlap = define("mutex-overlap", Error,
		"Enter only on the token that admits the node, hold all tokens until it leaves, and set d above the longest hop. After a corrupt start, overlaps must stop within a few W.")
	outOfTurn = define("out-of-turn", Error,
		"Check the node's test for entering: it must be the token's head, and the token's phase one above its own. After a corrupt start, stray tokens may admit it for a few W.")
	tokenLost = define("token-lost", Warning,
		"Look at the link between the two nodes and whether the receiver had a neighbour, and preload neighbour addresses so that ARP holds no token back. A shorter token period mends a loss sooner.")
	liveNodeRemoved = define("live-node-removed", Warning,
		"Use the nishikawa variant, which keeps the nodes that a token has met. If it is in use, raise the hop limit and the timeout, or look for lost tokens.")
	nodeStarved = define("node-starved", Warning,
		"Check that the node's requests reach p0 within the hop limit, and that it takes up the token's phase when it is readmitted.")
)

// patience is how many requests to join, or completed phases as a member, may pass without an entry.
const patience = 3

// tokenRing judges the phases of token mutual exclusion.
type tokenRing struct {
	*Diagnoser
	// Since each node's last entry. The 16 bits of an id bound both.
	asked, skipped map[token.ID][]decode.Mark
}

func init() {
	register(func(d *Diagnoser) hooks {
		r := &tokenRing{d, map[token.ID][]decode.Mark{}, map[token.ID][]decode.Mark{}}
		tokens := measure.NewTokens(func(p measure.Phase) {
			r.exclusion(&p)
			r.losses(&p)
			r.starvation(&p)
		})
		observe := func(e *decode.Event, _ *client) { tokens.Observe(e) }
		return hooks{
			on: map[decode.Kind]func(*decode.Event, *client){decode.Other: observe, decode.MQTT: observe, decode.Tick: observe},
			flush: func() {
				tokens.Flush()
				d.reached(tokens.Summary().Limits)
			},
		}
	})
}

func nodeName(id token.ID) string { return fmt.Sprint(id) }

var breaches = map[measure.Breach]string{
	measure.Twice:      "entered the critical section more than once in phase %d.",
	measure.Outsider:   "entered the critical section in phase %d, whose ring does not hold it.",
	measure.Early:      "entered the critical section in phase %d before the member ahead of it.",
	measure.Unadmitted: "probably entered out of turn in phase %d: no captured token admitted it, or the member ahead of it.",
}

func (r *tokenRing) exclusion(p *measure.Phase) {
	for _, e := range p.Entries {
		if e.Breach == "" {
			continue
		}
		fault := outOfTurn
		if e.Breach == measure.Unadmitted {
			fault = fault.as(Warning)
		}
		r.emit(fault.finding(nodeName(e.Node), fmt.Sprintf("Node %d "+breaches[e.Breach], e.Node, p.Number), e.At(), e.Leave, e.Proof))
	}
	for _, o := range p.Overlaps {
		fault, were, length := mutexOverlap, "were", ""
		if !o.Certain {
			fault, were = fault.as(Warning), "share no clock, but were probably"
		}
		if o.Length > 0 {
			length = " for " + span(o.Length)
		}
		a, b := o.First, o.Second
		message := fmt.Sprintf("Nodes %d and %d %s in the critical section together%s, in phase %d.", a.Node, b.Node, were, length, p.Number)
		f := fault.finding(nodeName(b.Node), message, b.At(), b.Leave, a.Enter, a.Leave)
		r.emit(f.about(fmt.Sprint(min(a.Node, b.Node), max(a.Node, b.Node))))
	}
}

func (r *tokenRing) losses(p *measure.Phase) {
	for _, h := range p.Lost {
		message := fmt.Sprintf("Token %d of phase %d was probably lost: node %d sent it to node %d as hop %d, and it went no further.",
			h.Serial, p.Number, h.Sender, h.Receiver, h.Count)
		r.emit(tokenLost.finding(nodeName(h.Receiver), message, h.Mark, p.End))
	}
	var names []string
	var proof []decode.Mark
	for _, removal := range p.Removed {
		if removal.Alive.Frame != 0 {
			names, proof = append(names, nodeName(removal.Node)), append(proof, removal.Alive)
		}
	}
	if len(names) == 0 {
		return
	}
	who := "nodes " + list(names) + ", which were"
	if len(names) == 1 {
		who = "node " + names[0] + ", which was"
	}
	message := fmt.Sprintf("The timeout of phase %d removed %s still taking part.", p.Number, who)
	r.emit(liveNodeRemoved.finding(names[0], message, p.End, proof...).about(""))
}

func (r *tokenRing) starvation(p *measure.Phase) {
	if p.Missed > 0 || p.Ring == nil {
		clear(r.asked) // an entry may be hidden
		clear(r.skipped)
		return
	}
	for _, q := range p.Requests {
		r.starve(r.asked, q.Node, q.Mark, "Node %d asked to join %d times without entering the critical section.")
	}
	entered := map[token.ID]bool{}
	for _, e := range slices.Concat(p.Entries, p.Strays) {
		entered[e.Node] = true
		delete(r.asked, e.Node)
		delete(r.skipped, e.Node)
	}
	for _, id := range p.Ring {
		if p.Ending == measure.Completed && !entered[id] {
			r.starve(r.skipped, id, p.RingAt, "Node %d let its turn pass in %d completed phases without entering the critical section.")
		}
	}
}

// starve counts one more chance that a node was denied, and reports it once for each wait.
func (r *tokenRing) starve(chances map[token.ID][]decode.Mark, id token.ID, at decode.Mark, format string) {
	if len(chances[id]) == patience {
		return
	}
	if chances[id] = append(chances[id], at); len(chances[id]) == patience {
		r.emit(nodeStarved.finding(nodeName(id), fmt.Sprintf(format, id, patience), at, chances[id]...))
	}
}
