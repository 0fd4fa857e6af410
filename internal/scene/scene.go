// Package scene lets a test describe a situation ("four nodes, the arbiter
// loses power") and get the frames that a capture at the broker would hold.
// Nothing happens by itself: the test moves the clock and speaks every line.
package scene

import (
	"bytes"
	"context"
	"io"
	"net/netip"
	"slices"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/mqtt"
)

const (
	// Start is the time of a scene's first frame.
	Start = 1_700_000_000 * time.Second
	// Tick is the time between two frames with no Wait between them.
	Tick = 10 * time.Microsecond
)

// Scene is a broker, its clients and the frames so far.
type Scene struct {
	Broker  netip.AddrPort
	Clients []*Client
	Frames  []capture.Frame
	Now     time.Duration

	retained []*mqtt.Packet
}

// New returns a scene with a broker at 192.0.2.1:1883.
func New() *Scene { return &Scene{Broker: netip.MustParseAddrPort("192.0.2.1:1883"), Now: Start} }

// Wait moves the clock.
func (s *Scene) Wait(d time.Duration) { s.Now += d }

// Last returns the number of the latest frame.
func (s *Scene) Last() int { return len(s.Frames) }

// StartHere drops the frames so far, as if the capture began now.
func (s *Scene) StartHere() { s.Frames = nil }

// Unseen runs f and leaves its frames out of the capture.
func (s *Scene) Unseen(f func()) {
	n := len(s.Frames)
	f()
	s.Frames = s.Frames[:n]
}

// Add appends an Ethernet frame.
func (s *Scene) Add(data []byte) {
	s.Frames = append(s.Frames, capture.Frame{Number: len(s.Frames) + 1, Time: s.Now, Data: data, Length: len(data), Link: capture.LinkEthernet})
	s.Now += Tick
}

// Relay sends a message to every subscriber at once. Those alive acknowledge it a round trip later.
func (s *Scene) Relay(topic, payload string, retain bool) {
	if retain {
		s.retained = slices.DeleteFunc(s.retained, func(p *mqtt.Packet) bool { return string(p.Topic) == topic })
		if payload != "" {
			s.retained = append(s.retained, &mqtt.Packet{Type: mqtt.PUBLISH, Retain: true, Topic: []byte(topic), Payload: []byte(payload)})
		}
	}
	var reached []*Client
	for _, c := range s.Clients {
		if !c.closed && slices.ContainsFunc(c.Filters, func(filter string) bool { return mqtt.Match(filter, topic) }) {
			c.Receive(Message(topic, payload))
			reached = append(reached, c)
		}
	}
	sent := s.Now
	slices.SortStableFunc(reached, func(a, b *Client) int { return int(a.RTT - b.RTT) })
	for _, c := range reached {
		if !c.Dead {
			s.Now = max(s.Now, sent+c.RTT)
			c.Ack()
		}
	}
}

// Message returns a PUBLISH at QoS 0.
func Message(topic, payload string) *mqtt.Packet {
	return &mqtt.Packet{Type: mqtt.PUBLISH, Topic: []byte(topic), Payload: []byte(payload)}
}

// Source returns the frames so far as a capture that can be rewound.
func (s *Scene) Source() capture.Source { return &source{frames: s.Frames} }

// Pcapng returns the frames so far as a file.
func (s *Scene) Pcapng() []byte {
	var file bytes.Buffer
	w, _ := capture.NewWriter(&file, "scene") // a bytes.Buffer takes every write
	for i := range s.Frames {
		_ = w.Write(&s.Frames[i])
	}
	return file.Bytes()
}

type source struct {
	frames []capture.Frame
	next   int
}

func (s *source) Next(_ context.Context, f *capture.Frame) error {
	if s.next == len(s.frames) {
		return io.EOF
	}
	*f = s.frames[s.next]
	s.next++
	f.Number = s.next
	return nil
}

func (s *source) Rewind() bool {
	s.next = 0
	return true
}
