package replay

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/replay/elect"
)

// This file answers one question: may the node announce itself? Captured is
// not processed, so it may if any state that it can still have been in allows it.

const (
	// inFlight is how long after its TCP has acknowledged a delivery a node may still act as before.
	inFlight = 2 * time.Second
	// startup is how long after connecting the paper lets a node do as it likes.
	startup    = 10 * time.Second
	maxMoments = 256
)

// standing is what a state of the reference allows.
type standing uint8

const (
	following standing = iota // nothing
	leading                   // to repeat its announcement
	selecting                 // to announce if it wins
	starting                  // it knows no live arbiter yet
	unseen                    // the capture does not show
)

// moment is a state of the reference, from one delivery until the next moment.
type moment struct {
	standing   standing
	afterWill  bool
	selected   bool
	own, rival elect.Candidate
	unechoed   []time.Duration

	seq      uint32 // the node has the delivery once it acknowledges this
	received bool
	at       time.Duration // when it did
}

// remember adds the reference's state to the moments, if it is a new one.
func (v *voter) remember(afterWill bool) {
	m := moment{afterWill: afterWill, selected: v.selected, seq: v.delivered, received: len(v.moments) == 0}
	switch {
	case v.unknown != nil:
		m.standing = unseen
	case v.ref.Arbiter() == v.name:
		m.standing = leading
	case !v.settled:
		m.standing = starting
	case v.ref.Phase() == elect.Selection:
		m.standing = selecting
	}
	if afterWill || m.standing == selecting || m.standing == starting && v.Rules == elect.Hardened {
		m.own, m.rival = v.ref.Candidates()
		m.unechoed = slices.Clone(v.unechoed)
	}
	if n := len(v.moments); n > 0 {
		last := &v.moments[n-1]
		if !afterWill && !last.afterWill && last.standing == m.standing && last.own == m.own && last.rival == m.rival {
			return
		}
	}
	for len(v.moments) >= maxMoments || len(v.moments) > 1 && v.over(0, v.sentBefore) {
		v.moments = v.moments[1:]
	}
	v.moments = append(v.moments, m)
}

// over reports whether the node must have left a moment before the time written.
func (v *voter) over(i int, written time.Duration) bool {
	return i+1 < len(v.moments) && v.moments[i+1].received && v.moments[i+1].at+inFlight <= written
}

func (v *voter) acknowledge(ack uint32) {
	for i := len(v.moments) - 1; i >= 0 && !v.moments[i].received; i-- {
		if m := &v.moments[i]; !before(ack, m.seq) {
			m.received, m.at = true, v.clock
		}
	}
	if d := v.debt; d != nil && !d.received && !before(ack, d.seq) {
		d.received, d.at = true, v.clock
	}
}

// registered notes an RTT on its way. The paper does not say whether a node
// goes by the value that it last sent or the one that came back.
func (v *voter) registered(rtt time.Duration) {
	v.unechoed = append(v.unechoed[max(0, len(v.unechoed)-maxUnechoed):], rtt)
	for i := range v.moments {
		if m := &v.moments[i]; (m.afterWill || m.standing == selecting) && len(m.unechoed) < maxUnechoed {
			m.unechoed = append(m.unechoed, rtt)
		}
	}
	v.reconsider()
}

func (v *voter) wins(m *moment) bool {
	return v.Rules.Wins(m.own, m.rival) || v.Rules == elect.Paper && slices.ContainsFunc(m.unechoed, func(rtt time.Duration) bool {
		return v.Rules.Wins(elect.Candidate{Node: v.name, RTT: rtt}, m.rival)
	})
}

// allows returns why a moment allows an announcement, or "".
func (v *voter) allows(m, current *moment) string {
	paper := v.Rules == elect.Paper
	switch {
	case m.standing == leading:
		return "it is the arbiter"
	case m.standing == selecting && v.wins(m), m.afterWill && (paper || m.standing == unseen) && v.wins(m):
		return "its RTT is the lowest"
	case !paper:
		// Its timer and the reference's started a moment apart.
		if m.standing == starting && v.clock-v.began > 2*v.RegisterEvery && v.wins(m) {
			return "it has listened, and its RTT is the lowest"
		}
	case m.standing == starting && m.selected == current.selected, v.whole && !current.selected && v.clock-v.began < startup:
		return "the paper leaves start-up open"
	}
	return ""
}

// judge takes an announcement, sent when the node had the bytes before ack and written after the given time.
func (v *voter) judge(at decode.Mark, named string, ack uint32, written time.Duration) {
	v.debt, v.claimed = nil, true
	v.meet(v.name)
	last := len(v.moments) - 1
	for last > 0 && before(ack, v.moments[last].seq) {
		last--
	}
	current := &v.moments[last]
	// It may know of deliveries that we do not.
	blind, why := before(v.delivered, ack), ""
	var lost *moment // the latest selection
	for i := last; i >= 0 && why == "" && (i == last || !v.over(i, written)); i-- {
		m := &v.moments[i]
		why = v.allows(m, current)
		blind = blind || m.standing == unseen || m.standing == selecting && m.own.Node == "" && !v.whole
		if lost == nil && m.standing == selecting {
			lost = m
		}
	}
	switch {
	case named != v.name:
		why = v.blame(at, elect.LowestAnnounces, "an announcement that names itself", "it announced "+named)
	case !v.rated && v.clock-v.began > 2*v.RegisterEvery:
		// It is likelier that the profile cannot read registrations than that nobody sends any.
		v.undecided, why = true, "cannot be judged"
		v.doubt(Stretch{Election, v.name, at, at, "it announced itself, and no message was read as a registration; give the profile a [[register]] that fits"})
	case why != "":
		v.decided()
		why = "allowed: " + why
	case blind:
		v.undecided, why = true, "cannot be judged"
		v.doubt(Stretch{Election, v.name, at, at, "it announced itself, and the capture does not show all that it knew"})
	case lost == nil && current.standing == starting && v.clock-v.began <= 2*v.RegisterEvery:
		why = v.blame(at, elect.ListenFirst, "silence for three registration periods", "it announced itself")
	case lost == nil && current.standing == starting:
		why = v.blameLoser(at, current)
	case lost == nil:
		why = v.blame(at, elect.SelectOnWill, "no announcement: no will of the arbiter began a selection", "it announced itself")
	default:
		why = v.blameLoser(at, lost)
	}
	if v.Trace != nil {
		v.Trace(Step{Election, v.name, at, "sends announce " + named, v.phase(), why, false})
	}
}

func (v *voter) blameLoser(at decode.Mark, m *moment) string {
	if m.own.Node == "" {
		return v.blame(at, elect.LowestAnnounces, "no announcement: it has no registered RTT", "it announced itself")
	}
	rule := elect.LowestAnnounces
	if m.own.RTT == m.rival.RTT {
		rule = elect.LowestNameWins
	}
	return v.blame(at, rule, fmt.Sprintf("no announcement: %s wins with %s", m.rival.Node, millis(m.rival.RTT)),
		"it announced itself, with "+millis(m.own.RTT))
}

func (v *voter) blame(at decode.Mark, rule elect.Rule, expected, observed string) string {
	v.violate(Violation{Election, v.name, at, string(rule), expected, observed, v.state()})
	return "violates " + string(rule)
}
