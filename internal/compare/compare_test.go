package compare

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/willshark/willshark/measure"
)

func trials(values ...float64) (s measure.Sample) {
	for _, v := range values {
		s = append(s, []float64{v})
	}
	return s
}

// Both have a variance of 2.5, so the standard error is 1 at 8 degrees of freedom, where t is 2.306.
func TestWelch(t *testing.T) {
	d := Of(trials(1, 2, 3, 4, 5), trials(4, 5, 6, 7, 8))
	if d.Verdict != Higher || math.Abs(d.Low-0.694) > 0.001 || math.Abs(d.High-5.306) > 0.001 {
		t.Errorf("%+v", d)
	}
	if d = Of(trials(1, 2, 3, 4, 5), trials(2, 3, 4, 5, 6)); d.Verdict != Unsure || d.Needed != 41 {
		t.Errorf("%+v", d)
	}
}

func TestFewTrialsOrNoSpread(t *testing.T) {
	for _, c := range []struct {
		a, b measure.Sample
		want Verdict
	}{
		{nil, trials(1, 2), Unsure},
		{measure.Sample{{1, 1.1, 1.2}}, measure.Sample{{90, 91, 92}}, Unsure}, // three followers are one trial
		{trials(4, 4), trials(3, 3), Unsure},
		{trials(4, 4, 4), trials(3, 3, 3), Lower},
		{trials(4, 4, 4), trials(4, 4, 4), Same},
	} {
		if d := Of(c.a, c.b); d.Verdict != c.want {
			t.Errorf("%v against %v: %+v", c.a, c.b, d)
		}
	}
}

func TestEqualRunsDifferOneTimeInTwenty(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	run := func() (s measure.Sample) {
		for range 6 {
			shared := 10 * random.NormFloat64()
			s = append(s, []float64{shared + random.NormFloat64(), shared + random.NormFloat64(), shared})
		}
		return s
	}
	wrong := 0
	for range 2000 {
		if Of(run(), run()).Verdict != Unsure {
			wrong++
		}
	}
	if wrong < 60 || wrong > 130 {
		t.Errorf("%d of 2000", wrong)
	}
}
