// Package diagnose turns events and measurements into findings: named faults,
// each with the frames that prove it and what to change.
//
// A false alarm costs more than a miss. So no rule concludes from silence
// alone: it asks for later frames which show that the capture would have held
// what is missing.
//
// One file holds one family of faults. It defines their catalogue entries, and
// registers from init the hooks by which it finds them.
package diagnose

import (
	"fmt"
	"slices"
	"sort"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/measure"
)

var limitReached = define("limit-reached", Note,
	"Cut the capture into shorter ones, or capture fewer hosts, and diagnose each.")

// maxTracked bounds every table that is not bounded by the live connections.
const maxTracked = 1 << 14

// hooks are what a family listens to. Any may be nil.
type hooks struct {
	// on takes the events of each kind, without copies. The client is nil if the event has no connection.
	on       map[decode.Kind]func(*decode.Event, *client)
	ended    func(*client) // a second after its session ended, when the cause is known
	failover func(*measure.Failover)
	flush    func()
}

var families []func(*Diagnoser) hooks

func register(family func(*Diagnoser) hooks) { families = append(families, family) }

// Diagnoser finds faults in a stream of events.
type Diagnoser struct {
	emit      func(Finding)
	families  []hooks
	on        [][]func(*decode.Event, *client) // by kind
	failovers *measure.Failovers
	roster
	stops stops

	now      decode.Mark
	election bool        // the traffic is known to hold one
	lastGap  decode.Mark // on any connection
	timers   []timer     // soonest first
	full     map[string]bool
}

type timer struct {
	due   time.Duration
	brief bool
	fire  func()
}

// New returns a Diagnoser that calls emit for every occurrence of a fault, as
// soon as it is sure. Groups folds the repeats.
func New(emit func(Finding)) *Diagnoser {
	d := &Diagnoser{emit: emit, roster: newRoster(), full: map[string]bool{}}
	d.failovers = measure.NewFailovers(measure.Config{}, func(f measure.Failover) {
		for _, h := range d.families {
			if h.failover != nil && d.election {
				h.failover(&f)
			}
		}
	})
	for _, family := range families {
		h := family(d)
		d.families = append(d.families, h)
		for kind, hook := range h.on {
			for len(d.on) <= int(kind) {
				d.on = append(d.on, nil)
			}
			d.on[kind] = append(d.on[kind], hook)
		}
	}
	return d
}

// Observe takes the next event.
func (d *Diagnoser) Observe(e *decode.Event) {
	switch e.Kind {
	case decode.Tick:
		d.idle(e.Frame.Time)
	case decode.Profiled:
		// Without probes and registrations, a message that merely looks like an announcement is no election.
		r := e.Reading
		d.election = len(r.Profile.Announce) > 0 && (r.Confirmed || len(r.Profile.Register) > 0 && len(r.Profile.Probe) > 0)
	case decode.Segment, decode.Other:
		if d.now = e.Now; len(d.timers) > 0 {
			d.expire(e.Now.Time)
		}
	}
	d.failovers.Observe(e)
	if e.Kind == decode.Segment && e.TCP.Copy {
		return
	}
	c := d.track(e)
	if int(e.Kind) < len(d.on) {
		for _, hook := range d.on[e.Kind] {
			hook(e, c)
		}
	}
}

// Flush ends the input. What was waiting is judged by the frames that there are.
func (d *Diagnoser) Flush() {
	for len(d.timers) > 0 {
		d.expire(d.timers[0].due)
	}
	d.failovers.Flush()
	d.reached(d.failovers.Limits())
	for _, h := range d.families {
		if h.flush != nil {
			h.flush()
		}
	}
}

// after calls fire once the capture has gone on for delay, or has ended.
func (d *Diagnoser) after(delay time.Duration, fire func()) {
	if !d.room(len(d.timers), "undecided suspicions") {
		return
	}
	due := d.now.Time + delay
	i := sort.Search(len(d.timers), func(i int) bool { return d.timers[i].due > due })
	d.timers = slices.Insert(d.timers, i, timer{due, delay <= aftermath, fire})
}

func (d *Diagnoser) expire(now time.Duration) {
	for len(d.timers) > 0 && d.timers[0].due <= now {
		fire := d.timers[0].fire
		d.timers[0], d.timers = timer{}, d.timers[1:]
		fire()
	}
}

// idle fires the brief timers. A tick's time is an estimate, so the others wait for a frame.
func (d *Diagnoser) idle(now time.Duration) {
	for {
		i := slices.IndexFunc(d.timers, func(t timer) bool { return t.brief })
		if i < 0 || d.timers[i].due+aftermath > now {
			return
		}
		fire := d.timers[i].fire
		d.timers = slices.Delete(d.timers, i, i+1)
		fire()
	}
}

// reached passes on the limits of a measurement.
func (d *Diagnoser) reached(limits []string) {
	for _, limit := range limits {
		d.emit(limitReached.finding("", "There are "+limit+".", d.now).about(limit))
	}
}

// room reports whether a table of this size may grow, and says once if not.
func (d *Diagnoser) room(size int, what string) bool {
	if size >= maxTracked && !d.full[what] {
		d.full[what] = true
		message := fmt.Sprintf("There are more than %d %s at once, so some faults may be missed.", maxTracked, what)
		d.emit(limitReached.finding("", message, d.now).about(what))
	}
	return size < maxTracked
}
