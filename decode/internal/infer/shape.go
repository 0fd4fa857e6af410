package infer

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/internal/template"
)

var (
	blanks = strings.NewReplacer("\t", "", "\n", "", "\r", "", "\x00", "")
	word   = regexp.MustCompile(`[0-9A-Za-z]+(?:\.[0-9A-Za-z]+)*`)
	// quantity is a number, perhaps after a label and before a unit of time.
	quantity = regexp.MustCompile(`^([A-Za-z]*)[0-9]+(?:\.[0-9]+)?([mu]?s(?:ecs?)?)?$`)
	// padding varies with the width of the number after it.
	padding = regexp.MustCompile(`([,;:|= ]) +\{any\}`)
)

// edge reports whether a name can begin or end between s[i-1] and s[i].
func edge(s string, i int) bool {
	if i == 0 || i == len(s) {
		return true
	}
	a, b := s[i-1], s[i]
	inNumber := a == '.' && digit(b) && i > 1 && digit(s[i-2]) || digit(a) && b == '.' && i+1 < len(s) && digit(s[i+1])
	return !inNumber && (a < 0x80 || b < 0x80) && (!alphanumeric(a) || !alphanumeric(b) || letter(a) && digit(b))
}

// locate returns where name stands in s as a whole, or -1.
func locate(s, name string) int {
	for from := 0; name != ""; {
		at := strings.Index(s[from:], name)
		if at < 0 {
			break
		}
		if at += from; edge(s, at) && edge(s, at+len(name)) {
			return at
		}
		from = at + 1
	}
	return -1
}

// loosen turns text into a template: the name becomes {node} and numbers
// {any}. A fine template keeps single digits, which may select the message.
func loosen(s, name string, fine bool) string {
	if at := locate(s, name); at >= 0 {
		return loosen(s[:at], "", fine) + template.Node + loosen(s[at+len(name):], "", fine)
	}
	if !template.Printable(blanks.Replace(s)) {
		return template.Any
	}
	s = word.ReplaceAllStringFunc(template.Quote(s), func(w string) string {
		if !strings.ContainsAny(w, "0123456789") || fine && len(w) == 1 {
			return w
		}
		if parts := quantity.FindStringSubmatch(w); parts != nil {
			return parts[1] + template.Any + parts[2]
		}
		return template.Any
	})
	return padding.ReplaceAllString(s, "$1"+template.Any)
}

// shape is a sample with its name and what varies taken out.
type shape struct {
	topic  string
	json   bool
	fields map[string]string
}

// shapeOf shapes a sample around name. Topic levels that hold another of the
// publisher's identities, such as its client id, become {any}.
func shapeOf(s *sample, name string, from *client, fine bool) shape {
	levels := strings.Split(s.topic, "/")
	named := false
	for i, level := range levels {
		switch at := locate(level, name); {
		case at >= 0 && !named:
			levels[i], named = template.Quote(level[:at])+template.Node+template.Quote(level[at+len(name):]), true
		case from != nil && level != "" && len(levels) > 1 && (level == from.ClientID || level == from.Address.String()):
			levels[i] = template.Any
		default:
			levels[i] = template.Quote(level)
		}
	}
	sh := shape{topic: strings.Join(levels, "/"), json: s.json, fields: map[string]string{}}
	// In JSON one field is enough, and one that holds only the name is best.
	holder := ""
	for _, path := range slices.Sorted(maps.Keys(s.fields)) {
		if value := s.fields[path]; locate(value, name) >= 0 && (holder == "" || value == name && s.fields[holder] != name) {
			holder = path
		}
	}
	for path, value := range s.fields {
		_, number := template.Number(value)
		switch {
		case named && value != name && s.json && number, named && s.json && path == holder && value != name:
			sh.fields[path] = loosen(value, "", fine)
		case path == holder && (!named || !isNumber(name)):
			sh.fields[path] = loosen(value, name, fine)
		case s.json && !fine, value == name: // a number like the name may be the name again
			sh.fields[path] = template.Any
		default:
			sh.fields[path] = loosen(value, "", fine)
		}
	}
	return sh
}

