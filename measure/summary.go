package measure

import (
	"math"
	"slices"
	"time"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"
	"gonum.org/v1/gonum/stat/distuv"
)

// Sample holds values by trial. Those of one trial are not independent: every
// follower waits for the same announcer.
type Sample [][]float64

// Stats describes a Sample. What its size cannot give is NaN.
type Stats struct {
	Count, Trials               int
	Mean, Median, P95, Min, Max float64
	StdDev                      float64
	// StdErr is the mean's standard error, with each trial as one cluster.
	StdErr float64
	// Low and High bound the mean's 95% confidence interval, by Student's t with Trials-1 degrees of freedom.
	Low, High float64
}

// Stats describes the sample.
func (s Sample) Stats() Stats {
	all, nan := slices.Concat(s...), math.NaN()
	out := Stats{len(all), len(s), nan, nan, nan, nan, nan, nan, nan, nan, nan}
	if len(all) == 0 {
		return out
	}
	slices.Sort(all)
	out.Mean, out.StdDev = stat.MeanStdDev(all, nil)
	out.Min, out.Median, out.P95, out.Max = all[0], quantile(all, 0.5), quantile(all, 0.95), all[len(all)-1]
	if trials := float64(len(s)); trials > 1 {
		squares := 0.0
		for _, trial := range s {
			squares += math.Pow(floats.Sum(trial)-float64(len(trial))*out.Mean, 2)
		}
		out.StdErr = math.Sqrt(squares*trials/(trials-1)) / float64(len(all))
		margin := distuv.StudentsT{Sigma: 1, Nu: trials - 1}.Quantile(0.975) * out.StdErr
		out.Low, out.High = out.Mean-margin, out.Mean+margin
	}
	return out
}

// quantile interpolates as R, NumPy and spreadsheets do; gonum's kinds differ from theirs.
func quantile(sorted []float64, p float64) float64 {
	whole, fraction := math.Modf(p * float64(len(sorted)-1))
	i := int(whole)
	return sorted[i] + fraction*(sorted[min(i+1, len(sorted)-1)]-sorted[i])
}

func (s *Sample) add(trial []float64) {
	if len(trial) > 0 {
		*s = append(*s, trial)
	}
}

// Milliseconds returns d as the figures give it.
func Milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// maxPooled bounds the rows whose values a Summary holds. A failover counts as two at least.
const maxPooled = 500_000

// Summary pools failovers. Only resolved ones enter the roles' figures.
type Summary struct {
	Outcomes          map[Outcome]int
	Unpooled          int    // failovers that came after half a million rows, and are only in Outcomes
	Ambiguous         int    // resolved failovers in which no arbiter was known and several nodes left together
	Detection         Sample // ms
	Arbiter, Follower RoleSummary

	pooled int
}

// RoleSummary pools one role's rows.
type RoleSummary struct {
	Latency     Sample // ms
	Packets     Sample
	Spent       [Retransmission + 1]time.Duration // over all timed rows, by Cause
	WillHeld    time.Duration
	SameSegment int
}

// Role returns the figures of one role.
func (s *Summary) Role(role Role) *RoleSummary {
	if role == Arbiter {
		return &s.Arbiter
	}
	return &s.Follower
}

// Add pools one failover.
func (s *Summary) Add(f *Failover) {
	if s.Outcomes == nil {
		s.Outcomes = map[Outcome]int{}
	}
	if s.Outcomes[f.Outcome]++; s.pooled >= maxPooled {
		s.Unpooled++
		return
	}
	s.pooled += max(2, len(f.Nodes))
	if detection, known := f.Detection(); known {
		s.Detection.add([]float64{Milliseconds(detection)})
	}
	if f.Outcome != Resolved {
		return
	}
	if f.Assumed && len(f.Others) > 0 {
		s.Ambiguous++
	}
	for _, role := range []Role{Arbiter, Follower} {
		r := s.Role(role)
		var latencies, packets []float64
		for _, n := range f.Nodes {
			if n.Role == role && n.Counted {
				packets = append(packets, float64(n.Packets))
			}
			if n.Role != role || !n.Timed {
				continue
			}
			latencies = append(latencies, Milliseconds(n.Latency))
			for _, w := range n.Waits {
				r.Spent[w.Cause] += w.To - w.From
			}
			if r.WillHeld += n.WillHeld; n.SameSegment() {
				r.SameSegment++
			}
		}
		r.Latency.add(latencies)
		r.Packets.add(packets)
	}
}
