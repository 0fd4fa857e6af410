package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
)

var (
	willFromWatchdog = define("will-from-watchdog", Error,
		"Find what keeps loop() from returning: wait with timers, or call yield() in long loops. A hardware watchdog also bites after a bad power supply or with interrupts off.")
	willFromException = define("will-from-exception", Error, crashAdvice)
	willFromRestart   = define("will-from-restart", Warning,
		"Nobody asked for this restart: check the power supply and the cable for brown-outs, the reset pin, and calls of ESP.restart().")
	willFromPowerCut = define("will-from-power-cut", Note, "Nothing: the run did this on purpose.")
	boardCrashed     = define("board-crashed", Error, crashAdvice)
)

const crashAdvice = "Look up the addresses of the serial log's dump with xtensa-lx106-elf-addr2line and the ELF file of that build."

const (
	// lastFrameLag is how long after a node has stopped its last frame may still be captured.
	lastFrameLag = 250 * time.Millisecond
	// runDown is how long a power supply may feed a board after its switch has answered.
	runDown = 2 * time.Second
	// A node of the election probes each second, so one that was quiet for longer may have been lost already.
	quietAlready = 1500 * time.Millisecond
)

// StopKind is what stopped a node.
type StopKind string

// The kinds of stop.
const (
	PowerCut StopKind = "power-cut" // on purpose; holding reset counts too
	Watchdog StopKind = "watchdog"
	Crash    StopKind = "crash"   // an exception, a panic or a stack overflow
	Restart  StopKind = "restart" // any other boot
)

// Stop is the end of a node's program, as a record beside the capture tells of it.
type Stop struct {
	Kind StopKind
	Node string // its name in messages, its client id or its IP address
	What string // completes "the will came from", as "a software watchdog reset" does
	// It happened between From and To, on the capture's clock.
	From, To time.Duration
	Doubtful bool // the record may be wrong about it
	Log      []LogLine
}

// LogLine is a line of such a record.
type LogLine struct {
	Source string
	Time   time.Duration // on the capture's clock
	Text   string
}

// stops ties wills to what stopped their nodes.
type stops struct {
	byName  map[string][]*stop // each by To
	all     []*stop            // likewise
	reached int                // how many of them the capture has passed
}

type stop struct {
	Stop
	next      decode.Mark // the first frame after it
	explained bool        // a will
}

// Explain tells of stops, so that wills can be traced to them. Call it once, before Observe.
func (d *Diagnoser) Explain(known []Stop) {
	s := &d.stops
	s.byName = map[string][]*stop{}
	for _, k := range slices.SortedStableFunc(slices.Values(known), func(a, b Stop) int { return cmp.Compare(a.To, b.To) }) {
		one := &stop{Stop: k}
		s.all, s.byName[k.Node] = append(s.all, one), append(s.byName[k.Node], one)
	}
}

func init() {
	register(func(d *Diagnoser) hooks {
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.Segment: d.stops.pass}, ended: d.traceWill, flush: d.otherCrashes}
	})
}

func (s *stops) pass(e *decode.Event, _ *client) {
	for ; s.reached < len(s.all) && s.all[s.reached].To <= e.Now.Time; s.reached++ {
		s.all[s.reached].next = e.Now
	}
}

// behind returns the first stop that can have ended c's session and so fired its will, or nil.
func (s *stops) behind(c *client) *stop {
	if len(s.all) == 0 || c.Departure == nil || c.fate == left || c.fate == brokerDown {
		return nil
	}
	var first *stop
	for _, name := range []string{c.Node, c.ClientID, c.Client.Addr().String()} {
		known := s.byName[name]
		from, _ := slices.BinarySearchFunc(known, c.LastFrame.Time-runDown, func(k *stop, t time.Duration) int { return cmp.Compare(k.To, t) })
		if i := slices.IndexFunc(known[from:], func(k *stop) bool { return k.fits(c) }); i >= 0 && (first == nil || known[from+i].To < first.To) {
			first = known[from+i]
		}
	}
	return first
}

// fits reports whether the session was up when the stop came, and silent after it.
func (s *stop) fits(c *client) bool {
	outlives := lastFrameLag
	if s.Kind == PowerCut {
		outlives = runDown
	}
	cameBack := c.successor != nil && c.successor.First.Time < s.To
	return c.First.Time < s.To && s.From <= c.Ended().Time && c.LastFrame.Time <= s.To+outlives && !cameBack
}

func (d *Diagnoser) traceWill(c *client) {
	s := d.stops.behind(c)
	if s == nil {
		return
	}
	s.explained = true
	fault := map[StopKind]Fault{PowerCut: willFromPowerCut, Watchdog: willFromWatchdog, Crash: willFromException}[s.Kind]
	fault = cmp.Or(fault, willFromRestart)
	last, will, came := c.LastFrame, c.Departure.Will, "came"
	// It is certain if the node ran until the stop, and the stop was on record before the session ended.
	if s.Doubtful || s.To > c.Ended().Time || last.Time < s.From-quietAlready || last.Time > s.To+lastFrameLag {
		came = "probably came"
		if fault.Severity == Error {
			fault = fault.as(Warning)
		}
	}
	when := "before"
	if s.To > will.Time {
		when = "after"
	}
	message := fmt.Sprintf("The will of %s %s from %s, which is on record %s %s the will.", c.Name(), came, s.What, span((will.Time - s.To).Abs()), when)
	f := fault.finding(c.Name(), message, will, last)
	if f.Log = s.Log; s.Kind == PowerCut {
		f = f.about(came)
	}
	d.emit(f)
}

func (d *Diagnoser) otherCrashes() {
	for _, s := range d.stops.all {
		if s.explained || s.Kind != Watchdog && s.Kind != Crash || d.now.Frame == 0 {
			continue
		}
		fault, shows := boardCrashed, "shows"
		if s.Doubtful {
			fault, shows = fault.as(Warning), "probably shows"
		}
		message := fmt.Sprintf("The log of %s %s %s, to which no will in the capture can be traced.", s.Node, shows, s.What)
		f := fault.finding(s.Node, message, cmp.Or(s.next, d.now))
		f.Log = s.Log
		d.emit(f)
	}
}
