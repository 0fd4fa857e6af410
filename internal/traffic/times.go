package traffic

import (
	"maps"
	"math"
	"slices"
	"time"
)

// maxDistinct bounds the values kept for quantiles. Past it they are rounded to three digits.
const maxDistinct = 16384

// Times is the distribution of one Exchange, in bounded memory.
type Times struct {
	Mean
	Min, Max time.Duration
	Slowest  int  // the frame that ended the longest
	Rounded  bool // the quantiles have three significant digits
	counts   map[time.Duration]int
}

func (t *Times) add(d time.Duration, frame int) {
	if t.Count == 0 {
		t.Min, t.counts = d, map[time.Duration]int{}
	}
	if t.Count == 0 || d > t.Max {
		t.Max, t.Slowest = d, frame
	}
	t.Min = min(t.Min, d)
	t.Mean.add(1, d)
	if !t.Rounded && len(t.counts) == maxDistinct {
		exact := t.counts
		t.Rounded, t.counts = true, map[time.Duration]int{}
		for value, n := range exact {
			t.counts[threeDigits(value)] += n
		}
	}
	if t.Rounded {
		d = threeDigits(d)
	}
	t.counts[d]++
}

func threeDigits(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}

// Quantile interpolates as the failover summary does.
func (t *Times) Quantile(p float64) (time.Duration, bool) {
	if t.Count == 0 {
		return 0, false
	}
	values := slices.Sorted(maps.Keys(t.counts))
	nth := func(n int) time.Duration {
		for _, value := range values {
			if n -= t.counts[value]; n < 0 {
				return value
			}
		}
		return values[len(values)-1]
	}
	whole, fraction := math.Modf(p * float64(t.Count-1))
	low, high := nth(int(whole)), nth(int(whole)+1)
	return min(t.Max, max(t.Min, low+time.Duration(fraction*float64(high-low)))), true
}
