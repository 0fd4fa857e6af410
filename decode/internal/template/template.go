// Package template matches topics and payloads against text with holes, such
// as "{node},{rtt}". Profiles are written in it, and inference writes it.
package template

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// The holes.
const (
	Node = "{node}"
	RTT  = "{rtt}"
	Any  = "{any}"
)

const (
	// MaxName is the longest node name, in bytes.
	MaxName = 128
	// maxSteps bounds backtracking, which hostile payloads could make slow.
	maxSteps = 4096
)

// Template is literal text and holes, in order.
type Template []part

type part struct {
	text string
	hole bool
}

// Values is what the holes matched.
type Values struct{ Node, RTT string }

// Compile parses s, in which "{{" stands for one brace.
func Compile(s string) (Template, error) {
	var t Template
	for s != "" {
		next, size := part{text: s[:1]}, 1
		if strings.HasPrefix(s, "{{") {
			size = 2
		} else if name, _, closed := strings.Cut(s[1:], "}"); s[0] == '{' && closed && isWord(name) {
			next, size = part{text: "{" + name + "}", hole: true}, len(name)+2
		}
		s = s[size:]
		last := len(t) - 1
		switch {
		case next.hole && next.text != Node && next.text != RTT && next.text != Any:
			return nil, fmt.Errorf("%s is not one of %s, %s and %s", next.text, Node, RTT, Any)
		case last < 0 || t[last].hole != next.hole:
			t = append(t, next)
		case next.hole:
			return nil, fmt.Errorf("%s and %s need a separator between them", t[last].text, next.text)
		default:
			t[last].text += next.text
		}
	}
	return t, nil
}

func isWord(s string) bool {
	return s != "" && !strings.ContainsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' && r != ' ' })
}

// Quote returns a template that matches only s.
func Quote(s string) string { return strings.ReplaceAll(s, "{", "{{") }

// Has reports whether the template contains the hole.
func (t Template) Has(hole string) bool {
	for _, p := range t {
		if p.hole && p.text == hole {
			return true
		}
	}
	return false
}

// Fill returns the text with its holes filled.
func (t Template) Fill(v Values, other string) string {
	var b strings.Builder
	for _, p := range t {
		switch {
		case !p.hole:
			b.WriteString(p.text)
		case p.text == Node:
			b.WriteString(v.Node)
		case p.text == RTT:
			b.WriteString(v.RTT)
		default:
			b.WriteString(other)
		}
	}
	return b.String()
}

// Match matches all of a payload's text. A name already in v must recur.
func (t Template) Match(s string, v *Values) bool {
	m := matcher{values: v}
	return m.match(t, s)
}

// MatchTopic is Match with each hole kept inside one topic level.
func (t Template) MatchTopic(s string, v *Values) bool {
	m := matcher{values: v, topic: true}
	return m.match(t, s)
}

type matcher struct {
	values *Values
	topic  bool
	steps  int
}

func (m *matcher) match(t Template, s string) bool {
	if len(t) == 0 {
		return s == ""
	}
	if !t[0].hole {
		rest, ok := strings.CutPrefix(s, t[0].text)
		return ok && m.match(t[1:], rest)
	}
	// Names such as esp-01 or a MAC hold these separators, so before one a name takes all that it can.
	if t[0].text == Node && len(t) > 1 && len(t[1].text) == 1 && strings.Contains(":-_", t[1].text) {
		for end := min(len(s), MaxName); end > 0 && m.steps < maxSteps; end-- {
			if m.steps++; strings.HasPrefix(s[end:], t[1].text) && m.split(t, s, end) {
				return true
			}
		}
		return false
	}
	for end := 0; end <= len(s) && m.steps < maxSteps; end++ {
		m.steps++
		if len(t) == 1 {
			end = len(s)
		} else if skip := strings.Index(s[end:], t[1].text); skip >= 0 {
			end += skip
		} else {
			return false
		}
		if m.split(t, s, end) {
			return true
		}
	}
	return false
}

// split gives s[:end] to the hole that begins t, and matches the rest.
func (m *matcher) split(t Template, s string, end int) bool {
	before := *m.values
	if m.take(t[0].text, s[:end]) && m.match(t[1:], s[end:]) {
		return true
	}
	*m.values = before
	return false
}

func (m *matcher) take(hole, s string) bool {
	if m.topic && strings.Contains(s, "/") {
		return false
	}
	switch hole {
	case Node:
		s = strings.Trim(s, " ")
		if s == "" || len(s) > MaxName || m.values.Node != "" && m.values.Node != s || !Printable(s) {
			return false
		}
		m.values.Node = s
	case RTT:
		m.values.RTT = strings.Trim(s, " ") // dtostrf pads with spaces
		_, ok := Number(m.values.RTT)
		return ok
	}
	return true
}

// Number parses a finite decimal number.
func Number(s string) (float64, bool) {
	if len(s) > 40 || strings.Trim(s, "0123456789.eE+-") != "" {
		return 0, false
	}
	v, err := strconv.ParseFloat(s, 64)
	return v, err == nil
}

// Printable reports whether s is UTF-8 without control characters.
func Printable(s string) bool {
	return utf8.ValidString(s) && !strings.ContainsFunc(s, unicode.IsControl)
}

// Trim drops the NULs and white space that firmware leaves after a payload, and spaces before it.
func Trim(payload string) string {
	return strings.TrimLeft(strings.TrimRight(payload, "\x00 \t\r\n"), " ")
}
