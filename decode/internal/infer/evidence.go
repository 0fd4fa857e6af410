// Package infer works out a firmware's profile from how its messages behave.
// It never looks at how a topic or a key is spelled, except to recognise the
// conventions of fleets that hold no election.
//
// Evidence keeps a few samples of each kind of message from each client. Infer
// then tries each part of them as the node's name, sorts the samples into
// shapes around that name, and gives each role to the shape that acts it.
package infer

import (
	"hash/maphash"
	"net/netip"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/internal/template"
	"github.com/willshark/willshark/decode/mqtt"
)

const (
	maxClients   = 512
	maxStreams   = 4096
	perClient    = 64 // streams
	firstSamples = 6
	maxSamples   = 16
	maxOrphans   = 256
	maxRecent    = 8192
	maxMessage   = 2048 // bytes; election messages are short

	// answerWindow is how soon after a will a message counts as a reaction to it.
	answerWindow = 3 * time.Second
)

// Client identifies a connection.
type Client struct {
	ID       int
	ClientID string
	Address  netip.Addr
	RTT      time.Duration // as seen on the wire, or 0
}

type client struct {
	Client
	connected   bool
	first, last time.Duration
	will        *sample
	streams     []*stream
	hears       bool // it is sent what others publish
}

// stream is one client's messages that differ only in their numbers.
type stream struct {
	from    *client
	samples []*sample
	count   int
	echoed  bool // delivered to its publisher
	heardBy map[*client]bool
}

type sample struct {
	topic, payload string
	fields         map[string]string // JSON leaves; text stands under ""
	json           bool
	time           time.Duration
	stream         *stream // nil for a will, declared or delivered
}

type recent struct {
	stream *stream
	orphan bool
	time   time.Duration
}

// Evidence is a bounded record of a capture's behaviour.
type Evidence struct {
	clients map[int]*client
	order   []*client
	streams map[[2]uint64]*stream
	// orphans were delivered though nobody had published them.
	orphans  []*sample
	lastWill time.Duration
	retained []*sample

	seed          maphash.Seed
	recent, older map[uint64]recent
	scratch       []byte
	changed       bool
}

// NewEvidence returns an empty record.
func NewEvidence() *Evidence {
	return &Evidence{clients: map[int]*client{}, streams: map[[2]uint64]*stream{}, recent: map[uint64]recent{}, older: map[uint64]recent{}, seed: maphash.MakeSeed()}
}

// Changed reports whether Infer has anything new to go on.
func (v *Evidence) Changed() bool { return v.changed }

func (v *Evidence) client(who Client, now time.Duration) *client {
	c := v.clients[who.ID]
	if c == nil {
		if len(v.clients) == maxClients {
			v.evict()
		}
		c = &client{first: now, last: now}
		v.clients[who.ID], v.order = c, append(v.order, c)
	}
	c.Client = who
	return c
}

// evict makes room, keeping up to half of the clients: those that both publish and listen.
func (v *Evidence) evict() {
	var kept []*client
	for _, c := range v.order {
		if c.hears && len(c.streams) > 0 && len(kept) < maxClients/2 {
			kept = append(kept, c)
		} else {
			delete(v.clients, c.ID)
			for _, s := range c.streams {
				s.samples = nil // recent may hold the stream a while longer
			}
			c.streams, c.will = nil, nil
		}
	}
	v.order = kept
	for key, s := range v.streams {
		if v.clients[s.from.ID] == nil {
			delete(v.streams, key)
		}
	}
}

func newSample(topic, payload []byte, now time.Duration) *sample {
	return &sample{topic: string(topic), payload: template.Trim(string(payload)), time: now}
}

// read fills in the fields of the samples. Among thousands of clients most are evicted unread.
func (v *Evidence) read() {
	all := slices.Concat(v.orphans, v.retained)
	for _, c := range v.order {
		if c.will != nil {
			all = append(all, c.will)
		}
		for _, s := range c.streams {
			all = append(all, s.samples...)
		}
	}
	for _, s := range all {
		if s.fields != nil {
			continue
		}
		s.fields = template.Fields(s.payload)
		if s.json = s.fields != nil; !s.json {
			s.fields = map[string]string{"": s.payload}
		}
	}
}

