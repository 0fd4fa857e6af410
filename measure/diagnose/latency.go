package diagnose

import (
	"fmt"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/measure"
)

const noDelay = "Put `set_tcp_nodelay true` in mosquitto.conf"

var (
	nagleDelay       = define("nagle-delay", Warning, noDelay+": this time belongs to TCP, not to the election.")
	nagleSkewsRTT    = define("nagle-skews-rtt", Warning, noDelay+", so that probes measure the link and not the node's delayed ACK.")
	resentInFailover = define("retransmission-in-failover", Warning,
		"Check the node's signal and its Wi-Fi channel, and report this trial apart: it measures TCP's retransmission timer.")
)

const (
	// longHold is the shortest hold by Nagle's algorithm that is reported.
	longHold = 20 * time.Millisecond
	// A held probe may weigh on a node's mean for probeMemory.
	probeMemory = time.Minute
)

// latency finds time that TCP added to the election.
type latency struct {
	*Diagnoser
	links states[link]
}

type link struct {
	sentTo  uint32      // the end of the broker's last packet
	probe   decode.Mark // the one not yet echoed
	blocked bool        // and the broker awaits an ACK, so that Nagle would hold the echo
	held    decode.Mark // the echo of the last probe that was held

	news   uint32 // the end of the last will or announcement
	told   decode.Mark
	resent decode.Mark // its latest retransmission
}

func init() {
	register(func(d *Diagnoser) hooks {
		l := &latency{Diagnoser: d}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.Segment: l.segment, decode.MQTT: l.message}, failover: l.failover}
	})
}

func (l *latency) segment(e *decode.Event, c *client) {
	if e.TCP.Retransmission && e.FromBroker && l.failovers.Undecided() {
		if s := l.links.of(c); s.told.Frame != 0 && int32(e.TCP.Seq-s.news) < 0 && !c.Received(s.news) {
			s.resent = e.Now
		}
	}
}

func (l *latency) message(e *decode.Event, c *client) {
	kind := e.Arbiter.Kind
	if !e.FromBroker {
		if kind == arbiter.Probe {
			s := l.links.of(c)
			s.probe, s.blocked = e.Now, c.lastHeard.Frame != 0 && !c.Received(s.sentTo)
		}
		return
	}
	s := l.links.of(c)
	switch kind {
	case arbiter.Will, arbiter.Announce:
		s.news, s.told = e.End, e.Mark()
	case arbiter.Probe:
		if held := e.Frame.Time - s.probe.Time; s.blocked && e.TCP.Released && held >= longHold && l.election {
			s.held = e.Mark()
			message := fmt.Sprintf("The broker held the echo of a probe of %s for %s, until the node acknowledged earlier data, and so inflated its RTT.",
				c.Name(), span(held))
			l.emit(nagleSkewsRTT.finding(c.Name(), message, e.Mark(), s.probe).about(""))
		}
		s.probe, s.blocked = decode.Mark{}, false
	}
	// The ACK on a probe may release older data, behind which the echo then waits.
	s.blocked = s.blocked || s.probe.Frame != 0 && e.TCP.Released && e.Frame.Time-s.probe.Time < time.Millisecond
	s.sentTo = e.End
}

func (l *latency) failover(o *measure.Failover) {
	for i := range o.Nodes {
		n := &o.Nodes[i]
		l.nagle(o, n)
		l.resent(o, n)
	}
	if o.Outcome == measure.Resolved {
		l.skewed(o)
	}
}

// waited returns the frames that ended a node's waits for one cause.
func waited(n *measure.Node, cause measure.Cause) (ends []decode.Mark) {
	for _, w := range n.Waits {
		if w.Cause == cause {
			ends = append(ends, decode.Mark{Frame: w.Frame, Time: w.To})
		}
	}
	return ends
}

// nagle reports only the broker's holds: a node's own cannot be seen from here.
func (l *latency) nagle(o *measure.Failover, n *measure.Node) {
	if held := n.Spent(measure.BrokerNagle); held >= longHold {
		message := fmt.Sprintf("After %s left, the broker's Nagle algorithm took %s of the %s that %s waited for the announcement.",
			o.Node, span(held), span(n.Latency), n.Name)
		l.emit(nagleDelay.finding(n.Name, message, n.Announce, append(waited(n, measure.BrokerNagle), n.Will)...).about("announcement"))
	}
	if n.WillHeld >= longHold {
		message := fmt.Sprintf("The broker's Nagle algorithm kept the will of %s from %s for %s, which its latency leaves out.", o.Node, n.Name, span(n.WillHeld))
		l.emit(nagleDelay.finding(n.Name, message, n.Will, o.Will).about("will"))
	}
}

func (l *latency) resent(o *measure.Failover, n *measure.Node) {
	if ends := waited(n, measure.Retransmission); len(ends) > 0 {
		message := fmt.Sprintf("After %s left, a segment that had to be sent again took %s of the %s that %s waited for the announcement.",
			o.Node, span(n.Spent(measure.Retransmission)), span(n.Latency), n.Name)
		l.emit(resentInFailover.finding(n.Name, message, ends[0], n.Will, n.Announce).about("counted"))
	} else if c := l.byNode[n.Name]; c != nil && l.links.of(c).resent.Frame > o.Will.Frame {
		message := fmt.Sprintf("After %s left, the broker had to send the news to %s again, so it probably heard later than its latency says.", o.Node, n.Name)
		l.emit(resentInFailover.finding(n.Name, message, l.links.of(c).resent, n.Will, n.Announce).about("uncounted"))
	}
}

// skewed reports an election in which a clearly faster link lost because its probes were held.
func (l *latency) skewed(o *measure.Failover) {
	winner := l.byNode[o.Elected()]
	won, listed := registered(o, o.Elected())
	if winner == nil || !listed {
		return
	}
	var best *client
	var lost measure.Registration
	for _, r := range o.RTTs {
		c := l.byNode[r.Node]
		if c == nil || c.RTT == 0 || c.RTT*5/4 > winner.RTT || r.RTT <= won.RTT || r.RTT < c.RTT+longHold/2 || !survived(o, r.Node) {
			continue
		}
		if held := l.links.of(c).held; held.Frame != 0 && o.Will.Time-held.Time < probeMemory && (best == nil || c.RTT < best.RTT) {
			best, lost = c, r
		}
	}
	if best != nil {
		message := fmt.Sprintf("Held probes probably decided an election: %s won on a link of %s, while %s, on a link of %s, had registered %s.",
			won.Node, span(winner.RTT), lost.Node, span(best.RTT), span(lost.RTT))
		l.emit(nagleSkewsRTT.finding(won.Node, message, o.Will, o.Announcements[0].Mark, lost.Mark, l.links.of(best).held).about("election").with(o.RTTs))
	}
}
