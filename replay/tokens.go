package replay

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// The rules that a token node can violate.
const (
	ruleChain     = "hops-chain"
	ruleHopLimit  = "hop-limit"
	ruleToken     = "token-rules"
	ruleOneRing   = "one-ring-per-phase"
	ruleNextRing  = "next-ring"
	ruleDrain     = "drain"
	ruleTurn      = "enter-in-turn"
	ruleHold      = "hold-token"
	ruleExclusion = "exclusion"
)

// maxWalking bounds the ids in the last hops that are kept of all messages.
const maxWalking = 4 << 20

// tokens checks token traffic: this file each hop, rings.go p0, and entries.go the notes.
type tokens struct {
	*ledger
	variants []mutex.Params // those that the nodes may run
	walks    map[walkID]*walk
	walking  int
	members  map[token.ID]*member

	phase, former *phase
	entries       []*entry // those not judged yet
	inside        []*entry // the latest that are over, to find overlaps
	latest        *token.Message
	minted        uint32 // the serial of the last token that left p0 as new

	disordered bool        // a hop was captured after the next, so order proves nothing
	restless   decode.Mark // the last hop of a token that p0's phases do not account for
}

type walkID struct {
	kind   token.Type
	origin token.ID
	serial uint32
}

// walk is one token or join request on its way.
type walk struct {
	last    *token.Message
	at      decode.Mark
	foreign bool
	back    *comeback // its last hop, if that went to p0
}

func newTokens(l *ledger) tokens {
	x := tokens{ledger: l, walks: map[walkID]*walk{}, members: map[token.ID]*member{}}
	for _, variant := range []mutex.Variant{mutex.Nishikawa, mutex.ChenWelch} {
		if p := l.Mutex; p.Variant == "" || p.Variant == variant {
			if p.Variant = variant; p.MaxPhase == 0 {
				p.MaxPhase = 65535
			}
			x.variants = append(x.variants, p)
		}
	}
	return x
}

func (x *tokens) observe(e *decode.Event) {
	m, at := e.Token, e.Mark()
	x.meet(name(m.Sender))
	switch m.Type {
	case token.Enter:
		x.enter(m, at)
	case token.Leave:
		x.leave(m, at)
	default:
		x.hop(m.Clone(), at)
	}
}

func (x *tokens) hop(m *token.Message, at decode.Mark) {
	id := walkID{m.Type, m.Origin, m.Serial}
	w := x.walks[id]
	// A corrupt start or a restarted node can use a serial again.
	if w != nil && m.Hop <= w.last.Hop && (m.Hop == 1 || m.Phase != w.last.Phase || !slices.Equal(m.Ring, w.last.Ring)) && !x.overtaken(w, m) {
		w = nil
	}
	var result string
	var before *token.Message
	if w != nil {
		before = w.last
	}
	switch {
	case w == nil:
		w = x.newWalk(id, m, at)
		result = x.checkFirst(m, at)
	case m.Hop <= before.Hop:
		x.checkAgain(before, m, at)
		return
	case m.Hop > before.Hop+1:
		result = x.missing(m, w.at, at, fmt.Sprintf("hops %d to %d of %s were not captured", before.Hop+1, m.Hop-1, title(m)))
	default:
		result = x.checkHop(w, m, at)
	}
	if limit := x.Mutex.HopLimit; limit > 0 && m.Hop == limit+1 {
		result = x.blame(m.Sender, at, ruleHopLimit, fmt.Sprintf("%s dropped after %d hops", title(m), limit), "it was forwarded", lists(m))
	}
	if before != nil {
		x.walking -= size(before)
	}
	w.last, w.at, x.walking = m, at, x.walking+size(m)
	if m.Type == token.Token {
		x.tokenHop(w, at)
	} else {
		x.joinHop(m)
	}
	x.trace(m.Sender, at, fmt.Sprintf("sends %s, hop %d, to %d", title(m), m.Hop, m.Receiver), result, m.Hop > 1)
}

// overtaken reports whether m is the first hop of the walk itself, captured late.
func (x *tokens) overtaken(w *walk, m *token.Message) bool {
	return m.Type == token.Token && m.Phase == w.last.Phase && slices.Equal(m.Ring, w.last.Ring)
}

func size(m *token.Message) int {
	return 256 + len(m.Ring) + len(m.Visit) + len(m.Route) + 2*len(m.Stamps)
}

func (x *tokens) newWalk(id walkID, m *token.Message, at decode.Mark) *walk {
	if x.walking > maxWalking {
		// Those that still walk are the latest. One that is forgotten shows as a gap.
		keep := at.Frame
		for _, w := range x.walks {
			keep = min(keep, w.at.Frame)
		}
		keep += (at.Frame - keep + 1) / 2
		x.walking = 0
		for id, w := range x.walks {
			if w.at.Frame <= keep {
				delete(x.walks, id)
			} else {
				x.walking += size(w.last)
			}
		}
	}
	w := &walk{}
	if x.walks[id] = w; m.Type == token.Token {
		w.foreign = !x.adopt(w, m, at)
	}
	return w
}

