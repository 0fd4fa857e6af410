package arbiter

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/willshark/willshark/decode/internal/template"
)

const (
	maxPatterns = 256
	maxTemplate = 1024
)

var units = map[string]time.Duration{"": time.Millisecond, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "µs": time.Microsecond}

// Codec is a checked Profile, ready to parse and append messages.
type Codec struct{ forms []form }

type form struct {
	kind    Kind
	topic   template.Template
	payload template.Template
	fields  map[string]template.Template
	unit    time.Duration
}

// NewCodec checks a profile. An error names the message and the key at fault.
func NewCodec(p Profile) (*Codec, error) {
	c := &Codec{}
	for kind, pattern := range p.Patterns() {
		f, err := compile(kind, pattern)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", kind, err)
		}
		if c.forms = append(c.forms, f); len(c.forms) > maxPatterns {
			return nil, fmt.Errorf("more than the limit of %d patterns", maxPatterns)
		}
	}
	return c, nil
}

func compile(kind Kind, p Pattern) (form, error) {
	p.Topic = strings.TrimSpace(p.Topic)
	var problems []error
	var node, rtt bool
	one := func(key, text string) template.Template {
		if len(text) > maxTemplate {
			problems = append(problems, fmt.Errorf("%s is longer than the limit of %d bytes", key, maxTemplate))
			return nil
		}
		t, err := template.Compile(text)
		if err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", key, err))
		}
		node, rtt = node || t.Has(template.Node), rtt || t.Has(template.RTT)
		return t
	}
	f := form{kind: kind, topic: one("topic", p.Topic), payload: one("payload", template.Trim(p.Payload)), unit: units[strings.ToLower(strings.TrimSpace(p.Unit))]}
	for _, path := range slices.Sorted(maps.Keys(p.JSON)) {
		if f.fields == nil {
			f.fields = map[string]template.Template{}
		}
		f.fields[path] = one("json."+path, p.JSON[path])
	}
	switch {
	case len(problems) > 0:
		return f, problems[0]
	case p.Topic == "":
		return f, errors.New("topic is missing")
	case strings.ContainsAny(p.Topic, "+#"):
		return f, fmt.Errorf("topic %q has an MQTT wildcard; write {node} or {any} for a level", p.Topic)
	case p.Payload != "" && len(p.JSON) > 0:
		return f, errors.New("give payload or json, not both")
	case f.unit == 0:
		return f, fmt.Errorf("unit %q is not one of s, ms and us", p.Unit)
	case !node && kind != Probe:
		return f, errors.New("{node} must stand in the topic, the payload or a JSON field")
	case !rtt && kind == Register:
		return f, errors.New("{rtt} must stand in the topic, the payload or a JSON field")
	}
	return f, nil
}

// Parse returns the meaning of a PUBLISH. Its Kind is None if no pattern fits.
func (c *Codec) Parse(topic, payload string) Message {
	topic, payload = strings.TrimSpace(topic), template.Trim(payload)
	var fields map[string]string
	var other Message
	for i := range c.forms {
		f := &c.forms[i]
		var v template.Values
		if !f.topic.MatchTopic(topic, &v) {
			continue
		}
		if payload == "" && (f.kind == Announce || f.kind == Will) {
			other = Message{Kind: Clear, Node: v.Node}
		}
		if f.fields != nil && fields == nil {
			fields = template.Fields(payload)
		}
		if f.matches(payload, fields, &v) {
			// A sentinel such as 1e38 must still compare as the slowest.
			const slowest = float64(1 << 62)
			rtt, _ := template.Number(v.RTT)
			return Message{Kind: f.kind, Node: v.Node, RTT: time.Duration(math.Round(max(min(rtt*float64(f.unit), slowest), -slowest)))}
		}
	}
	return other
}

func (f *form) matches(payload string, fields map[string]string, v *template.Values) bool {
	for path, t := range f.fields {
		if value, ok := fields[path]; !ok || !t.Match(value, v) {
			return false
		}
	}
	return f.payload == nil || f.payload.Match(payload, v)
}

// Append adds m's payload to b in the first form of its kind, and returns its
// topic, which is empty if the profile lacks that kind. A payload that the
// pattern leaves open, and each {any}, is written as filler.
func (c *Codec) Append(b []byte, m Message, filler string) (topic string, payload []byte) {
	i := slices.IndexFunc(c.forms, func(f form) bool { return f.kind == m.Kind })
	if i < 0 {
		return "", b
	}
	f := &c.forms[i]
	v := template.Values{Node: m.Node, RTT: strconv.FormatFloat(float64(m.RTT)/float64(f.unit), 'f', -1, 64)}
	switch {
	case f.fields != nil:
		leaves := map[string]json.RawMessage{}
		for path, t := range f.fields {
			text := t.Fill(v, filler)
			if leaves[path] = []byte(text); t.Has(template.Node) || !json.Valid(leaves[path]) {
				leaves[path], _ = json.Marshal(text) // a string always encodes
			}
		}
		b = append(b, nest(leaves)...)
	case f.payload != nil:
		b = append(b, f.payload.Fill(v, filler)...)
	default:
		b = append(b, filler...)
	}
	return f.topic.Fill(v, filler), b
}

// nest builds the object whose dotted paths lead to leaves.
func nest(leaves map[string]json.RawMessage) json.RawMessage {
	object, inner := map[string]json.RawMessage{}, map[string]map[string]json.RawMessage{}
	for path, leaf := range leaves {
		key, rest, deeper := strings.Cut(path, ".")
		switch {
		case !deeper:
			object[key] = leaf
		case inner[key] == nil:
			inner[key] = map[string]json.RawMessage{rest: leaf}
		default:
			inner[key][rest] = leaf
		}
	}
	for key, leaves := range inner {
		object[key] = nest(leaves)
	}
	b, _ := json.Marshal(object) // its parts are valid JSON
	return b
}
