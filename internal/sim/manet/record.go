package manet

import (
	"slices"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// Record is what happened in a run, as the simulator saw it. Times are those of its capture.
type Record struct {
	Simulated bool `json:"simulated"`
	Config
	Phases    []Phase `json:"phases"`
	Entries   []int   `json:"entries"` // by node
	TokenHops int     `json:"token_hops"`
	JoinHops  int     `json:"join_hops"`
	// Overlaps counts the rounds in which several nodes were in the critical section.
	Overlaps int     `json:"overlaps"`
	Events   []Event `json:"events"`
}

// Phase is one that p0 started.
type Phase struct {
	Phase    uint16        `json:"phase"`
	Start    time.Duration `json:"start_ns"`
	Ring     []token.ID    `json:"ring"`
	Entered  []token.ID    `json:"entered"`
	Admitted []token.ID    `json:"admitted"` // not left in the ring by the phase before
	Hops     int           `json:"hops"`
	Timeout  bool          `json:"timeout"`
	Removed  []token.ID    `json:"removed"`
}

// Event is an "arrival" or a "departure".
type Event struct {
	Type string        `json:"type"`
	Node token.ID      `json:"node"`
	Time time.Duration `json:"time_ns"`
}

func newRecord(w *world) *Record {
	r := &Record{Simulated: true, Config: w.config, Phases: []Phase{}, Entries: w.Entries, Events: []Event{}}
	for _, c := range w.changes {
		if e := (Event{"departure", c.node, clock(c.round)}); c.round < w.config.Rounds {
			if c.arrives {
				e.Type = "arrival"
			}
			r.Events = append(r.Events, e)
		}
	}
	return r
}

// note adds an output, and the message m that it puts on the air.
func (r *Record) note(now time.Duration, id token.ID, o *mutex.Output, m *token.Message) {
	last := &Phase{Ring: o.Nodes} // what a corrupt start does before the first phase belongs to none
	if len(r.Phases) > 0 {
		last = &r.Phases[len(r.Phases)-1]
	}
	switch {
	case o.Kind == mutex.Begin:
		admitted := slices.DeleteFunc(slices.Clone(o.Nodes), func(id token.ID) bool {
			return slices.Contains(last.Ring, id) && !slices.Contains(last.Removed, id)
		})
		r.Phases = append(r.Phases, Phase{Phase: o.Phase, Start: now, Ring: o.Nodes, Admitted: admitted, Removed: []token.ID{}})
	case o.Kind == mutex.Timeout:
		last.Timeout, last.Removed = true, append(last.Removed, o.Nodes...)
	case o.Kind == mutex.Enter && o.Phase == last.Phase:
		last.Entered = append(last.Entered, id)
	case o.Kind != mutex.Send:
	case m.Type == token.Join:
		r.JoinHops++
	default:
		r.TokenHops++
		r.addHop(m.Phase)
	}
}

// addHop counts a hop for its token's phase, which a spare token can outlive.
func (r *Record) addHop(phase uint16) {
	if len(r.Phases) == 0 {
		return
	}
	last := len(r.Phases) - 1
	if age := int(r.Phases[last].Phase - phase); age <= last {
		r.Phases[last-age].Hops++
	}
}
