package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
	"github.com/willshark/willshark/measure"
)

const ringLanes = 160

var (
	member      = look{label: "in the ring", class: "pale fill", height: 0.6}
	ringUnknown = look{label: "ring unknown", class: "grey hollow", height: 0.4}
	timedOut    = look{label: "timed out", class: "orange fill", texture: "stripes", height: 0.4}
	missed      = look{label: "phases not captured", class: "ink hollow", marker: plot.Circle}
	admitted    = look{label: "admitted", class: "green badge", marker: plot.Triangle}
	fellSilent  = look{label: "removed, silent", class: "ink stroke", marker: plot.Cross}
	thrownOut   = look{label: "removed though alive", class: "red badge", marker: plot.Wedge}

	phaseStart = look{label: "phase begins", class: "ink line", marker: plot.Tick}
	inside     = look{label: "in the critical section", class: "blue fill", height: 0.6}
	derived    = look{label: "held the token, no note", class: "sky fill", texture: "dots", height: 0.6}
	outOfTurn  = look{label: "out of turn, or on a stray token", class: "red fill", texture: "stripes", height: 0.6}
	unmeasured = look{label: "entry of unknown length", class: "blue hollow", marker: plot.Circle}
	overlap    = look{label: "overlap", class: "ink hollow", marker: plot.Diamond}
	overlapped = look{class: "blush fill", height: 1, ground: "blush fill"}
)

func nodeLane(c *chart, id token.ID) *lane { return c.lane(strconv.Itoa(int(id))) }

// membership gives each phase one unit of width. Numbers wrap and skip, so they only label the scale.
type membership struct {
	*chart
	numbers []uint16
}

func newMembership() *membership { return &membership{chart: newChart(newLane("phase"))} }

func (m *membership) phase(p *measure.Phase) {
	at := float64(len(m.numbers))
	if len(m.numbers) == maxSpans && !m.cut {
		m.cut, m.cutAt = true, at
	}
	if m.cut {
		return
	}
	m.numbers = append(m.numbers, p.Number)
	whole, end := span{from: at, to: at + 1, first: p.Start.Frame, last: p.End.Frame}, span{from: at + 1, to: at + 1, first: p.End.Frame}
	switch {
	case p.Ring == nil:
		m.extend(m.head[0], &ringUnknown, whole)
	case p.Ending == measure.TimedOut:
		m.extend(m.head[0], &timedOut, whole)
	}
	if p.Missed > 0 {
		m.add(m.head[0], &missed, end)
	}
	for _, id := range p.Ring {
		m.extend(nodeLane(m.chart, id), &member, whole)
	}
	for _, id := range p.Admitted {
		m.add(nodeLane(m.chart, id), &admitted, span{from: at, to: at, first: p.RingAt.Frame})
	}
	for _, r := range p.Removed {
		as := &fellSilent
		if r.Alive.Frame != 0 {
			as = &thrownOut
		}
		m.add(nodeLane(m.chart, r.Node), as, end)
	}
}

func (m *membership) figure(s *sheet) *figure {
	number := func(at float64) uint16 { return m.numbers[min(int(at), len(m.numbers)-1)] }
	_, bottom := m.draw(s, layout{
		looks: []*look{&member, &timedOut, &ringUnknown, &missed, &admitted, &fellSilent, &thrownOut},
		high:  float64(len(m.numbers)), most: ringLanes, lane: 22,
		when: func(s span) string {
			if s.to-s.from > 1 {
				return fmt.Sprintf("phases %d to %d", number(s.from), number(s.to-1))
			}
			if s.to == s.from && s.from > 0 {
				return fmt.Sprint("after phase ", number(s.from-1))
			}
			return fmt.Sprint("phase ", number(s.from))
		},
		ticks: func(s *sheet, x plot.Scale, top, bottom float64) {
			n := x.High
			for _, tick := range plot.Linear(1, max(n, 16), 0, 1, 16).Ticks {
				if tick <= n {
					s.Line("grid", x.At(tick-1), top, x.At(tick-1), bottom+4)
					s.Text(x.At(tick-0.5), bottom+18, "middle", "muted", strconv.Itoa(int(number(tick-1))))
				}
			}
			s.Line("axis", x.From, bottom, x.To, bottom)
			s.Text((x.From+x.To)/2, bottom+36, "middle", "muted", "phase")
		},
	})
	return s.finish(bottom + 36)
}

