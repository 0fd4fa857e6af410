package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/report"
)

// survey is what any command learns of a capture in passing, to warn with and to explain an empty result.
type survey struct {
	reading     *decode.Reading
	start       time.Duration
	last        decode.Mark
	packets     int
	wills       int
	tokens      int // messages, without repeats
	problems    [decode.Clock + 1]tally
	limits      []string
	interrupted bool
}

type tally struct {
	count, frame int
	detail       string
}

func (r *run) note(cmd *cobra.Command, e *decode.Event) {
	if e.Token != nil && !e.Repeat {
		r.tokens++
	}
	switch e.Kind {
	case decode.MQTT:
		if r.packets++; e.Departure != nil {
			r.wills++
		}
	case decode.Profiled:
		r.reading = e.Reading
		r.sayProfile(cmd)
	case decode.Trouble:
		t := &r.problems[e.Problem.Cause]
		if e.Problem.Cause == decode.Limit && t.detail != e.Problem.Detail && len(r.limits) < 16 {
			r.limits = append(r.limits, fmt.Sprintf("limit reached at frame %d: %s", e.Now.Frame, e.Problem.Detail))
			t.detail = e.Problem.Detail
		}
		if t.count++; t.count == 1 {
			t.frame, t.detail = e.Now.Frame, e.Problem.Detail
		}
	}
}

func (r *run) label(text string) string {
	if r.name == "" {
		return text
	}
	return r.name + ": " + text
}

func (r *run) sayProfile(cmd *cobra.Command) {
	reading := r.reading
	if line := describeProfile(reading.Profile); reading.Inferred && line != "" && !r.quiet {
		say(cmd.ErrOrStderr(), "inferred", r.label(line))
	}
	for _, doubt := range reading.Doubts {
		warn(cmd, r.label(doubt+"; to settle it, edit the output of `willshark profile` and pass it with --profile"))
	}
	if reading.From > 0 && !r.quiet {
		warn(cmd, r.label(fmt.Sprintf("the profile was learnt only at frame %d, so a failover before it is missed; "+
			"save the output of `willshark profile` and pass it with --profile", reading.From)))
	}
}

// describeProfile puts a profile on one line.
func describeProfile(p arbiter.Profile) string {
	if p.Name != "" {
		return "profile " + p.Name
	}
	var parts []string
	for kind, pattern := range p.Patterns() {
		parts = append(parts, fmt.Sprintf("%s %s", kind, pattern.Topic))
		if kind == arbiter.Register {
			parts[len(parts)-1] += " in " + pattern.Unit
		}
	}
	return strings.Join(parts, ", ")
}

// warnings reports what may have changed a figure.
func (r *run) warnings(cmd *cobra.Command) {
	for _, cause := range []decode.Cause{decode.Gap, decode.Snapped, decode.Malformed, decode.ShortWrite, decode.Clock} {
		switch t := r.problems[cause]; {
		case t.count == 1:
			warn(cmd, r.label(fmt.Sprintf("frame %d: %s", t.frame, t.detail)))
		case t.count > 1:
			warn(cmd, r.label(fmt.Sprintf("frame %d: %s (and %d more like it)", t.frame, t.detail, t.count-1)))
		}
	}
	for _, limit := range r.limits {
		warn(cmd, r.label(limit))
	}
}

var obstacles = []struct {
	cause  decode.Cause
	advice string
}{
	{decode.Snapped, "capture again with the whole frame (tcpdump -s 0)"},
	{decode.TLS, "willshark cannot decrypt it, so measure against a plain listener"},
	{decode.WebSocket, "willshark does not read MQTT over WebSocket, so measure against a plain TCP listener"},
	{decode.EncryptedWiFi, "capture on the broker's host instead, or decrypt with airdecap-ng"},
	{decode.UnknownLink, "capture on an Ethernet, Wi-Fi or loopback interface, or on `any`"},
}

// unreadable lists what may hide traffic from us.
func (s *survey) unreadable() (reasons []string) {
	for _, o := range obstacles {
		if t := s.problems[o.cause]; t.count > 0 {
			reasons = append(reasons, fmt.Sprintf("Frame %d: %s; %s.", t.frame, t.detail, o.advice))
		}
	}
	return reasons
}

// whyNoFailover explains a capture without one.
func (s *survey) whyNoFailover() []string {
	var why string
	switch {
	case s.last.Frame == 0:
		why = "The capture holds no frames."
	case s.packets == 0:
		why = fmt.Sprintf("No MQTT was found in %s.", report.Count(s.last.Frame, "frame"))
	case s.wills == 0 && len(s.reading.Profile.Announce) > 0:
		why = fmt.Sprintf("No will was seen in %s: nobody left, the arbiter said DISCONNECT, or the capture ended before its keepalive ran out.",
			report.Count(s.packets, "MQTT packet"))
	case s.wills == 0:
		why = fmt.Sprintf("No will was seen in %s, and no announcement.", report.Count(s.packets, "MQTT packet"))
	case len(s.reading.Profile.Announce) == 0:
		why = "Wills were seen, but no message behaves as an announcement, so there is no election to measure."
	default:
		why = "Wills were seen, but none named the arbiter."
	}
	reasons := append([]string{why}, s.unreadable()...)
	if s.tokens > 0 {
		reasons = append(reasons, fmt.Sprintf("It holds %s, which `willshark tokens` measures.", report.Count(s.tokens, "token message")))
	}
	if s.packets > 0 && !s.reading.Inferred {
		reasons = append(reasons, "If the profile does not fit this firmware, leave --profile out to have one inferred.")
	}
	return reasons
}

// whyNoTokens explains a capture without token messages.
func (s *survey) whyNoTokens() []string {
	reasons := []string{fmt.Sprintf("No token message was found in %s.", report.Count(s.last.Frame, "frame"))}
	if s.packets > 0 {
		reasons = append(reasons, fmt.Sprintf("It holds %s: `willshark failover` measures elections and departures.", report.Count(s.packets, "MQTT packet")))
	}
	return append(reasons, s.unreadable()...)
}