// checkFirst takes the first hop seen of a message.
func (x *tokens) checkFirst(m *token.Message, at decode.Mark) string {
	if m.Hop > 1 || m.Sender != m.Origin {
		return x.missing(m, at, at, fmt.Sprintf("the start of %s was not captured", title(m)))
	}
	want := token.Message{Type: m.Type, Phase: m.Phase, Origin: m.Origin, Serial: m.Serial, Ring: m.Ring}
	inSeries := true
	if m.Type == token.Token {
		want.Visit, want.Route = []token.ID{0}, []token.ID{0}
		inSeries, x.minted = m.Serial == x.minted+1, m.Serial
	}
	if got := forwarded(mutex.FromWire(&want), m); !same(got, m) {
		if !inSeries {
			x.unsettle(at)
			return x.missing(m, at, at, title(m)+" is not as p0 makes them, nor next in its series: it may be left from a corrupt state")
		}
		return x.blame(m.Sender, at, ruleToken, "a new "+title(m)+" with "+lists(got), lists(m), x.state())
	}
	x.result.Steps++
	return ""
}

// checkAgain takes a hop that is not past the last one seen.
func (x *tokens) checkAgain(before, m *token.Message, at decode.Mark) {
	switch {
	case m.Hop < before.Hop:
		x.disordered = true
	case m.Sender == before.Sender && m.Receiver != before.Receiver && m.Type == token.Token:
		x.blame(m.Sender, at, ruleChain, fmt.Sprintf("hop %d of %s sent once, to %d", m.Hop, title(m), before.Receiver),
			fmt.Sprintf("it was sent to %d too", m.Receiver), lists(before))
	}
}

// checkHop holds a hop against what the reference makes of the hop before it, in any state that its sender may be in.
func (x *tokens) checkHop(w *walk, m *token.Message, at decode.Mark) string {
	before, id := w.last, m.Sender
	if before.Receiver != id {
		if w.foreign || m.Type == token.Join {
			return x.missing(m, w.at, at, fmt.Sprintf("two messages go by the name %s", title(m)))
		}
		return x.blame(id, at, ruleChain, fmt.Sprintf("%s from node %d, which was sent it", title(m), before.Receiver), "this node sent it on", lists(before))
	}
	if w.back != nil {
		w.back.sure = true
	}
	if id == 0 && (m.Type == token.Join || mutex.NewRoll(before.Ring).Collect(before.Visit, nil) && x.phase.made(w)) {
		return x.blame(id, at, ruleToken, "p0 keeps a join request, or a token that all have visited", "it forwarded "+title(m), lists(before))
	}
	var want *token.Message
	for i := range x.variants {
		p := &x.variants[i]
		for _, memory := range x.memories(p, id, m.Phase) {
			t := mutex.FromWire(before)
			if id != 0 && m.Type == token.Token {
				memory.Receive(p, id, t)
			}
			got := forwarded(t, m)
			if same(got, m) {
				x.result.Steps++
				x.passed(before, m, at)
				return ""
			} else if want == nil {
				want = got
			}
		}
	}
	return x.blame(id, at, ruleToken, fmt.Sprintf("%s with %s", title(want), differences(want, m)), differences(m, want), "it was sent "+lists(before))
}

// forwarded is t after the hop m. Which neighbour LRV picks cannot be checked.
func forwarded(t *mutex.Message, m *token.Message) *token.Message {
	t.Forward(m.Sender, []token.ID{m.Receiver}, 65535)
	return t.Wire(m.Sender, m.Receiver)
}

func same(a, b *token.Message) bool {
	return a.Phase == b.Phase && slices.Equal(a.Ring, b.Ring) && slices.Equal(a.Visit, b.Visit) &&
		slices.Equal(a.Route, b.Route) && slices.Equal(a.Stamps, b.Stamps)
}

func (x *tokens) missing(m *token.Message, from, to decode.Mark, reason string) string {
	x.undecided = true
	for _, p := range []*phase{x.phase, x.former} {
		if p != nil && m.Type == token.Token && p.number == m.Phase {
			p.whole = false
		}
	}
	x.doubt(Stretch{Token, name(m.Sender), from, to, reason})
	return "follows a gap"
}

func (x *tokens) blame(id token.ID, at decode.Mark, rule, expected, observed, state string) string {
	x.violate(Violation{Token, name(id), at, rule, expected, observed, state})
	return "violates " + rule
}

func (x *tokens) trace(id token.ID, at decode.Mark, event, result string, routine bool) {
	if x.Trace == nil {
		return
	}
	state := "unknown"
	if x.phase != nil {
		state = fmt.Sprint("phase ", x.phase.number)
	}
	x.Trace(Step{Token, name(id), at, event, state, result, routine})
}

func name(id token.ID) string { return strconv.Itoa(int(id)) }

func title(m *token.Message) string {
	if m.Type == token.Join {
		return fmt.Sprintf("join %d of node %d", m.Serial, m.Origin)
	}
	return fmt.Sprintf("token %d of phase %d", m.Serial, m.Phase)
}

func lists(m *token.Message) string { return differences(m, &token.Message{Phase: m.Phase}) }

// differences describes the parts of a that are not as in b.
func differences(a, b *token.Message) string {
	var parts []string
	for _, part := range [][3]string{
		{"phase", fmt.Sprint(a.Phase), fmt.Sprint(b.Phase)}, {"ring", fmt.Sprint(a.Ring), fmt.Sprint(b.Ring)},
		{"visit", fmt.Sprint(a.Visit), fmt.Sprint(b.Visit)}, {"route", fmt.Sprint(a.Route), fmt.Sprint(b.Route)},
		{"stamps", fmt.Sprint(a.Stamps), fmt.Sprint(b.Stamps)},
	} {
		if part[1] != part[2] {
			parts = append(parts, part[0]+" "+shortened(part[1]))
		}
	}
	return strings.Join(parts, ", ")
}

// shortened keeps the ends of a long list.
func shortened(list string) string {
	const kept = 500
	if len(list) <= 2*kept {
		return list
	}
	return list[:kept] + " ... " + list[len(list)-kept:]
}
