package infer

import (
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode/internal/template"
)

const (
	maxSeeds = 16
	maxNames = 48 // candidates per seed
	maxName  = 64
)

// naming gives nodes their names. Clients that are not nodes are absent.
type naming map[*client]string

// namings yields each reading of some part of a message as its sender's name
// under which a client keeps one name, and clients alive together differ.
func (v *Evidence) namings() iter.Seq[naming] {
	return func(yield func(naming) bool) {
		tried := map[string]bool{}
		for _, seed := range v.seeds() {
			for _, name := range candidates(seed) {
				m, ok := compile(shapeOf(seed.sample, name, seed.from, false).pattern())
				if !ok {
					continue
				}
				n := v.apply(m)
				if key := v.describe(n); len(n) > 0 && n[seed.from] == name && !tried[key] {
					if tried[key] = true; !yield(n) {
						return
					}
				}
			}
		}
	}
}

type seed struct {
	sample *sample
	from   *client
}

// seeds picks one sample of each kind that may name its sender: wills, and what others hear repeatedly.
func (v *Evidence) seeds() (seeds []seed) {
	seen := map[string]int{}
	add := func(s *sample, from *client) {
		// Two clients a kind, in case one's name is also one of its numbers.
		key := loosen(s.topic, "", false) + "\x00" + loosen(s.payload, "", false)
		if seen[key]++; seen[key] <= 2 && len(seeds) < maxSeeds {
			seeds = append(seeds, seed{s, from})
		}
	}
	for _, c := range v.order {
		if !c.hears {
			continue
		}
		if c.will != nil {
			add(c.will, c)
		}
		for _, s := range c.streams {
			if s.count >= 2 && len(s.heardBy) > 0 {
				add(s.samples[0], c)
			}
		}
	}
	return seeds
}

// candidates lists the parts of a seed that never change, longest first.
func candidates(from seed) []string {
	texts := strings.Split(from.sample.topic, "/")
	if len(texts) == 1 {
		texts = append(texts, from.from.ClientID)
	}
	texts = slices.AppendSeq(texts, maps.Values(from.sample.fields))
	found := map[string]bool{}
	for _, text := range texts {
		text = text[:min(len(text), 4*maxName)]
		for start := range len(text) {
			if !inName(text[start]) || !edge(text, start) {
				continue
			}
			for end := start + 1; end <= min(len(text), start+maxName) && (inName(text[end-1]) || strings.Contains(".-_:", text[end-1:end])); end++ {
				if name := text[start:end]; inName(text[end-1]) && edge(text, end) && !labelled(name) && template.Printable(name) && constant(from.sample, name) {
					found[name] = true
				}
			}
		}
		if len(text) <= maxName && from.sample.json && template.Printable(text) && constant(from.sample, text) {
			found[text] = true
		}
	}
	names := slices.SortedFunc(maps.Keys(found), func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	return names[:min(len(names), maxNames)]
}

// labelled reports whether s has a colon, as in "id:esp1", without being an address.
func labelled(s string) bool {
	return strings.Contains(s, ":") && strings.Trim(s, "0123456789abcdefABCDEF:.") != ""
}

func inName(c byte) bool { return alphanumeric(c) || c >= 0x80 }

func constant(s *sample, name string) bool {
	return name != "" && (s.stream == nil || !slices.ContainsFunc(s.stream.samples, func(other *sample) bool {
		return !strings.Contains(other.topic, name) && !slices.ContainsFunc(slices.Collect(maps.Values(other.fields)),
			func(value string) bool { return strings.Contains(value, name) })
	}))
}

// apply names clients by what m finds in their messages, or returns nil if that is inconsistent.
func (v *Evidence) apply(m matcher) naming {
	n := naming{}
	holders := map[string][]*client{}
	clashes := 0
	for _, c := range v.order {
		samples := []*sample{c.will}
		for _, s := range c.streams {
			samples = append(samples, s.samples...)
		}
		for _, s := range samples {
			if s == nil {
				continue
			}
			if found, ok := m.match(s); ok && n[c] != "" && n[c] != found.Node {
				return nil
			} else if ok && mentions(s, found.Node) {
				n[c] = found.Node
			}
		}
		if name := n[c]; name != "" {
			if slices.ContainsFunc(holders[name], func(other *client) bool { return other.last > c.first && c.last > other.first }) {
				clashes++
			}
			holders[name] = append(holders[name], c)
		}
	}
	// Two boards flashed with one name are a fault to report, so a few clashes pass.
	if len(holders) < 2 || clashes >= len(holders)-1 {
		return nil
	}
	return n
}

// mentions reports whether name stands in s as a whole, unlike "node1" in "node11".
func mentions(s *sample, name string) bool {
	for _, value := range s.fields {
		if locate(value, name) >= 0 {
			return true
		}
	}
	return locate(s.topic, name) >= 0
}

func (v *Evidence) describe(n naming) string {
	var b strings.Builder
	for _, c := range v.order {
		fmt.Fprintf(&b, "%q", n[c])
	}
	return b.String()
}

func (n naming) nodes() map[string]bool {
	nodes := map[string]bool{}
	for _, name := range n {
		nodes[name] = true
	}
	return nodes
}