// Connect records a CONNECT.
func (v *Evidence) Connect(who Client, now time.Duration, will *mqtt.Will) {
	c := v.client(who, now)
	if c.connected = true; will != nil && len(will.Topic)+len(will.Payload) <= maxMessage {
		c.will, v.changed = newSample(will.Topic, will.Payload, now), true
	}
}

// Publish records a PUBLISH from a client.
func (v *Evidence) Publish(who Client, now time.Duration, p *mqtt.Packet) {
	if len(p.Topic)+len(p.Payload) > maxMessage {
		return
	}
	c := v.client(who, now)
	c.last = now
	key := [2]uint64{uint64(c.ID), v.skeleton(p)}
	s := v.streams[key]
	if s == nil && len(v.streams) < maxStreams && len(c.streams) < perClient {
		s = &stream{from: c, heardBy: map[*client]bool{}}
		v.streams[key], c.streams = s, append(c.streams, s)
	}
	v.remember(v.hash(p), recent{stream: s})
	if s == nil {
		return
	}
	s.count++
	n := len(s.samples)
	reacts := n > 0 && n < maxSamples && s.samples[n-1].time < v.lastWill && now-v.lastWill < answerWindow
	if n < firstSamples || reacts {
		kept := newSample(p.Topic, p.Payload, now)
		kept.stream, s.samples, v.changed = s, append(s.samples, kept), true
	}
}

// Delivery records a PUBLISH from the broker.
func (v *Evidence) Delivery(who Client, now time.Duration, p *mqtt.Packet) {
	if len(p.Topic)+len(p.Payload) > maxMessage || len(p.Topic) == 0 || p.Topic[0] == '$' {
		return
	}
	c, key := v.client(who, now), v.hash(p)
	r, seen := v.recent[key]
	if !seen {
		r, seen = v.older[key]
	}
	switch s := r.stream; {
	case s != nil && s.from == c:
		s.echoed = true
	case s != nil:
		if c.hears = true; len(s.heardBy) < 8 && !s.heardBy[c] {
			s.heardBy[c], v.changed = true, true
		}
	case seen && (!r.orphan || now-r.time < time.Second):
	case p.Retain:
		if len(v.retained) < maxOrphans {
			v.retained, v.changed = append(v.retained, newSample(p.Topic, p.Payload, now)), true
		}
	default:
		v.remember(key, recent{orphan: true, time: now})
		if len(v.orphans) == maxOrphans {
			v.orphans = append(v.orphans[:0], v.orphans[maxOrphans/2:]...)
		}
		v.orphans, v.lastWill, v.changed = append(v.orphans, newSample(p.Topic, p.Payload, now)), now, true
	}
}

func (v *Evidence) remember(key uint64, r recent) {
	if len(v.recent) == maxRecent {
		clear(v.older)
		v.older, v.recent = v.recent, v.older
	}
	v.recent[key] = r
}

func (v *Evidence) hash(p *mqtt.Packet) uint64 {
	return maphash.Bytes(v.seed, p.Topic)*31 + maphash.Bytes(v.seed, p.Payload)
}

// skeleton hashes a message with each word that holds a digit struck out.
func (v *Evidence) skeleton(p *mqtt.Packet) uint64 {
	b, word, digits := v.scratch[:0], 0, false
	for _, c := range p.Payload {
		switch inWord := alphanumeric(c) || c == '.' || c >= 0x80; {
		case inWord && digits, c < ' ':
		case inWord && (digit(c) || c >= 0x80):
			b, digits = append(b[:word], '0'), true
		case inWord:
			b = append(b, c)
		default:
			b = append(b, c)
			word, digits = len(b), false
		}
	}
	v.scratch = b
	return maphash.Bytes(v.seed, p.Topic)*31 + maphash.Bytes(v.seed, b)
}

func digit(c byte) bool        { return c >= '0' && c <= '9' }
func letter(c byte) bool       { return c|0x20 >= 'a' && c|0x20 <= 'z' }
func alphanumeric(c byte) bool { return digit(c) || letter(c) }
