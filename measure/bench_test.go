package measure_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/measure"
)

// BenchmarkFailovers reads, infers, decodes and measures a file of 20 nodes.
func BenchmarkFailovers(b *testing.B) {
	s, nodes := scene.Fleet(20)
	for i := range 10 {
		s.Run(30)
		s.PowerCut(nodes[i])
		nodes[i+1].Announce()
	}
	path := filepath.Join(b.TempDir(), "load.pcapng")
	if err := os.WriteFile(path, s.Pcapng(), 0o600); err != nil {
		b.Fatal(err)
	}
	b.ReportAllocs()
	for b.Loop() {
		src, err := capture.Open(path)
		if err != nil {
			b.Fatal(err)
		}
		found := 0
		m := measure.NewFailovers(measure.Config{}, func(measure.Failover) { found++ })
		observe(b, src, nil, m.Observe)
		if m.Flush(); found != 10 {
			b.Fatalf("%d failovers, want 10", found)
		}
		src.Close()
	}
	b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*s.Last()), "ns/frame")
}
