package page

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
	"github.com/willshark/willshark/measure"
)

// The sequence diagram's bounds, and its layout in pixels.
const (
	lifelines, maxArrows = 4, 36
	brokerX, listX       = 76.0, 620.0
	sequenceTop, rowGap  = 112.0, 17.0
)

var (
	waiting     = look{label: "waiting for the announcer or broker", class: "sky fill", height: 1}
	brokerNagle = look{label: "held by the broker's Nagle", class: "orange fill", texture: "stripes", height: 1}
	nodeNagle   = look{label: "probably held by the announcer's Nagle", class: "purple fill", texture: "stripes", height: 1}
	resent      = look{label: "waiting for a retransmission", class: "red fill", texture: "dots", height: 1}
	unanswered  = look{label: "no announcement seen", class: "grey fill", texture: "dots", height: 1}
	causes      = [...]struct {
		word string
		look *look
	}{
		measure.Announcer: {"waiting", &waiting}, measure.Broker: {"waiting", &waiting}, measure.BrokerNagle: {"Nagle", &brokerNagle},
		measure.NodeNagle: {"node's Nagle", &nodeNagle}, measure.Retransmission: {"resent", &resent},
	}
)

// arrow is a frame between the broker and a lifeline. Without one, it happens at the broker.
type arrow struct {
	decode.Mark
	node       string
	x          float64
	fromBroker bool
	carries    string
	class      string
	// vital frames begin or end a wait; the others go first when there are too many.
	vital bool
}

// sequence draws a failover. Arrows are level, because a capture gives each frame one time only.
func sequence(s *sheet, f *measure.Failover) *figure {
	nodes := drawnNodes(f.Nodes)
	if len(nodes) < len(f.Nodes) {
		s.note("Summarised: %d of %d nodes are drawn, the announcers first and then the slowest.", len(nodes), len(f.Nodes))
	}
	step := (listX - 60 - brokerX) / (float64(len(nodes)) + 0.6)
	xOf := func(i int) float64 { return brokerX + step*float64(i+1) }
	arrows := arrowsOf(s, f, nodes, xOf)
	after := func(t time.Duration) float64 { return measure.Milliseconds(t - f.Will.Time) }
	low, high := 0.0, 0.0
	for _, a := range arrows {
		low, high = min(low, after(a.Time)), max(high, after(a.Time))
	}
	if slices.ContainsFunc(nodes, func(n measure.Node) bool { return n.Announce.Frame == 0 }) {
		high = max(high, after(f.End.Time))
	}
	bottom := sequenceTop + max(250, rowGap*float64(len(arrows)+2))
	y := plot.Linear(low, high, sequenceTop, bottom, 7)
	for _, tick := range y.Ticks {
		s.Line("axis", brokerX-5, y.At(tick), brokerX, y.At(tick))
		s.Text(brokerX-10, y.At(tick)+4, "end", "muted", plot.Label(tick))
	}
	s.Text(brokerX-10, 90, "end", "muted small", "ms")
	s.Text(brokerX, 58, "middle", "strong", "broker")
	s.Line("axis", brokerX, sequenceTop-12, brokerX, bottom+12)
	heights := listArrows(s, arrows, bottom, func(a arrow) (float64, float64) { return after(a.Time), y.At(after(a.Time)) })
	var labels []func()
	for i, n := range nodes {
		x := xOf(i)
		latency := "latency unknown"
		if n.Timed {
			latency = ms(report.Millis(n.Latency, true), 3)
		}
		s.Text(x, 58, "middle", "strong", shorten(n.Name, int(step/letter)-1))
		s.Text(x, 74, "middle", "muted", string(n.Role))
		s.Text(x, 90, "middle", "", latency)
		s.Line("axis", x, sequenceTop-12, x, bottom+12)
		wait := func(as *look, word string, from, to time.Duration) {
			top, end, length := y.At(after(from)), y.At(after(to)), ms(report.Millis(to-from, true), 3)
			s.Tip(as.label+", "+length, func() { s.area(*as, box(x-5, top, 10, end-top)) })
			if end-top > 34 {
				labels = append(labels, func() {
					s.Text(x+10, (top+end)/2-3, "start", "small halo", word)
					s.Text(x+10, (top+end)/2+11, "start", "small halo", length)
				})
			}
		}
		for _, w := range joined(n.Waits) {
			wait(causes[w.Cause].look, causes[w.Cause].word, w.From, w.To)
		}
		if n.Will.Frame != 0 && n.Announce.Frame == 0 && f.End.Time > n.Will.Time {
			wait(&unanswered, "no answer in", n.Will.Time, f.End.Time)
		}
	}
	drawArrows(s, arrows, heights)
	for _, label := range labels {
		label()
	}
	return s.finish(bottom + 16)
}

// joined makes one wait of neighbours that are drawn alike.
func joined(waits []measure.Wait) (out []measure.Wait) {
	for _, w := range waits {
		if last := len(out) - 1; last >= 0 && causes[out[last].Cause] == causes[w.Cause] {
			out[last].To = w.To
		} else {
			out = append(out, w)
		}
	}
	return out
}

