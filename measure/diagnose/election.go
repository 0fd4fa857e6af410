package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/measure"
)

var (
	splitElection = define("split-election", Error,
		"Have every node compare only the RTTs that the broker delivered, its own included, and break ties by the lowest name.")
	stalledElection = define("stalled-election", Error,
		"Remove a node from the RTT table when its will arrives, and select again on every will until somebody announces.")
	wrongWinner = define("wrong-winner", Error,
		"Compare RTTs as numbers and not as text, and use the registered values and not a fresh local sample.")
	doubleFailure = define("double-failure", Warning,
		"Look for a shared power supply or access point, and have the firmware select again on every will until somebody announces.")
)

const (
	// inFlight is how long before the first delivery of a will the broker may have had it.
	inFlight = 500 * time.Millisecond
	// historyDepth is how many registrations are kept of each node.
	historyDepth = 8
)

// elections judges the outcome of each failover.
type elections struct {
	*Diagnoser
	history states[history]
	// claims holds what the registrations were when the failover under way was first answered.
	claims  map[string]history
	claimed decode.Mark
	gone    []*decode.Departure // the latest
}

// history is a node's latest registrations, as a ring.
type history struct {
	entries [historyDepth]struct{ at, rtt time.Duration }
	count   int
}

func init() {
	register(func(d *Diagnoser) hooks {
		f := &elections{Diagnoser: d}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.MQTT: f.message}, failover: f.judge}
	})
}

func (f *elections) message(e *decode.Event, c *client) {
	switch kind := e.Arbiter.Kind; {
	case kind == arbiter.Register && !e.FromBroker:
		h := f.history.of(c)
		entry := &h.entries[h.count%historyDepth]
		entry.at, entry.rtt = e.Frame.Time, e.Arbiter.RTT
		h.count++
	case kind == arbiter.Will && e.Departure != nil && !slices.Contains(f.gone, e.Departure):
		f.gone = append(f.gone[max(0, len(f.gone)-maxListed):], e.Departure)
		f.claims = nil
	case kind == arbiter.Announce && !e.FromBroker && f.claims == nil && f.failovers.Undecided():
		f.claims, f.claimed = map[string]history{}, e.Now
		for _, r := range f.failovers.RTTs() {
			if node := f.byNode[r.Node]; node != nil {
				f.claims[r.Node] = *f.history.of(node)
			}
		}
	}
}

// since returns the extremes of the values in force from t on, and when the first of them was registered.
func (h history) since(t time.Duration) (low, high, from time.Duration, known bool) {
	for i := h.count - 1; i >= max(0, h.count-historyDepth); i-- {
		entry := h.entries[i%historyDepth]
		if i == h.count-1 {
			low = entry.rtt
		}
		if low, high = min(low, entry.rtt), max(high, entry.rtt); entry.at <= t {
			return low, high, entry.at, true
		}
	}
	return 0, 0, 0, false
}

func (f *elections) judge(o *measure.Failover) {
	others := f.alsoGone(o)
	if len(others) > 0 {
		names, wills := departed(others)
		message := fmt.Sprintf("The arbiter %s was not alone: %s also left before a successor was chosen.", o.Node, list(names))
		f.emit(doubleFailure.finding(o.Node, message, o.Will, wills...).with(o.RTTs))
	}
	switch o.Outcome {
	case measure.Split:
		f.split(o)
	case measure.Stalled:
		f.stalled(o)
	case measure.Resolved:
		f.winner(o)
	}
	f.claims = nil
}

func departed(ds []*decode.Departure) (names []string, wills []decode.Mark) {
	for _, d := range ds {
		if wills = append(wills, d.Will); !slices.Contains(names, d.Node) {
			names = append(names, d.Node)
		}
	}
	return names, wills
}

// alsoGone returns the wills that came between the arbiter's last frame and the announcement.
func (f *elections) alsoGone(o *measure.Failover) []*decode.Departure {
	all := slices.Clone(o.Others)
	for _, d := range f.gone {
		if o.LastFrame.Frame != 0 && d.Will.Frame > o.LastFrame.Frame && d.Will.Frame <= o.Will.Frame && !survived(o, d.Node) {
			all = append(all, d)
		}
	}
	return slices.DeleteFunc(all, func(d *decode.Departure) bool { return d.Node == o.Node })
}