func isNumber(s string) bool {
	_, ok := template.Number(s)
	return ok
}

func (sh shape) key() string {
	parts := []string{sh.topic}
	for _, path := range slices.Sorted(maps.Keys(sh.fields)) {
		parts = append(parts, path, sh.fields[path])
	}
	return strings.Join(parts, "\x00")
}

func (sh shape) named() bool { return strings.Contains(sh.key(), template.Node) }

// pattern returns the loosest pattern that still finds the name and the RTT.
func (sh shape) pattern() arbiter.Pattern {
	p := arbiter.Pattern{Topic: sh.topic}
	if !sh.json {
		p.Payload = sh.fields[""]
		return p
	}
	p.JSON = map[string]string{}
	for path, t := range sh.fields {
		if strings.Contains(t, template.Node) || strings.Contains(t, template.RTT) {
			p.JSON[path] = t
		}
	}
	return p
}

// matcher is a pattern compiled for samples, whose JSON is already flat.
type matcher struct {
	topic  template.Template
	fields map[string]template.Template
}

func compile(p arbiter.Pattern) (m matcher, ok bool) {
	var err error
	if m.topic, err = template.Compile(p.Topic); err != nil || strings.ContainsAny(p.Topic, "+#") {
		return m, false
	}
	fields := p.JSON
	if p.Payload != "" {
		fields = map[string]string{"": p.Payload}
	}
	m.fields = map[string]template.Template{}
	for path, t := range fields {
		if m.fields[path], err = template.Compile(t); err != nil {
			return m, false
		}
	}
	return m, true
}

func (m matcher) match(s *sample) (v template.Values, ok bool) {
	if m.topic == nil || !m.topic.MatchTopic(s.topic, &v) {
		return v, false
	}
	for path, t := range m.fields {
		if value, has := s.fields[path]; !has || !t.Match(value, &v) {
			return v, false
		}
	}
	return v, true
}

// count returns how many of the samples a pattern matches.
func count(p arbiter.Pattern, samples []*sample) (n int) {
	if m, ok := compile(p); ok {
		for _, s := range samples {
			if _, ok := m.match(s); ok {
				n++
			}
		}
	}
	return n
}

// narrow pins what tells a pattern's own samples from the others.
func narrow(p arbiter.Pattern, own, others []*sample) arbiter.Pattern {
	for confused := count(p, others); confused > 0; {
		best, fewest := p, confused
		for _, try := range pinned(p, own[0]) {
			if n := count(try, others); n < fewest && count(try, own) == len(own) {
				best, fewest = try, n
			}
		}
		if fewest == confused {
			break
		}
		p, confused = best, fewest
	}
	return p
}

// pinned returns p with one more of the sample's JSON fields, or with one of its words for an {any}.
func pinned(p arbiter.Pattern, s *sample) (tries []arbiter.Pattern) {
	if !s.json {
		for _, w := range word.FindAllString(s.payload, maxNames) {
			for _, payload := range eachAny(p.Payload, w) {
				tries = append(tries, arbiter.Pattern{Topic: p.Topic, Payload: payload, Unit: p.Unit})
			}
		}
		return tries
	}
	for _, path := range slices.Sorted(maps.Keys(s.fields)) {
		for _, t := range []string{template.Any, template.Quote(s.fields[path])} {
			try := p
			try.JSON = map[string]string{path: t}
			maps.Copy(try.JSON, p.JSON)
			tries = append(tries, try)
		}
	}
	return tries
}

// eachAny returns t with each {any} in turn replaced.
func eachAny(t, with string) (all []string) {
	parts := strings.Split(t, template.Any)
	for i := 1; i < len(parts); i++ {
		all = append(all, strings.Join(parts[:i], template.Any)+with+strings.Join(parts[i:], template.Any))
	}
	return all
}
