package manet

import "math/rand/v2"

// never is a round past the end of every run, with room to add a few in 32 bits.
const never = 1 << 28

// Each purpose draws from a stream of its own, so that one does not disturb another.
const (
	forPlaces = iota
	forLives
	forLoss
	forCorruption
	forWalks // plus the node's id
)

func stream(seed uint64, purpose int) *rand.Rand {
	// PCG's streams for neighbouring seeds are related, so each state is drawn from a first one.
	first := rand.NewPCG(seed, uint64(purpose))
	first.Uint64()
	return rand.New(rand.NewPCG(first.Uint64(), first.Uint64()))
}

// failures draws how many tries fail before one succeeds, each with the chance p.
// It only multiplies, because math.Log rounds differently on some platforms.
func failures(rng *rand.Rand, p float64) int {
	u := rng.Float64()
	var powers [28]float64 // the chance of 1, 2, 4 ... failures
	size := 0
	for q := 1 - p; q > u; q *= q {
		if size == len(powers) {
			return never
		}
		powers[size] = q
		size++
	}
	count, chance := 0, 1.0
	for i := size - 1; i >= 0; i-- {
		if next := chance * powers[i]; next > u {
			count, chance = count+1<<i, next
		}
	}
	return count
}
