// Package manet simulates token mutual exclusion in a mobile ad hoc network. It
// drives the machines of replay/mutex in rounds: what a node sends in one round
// arrives at the start of the next. A Config gives the same run on every platform.
package manet

import (
	"errors"
	"fmt"
	"time"

	"github.com/willshark/willshark/replay/mutex"
)

const (
	// round is d, the length of a hop.
	round = 10 * time.Millisecond
	// radius is how far a radio reaches, as in the paper.
	radius = 200

	maxNodes  = 1000
	maxField  = 100 * radius
	maxRounds = 5_000_000
)

// Pause is a reading of the paper's "moves with probability 1/100 after a pause".
type Pause string

// The readings.
const (
	PerRound Pause = "per-round" // the chance comes again in every round
	PerPause Pause = "per-pause" // a node that stays takes another whole pause
)

// Config describes one run. Where the nodes are, and when they come and go,
// does not depend on Variant, so that the variants can be compared seed by seed.
type Config struct {
	Variant mutex.Variant `json:"variant"`
	Nodes   int           `json:"nodes"` // p0 and newcomers included
	Rounds  int           `json:"rounds"`
	Seed    uint64        `json:"seed"`

	Field float64 `json:"field"` // the side of the square; a radio reaches 200
	Speed float64 `json:"speed"` // the highest, per round
	Pause Pause   `json:"pause"`
	// Connected starts each node in reach of one with a lower id.
	Connected bool `json:"connected"`

	Joins         int     `json:"joins"`          // the highest ids are switched on late
	Departures    int     `json:"departures"`     // so many leave for certain
	DepartureRate float64 `json:"departure_rate"` // the chance of each node, in each round
	Loss          float64 `json:"loss"`           // the chance that a hop does not arrive

	Section    time.Duration `json:"section_ns"` // in the critical section; less than a round
	FirstPhase uint16        `json:"first_phase"`
	Corrupt    bool          `json:"corrupt"` // start from random states and tokens
	Notes      bool          `json:"notes"`   // capture ENTER and LEAVE

	maxPhase uint16 // M, if not the usual one
}

// Check says what is wrong with c, if anything.
func (c Config) Check() error {
	within := func(v, low, high float64) bool { return v >= low && v <= high } // false for NaN
	switch {
	case c.Variant != mutex.ChenWelch && c.Variant != mutex.Nishikawa:
		return fmt.Errorf("no variant is named %q", c.Variant)
	case c.Pause != PerRound && c.Pause != PerPause:
		return fmt.Errorf("no pause rule is named %q", c.Pause)
	case c.Nodes < 2 || c.Nodes > maxNodes:
		return fmt.Errorf("nodes must be from 2 to %d", maxNodes)
	case c.Rounds < 1 || c.Rounds > maxRounds:
		return fmt.Errorf("rounds must be from 1 to %d", maxRounds)
	case !within(c.Field, 1, maxField):
		return fmt.Errorf("the field's side must be from 1 to %d", maxField)
	case !within(c.Speed, 0, radius):
		return fmt.Errorf("speed must be from 0 to %d a round", radius)
	case c.Joins < 0 || c.Departures < 0 || c.Joins >= c.Nodes || c.Departures >= c.Nodes-c.Joins:
		return fmt.Errorf("joins and departures must add up to between 0 and %d: each takes a node other than p0", c.Nodes-1)
	case !within(c.DepartureRate, 0, 1):
		return errors.New("the departure rate must be from 0 to 1")
	case !within(c.Loss, 0, 1):
		return errors.New("loss must be from 0 to 1")
	case c.Section < 0 || c.Section >= round:
		return fmt.Errorf("the critical section must be at least 0s and less than a round, %v", round)
	}
	return nil
}

func (c Config) params() mutex.Params {
	p := mutex.NewParams(c.Variant, c.Nodes, round, c.Section)
	if c.maxPhase != 0 {
		p.MaxPhase = c.maxPhase
	}
	return p
}

func clock(r int) time.Duration { return time.Duration(r) * round }
