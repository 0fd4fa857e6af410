package compare

import (
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/measure/diagnose"
)

// MaxPhases bounds the token phases that are compared.
const MaxPhases = 200_000

// Side is what is compared of one run, or of several pooled.
type Side struct {
	measure.Summary
	Nagle    map[measure.Role]measure.Sample // the part of the latency, in ms
	Findings map[diagnose.Fault]int

	Phases, Timeouts int
	PhaseTime, Hops  measure.Sample // a phase is a trial
	Wait, WorstWait  measure.Sample // a run is a trial
}

// NewSide returns an empty Side.
func NewSide() *Side {
	return &Side{Nagle: map[measure.Role]measure.Sample{}, Findings: map[diagnose.Fault]int{}}
}

// Begin adds a run. It returns the run's observer, and what to call at its end.
// Failovers that skip reports are left out.
func (s *Side) Begin(skip func(*measure.Failover) bool) (observe func(*decode.Event), end func()) {
	tokens := measure.NewTokens(s.phase)
	failovers := measure.NewFailovers(measure.Config{}, func(f measure.Failover) {
		if !skip(&f) {
			s.failover(f)
		}
	})
	findings := diagnose.New(func(f diagnose.Finding) { s.Findings[f.Fault]++ })
	observe = func(e *decode.Event) {
		failovers.Observe(e)
		tokens.Observe(e)
		findings.Observe(e)
	}
	return observe, func() {
		failovers.Flush()
		tokens.Flush()
		findings.Flush()
		summary := tokens.Summary()
		if mean, worst, who := summary.Fairness(); len(who) > 0 {
			s.Wait, s.WorstWait = append(s.Wait, []float64{measure.Milliseconds(mean)}), append(s.WorstWait, []float64{measure.Milliseconds(worst)})
		}
	}
}

func (s *Side) failover(f measure.Failover) {
	if s.Add(&f); f.Outcome != measure.Resolved || s.Unpooled > 0 {
		return
	}
	trial := map[measure.Role][]float64{}
	for _, n := range f.Nodes {
		if n.Timed {
			trial[n.Role] = append(trial[n.Role], measure.Milliseconds(n.Spent(measure.BrokerNagle)+n.Spent(measure.NodeNagle)))
		}
	}
	for role, values := range trial {
		s.Nagle[role] = append(s.Nagle[role], values)
	}
}

func (s *Side) phase(p measure.Phase) {
	if s.Phases++; p.Ending == measure.TimedOut {
		s.Timeouts++
	}
	if p.Timed && s.Phases <= MaxPhases {
		s.PhaseTime, s.Hops = append(s.PhaseTime, []float64{measure.Milliseconds(p.Duration)}), append(s.Hops, []float64{float64(p.Hops + p.MissingHops)})
	}
}
