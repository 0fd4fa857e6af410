package page

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/clipperhouse/displaywidth"
)

func TestWithoutLeavesWhatNoHoleCovers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	some := func() (spans []span) {
		for range random.IntN(6) {
			from := float64(random.IntN(30))
			spans = append(spans, span{from: from, to: from + float64(random.IntN(12))})
		}
		return spans
	}
	covers := func(spans []span, at float64) bool {
		return slices.ContainsFunc(spans, func(s span) bool { return s.from < at && at < s.to })
	}
	for range 500 {
		spans, holes := some(), some()
		rest := without(spans, holes)
		for at := 0.5; at < 42; at++ {
			if covers(rest, at) != (covers(spans, at) && !covers(holes, at)) {
				t.Fatalf("%v without %v is %v, which is wrong at %v", spans, holes, rest, at)
			}
		}
	}
}

func TestSeriesStaysBoundedAndKeepsASpike(t *testing.T) {
	for name, at := range map[string]func(i int) float64{
		"steady":     func(i int) float64 { return float64(i) },
		"no clock":   func(int) float64 { return 0 },
		"steps back": func(i int) float64 { return float64(i%2*1000 - i) },
	} {
		var s series
		for i := range 20_000 {
			p := point{at(i), 5}
			if i == 777 {
				p.ms = 900
			}
			s.add(p)
		}
		count, high := 0.0, 0.0
		for _, b := range s.buckets {
			count, high = count+b.count, max(high, b.high)
		}
		if len(s.buckets) > maxBuckets || count != 20_000 || high != 900 {
			t.Errorf("%s: %d buckets hold %v registrations up to %v ms", name, len(s.buckets), count, high)
		}
	}
}

func TestChartSaysWhereItsBoundsCutIt(t *testing.T) {
	c := newChart()
	for i := range maxLanes + 5 {
		c.lane(strings.Repeat("n", 1+i))
	}
	for i := range maxSpans + 1000 {
		c.add(c.lane("n"), &leading, span{from: float64(i), to: float64(i) + 0.5})
	}
	s := &sheet{}
	x, _ := c.draw(s, layout{looks: []*look{&leading}, high: 2 * maxSpans, most: 3, lane: 20, when: seconds})
	notes := strings.Join(s.notes, " ")
	if len(c.lanes) != maxLanes || c.spans != maxSpans+1 || x.High != maxSpans+0.5 || strings.Count(notes, "Limit reached") != 2 || s.Len() > 10_000 {
		t.Errorf("%d lanes and %d spans up to %v, in %d bytes: %s", len(c.lanes), c.spans, x.High, s.Len(), notes)
	}
}

func TestShortenKeepsBothEnds(t *testing.T) {
	if got := shorten("kitchen-sensor-0000017", 12); got != "kitch…000017" {
		t.Errorf("got %q", got)
	}
	for _, text := range []string{strings.Repeat("台", 50), strings.Repeat("\x00", 50), "a" + strings.Repeat("\u0301", 9000)} {
		if got := shorten(text, 12); displaywidth.String(got) > 12 || len(got) > 200 {
			t.Errorf("got %q", got)
		}
	}
}
