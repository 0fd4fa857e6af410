package measure_test

import (
	"context"
	"fmt"
	"math"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/measure"
)

func TestStats(t *testing.T) {
	nan := math.NaN()
	for _, c := range []struct {
		sample measure.Sample
		want   measure.Stats
	}{
		{nil, measure.Stats{0, 0, nan, nan, nan, nan, nan, nan, nan, nan, nan}},
		{measure.Sample{{7}}, measure.Stats{1, 1, 7, 7, 7, 7, 7, nan, nan, nan, nan}},
		// t(0.975, 4) is 2.7764.
		{measure.Sample{{1}, {2}, {3}, {4}, {10}}, measure.Stats{5, 5, 4, 3, 8.8, 1, 10, 3.5355, 1.5811, -0.3899, 8.3899}},
		// Followers that always agree must not narrow the interval.
		{measure.Sample{{1, 1}, {2, 2}, {3, 3}, {4, 4}, {10, 10}}, measure.Stats{10, 5, 4, 3, 10, 1, 10, 3.3333, 1.5811, -0.3899, 8.3899}},
	} {
		if diff := cmp.Diff(c.want, c.sample.Stats(), cmpopts.EquateNaNs(), cmpopts.EquateApprox(0, 1e-4)); diff != "" {
			t.Errorf("%v: %s", c.sample, diff)
		}
	}
}

func Example() {
	src, err := capture.Open("../testdata/arbiter/f_reboot_1.pcap.zst")
	if err != nil {
		panic(err)
	}
	defer src.Close()
	failovers := measure.NewFailovers(measure.Config{}, func(f measure.Failover) {
		fmt.Println(f.Node, "left:", f.Trigger)
		for _, n := range f.Nodes {
			fmt.Println(n.Name, n.Role, n.Latency)
		}
	})
	for e, err := range decode.Events(context.Background(), src, decode.Config{}) {
		if err != nil {
			panic(err)
		}
		failovers.Observe(e)
	}
	failovers.Flush()
	// Output:
	// 192.0.2.11 left: takeover
	// 192.0.2.12 arbiter 9.087ms
	// 192.0.2.13 follower 73.065ms
	// 192.0.2.14 follower 124.011ms
}

func TestSummaryStopsPoolingButNotCounting(t *testing.T) {
	var s measure.Summary
	f := measure.Failover{Departure: &decode.Departure{}, Outcome: measure.Resolved, Nodes: make([]measure.Node, 1000)}
	f.Nodes[0] = measure.Node{Role: measure.Arbiter, Timed: true}
	for range 503 {
		s.Add(&f)
	}
	if len(s.Arbiter.Latency) != 500 || s.Unpooled != 3 || s.Outcomes[measure.Resolved] != 503 {
		t.Errorf("%d pooled, %d not, and %v", len(s.Arbiter.Latency), s.Unpooled, s.Outcomes)
	}
}
