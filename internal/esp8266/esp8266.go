// Package esp8266 recognises restarts and their causes in what an ESP8266 prints. One restart can
// speak three times: the Arduino core's crash dump, the ROM's boot line, and the sketch's reset reason.
package esp8266

import (
	"regexp"
	"strings"
	"time"

	"github.com/willshark/willshark/internal/labdir"
)

// Cause is why a board restarted.
type Cause string

// The causes.
const (
	PowerOn          Cause = "power-on"
	ResetPin         Cause = "reset pin"
	DeepSleep        Cause = "wake from deep sleep"
	Software         Cause = "software restart"
	HardwareWatchdog Cause = "hardware watchdog reset"
	SoftwareWatchdog Cause = "software watchdog reset"
	Exception        Cause = "exception"
	Panic            Cause = "panic"
	StackOverflow    Cause = "stack overflow"
	Unknown          Cause = "restart of unknown cause"
)

const (
	// together is the longest pause within one restart: a dump of the whole stack takes 2 s at 74880 baud.
	together = 5 * time.Second
	// How long a program has hung, at most, when each watchdog bites.
	softwareBite, hardwareBite = 4 * time.Second, 10 * time.Second
	// unseen covers a dump and a boot that were not readable.
	unseen = 3 * time.Second

	maxLines = 8
)

// part is a stage of a restart's output, in the order of printing.
type part int

const (
	dump part = iota + 1
	dumpEnd
	rom
	reason
)

// Restart is one crash or boot.
type Restart struct {
	Cause  Cause
	Detail string // such as "28, load from a forbidden address, at 0x40201234"
	// The program stopped between From and the first of Lines.
	From time.Duration
	// Doubtful means that only the ROM gave the cause, which it repeats after a software restart.
	Doubtful bool
	// Flashing means that it booted with GPIO0 low, and awaits an upload instead of running.
	Flashing bool
	Lines    []labdir.Line

	reached part
	dumped  bool
	last    time.Duration
}

// Crash reports whether the program failed.
func (r *Restart) Crash() bool {
	return r.Watchdog() || r.Cause == Exception || r.Cause == Panic || r.Cause == StackOverflow
}

// Watchdog reports whether the program hung.
func (r *Restart) Watchdog() bool { return r.Cause == HardwareWatchdog || r.Cause == SoftwareWatchdog }

func (r *Restart) String() string {
	text := string(r.Cause)
	if r.Detail != "" {
		text += " (" + r.Detail + ")"
	}
	return text
}

// A crash starts on a line of its own. The ROM's line follows whatever a reset cut short.
var (
	crashes = []struct {
		cause Cause
		line  *regexp.Regexp
	}{
		{SoftwareWatchdog, regexp.MustCompile(`^Soft WDT reset()`)},
		{StackOverflow, regexp.MustCompile(`^(?:Stack (?:overflow|smashing) detected|PANIC: Stack overrun)()`)},
		{Panic, regexp.MustCompile(`^(?:User exception \(panic/abort/assert\)|Panic (\S+:\d+.*))`)},
		{Panic, regexp.MustCompile(`^(Abort called|Unhandled C\+\+ exception.*)`)},
		{Exception, regexp.MustCompile(`^(?:Exception \(|Fatal exception \(?)(\d+)(?:\):|\()`)},
	}
	counterLine = regexp.MustCompile(`^epc1=(0x[0-9a-f]{8})`)
	romLine     = regexp.MustCompile(`rst cause[: ]?(\d+), ?boot mode:?\((\d),`)
	// These are ESP.getResetReason() after a label, and ESP.getResetInfo().
	reasonLine = regexp.MustCompile(`(?i)(?:reset reason: *|^Fatal exception:\d+ flag:\d+ \()([a-z/ -]+)`)

	romCauses = map[string]Cause{"1": PowerOn, "2": ResetPin, "3": Software, "4": HardwareWatchdog}
	reasons   = map[string]Cause{
		"power on": PowerOn, "external system": ResetPin, "deep-sleep wake": DeepSleep, "software/system restart": Software,
		"hardware watchdog": HardwareWatchdog, "software watchdog": SoftwareWatchdog, "exception": Exception,
	}
	exceptions = map[string]string{
		"0": "illegal instruction", "2": "instruction fetch error", "3": "load or store error", "6": "division by zero",
		"9": "unaligned access", "20": "jump to a forbidden address", "28": "load from a forbidden address", "29": "store to a forbidden address",
	}
)

// Recogniser reads one board's log.
type Recogniser struct {
	Found func(Restart)

	open *Restart
}

// Take reads the next line.
func (g *Recogniser) Take(l labdir.Line) {
	if g.open != nil && l.Time-g.open.last > together {
		g.Flush()
	}
	text := strings.TrimSpace(l.Text)
	for _, c := range crashes {
		if m := c.line.FindStringSubmatch(text); m != nil {
			g.join(dump, l).crashed(c.cause, m[1])
			return
		}
	}
	if m := romLine.FindStringSubmatch(text); m != nil {
		g.join(rom, l).booted(m[1], m[2])
	} else if m := reasonLine.FindStringSubmatch(text); m != nil {
		if cause, ok := reasons[strings.ToLower(strings.TrimSpace(m[1]))]; ok {
			g.join(reason, l).explained(cause)
		}
	} else if r := g.open; r != nil && r.reached == dump {
		if m := counterLine.FindStringSubmatch(text); m != nil && !strings.Contains(r.Detail, "at 0x") {
			g.join(dump, l).Detail = strings.TrimPrefix(r.Detail+", at "+m[1], ", ")
		} else if text == "<<<stack<<<" {
			r.reached, r.last = dumpEnd, l.Time
		}
	}
}

// join adds a line to the open restart if it can follow what that has printed, and else to a new one.
func (g *Recogniser) join(p part, l labdir.Line) *Restart {
	if r := g.open; r != nil && (p < r.reached || p == r.reached && p != dump) {
		g.Flush()
	}
	if g.open == nil {
		g.open = &Restart{Cause: Unknown, From: l.Time}
		if p != dump {
			g.open.From -= unseen
		}
	}
	r := g.open
	if r.reached, r.last = p, l.Time; len(r.Lines) < maxLines {
		r.Lines = append(r.Lines, l)
	}
	return r
}

// crashed keeps the first cause: newer cores follow a watchdog or an overflow with a made-up exception.
func (r *Restart) crashed(cause Cause, detail string) {
	if !r.dumped {
		r.Cause, r.dumped = cause, true
	}
	if cause == r.Cause && r.Detail == "" {
		if r.Detail = detail; cause == Exception && exceptions[detail] != "" {
			r.Detail += ", " + exceptions[detail]
		}
	}
}

func (r *Restart) booted(cause, mode string) {
	r.Flashing = mode == "1"
	if known, ok := romCauses[cause]; ok && !r.dumped {
		r.Cause, r.Doubtful = known, true
	}
}

func (r *Restart) explained(cause Cause) {
	if !r.dumped {
		r.Cause, r.Doubtful = cause, false
	}
}

// Flush reports the restart that is being read, as at the end of the log.
func (g *Recogniser) Flush() {
	r := g.open
	if r == nil {
		return
	}
	switch r.Cause {
	case SoftwareWatchdog:
		r.From -= softwareBite
	case HardwareWatchdog:
		r.From = r.Lines[0].Time - hardwareBite
	}
	g.open = nil
	g.Found(*r)
}
