package manet

import (
	"fmt"
	"testing"

	"github.com/willshark/willshark/replay/mutex"
)

// BenchmarkPaper is one run of the paper's experiment.
func BenchmarkPaper(b *testing.B) {
	for _, nodes := range []int{100, 140, 200} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			c := Config{Variant: mutex.ChenWelch, Nodes: nodes, Rounds: 1_620_000, Field: float64(10 * nodes), Speed: 0.01, Pause: PerRound, DepartureRate: 1.0 / 1_620_000}
			for b.Loop() {
				c.Seed++
				if _, err := Count(b.Context(), c); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