func drawnNodes(all []measure.Node) []measure.Node {
	if len(all) <= lifelines {
		return all
	}
	return slices.SortedStableFunc(slices.Values(all), func(a, b measure.Node) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), cmp.Compare(b.Latency, a.Latency))
	})[:lifelines]
}

func arrowsOf(s *sheet, f *measure.Failover, nodes []measure.Node, xOf func(int) float64) (arrows []arrow) {
	add := func(a arrow) {
		if a.Frame != 0 && !slices.ContainsFunc(arrows, func(b arrow) bool { return a.Frame == b.Frame }) {
			arrows = append(arrows, a)
		}
	}
	for i, n := range nodes {
		for _, frame := range n.Frames {
			a := arrow{Mark: frame.Mark, node: n.Name, x: xOf(i), fromBroker: frame.FromBroker, carries: report.Carries(frame), class: "grey"}
			claim := slices.ContainsFunc(f.Announcements, func(a measure.Announcement) bool { return a.Frame == frame.Frame })
			switch {
			case frame.Frame == n.Announce.Frame || claim:
				a.class = "blue"
			case frame.Frame == n.Will.Frame:
				a.class = "ink"
			case frame.TCP.Retransmission:
				a.class = "red"
			}
			a.vital = a.class == "blue" || a.class == "ink" || slices.ContainsFunc(n.Waits, func(w measure.Wait) bool { return w.Frame == frame.Frame })
			arrows = append(arrows, a)
		}
		// A row that lacks its will or its announcement has no list of frames.
		add(arrow{n.Will, n.Name, xOf(i), true, "will", "ink", true})
		add(arrow{n.Announce, n.Name, xOf(i), true, "announce", "blue", true})
		for _, a := range f.Announcements {
			if a.Node == n.Name {
				add(arrow{a.Mark, n.Name, xOf(i), false, "announce", "blue", true})
			}
		}
	}
	add(arrow{Mark: f.Will, carries: "first will of " + f.Node, class: "ink", vital: true})
	for _, d := range f.Others[:min(len(f.Others), lifelines)] {
		add(arrow{Mark: d.Will, carries: "will of " + d.Node, class: "ink", vital: true})
	}
	if all := len(arrows); all > maxArrows {
		arrows = slices.DeleteFunc(arrows, func(a arrow) bool { return !a.vital })
		arrows = arrows[:min(len(arrows), maxArrows)]
		s.note("Summarised: of %d frames, the %d that begin or end a wait are drawn.", all, len(arrows))
	}
	slices.SortFunc(arrows, func(a, b arrow) int { return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Frame, b.Frame)) })
	return arrows
}

// listArrows ties each arrow to a line of a list, since many are less than a pixel apart. It returns their heights.
func listArrows(s *sheet, arrows []arrow, bottom float64, place func(arrow) (ms, y float64)) []float64 {
	wanted := make([]float64, len(arrows))
	for i, a := range arrows {
		_, wanted[i] = place(a)
	}
	const numberX, timeX, textX = listX + 26, listX + 92, listX + 104
	s.Text(numberX, 90, "end", "muted small", "frame")
	s.Text(timeX, 90, "end", "muted small", "ms")
	s.Text(textX, 90, "start", "muted small", "carries")
	rows := plot.Spread(wanted, rowGap, sequenceTop, bottom)
	for i, a := range arrows {
		at, y := place(a)
		number := strconv.Itoa(a.Frame)
		s.Path("leader", max(a.x, brokerX)+6, y, fmt.Sprintf("H%.1fL%.1f %.1f", listX-66, numberX-textWidth(number)-4, rows[i]))
		class, text := "small", shorten(a.carries, 30)
		if !a.vital {
			class = "small muted"
		}
		if a.node != "" {
			way, name := " from ", shorten(a.node, 15)
			if a.fromBroker {
				way = " to "
			}
			// The first message of a segment is the one that it was sent for.
			carries := a.carries
			if first, _, more := strings.Cut(carries, ", "); more && len(carries+way+name) > 32 {
				carries = first + " etc."
			}
			text = carries + way + name
		}
		s.Tip(fmt.Sprintf("frame %d: %s", a.Frame, shorten(a.carries, 200)), func() {
			s.Text(numberX, rows[i]+4, "end", class, number)
			s.Text(timeX, rows[i]+4, "end", class, report.Figure(at).Cell(3).Text)
			s.Text(textX, rows[i]+4, "start", class, text)
		})
	}
	return wanted
}

func drawArrows(s *sheet, arrows []arrow, heights []float64) {
	for _, vital := range []bool{false, true} {
		for i, a := range arrows {
			line := a.class + " line"
			if !a.vital {
				line += " faint"
			}
			switch y := heights[i]; {
			case a.vital != vital:
			case a.node == "":
				s.Path("ink stroke", brokerX, y, plot.Cross)
			case a.fromBroker:
				s.Line(line, brokerX, y, a.x-8, y)
				s.Path(a.class+" fill", a.x-5, y, "l-8 -3.5v7z")
			default:
				s.Line(line, brokerX+4, y, a.x-5, y)
				s.Path(a.class+" fill", brokerX, y, "l8 -3.5v7z")
			}
		}
	}
}