// stay returns an entry's times, which are one instant if a note is missing.
func stay(c *clock, e *measure.Entry) (s span, whole bool) {
	if e.Enter.Frame == 0 || e.Leave.Frame == 0 {
		return c.instant(e.At()), false
	}
	return c.span(e.Enter, e.Leave), true
}

func addSections(to *chart, c *clock, p *measure.Phase) {
	for _, head := range to.head {
		start := c.instant(p.Start)
		start.text = fmt.Sprint(p.Number, " begins")
		to.add(head, &phaseStart, start)
		if p.Ending == measure.TimedOut && p.End.Frame != 0 {
			to.add(head, &timedOut, c.span(p.Start, p.End))
		}
	}
	for i, e := range slices.Concat(p.Entries, p.Strays) {
		s, whole := stay(c, &e)
		as := &inside
		switch {
		case e.Breach != "" || i >= len(p.Entries):
			as = &outOfTurn
		case !whole:
			as = &unmeasured
		case e.Derived:
			as = &derived
		}
		to.add(nodeLane(to, e.Node), as, s)
	}
	for _, o := range p.Overlaps {
		a, _ := stay(c, &o.First)
		b, _ := stay(c, &o.Second)
		from, until := max(a.from, b.from), min(a.to, b.to)
		middle := span{from: (from + until) / 2, to: (from + until) / 2, first: a.first, last: b.first}
		middle.text = fmt.Sprintf("overlap of %d and %d", o.First.Node, o.Second.Node)
		for _, id := range []token.ID{o.First.Node, o.Second.Node} {
			to.add(nodeLane(to, id), &overlapped, span{from, max(from, until), a.first, b.first, middle.text})
			to.add(nodeLane(to, id), &overlap, middle)
		}
	}
}

func drawSections(s *sheet, c *chart, from, to float64) *figure {
	_, bottom := c.draw(s, layout{
		looks: []*look{&overlapped, &inside, &derived, &unmeasured, &outOfTurn, &overlap, &timedOut, &phaseStart},
		low:   from, high: to, most: ringLanes, lane: 22, axis: sinceStart, when: seconds,
	})
	return s.finish(bottom + 36)
}

const maxColumns = 400

var (
	usualWait = look{label: "a node's mean wait", class: "blue fill", height: 1}
	worstWait = look{label: "among the worst 5%", class: "orange fill", texture: "stripes", height: 1}
	noWait    = look{label: "unknown: no entry counted", class: "ink hollow", marker: plot.Circle}
)

// waits draws a column for each node, from zero.
func waits(s *sheet, t *report.Tokens) *figure {
	const top, bottom, from, to = plotTop + 24, 270.0, 72.0, width - 150
	if !t.Waiting.Mean.Known() {
		return nil
	}
	nodes := slices.SortedStableFunc(slices.Values(t.Nodes), func(a, b report.TokenNode) int { return cmp.Compare(b.Wait, a.Wait) })
	y := plot.FromZero(float64(nodes[0].Wait), bottom, top, 5)
	if len(nodes) > maxColumns {
		s.note("Summarised: of %d nodes, the %d that waited longest are drawn.", len(nodes), maxColumns)
		nodes = nodes[:maxColumns]
	}
	slices.SortFunc(nodes, func(a, b report.TokenNode) int { return cmp.Compare(a.Node, b.Node) })
	s.yAxis(y, from, to, "ms")
	step, labelled := (to-from)/float64(len(nodes)), 0.0
	for i, n := range nodes {
		x, w, name := from+step*(float64(i)+0.5), min(28, step*0.7), strconv.Itoa(int(n.Node))
		as := usualWait
		if slices.Contains(t.Waiting.WorstNodes, n.Node) {
			as = worstWait
		}
		s.Tip(fmt.Sprintf("node %s: %s", name, ms(n.Wait, 3)), func() {
			if !n.Wait.Known() {
				s.mark(noWait, x, bottom-8)
				return
			}
			s.area(as, box(x-w/2, y.At(float64(n.Wait)), w, bottom-y.At(float64(n.Wait))))
		})
		if x-labelled > textWidth(name)+12 {
			labelled = x
			s.Text(x, bottom+18, "middle", "muted", name)
		}
	}
	s.Line("axis", from, bottom, to, bottom)
	s.Text((from+to)/2, bottom+36, "middle", "muted", "node")
	mean := y.At(float64(t.Waiting.Mean))
	s.Line("ink line dashed", from, mean, to+6, mean)
	s.Text(to+10, mean+4, "start", "", "mean "+ms(t.Waiting.Mean, 3))
	return s.finish(bottom + 36)
}
