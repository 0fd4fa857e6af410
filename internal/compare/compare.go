// Package compare sets two runs side by side.
package compare

import (
	"math"

	"gonum.org/v1/gonum/stat/distuv"

	"github.com/willshark/willshark/measure"
)

// Verdict says whether the trials show a difference.
type Verdict string

// The verdicts.
const (
	Lower  Verdict = "lower"
	Higher Verdict = "higher"
	Same   Verdict = "same"      // every trial of both gave one value
	Unsure Verdict = "undecided" // the interval holds zero, or there is none
)

// leastTrials is how many trials without any spread it takes to believe that there is none.
const leastTrials = 3

// Difference is the mean of B less that of A. What the trials cannot give is NaN.
type Difference struct {
	A, B      measure.Stats
	Mean      float64
	Low, High float64 // its 95% confidence interval
	Verdict   Verdict
	// Needed is about how many trials of each would show a difference of this size four times in five.
	Needed float64
}

// Of compares two samples by Welch's t, with each trial as one observation.
func Of(a, b measure.Sample) Difference {
	nan := math.NaN()
	d := Difference{A: a.Stats(), B: b.Stats(), Low: nan, High: nan, Needed: nan, Verdict: Unsure}
	d.Mean = d.B.Mean - d.A.Mean
	va, vb, na, nb := d.A.StdErr*d.A.StdErr, d.B.StdErr*d.B.StdErr, float64(d.A.Trials), float64(d.B.Trials)
	switch {
	case min(na, nb) < 2, va+vb == 0 && min(na, nb) < leastTrials:
		return d
	case va+vb == 0:
		d.Low, d.High = d.Mean, d.Mean
	default:
		freedom := (va + vb) * (va + vb) / (va*va/(na-1) + vb*vb/(nb-1))
		margin := distuv.StudentsT{Sigma: 1, Nu: freedom}.Quantile(0.975) * math.Sqrt(va+vb)
		d.Low, d.High = d.Mean-margin, d.Mean+margin
	}
	switch {
	case d.High < 0:
		d.Verdict = Lower
	case d.Low > 0:
		d.Verdict = Higher
	case d.Low == d.High:
		d.Verdict = Same
	case d.Mean != 0:
		z := distuv.UnitNormal.Quantile(0.975) + distuv.UnitNormal.Quantile(0.8)
		// The normal approximation is too hopeful for few trials; one more is the usual mend.
		d.Needed = max(math.Ceil(z*z*(va*na+vb*nb)/(d.Mean*d.Mean))+1, min(na, nb)+1)
	}
	return d
}
