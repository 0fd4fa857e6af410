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

// Of a large fleet, the timeline draws the nodes to which something happened, and a few others.
const mostLanes, fewestLanes = 32, 12

// A marker's height is how far below the middle of its lane it stands.
var (
	connected = look{label: "connected", class: "grey fill", height: 0.08, ground: "mist fill"}
	leading   = look{label: "arbiter", class: "blue fill", height: 0.5}
	silent    = look{label: "silent before its will", class: "orange fill", texture: "stripes", height: 0.5}
	left      = look{label: "left", class: "ink stroke", marker: plot.Cross}
	vacant    = look{label: "no arbiter heard", class: "red fill", height: 0.16}
	unknown   = look{label: "arbiter unknown", class: "grey hollow", height: 0.16}
	outcomes  = map[measure.Outcome]*look{
		measure.Resolved:   {label: "resolved", class: "green badge", marker: plot.Circle},
		measure.Split:      {label: "split", class: "ink badge", marker: plot.Diamond},
		measure.Stalled:    {label: "stalled", class: "ink badge", marker: plot.Square},
		measure.Incomplete: {label: "incomplete", class: "ink hollow", marker: plot.Circle},
	}
)

// history follows who was connected, and who led.
type history struct {
	*chart
	clock     *clock
	failovers *lane
	open      map[*decode.Connection]bool
	arbiter   string
	since     decode.Mark
	firstLed  decode.Mark
	numbered  []float64 // the times of the first failovers
}

func newHistory(c *clock) *history {
	return &history{chart: newChart(), clock: c, failovers: newLane("failover"), open: map[*decode.Connection]bool{}}
}

func (t *history) observe(e *decode.Event, arbiter string) {
	switch {
	case e.Kind == decode.MQTT:
		t.open[e.Conn] = true
	case e.Kind == decode.Forget && t.open[e.Conn]:
		delete(t.open, e.Conn)
		t.session(e.Conn, e.Conn.LastFrame)
	}
	t.lead(arbiter, e.Now)
}

func (t *history) lead(arbiter string, now decode.Mark) {
	if arbiter == t.arbiter {
		return
	}
	if t.arbiter != "" {
		t.add(t.lane(t.arbiter), &leading, t.clock.span(t.since, now))
	}
	t.arbiter, t.since, t.firstLed = arbiter, now, cmp.Or(t.firstLed, now)
}

// session draws a connection, until the given frame if it was not seen to end.
func (t *history) session(c *decode.Connection, until decode.Mark) {
	if c.Refused.Frame == 0 {
		from := cmp.Or(c.Accepted, c.First)
		t.add(t.lane(c.Name()), &connected, t.clock.span(from, cmp.Or(c.Ended(), until, from)))
	}
}

func (t *history) absence(a *measure.Absence) {
	l := t.lane(a.Node)
	if _, known := a.Detection(); known {
		t.add(l, &silent, t.clock.span(a.LastFrame, a.Will))
	}
	at := t.clock.instant(a.Left)
	at.text = "left, trigger " + string(a.Trigger)
	t.add(l, &left, at)
}

func (t *history) failover(f *report.Failover, will decode.Mark) {
	at := t.clock.instant(will)
	at.text = fmt.Sprintf("%d, %s", f.Number, f.Outcome)
	if len(t.numbered) <= 2*allDrawn {
		t.numbered = append(t.numbered, at.from)
	}
	t.add(t.failovers, outcomes[f.Outcome], at)
}

// flush ends what is open. A node that is gone does not lead, whatever the others believe.
func (t *history) flush() {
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

// items draws the whole run and, if that is too crowded to read, its start.
func (t *history) items(sheet newSheet) []item {
	const closeUp = 8 // failovers
	how := layout{
		looks: []*look{
			&poweredOff, &connected, &leading, &silent, &left, &unknown, &vacant,
			outcomes[measure.Resolved], outcomes[measure.Incomplete], outcomes[measure.Split], outcomes[measure.Stalled],
			&serialLine, &switchedOff, &switchedOn, &switchFailed, &booted, &crashed,
		},
		high: t.clock.length(), lane: 28, axis: sinceStart, when: seconds,
	}
	for _, l := range t.lanes {
		if l.size() > 1 {
			how.most++
		}
		// A lab run may switch a node before the first frame or after the last.
		for _, s := range slices.Concat(l.tracks[&switchedOff], l.tracks[&switchedOn]) {
			how.low, how.high, how.lane = min(how.low, s.from), max(how.high, s.from), 38
		}
	}
	how.most = min(max(how.most, fewestLanes), mostLanes)
	whole := sheet("timeline", "Each node over the run")
	if len(t.numbered) <= 2*allDrawn {
		return []item{{Figure: t.figure(whole, how, t.numbered)}}
	}
	items := []item{{Figure: t.figure(whole, how, nil)}}
	how.high = (t.numbered[closeUp-1] + t.numbered[closeUp]) / 2
	title := fmt.Sprintf("The first %d failovers, close up", closeUp)
	return append(items, item{Fold: title, Figure: t.figure(sheet("timeline-start", title), how, t.numbered[:closeUp])})
}

func (t *history) figure(s *sheet, how layout, failovers []float64) *figure {
	x, bottom := t.draw(s, how)
	labelled := 0.0
	for i, at := range failovers {
		if number := strconv.Itoa(i + 1); x.At(at)-labelled > textWidth(number)+2 {
			labelled = x.At(at)
			s.Text(labelled, plotTop+2, "middle", "small halo", number)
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

func (c *clock) instant(m decode.Mark) span { return c.span(m, m) }

func (c *clock) String() string {
	return fmt.Sprintf("%s in %.3f s", report.Count(c.last.Frame, "frame"), c.length())
}
