package decode_test

import (
	"strings"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
)

func TestLimitsAreReported(t *testing.T) {
	stream := func(e *wireEnd, data string) {
		for ; len(data) > 60000; data = data[60000:] {
			e.send(data[:60000])
		}
		e.send(data)
	}
	for want, play := range map[string]func(w *wire, c *wireEnd){
		"a packet is above": func(_ *wire, c *wireEnd) { stream(c, wirePublish("big", strings.Repeat("x", 9<<20))) },
		"unfinished packets": func(w *wire, _ *wireEnd) {
			most := wirePublish("big", strings.Repeat("x", 7<<20))[:13<<19]
			for i := range uint16(4) {
				c, b := w.pair(100+i, 1883)
				c.connect()
				stream(b, most)
			}
		},
		"topic aliases": func(w *wire, _ *wireEnd) {
			c, _ := w.pair(100, 1883)
			for i := range uint32(1100) {
				c.send(wireAliased("s/a", "one", i+1))
			}
		},
		"fragmented datagrams": func(w *wire, _ *wireEnd) {
			for id := range uint16(300) {
				w.add(capture.LinkRaw, wireIPv4(wireClient, wireBroker, id, 0x2000, make([]byte, 8)))
			}
		},
		"TCP connections": func(w *wire, _ *wireEnd) {
			for port := range uint16(34000) {
				c, _ := w.pair(port, 443)
				c.at(0, decode.SYN, "")
			}
		},
	} {
		t.Run(want, func(t *testing.T) {
			var w wire
			c, _ := w.pair(40000, 1883)
			c.connect()
			play(&w, c)
			c.send(wirePublish("s/a", "afterwards"))
			reports, last := 0, ""
			w.each(t, wireGiven, func(e *decode.Event) {
				if e.Problem.Cause == decode.Limit && strings.Contains(e.Problem.Detail, want) {
					reports++
				}
				if e.Kind == decode.MQTT && e.Conn.ID == 1 {
					last = string(e.Packet.Payload)
				}
			})
			if reports != 1 || last != "afterwards" {
				t.Errorf("%d reports and then %q, want one and the next message", reports, last)
			}
		})
	}
}

func TestSteadyStateDoesNotAllocate(t *testing.T) {
	message := wirePublish("sensors/7", strings.Repeat("x", 100))
	for name, segments := range map[string][]string{
		"whole": {message, message + wirePing},
		"split": {message[:40], message[40:] + message[:9], message[9:]},
	} {
		allocations := func(rounds int) float64 {
			var w wire
			c, b := w.pair(40000, 1883)
			c.connect()
			for range rounds {
				c.send(segments...)
				b.send(message)
			}
			return testing.AllocsPerRun(3, func() { w.each(t, wireGiven, func(*decode.Event) {}) })
		}
		if few, many := allocations(100), allocations(1100); many > few+10 {
			t.Errorf("%s: %v allocations for 100 rounds, %v for 1100", name, few, many)
		}
	}
}
