package decode_test

import (
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

// check verifies what holds for any input: every frame is accounted for, and every message is whole.
func (w *wire) check(t *testing.T) {
	seen := map[int]bool{}
	w.each(t, wireGiven, func(e *decode.Event) {
		switch e.Kind {
		case decode.Segment, decode.Other:
			seen[e.Frame.Number] = true
			if e.IP.Size < 0 || e.IP.PayloadAt > len(e.Frame.Data) {
				t.Errorf("payload outside a frame of %d bytes: %+v", len(e.Frame.Data), e.IP)
			}
		case decode.MQTT:
			if _, total, err := mqtt.Size(e.Bytes); err != nil || total != len(e.Bytes) {
				t.Errorf("%q is not one packet", e.Bytes)
			}
		}
	})
	if len(seen) != len(w.frames) {
		t.Errorf("events for %d of %d frames", len(seen), len(w.frames))
	}
}

func FuzzLinks(f *testing.F) {
	for _, test := range wireLinkCases() {
		if first, last := test.frames[0], test.frames[len(test.frames)-1]; len(first) < 1500 {
			f.Add(uint16(test.link), []byte(first), []byte(last), uint8(0))
		}
	}
	f.Fuzz(func(t *testing.T, link uint16, first, second []byte, snapped uint8) {
		var w wire
		w.add(capture.LinkType(link), first)
		w.add(capture.LinkType(link), second).Length += int(snapped)
		w.check(t)
	})
}

// FuzzSegments plays a script of four-byte steps, each sending a piece of the
// stream: who and how, TCP flags, a jump in sequence, and a size.
func FuzzSegments(f *testing.F) {
	stream := wireConnect + wireConnack + wirePublish("s/a", wireConnect) + wireAliased("s/b", "two", 1) + wirePing
	f.Add("\x00\x02\x00\x00\x01\x12\x00\x00\x00\x10\x00\x0f\x01\x10\x00\x04\x00\x10\x00\x09\x00\x10\x00\x40", stream)
	f.Add("\x02\x10\x00\x13\x03\x10\x20\x16\x07\x10\xe0\x09\x02\x04\x00\x00", stream)
	f.Fuzz(func(t *testing.T, script, stream string) {
		var w wire
		c, b := w.pair(40000, 1883)
		highC, highB := w.pair(40000, 61000)
		for ; len(script) >= 4; script = script[4:] {
			end, size := []*wireEnd{c, b, highC, highB}[script[0]&3], min(int(script[3]), len(stream))
			end.seq += uint32(int8(script[2])) << (script[0] >> 3)
			frame := end.at(end.lose(stream[:size]), script[1], stream[:size])
			if stream = stream[size:]; script[0]&4 != 0 {
				frame.Data = frame.Data[:len(frame.Data)-size/2]
			}
		}
		w.check(t)
	})
}
