package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
	"github.com/willshark/willshark/measure"
)

const timelineLanes = 32

// A marker's height is how far below the middle of its lane it stands.
var (
	connected = look{label: "connected", class: "grey fill", height: 0.1}
	leading   = look{label: "arbiter", class: "blue fill", height: 0.5}
	silent    = look{label: "silent until its will", class: "orange fill", texture: "stripes", height: 0.5}
	left      = look{label: "will, or connection lost", class: "ink stroke", marker: plot.Cross}
	vacant    = look{label: "no live arbiter", class: "red fill", height: 0.2}
	unknown   = look{label: "arbiter unknown", class: "grey fill", texture: "dots", height: 0.3}
	outcomes  = map[measure.Outcome]*look{
		measure.Resolved:   {label: "resolved", class: "green fill", marker: plot.Circle},
		measure.Split:      {label: "split", class: "red fill", marker: plot.Diamond},
		measure.Stalled:    {label: "stalled", class: "red fill", marker: plot.Square},
		measure.Incomplete: {label: "incomplete", class: "ink hollow", marker: plot.Circle},
	}
)

// timeline follows who was connected, and who led.
type timeline struct {
	*chart
	clock     *clock
	failovers *lane
	open      map[*decode.Connection]bool
	arbiter   string
	since     decode.Mark
	firstLed  decode.Mark

	serialLeftOut int
}

func newTimeline(c *clock) *timeline {
	return &timeline{chart: newChart(), clock: c, failovers: newLane("failover"), open: map[*decode.Connection]bool{}}
}

func (t *timeline) observe(e *decode.Event, arbiter string) {
	switch {
	case e.Kind == decode.MQTT:
		t.open[e.Conn] = true
	case e.Kind == decode.Forget && t.open[e.Conn]:
		delete(t.open, e.Conn)
		t.session(e.Conn, e.Conn.LastFrame)
	}
	t.lead(arbiter, e.Now)
}

func (t *timeline) lead(arbiter string, now decode.Mark) {
	if arbiter == t.arbiter {
		return
	}
	if t.arbiter != "" {
		t.add(t.lane(t.arbiter), &leading, t.clock.span(t.since, now))
	}
	t.arbiter, t.since, t.firstLed = arbiter, now, cmp.Or(t.firstLed, now)
}

// session draws a connection, until the given frame if it was not seen to end.
func (t *timeline) session(c *decode.Connection, until decode.Mark) {
	if c.Refused.Frame == 0 {
		from := cmp.Or(c.Accepted, c.First)
		t.add(t.lane(c.Name()), &connected, t.clock.span(from, cmp.Or(c.Ended(), until, from)))
	}
}

func (t *timeline) absence(a *measure.Absence) {
	l := t.lane(a.Node)
	if _, known := a.Detection(); known {
		t.add(l, &silent, t.clock.span(a.LastFrame, a.Will))
	}
	at := t.clock.span(a.Left, a.Left)
	at.text = "left, trigger " + string(a.Trigger)
	t.add(l, &left, at)
}

func (t *timeline) failover(f *report.Failover, will decode.Mark) {
	at := t.clock.span(will, will)
	at.text = strconv.Itoa(f.Number)
	t.add(t.failovers, outcomes[f.Outcome], at)
}

// flush ends what is open. A node that is gone does not lead, whatever the others believe.
func (t *timeline) flush() {
	t.lead("", t.clock.last)
	for _, c := range slices.SortedFunc(maps.Keys(t.open), func(a, b *decode.Connection) int { return cmp.Compare(a.ID, b.ID) }) {
		t.session(c, t.clock.last)
	}
	var led []span
	for _, l := range t.lanes {
		terms := l.tracks[&leading]
		if sessions := l.tracks[&connected]; len(sessions) > 0 {
			terms = without(terms, without(terms, sessions))
		}
		l.tracks[&leading] = without(terms, l.tracks[&silent])
		led = append(led, l.tracks[&leading]...)
	}
	if t.firstLed.Frame == 0 && len(t.failovers.tracks) == 0 {
		return
	}
	t.head = []*lane{t.failovers}
	known := t.clock.span(cmp.Or(t.firstLed, t.clock.last), t.clock.last)
	t.failovers.tracks[&unknown] = without([]span{{to: known.from, first: 1, last: known.first}}, nil)
	t.failovers.tracks[&vacant] = without([]span{known}, led)
}

func (t *timeline) figure(s *sheet) *figure {
	how := layout{
		looks: []*look{
			&poweredOff, &connected, &leading, &silent, &left, &unknown, &vacant,
			outcomes[measure.Resolved], outcomes[measure.Incomplete], outcomes[measure.Split], outcomes[measure.Stalled],
			&serialLine, &switchedOff, &switchedOn, &switchFailed,
		},
		high: t.clock.length(), most: timelineLanes, axis: sinceStart, when: seconds,
	}
	for _, l := range t.lanes {
		for _, s := range slices.Concat(l.tracks[&switchedOff], l.tracks[&switchedOn]) {
			how.low, how.high = min(how.low, s.from), max(how.high, s.from)
		}
	}
	if t.serialLeftOut > 0 {
		s.note("Limit reached: the last %s of the serial logs are not drawn.", report.Count(t.serialLeftOut, "line"))
	}
	x, bottom := t.draw(s, how)
	var numbered []span
	for _, as := range outcomes {
		numbered = append(numbered, t.failovers.tracks[as]...)
	}
	if len(numbered) <= 2*allDrawn {
		slices.SortFunc(numbered, func(a, b span) int { return cmp.Compare(a.first, b.first) })
		labelled := 0.0
		for _, f := range numbered {
			if at := x.At(f.from); at-labelled > textWidth(f.text)+2 {
				labelled = at
				s.Text(at, plotTop+2, "middle", "small halo", f.text)
			}
		}
	}
	return s.finish(bottom + 36)
}

// clock turns frames into seconds since the first.
type clock struct{ first, last decode.Mark }

const sinceStart = "seconds since the first frame"

func (c *clock) observe(e *decode.Event) {
	if e.Now.Frame != 0 {
		c.first, c.last = decode.Mark{Frame: 1, Time: e.Start}, decode.Mark{Frame: e.Now.Frame, Time: max(c.last.Time, e.Now.Time)}
	}
}

func (c *clock) at(m decode.Mark) float64 { return (m.Time - c.first.Time).Seconds() }

func (c *clock) length() float64 { return c.at(c.last) }

func (c *clock) span(from, to decode.Mark) span {
	return span{from: c.at(from), to: max(c.at(from), c.at(to)), first: from.Frame, last: to.Frame}
}

func (c *clock) String() string {
	return fmt.Sprintf("%s in %.3f s", report.Count(c.last.Frame, "frame"), c.length())
}