func survived(o *measure.Failover, node string) bool {
	return slices.ContainsFunc(o.Nodes, func(n measure.Node) bool { return n.Name == node })
}

func registered(o *measure.Failover, node string) (measure.Registration, bool) {
	i := slices.IndexFunc(o.RTTs, func(r measure.Registration) bool { return r.Node == node })
	if i < 0 {
		return measure.Registration{}, false
	}
	return o.RTTs[i], true
}

func (f *elections) split(o *measure.Failover) {
	var names []string
	var claims []decode.Mark
	first, tied := registered(o, o.Announcements[0].Node)
	for _, a := range o.Announcements {
		r, known := registered(o, a.Node)
		names, claims, tied = append(names, a.Node), append(claims, a.Mark), tied && known && r.RTT == first.RTT
	}
	fault, why := splitElection, ""
	// A will that the capture lacks would join two failovers into one.
	apart := slices.ContainsFunc(claims, func(m decode.Mark) bool { return m.Frame == 0 || m.Time-claims[0].Time > aftermath })
	if apart && f.lastGap.Frame > o.Will.Frame {
		fault, why = fault.as(Warning), ", probably in one election: the capture has gaps"
	} else if tied {
		why = fmt.Sprintf(", tied at %s", span(first.RTT))
	}
	message := fmt.Sprintf("After %s left, %s each announced itself as the arbiter%s.", o.Node, list(names), why)
	f.emit(fault.finding(o.Node, message, o.Will, claims...).with(o.RTTs))
}

func (f *elections) stalled(o *measure.Failover) {
	// Only nodes that stayed on, with the will in hand, can be blamed for their silence.
	var names []string
	var proof []decode.Mark
	for _, n := range o.Nodes {
		if c := f.byNode[n.Name]; c != nil && c.spokeAfter(o.Will.Time+aftermath) {
			names, proof = append(names, n.Name), append(proof, n.Will)
		}
	}
	if len(names) == 0 {
		return
	}
	why := ""
	if len(o.RTTs) > 0 {
		best := o.RTTs[0]
		if why = fmt.Sprintf("; %s had the lowest RTT", best.Node); !survived(o, best.Node) {
			why += ", but was gone too"
		}
	}
	message := fmt.Sprintf("%s received the will of the arbiter %s, and nobody announced in the next %s%s.",
		list(names), o.Node, span(o.End.Time-o.Will.Time), why)
	f.emit(stalledElection.finding(o.Node, message, o.Will, proof...).with(o.RTTs))
}

// winner blames the announcer only if a survivor beats it by every value that it can have held.
func (f *elections) winner(o *measure.Failover) {
	claim := o.Announcements[0]
	from := o.Will.Time - inFlight
	own, listed := registered(o, claim.Node)
	best, _, ownFrom, known := f.claims[claim.Node].since(from)
	c := f.byNode[claim.Node]
	// With no arbiter known, a follower's quick return and a repeated announcement look like a failover.
	if !listed || !known || c == nil || f.claimed != claim.Mark || o.Assumed && o.Trigger != decode.ByKeepAlive {
		return
	}
	for _, rival := range o.RTTs {
		_, worst, rivalFrom, known := f.claims[rival.Node].since(from)
		heard := rivalFrom > c.First.Time+aftermath
		complete := f.lastGap.Frame == 0 || f.lastGap.Time < min(ownFrom, rivalFrom)
		if known && heard && complete && worst < best && survived(o, rival.Node) {
			message := fmt.Sprintf("After %s left, %s announced itself with an RTT of %s, though %s was alive and had registered %s.",
				o.Node, claim.Node, span(own.RTT), rival.Node, span(rival.RTT))
			f.emit(wrongWinner.finding(claim.Node, message, claim.Mark, o.Will, own.Mark, rival.Mark).with(o.RTTs))
			return
		}
	}
}
