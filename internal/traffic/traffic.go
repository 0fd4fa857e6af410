// Package traffic counts a capture's MQTT traffic by client, topic and packet
// type, and times its exchanges. It counts token messages by node and type.
package traffic

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

// Past these limits clients and topics are counted under Others, and sessions are not listed.
const (
	MaxClients  = 16384
	MaxTopics   = 16384
	MaxSessions = 16384
	maxName     = 512 // bytes of a topic or of a client's name

	Others = "(others)"
)

// Volume is an amount of traffic.
type Volume struct {
	Frames, Packets, Bytes int
	lastFrame              int
}

// count adds an MQTT packet, and its frame unless the packet before it shared that.
func (v *Volume) count(e *decode.Event) {
	v.Packets++
	v.Bytes += len(e.Bytes)
	if v.lastFrame != e.Frame.Number {
		v.lastFrame = e.Frame.Number
		v.Frames++
	}
}

// Topic is the PUBLISH packets of one topic.
type Topic struct {
	Name string
	Volume
	Published, Delivered int
}

// Traffic is the analyser and, after Flush, its result.
type Traffic struct {
	Volume           // all frames and their bytes, and all MQTT packets
	Copies       int // frames seen a second time, which no client is charged for
	Start, End   time.Duration
	Types        [mqtt.AUTH + 1]Volume
	Topics       []*Topic  // most packets first
	Clients      []*Client // most packets first
	Times        [exchanges]Times
	Unpaired     int // deliveries that no single captured PUBLISH explains
	Unlisted     int // sessions past MaxSessions
	Overflowed   bool
	topics       map[string]*Topic
	clients      map[string]*Client
	tokens       map[TokenSender]TokenVolume
	open         map[*decode.Connection]*session
	listed       int
	publications publications
	pending      map[request]decode.Mark
}

// New returns an analyser.
func New() *Traffic {
	return &Traffic{
		topics: map[string]*Topic{}, clients: map[string]*Client{}, open: map[*decode.Connection]*session{},
		publications: newPublications(), pending: map[request]decode.Mark{}, tokens: map[TokenSender]TokenVolume{},
	}
}

// Observe takes the next event.
func (t *Traffic) Observe(e *decode.Event) {
	if e.Token != nil {
		t.token(e)
	}
	switch e.Kind {
	case decode.Segment, decode.Other:
		t.frame(e)
	case decode.MQTT:
		t.packet(e)
	case decode.Forget:
		t.close(e.Conn)
	}
}

func (t *Traffic) frame(e *decode.Event) {
	if t.lastFrame != e.Now.Frame { // an A-MSDU gives several events
		if t.Frames++; t.Frames == 1 {
			t.Start, t.End = e.Now.Time, e.Now.Time
		}
		t.lastFrame, t.Start, t.End = e.Now.Frame, min(t.Start, e.Now.Time), max(t.End, e.Now.Time)
		t.Bytes += e.Frame.Length
	}
	switch {
	case e.Kind != decode.Segment:
	case e.TCP.Copy:
		t.Copies++
	case e.Conn.MQTT || e.TCP.Flags&(decode.SYN|decode.ACK) == decode.SYN|decode.ACK:
		t.session(e.Conn).segment(e)
	default:
		if s := t.open[e.Conn]; s != nil {
			s.segment(e)
		}
	}
}

func (t *Traffic) packet(e *decode.Event) {
	t.Packets++
	t.Types[e.Packet.Type].count(e)
	s := t.session(e.Conn)
	s.packet(e)
	t.timeReply(e)
	if e.Packet.Type != mqtt.PUBLISH {
		return
	}
	topic := t.topic(e.Packet.Topic)
	if topic.count(e); e.FromBroker {
		topic.Delivered++
	} else {
		topic.Published++
	}
	t.timeDelivery(s, e)
}

func (t *Traffic) topic(name []byte) *Topic {
	topic := t.topics[string(name)]
	switch {
	case topic != nil:
	case (len(t.topics) >= MaxTopics || len(name) > maxName) && string(name) != Others:
		t.Overflowed = true
		return t.topic([]byte(Others))
	default:
		topic = &Topic{Name: string(name)}
		t.topics[topic.Name] = topic
	}
	return topic
}

// Flush completes the result.
func (t *Traffic) Flush() {
	for _, c := range slices.SortedFunc(maps.Keys(t.open), func(a, b *decode.Connection) int { return cmp.Compare(a.ID, b.ID) }) {
		t.close(c)
	}
	t.Topics = slices.SortedFunc(maps.Values(t.topics), func(a, b *Topic) int {
		return cmp.Or(cmp.Compare(b.Packets, a.Packets), cmp.Compare(a.Name, b.Name))
	})
	t.Clients = slices.SortedFunc(maps.Values(t.clients), func(a, b *Client) int {
		return cmp.Or(cmp.Compare(b.Packets, a.Packets), cmp.Compare(a.Name, b.Name))
	})
	for _, c := range t.Clients {
		slices.SortFunc(c.Sessions, func(a, b Session) int { return cmp.Compare(a.First.Frame, b.First.Frame) })
	}
}
