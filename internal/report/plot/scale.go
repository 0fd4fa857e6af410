package plot

import (
	"math"
	"strconv"
)

// Scale maps the values Low to High on the positions From to To.
type Scale struct {
	Low, High float64
	From, To  float64
	Log       bool
	Ticks     []float64
}

// Linear returns a scale from low to high exactly, with at most n steps of 1, 2 or 5 times a power of ten.
func Linear(low, high, from, to float64, n int) Scale {
	if high <= low {
		high = low + 1
	}
	s, step := Scale{Low: low, High: high, From: from, To: to}, roundStep((high-low)/float64(n))
	for i, first := 0, math.Ceil(low/step); i <= n; i++ {
		if tick := (first + float64(i)) * step; tick <= high+step/1e6 {
			s.Ticks = append(s.Ticks, tick)
		}
	}
	return s
}

// FromZero returns a linear scale from zero to the first tick that is not below high.
func FromZero(high, from, to float64, n int) Scale {
	if high <= 0 {
		high = 1
	}
	step := roundStep(high / float64(n))
	steps := math.Ceil(high / step)
	s := Scale{High: steps * step, From: from, To: to}
	for i := range int(steps) + 1 {
		s.Ticks = append(s.Ticks, float64(i)*step)
	}
	return s
}

func roundStep(least float64) float64 {
	decade := math.Pow10(int(math.Floor(math.Log10(least))))
	for _, step := range []float64{decade, 2 * decade, 5 * decade} {
		if step >= least {
			return step
		}
	}
	return 10 * decade
}

// Logarithmic returns a scale over the steps of 1, 2, 5, 10 ... that enclose low and high, which are above zero.
func Logarithmic(low, high, from, to float64) Scale {
	var ticks []float64
	for power := int(math.Floor(math.Log10(low))); ; power++ {
		for _, digit := range []float64{1, 2, 5} {
			tick := digit * math.Pow10(power)
			if tick <= low {
				ticks = ticks[:0]
			}
			if ticks = append(ticks, tick); tick >= high && len(ticks) > 1 {
				return Scale{Low: ticks[0], High: tick, From: from, To: to, Log: true, Ticks: ticks}
			}
		}
	}
}

// At returns a value's position. One beyond the scale is put at its end.
func (s Scale) At(v float64) float64 {
	v = min(max(v, s.Low), s.High)
	share := (v - s.Low) / (s.High - s.Low)
	if s.Log {
		share = math.Log(v/s.Low) / math.Log(s.High/s.Low)
	}
	return s.From + share*(s.To-s.From)
}

// Label writes a tick without the noise of binary fractions.
func Label(tick float64) string {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(tick, 'g', 13, 64), 64) // it was just written
	return strconv.FormatFloat(rounded+0, 'f', -1, 64)
}

// Spread moves sorted positions as little as it can, until they are gap apart and none is beyond last.
func Spread(at []float64, gap, first, last float64) []float64 {
	out := make([]float64, len(at))
	for i, v := range at {
		out[i] = max(v, first)
		first = out[i] + gap
	}
	for i := len(out) - 1; i >= 0; i-- {
		out[i] = min(out[i], last)
		last = out[i] - gap
	}
	return out
}
