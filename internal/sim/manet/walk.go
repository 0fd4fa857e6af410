package manet

import (
	"math"
	"math/rand/v2"
)

// The paper's random waypoint model (section 5.2).
const (
	longestPause = 1200
	moveChance   = 1.0 / 100
	stopChance   = 1.0 / 600 // in each round on the move
)

// point is a place or a velocity. Each product is converted with float64
// before it is added, which keeps a compiler from fusing the two roundings.
type point struct{ x, y float64 }

func randomPoint(rng *rand.Rand, side float64) point {
	return point{float64(rng.Float64() * side), float64(rng.Float64() * side)}
}

func (p point) squareTo(q point) float64 {
	dx, dy := p.x-q.x, p.y-q.y
	return float64(dx*dx) + float64(dy*dy)
}

func (p point) reaches(q point) bool { return p.squareTo(q) <= radius*radius }

// walker is one node's movement: pauses and straight legs in turn, drawn only
// when someone asks where it is. It starts with a pause.
type walker struct {
	from, velocity point
	start, end     int // the rounds of this leg or pause
	speed          float64
	pausing        bool

	rng    *rand.Rand
	config *Config
}

// at returns the place in round r, which never runs backwards.
func (w *walker) at(r int) point {
	for r >= w.end {
		w.turn()
	}
	return w.along(r)
}

func (w *walker) along(r int) point {
	t := float64(r - w.start)
	return point{w.from.x + float64(w.velocity.x*t), w.from.y + float64(w.velocity.y*t)}
}

// roam bounds how far the node gets between round r, the last asked for, and round until.
func (w *walker) roam(r, until int) float64 {
	known := min(w.end, until)
	return w.speed*float64(known-r) + w.config.Speed*float64(until-known)
}

func (w *walker) turn() {
	w.from, w.start = w.along(w.end), w.end
	w.velocity, w.speed = point{}, 0
	if w.pausing = !w.pausing; w.pausing {
		w.end += w.pause()
		return
	}
	goal := randomPoint(w.rng, w.config.Field)
	w.speed = (1 - w.rng.Float64()) * w.config.Speed
	rounds := 1 + failures(w.rng, stopChance)
	if distance := math.Sqrt(w.from.squareTo(goal)); distance > 0 && w.speed > 0 {
		// The last step is cut short of the goal rather than taken past it.
		rounds = int(min(float64(rounds), distance/w.speed))
		w.velocity = point{(goal.x - w.from.x) / distance * w.speed, (goal.y - w.from.y) / distance * w.speed}
	}
	w.end += rounds
}

func (w *walker) pause() int {
	rounds, stays := 1+w.rng.IntN(longestPause), failures(w.rng, moveChance)
	if w.config.Pause == PerRound {
		return rounds + stays
	}
	for range stays {
		rounds += 1 + w.rng.IntN(longestPause)
	}
	return rounds
}
