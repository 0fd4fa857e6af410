package experiment

import (
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/replay/mutex"
)

// Summary is a finished experiment.
type Summary struct {
	Settings Settings
	Cells    []Cell // by size, then by variant
	Pairs    []Pair // by size
}

// Estimate describes a value over the runs. Low and High bound the mean's 95% confidence interval.
type Estimate struct {
	Mean   report.Figure `json:"mean"`
	Low    report.Figure `json:"low"`
	High   report.Figure `json:"high"`
	Median report.Figure `json:"median"`
}

func estimate[T any](runs []T, value func(T) float64) Estimate {
	var sample measure.Sample
	for _, r := range runs {
		sample = append(sample, []float64{value(r)})
	}
	s := sample.Stats()
	return Estimate{report.Figure(s.Mean), report.Figure(s.Low), report.Figure(s.High), report.Figure(s.Median)}
}

// Cell pools the runs of one size and variant.
type Cell struct {
	Nodes   int           `json:"nodes"`
	Variant mutex.Variant `json:"variant"`
	Runs    int           `json:"runs"`
	Wait    Estimate      `json:"wait_rounds"`
	Worst   Estimate      `json:"worst_rounds"`
	Gap     Estimate      `json:"gap_rounds"`

	RemovedPerTimeout report.Figure `json:"removed_per_timeout"`
	LeftOutPerRun     report.Figure `json:"left_out_per_run"`
	Overlaps          int           `json:"overlaps"`
}

// Pair compares the variants seed by seed.
type Pair struct {
	Nodes int    `json:"nodes"`
	Runs  int    `json:"runs"`
	Wait  Saving `json:"wait_saved_rounds"`
	Gap   Saving `json:"gap_saved_rounds"`
}

// Saving is chen-welch's value less nishikawa's.
type Saving struct {
	Estimate
	Wins int `json:"nishikawa_lower"` // in so many pairs
}

// Summary pools the runs, which must all be finished, in an order that does not depend on when.
func (j *Journal) Summary() Summary {
	s := Summary{Settings: j.settings}
	wait := func(r Result) float64 { return r.Mean }
	for _, n := range j.settings.Nodes {
		var runs [len(variants)][]Result
		for i, v := range variants {
			timeouts, removed, leftOut, overlaps := 0, 0, 0, 0
			for run := range uint64(j.settings.Runs) {
				r := j.results[Trial{n, v, j.settings.Seed + run}]
				runs[i] = append(runs[i], r)
				timeouts, removed, leftOut, overlaps = timeouts+r.Timeouts, removed+r.Removed, leftOut+r.LeftOut, overlaps+r.Overlaps
			}
			s.Cells = append(s.Cells, Cell{
				Nodes: n, Variant: v, Runs: j.settings.Runs, Overlaps: overlaps,
				Wait: estimate(runs[i], wait), Worst: estimate(runs[i], func(r Result) float64 { return r.Worst }), Gap: estimate(runs[i], Result.gap),
				RemovedPerTimeout: report.If(float64(removed)/float64(timeouts), timeouts > 0),
				LeftOutPerRun:     report.Figure(leftOut) / report.Figure(j.settings.Runs),
			})
		}
		s.Pairs = append(s.Pairs, Pair{n, j.settings.Runs, saving(runs[0], runs[1], wait), saving(runs[0], runs[1], Result.gap)})
	}
	return s
}

func saving(old, improved []Result, value func(Result) float64) (s Saving) {
	saved := make([]float64, len(old))
	for i := range old {
		if saved[i] = value(old[i]) - value(improved[i]); saved[i] > 0 {
			s.Wins++
		}
	}
	s.Estimate = estimate(saved, func(v float64) float64 { return v })
	return s
}
