package infer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/internal/template"
)

// castProbe finds what a node sends again and again, and alone receives.
func (c *casting) castProbe() {
	topics := map[string][]string{} // by the number of levels, and the first of several
	senders := map[string]map[string]bool{}
	for _, g := range c.groups {
		_, messages := c.publishers(g)
		if g.fine || messages < 2 || c.broadcast(g) || !slices.ContainsFunc(g.samples, func(s *sample) bool { return s.stream.echoed }) {
			continue
		}
		levels := strings.Split(g.shape.topic, "/")
		key := fmt.Sprint(len(levels))
		if topics[key] == nil {
			topics[key], senders[key] = levels, map[string]bool{}
		}
		// Topics that differ in one level hold an identity that we do not know.
		merged, differences := slices.Clone(topics[key]), 0
		for i, level := range levels {
			if level != merged[i] {
				merged[i], differences = template.Any, differences+1
			}
		}
		if differences <= 1 && (differences == 0 || len(levels) > 1) {
			nodes, _ := c.publishers(g)
			topics[key] = merged
			maps.Copy(senders[key], nodes)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(topics)) {
		p := arbiter.Pattern{Topic: strings.Join(topics[key], "/")}
		if 2*len(senders[key]) > len(c.nodes) && c.Profile.Probe == nil {
			c.Profile.Probe = []arbiter.Pattern{p}
		}
	}
}

// firing is a will that the broker delivered.
type firing struct {
	node string
	time time.Duration
}

// castWill takes the will that most nodes declare or, without a CONNECT, the
// message that nobody published and whose node then says no more.
func (c *casting) castWill() {
	byKey := map[string]*group{}
	var groups []*group
	add := func(s *sample, name string, from *client) {
		sh := shapeOf(s, name, from, true)
		if key := sh.key(); sh.named() {
			if s.json {
				key = shapeOf(s, name, from, false).key()
			}
			if byKey[key] == nil {
				byKey[key] = &group{shape: sh}
				groups = append(groups, byKey[key])
			}
			byKey[key].samples = append(byKey[key].samples, s)
		}
	}
	for _, from := range c.v.order {
		if from.will != nil && c.names[from] != "" {
			add(from.will, c.names[from], from)
		}
	}
	addOrphans := func(find func(*sample) string) {
		for _, s := range c.v.orphans {
			if name := find(s); name != "" && !c.familiar(s) {
				add(s, name, nil)
			}
		}
	}
	if len(groups) == 0 {
		addOrphans(c.departed)
	}
	unlike := len(groups) == 0
	if unlike {
		addOrphans(c.stranger)
	}
	if len(groups) == 0 {
		return
	}
	g := slices.MaxFunc(groups, func(a, b *group) int { return len(a.samples) - len(b.samples) })
	p := g.shape.pattern()
	for path, value := range g.samples[0].fields {
		// A will's flags tell it from the birth message that a later reboot may bring.
		if g.shape.json && (value == "true" || value == "false") && p.JSON[path] == "" &&
			!slices.ContainsFunc(g.samples, func(s *sample) bool { return s.fields[path] != value }) {
			p.JSON[path] = value
		}
	}
	// A node may publish its own will before it leaves.
	loose, _ := compile(p)
	others := slices.DeleteFunc(slices.Clone(c.published), func(s *sample) bool {
		from := s.stream.from
		_, confused := loose.match(s)
		return !confused || shapeOf(s, c.names[from], from, true).key() == g.shape.key()
	})
	p = narrow(p, g.samples, others)
	c.Profile.Will, c.wills = []arbiter.Pattern{p}, g.samples
	c.take(p)
	m, _ := compile(p)
	for _, s := range slices.Concat(c.v.orphans, c.published) {
		if found, ok := m.match(s); ok {
			c.fired = append(c.fired, firing{found.Node, s.time})
		}
	}
	c.guessed = len(c.fired) > 0 && !slices.ContainsFunc(c.fired, func(f firing) bool { return c.nodes[f.node] })
	if c.guessed && unlike {
		c.Doubts = append(c.Doubts, fmt.Sprintf("%s is taken for the will, though the node that it names was never seen", p.Topic))
	}
	slices.SortStableFunc(c.fired, func(a, b firing) int { return cmp.Compare(a.time, b.time) })
}

// familiar reports whether nodes publish the like of s. What was published
// just before the capture began looks unpublished too.
func (c *casting) familiar(s *sample) bool {
	return slices.ContainsFunc(c.groups, func(g *group) bool {
		// A topic that is only a name fits every topic of one level.
		return g.fine && (g.shape.topic != template.Node || c.nodes[s.topic]) && count(g.shape.exact(), []*sample{s}) > 0
	})
}

// stranger returns an unknown name that stands in s where registrations have theirs, or "".
func (c *casting) stranger(s *sample) string {
	for _, p := range c.Profile.Register {
		name := s.fields[""]
		for path, t := range p.JSON {
			if t == template.Node {
				name = s.fields[path]
			}
		}
		if at, levels := slices.Index(strings.Split(p.Topic, "/"), template.Node), strings.Split(s.topic, "/"); at >= 0 && at < len(levels) {
			name = levels[at]
		}
		if !c.nodes[name] && slices.Contains(candidates(seed{s, &client{}}), name) {
			return name
		}
	}
	return ""
}

// departed returns the node that an unpublished message reports gone, or "".
func (c *casting) departed(s *sample) string {
	for _, from := range c.v.order {
		name := c.names[from]
		if mentions(s, name) && from.first < s.time && from.last <= s.time {
			return name
		}
	}
	// A node that died before the capture began is known only by the form of its name.
	for _, name := range candidates(seed{s, &client{}}) {
		for _, from := range c.v.order {
			if known := c.names[from]; known != "" && !c.nodes[name] && form(known) == form(name) {
				return name
			}
		}
	}
	return ""
}

// form strikes out the digits of a name, and the hex letters beside them.
func form(name string) string {
	return word.ReplaceAllStringFunc(strings.ReplaceAll(name, ".", " "), func(w string) string {
		if stem := strings.TrimRight(w, "0123456789abcdefABCDEF"); stem == "" || strings.ContainsAny(w, "0123456789") {
			return stem + "0"
		}
		return w
	})
}

// exact returns a pattern with all of the shape's fields.
func (sh shape) exact() arbiter.Pattern {
	if sh.json {
		return arbiter.Pattern{Topic: sh.topic, JSON: sh.fields}
	}
	return sh.pattern()
}

// claim is a group's case for being the announcement.
type claim struct {
	g        *group
	score    int
	answers  []int // the wills, by index in fired
	messages int
	delay    time.Duration
	blind    bool // it had named no holder before its first answer
}

// judge replays a group as if it passed the arbiter's role around. Answering
// the holder's will speaks for it; taking the role from a live holder, against.
func (c *casting) judge(g *group) claim {
	_, messages := c.publishers(g)
	cl := claim{g: g, messages: messages}
	holder, answered := "", -1
	var held *client
	for _, s := range g.samples {
		from := s.stream.from
		node, will := c.names[from], -1
		for i, f := range c.fired {
			if f.time <= s.time && f.node != node && from.first < f.time && (f.node == holder || holder == "" && s.time-f.time < answerWindow) {
				will = i
			}
		}
		switch {
		case node == holder:
		case will > answered:
			answered, cl.answers, cl.delay = will, append(cl.answers, will), cl.delay+s.time-c.fired[will].time
			cl.score, cl.blind = cl.score+3, cl.blind || holder == ""
		case holder != "" && from.first <= held.last: // after a broker's restart, the role is free
			cl.score--
		}
		holder, held = node, from
	}
	return cl
}

// castAnnounce finds the rare message that names its sender, reaches the others and follows wills.
func (c *casting) castAnnounce() {
	var claims []claim
	for _, g := range c.groups {
		free := slices.ContainsFunc(g.samples, func(s *sample) bool { return !c.taken[s] })
		if !g.shape.named() || !free || c.routine(g) || !c.broadcast(g) && !c.alone(g) {
			continue
		}
		nodes, _ := c.publishers(g)
		cl := c.judge(g)
		// What every node says, or one says on arrival or all the time, needs a failover to speak for it.
		from := g.samples[0].stream.from
		greeting := from.connected && from.streams[0].samples[0] == g.samples[0]
		common := greeting || len(nodes) == len(c.nodes) || cl.messages > 2*len(c.v.order)
		if len(cl.answers) > 0 && cl.score > 1 || !common && c.Profile.Register != nil && cl.score >= -1 {
			claims = append(claims, cl)
		}
	}
	if len(claims) == 0 {
		return
	}
	// A blind answer may follow a follower's will by chance, unless another group knew whose will it was.
	for i, cl := range claims {
		if cl.blind && !slices.ContainsFunc(claims, func(other claim) bool { return !other.blind && slices.Contains(other.answers, cl.answers[0]) }) {
			claims[i].score--
		}
	}
	slices.SortStableFunc(claims, func(a, b claim) int {
		if a.g.shape.topic == b.g.shape.topic && a.g.fine != b.g.fine && overlap(a.g, b.g) && len(a.answers) == len(b.answers) && max(a.score, b.score) <= min(a.score, b.score)+1 {
			return len(b.g.samples) - len(a.g.samples) // the broader reading of the same messages
		}
		return cmp.Or(b.score-a.score, cmp.Compare(a.delay, b.delay), a.messages-b.messages)
	})
	best := claims[0]
	own := slices.DeleteFunc(slices.Clone(best.g.samples), func(s *sample) bool { return c.taken[s] })
	p := narrow(best.g.shape.pattern(), own, c.outside(own))
	c.Profile.Announce, c.Confirmed = []arbiter.Pattern{p}, len(best.answers) > 0
	for _, rival := range claims[1:] {
		q := rival.g.shape.pattern()
		switch {
		case count(p, rival.g.samples) > 0 || rival.g.fine:
		case rival.g.shape.topic == p.Topic && !rival.g.shape.json && c.judge(merge(best.g, rival.g)).score >= best.score:
			c.Profile.Announce = append(c.Profile.Announce, q) // another wording, as at start-up
		case rival.score == best.score:
			c.Doubts = append(c.Doubts, fmt.Sprintf("%s fits as the announcement as well as %s does", q.Topic, p.Topic))
		}
	}
}

// routine reports whether a group is a few readings of a longer series, set apart only by a digit.
func (c *casting) routine(g *group) bool {
	others := -len(g.samples)
	for s := range g.streams {
		for _, sample := range s.samples {
			if !c.taken[sample] {
				others++
			}
		}
	}
	return others > 2*len(g.samples)
}

func overlap(a, b *group) bool {
	return slices.ContainsFunc(a.samples, func(s *sample) bool { return slices.Contains(b.samples, s) })
}

func merge(a, b *group) *group {
	g := &group{samples: slices.Concat(a.samples, b.samples), streams: maps.Clone(a.streams)}
	maps.Copy(g.streams, b.streams)
	slices.SortStableFunc(g.samples, func(a, b *sample) int { return cmp.Compare(a.time, b.time) })
	return g
}
