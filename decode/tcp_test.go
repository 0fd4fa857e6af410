package decode_test

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
)

var wireOrder = binary.BigEndian

// wire is a capture under construction, and then its source.
type wire struct {
	frames []capture.Frame
	now    time.Duration
	read   int
}

func (w *wire) add(kind capture.LinkType, b []byte) *capture.Frame {
	w.now += 2 * time.Millisecond
	w.frames = append(w.frames, capture.Frame{Number: len(w.frames) + 1, Time: w.now, Data: b, Length: len(b), Link: kind})
	return &w.frames[len(w.frames)-1]
}

func (w *wire) Rewind() bool { w.read = 0; return true }

func (w *wire) Next(_ context.Context, f *capture.Frame) error {
	if w.read == len(w.frames) {
		return io.EOF
	}
	*f = w.frames[w.read]
	w.read++
	return nil
}

// wireEnd is one end of a connection.
type wireEnd struct {
	w    *wire
	addr netip.AddrPort
	peer *wireEnd
	seq  uint32
}

func (w *wire) pair(clientPort, brokerPort uint16) (client, broker *wireEnd) {
	client = &wireEnd{w: w, addr: netip.AddrPortFrom(netip.MustParseAddr("10.0.0.2"), clientPort), seq: 1000}
	broker = &wireEnd{w: w, addr: netip.AddrPortFrom(netip.MustParseAddr("10.0.0.1"), brokerPort), seq: 5000, peer: client}
	client.peer = broker
	return client, broker
}

func wireTCP(src, dst uint16, seq, ack uint32, flags byte, data string) []byte {
	b := wireOrder.AppendUint16(wireOrder.AppendUint16(nil, src), dst)
	b = wireOrder.AppendUint32(wireOrder.AppendUint32(b, seq), ack)
	return append(append(b, 0x50, flags, 0xff, 0xff, 0, 0, 0, 0), data...)
}

func wireIPv4(src, dst netip.Addr, id, fragment uint16, body []byte) []byte {
	b := wireOrder.AppendUint16([]byte{0x45, 0}, uint16(20+len(body)))
	b = wireOrder.AppendUint16(wireOrder.AppendUint16(b, id), fragment)
	return slices.Concat(b, []byte{64, 6, 0, 0}, src.AsSlice(), dst.AsSlice(), body)
}

// at sends a segment without moving the sequence number.
func (e *wireEnd) at(seq uint32, flags byte, data string) *capture.Frame {
	segment := wireTCP(e.addr.Port(), e.peer.addr.Port(), seq, e.peer.seq, flags, data)
	return e.w.add(capture.LinkRaw, wireIPv4(e.addr.Addr(), e.peer.addr.Addr(), uint16(len(e.w.frames)+1), 0, segment))
}

func (e *wireEnd) send(segments ...string) {
	for _, data := range segments {
		e.at(e.seq, decode.ACK, data)
		e.seq += uint32(len(data))
	}
}

// lose sends data that is not captured, and returns where it starts.
func (e *wireEnd) lose(data string) uint32 {
	e.seq += uint32(len(data))
	return e.seq - uint32(len(data))
}

func (e *wireEnd) dial() {
	e.at(e.seq-1, decode.SYN, "")
	e.peer.at(e.peer.seq-1, decode.SYN|decode.ACK, "")
	e.send("")
}

func (e *wireEnd) connect() {
	e.dial()
	e.send(wireConnect)
	e.peer.send(wireConnack)
}

const (
	wireConnect = "\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a"
	wireConnack = "\x20\x02\x00\x00"
	wirePing    = "\xc0\x00"
)

func wireBytes(p mqtt.Packet) string { return string(p.Append(nil)) }

func wirePublish(topic, payload string) string {
	return wireBytes(mqtt.Packet{Type: mqtt.PUBLISH, Topic: []byte(topic), Payload: []byte(payload)})
}

func wireAliased(topic, payload string, alias uint32) string {
	properties := mqtt.Properties{}.Append(mqtt.Property{ID: mqtt.TopicAlias, Number: alias})
	return wireBytes(mqtt.Packet{Type: mqtt.PUBLISH, Version: mqtt.V5, Topic: []byte(topic), Payload: []byte(payload), Properties: properties})
}

func (w *wire) each(t testing.TB, config decode.Config, f func(*decode.Event)) {
	t.Helper()
	w.Rewind()
	for e, err := range decode.Events(context.Background(), w, config) {
		if err != nil {
			t.Fatal(err)
		}
		f(e)
	}
}

// wireGiven spares a test the pass that infers a profile.
var wireGiven = decode.Config{Profile: &arbiter.Profile{}}

var wireCauses = map[decode.Cause]string{
	decode.Gap: "gap", decode.Snapped: "snapped", decode.Malformed: "malformed", decode.ShortWrite: "short-write",
	decode.TLS: "TLS", decode.WebSocket: "WebSocket", decode.EncryptedWiFi: "encrypted", decode.UnknownLink: "link",
	decode.Limit: "limit", decode.Clock: "clock",
}

// transcript has a word for each packet, problem and unusual segment. "<" marks the broker's packets.
func (w *wire) transcript(t testing.TB) string {
	t.Helper()
	var words []string
	w.each(t, decode.Config{}, func(e *decode.Event) {
		switch {
		case e.Kind == decode.MQTT:
			word := e.Packet.Type.String()
			if e.Packet.Type == mqtt.PUBLISH {
				word = fmt.Sprintf("%s=%.12s", e.Packet.Topic, e.Packet.Payload)
			}
			if e.FromBroker {
				word = "<" + word
			}
			if e.Conn.ID > 1 {
				word += fmt.Sprintf("#%d", e.Conn.ID)
			}
			words = append(words, word)
		case e.Kind == decode.Trouble:
			words = append(words, "!"+wireCauses[e.Problem.Cause])
		case e.Kind != decode.Segment:
		case e.TCP.Copy:
			words = append(words, "copy")
		case e.TCP.KeepAlive:
			words = append(words, "probe")
		case e.TCP.Retransmission:
			words = append(words, "again")
		}
	})
	return strings.Join(words, " ")
}

func TestTCPSituations(t *testing.T) {
	one, two, three := wirePublish("s/a", "one"), wirePublish("s/b", "two"), wirePublish("s/c", "three")
	long := wirePublish("s/long", strings.Repeat("x", 200))
	const hello, rebooted = "CONNECT <CONNACK ", "CONNECT <CONNACK s/a=one CONNECT#2 <CONNACK#2 s/b=two#2"
	reboot := func(isn uint32, challenged bool) func(c, b *wireEnd) {
		return func(c, b *wireEnd) {
			c.connect()
			c.send(one)
			c.w.now += 5 * time.Second
			if challenged {
				c.at(isn-1, decode.SYN, "")
				b.send("")
				c.at(c.seq, decode.RST, "")
				c.w.now += time.Second
			}
			c.seq, b.seq = isn, 900_000
			c.connect()
			c.send(two)
		}
	}
	tests := []struct {
		name string
		play func(c, b *wireEnd)
		want string
	}{
		{"keep-alive probes", func(c, b *wireEnd) {
			c.connect()
			c.at(c.seq-1, decode.ACK, "")
			c.at(c.seq-1, decode.ACK, "\x30")
			c.send(one)
		}, hello + "probe probe s/a=one"},
		{"data in a SYN", func(c, b *wireEnd) {
			c.at(c.lose(wireConnect)-1, decode.SYN, wireConnect)
			b.at(b.seq-1, decode.SYN|decode.ACK, "")
			b.send(wireConnack)
			c.send(one)
		}, hello + "s/a=one"},
		{"retransmission", func(c, b *wireEnd) {
			c.connect()
			c.send(one)
			c.at(c.seq-uint32(len(one)), decode.ACK, one+two)
		}, hello + "s/a=one again s/b=two"},
		{"reboot, same ISN", reboot(1000, false), rebooted},
		{"reboot, lower ISN", reboot(10, false), rebooted},
		{"reboot, higher ISN", reboot(1<<30, false), rebooted},
		{"reboot, same ISN, challenged", reboot(1000, true), rebooted},
		{"reboot, other ISN, challenged", reboot(7777, true), rebooted},
		{"reboot, handshake not captured", func(c, b *wireEnd) {
			c.connect()
			c.send(one)
			c.seq, b.seq = 1<<30, 1<<29
			c.send(wireConnect)
			b.send(wireConnack)
			c.send(two)
		}, rebooted},
		{"second interface", func(c, b *wireEnd) {
			c.connect()
			c.send(one)
			frames := c.w.frames
			c.w.frames = nil
			for _, f := range frames {
				c.w.add(f.Link, f.Data)
				c.w.add(f.Link, f.Data).Interface = 1
			}
		}, "copy copy copy CONNECT copy <CONNACK copy s/a=one copy"},
		{"start in mid-stream", func(c, b *wireEnd) { c.send(one); b.send(two) }, "s/a=one <s/b=two"},
		{"start in mid-message", func(c, b *wireEnd) { c.send(long[50:], one, two) }, "s/a=one s/b=two"},
		{"CONNECT not captured", func(c, b *wireEnd) {
			c.dial()
			c.lose(wireConnect)
			b.send(wireConnack)
			c.send(one)
		}, "<CONNACK !gap s/a=one"},
		{"gap of a whole packet", func(c, b *wireEnd) {
			c.connect()
			c.lose(one)
			c.send(two)
			b.send(three)
		}, hello + "!gap s/b=two <s/c=three"},
		{"gap inside a packet", func(c, b *wireEnd) {
			c.connect()
			c.send(long[:20])
			c.lose(long[20:90])
			c.send(long[90:] + two)
		}, hello + "!gap s/b=two"},
		{"gap over a header", func(c, b *wireEnd) {
			c.connect()
			c.lose(long[:20])
			c.send(long[20:] + two)
		}, hello + "!gap s/b=two"},
		{"retransmission never seen before", func(c, b *wireEnd) {
			c.connect()
			seq := c.lose(one)
			c.send(two)
			b.send("")
			c.at(seq, decode.ACK, one)
			c.at(seq, decode.ACK, one)
		}, hello + "!gap s/b=two s/a=one again"},
		{"retransmission from before the capture", func(c, b *wireEnd) {
			seq := c.lose(one)
			c.send(two)
			c.at(seq, decode.ACK, one)
		}, "s/b=two s/a=one"},
		{"snapped payload", func(c, b *wireEnd) {
			c.connect()
			f := c.at(c.lose(long), decode.ACK, long)
			f.Data = f.Data[:70]
			c.send(two)
		}, hello + "!snapped !gap s/b=two"},
		{"MQTT 5 without CONNECT", func(c, b *wireEnd) {
			c.send(wireBytes(mqtt.Packet{Type: mqtt.PUBLISH, Version: mqtt.V5, Topic: []byte("s/a"), Payload: []byte("one")}))
		}, "s/a=one"},
		{"topic aliases are per direction", func(c, b *wireEnd) {
			c.send(wireAliased("s/a", "1", 1))
			b.send(wireAliased("s/b", "2", 1))
			c.send(wireAliased("", "3", 1), wireAliased("s/c", "4", 1), wireAliased("", "5", 1), wireAliased("", "6", 2))
			b.send(wireAliased("", "7", 1))
		}, "s/a=1 <s/b=2 s/a=3 s/c=4 s/c=5 !gap =6 <s/b=7"},
		{"TLS", func(c, b *wireEnd) { c.dial(); c.send("\x16\x03\x01\x00\x05hello", one) }, "!TLS"},
		{"WebSocket", func(c, b *wireEnd) {
			c.dial()
			c.send("GET /mqtt HTTP/1.1\r\nUpgrade: WebSocket\r\n\r\n", one)
		}, "!WebSocket"},
		{"HTTP", func(c, b *wireEnd) {
			c.dial()
			c.send("GET / HTTP/1.1\r\n\r\n")
			b.send("HTTP/1.1 200 OK\r\n\r\n", one)
		}, ""},
		{"an early segment that resembles TLS", func(c, b *wireEnd) {
			c.dial()
			first := wireConnect + wirePublish("s/a", "\x17\x03\x03\x00\x00")
			c.at(c.seq+uint32(len(first)-5), decode.ACK, first[len(first)-5:])
			c.send(first[:len(first)-5])
		}, "CONNECT s/a=\x17\x03\x03\x00\x00"},
		{"short write", func(c, b *wireEnd) {
			c.connect()
			c.send(long[:60], long, two)
		}, hello + "!short-write s/long=xxxxxxxxxxxx s/b=two"},
		{"MQTT and noise in a payload are no short write", func(c, b *wireEnd) {
			c.connect()
			nested := wirePublish("s/a", one+"\x40\x7f") + two
			c.send(nested[:9], nested[9:len(nested)-len(two)+1], two[1:])
		}, hello + "s/a=" + one + "\x40\x7f s/b=two"},
		{"short write, then only small packets", func(c, b *wireEnd) {
			c.connect()
			c.send(long[:60], one)
		}, hello + "!short-write s/a=one"},
		{"malformed packet", func(c, b *wireEnd) {
			c.connect()
			c.send("\x40\x03abc", two)
		}, hello + "!malformed s/b=two"},
		{"oversize CONNACK", func(c, b *wireEnd) {
			c.connect()
			b.send("\x20\xff\xff\xff\x7f", one, two)
		}, hello + "!malformed <s/a=one <s/b=two"},
	}
	for _, test := range tests {
		for _, port := range []uint16{1883, 9001} {
			t.Run(fmt.Sprint(test.name, "/", port), func(t *testing.T) {
				var w wire
				test.play(w.pair(40000, port))
				if got := w.transcript(t); got != test.want {
					t.Errorf("got  %q\nwant %q", got, test.want)
				}
			})
		}
	}
}

func TestShortWriteAtAnyLength(t *testing.T) {
	whole := wirePublish("nodes/7/rtt", `{"node":7,"rtt":12.5,"sent":1234567}`)
	for written := 1; written < len(whole); written++ {
		var w wire
		c, _ := w.pair(40000, 1883)
		c.connect()
		c.send(whole[:written], whole, wirePing)
		want := `nodes/7/rtt={"node":7,"r PINGREQ`
		if got := w.transcript(t); !strings.HasSuffix(got, want) || !strings.HasPrefix(got, "CONNECT <CONNACK !") {
			t.Errorf("after %d bytes: got %q, want a problem and then %q", written, got, want)
		}
	}
}

func TestBrokerOnHighPortJoinedMidway(t *testing.T) {
	message := wirePublish("s/a", "one")
	for want, play := range map[string]func(w *wire, c *wireEnd){
		"<s/a=one PINGREQ": func(_ *wire, c *wireEnd) { c.send(wirePing) },
		"<s/a=one s/a=one#2": func(w *wire, _ *wireEnd) {
			other, _ := w.pair(40001, 61883)
			other.send(message)
		},
	} {
		var w wire
		c, b := w.pair(40000, 61883)
		b.send(message)
		play(&w, c)
		if got := w.transcript(t); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

// wireChatter makes packets whose payloads are text, noise or MQTT itself.
func wireChatter(r *rand.Rand, version mqtt.Version) (packets []string) {
	for range 1 + r.IntN(12) {
		topic := []string{"a", "nodes/7/rtt", "温度/室内"}[r.IntN(3)]
		p := mqtt.Packet{Type: mqtt.PUBLISH, Version: version, Topic: []byte(topic), QoS: uint8(r.IntN(3)), ID: uint16(1 + r.IntN(999))}
		for range r.IntN(4) {
			noise := make([]byte, r.IntN(90))
			for i := range noise {
				noise[i] = byte(r.Uint32())
			}
			parts := []string{string(noise), `{"id":7}`, wirePublish(topic, "inner"), wireConnect, wirePing}
			p.Payload = append(p.Payload, parts[r.IntN(len(parts))]...)
		}
		switch r.IntN(6) {
		case 0:
			p = mqtt.Packet{Type: mqtt.PUBACK, Version: version, ID: p.ID}
		case 1:
			if version == mqtt.V5 {
				packets = append(packets, wireAliased(topic, "", 1), wireAliased("", string(p.Payload), 1))
			}
		}
		packets = append(packets, wireBytes(p))
	}
	return packets
}

// scramble sends data in pieces that overlap, repeat and overtake each other.
func (e *wireEnd) scramble(r *rand.Rand, data string) {
	var pieces [][2]int
	longest := []int{1, 3, 20, 200, 1460}[r.IntN(5)]
	for at := 0; at < len(data); {
		end := min(len(data), at+1+r.IntN(longest))
		pieces = append(pieces, [2]int{at, end})
		if r.IntN(5) == 0 {
			pieces = append(pieces, [2]int{max(0, at-r.IntN(9)), min(len(data), end+r.IntN(9))})
		}
		at = end
	}
	reach := []int{1, 4, len(pieces)}[r.IntN(3)]
	for i := range pieces {
		j := min(len(pieces)-1, i+r.IntN(reach))
		pieces[i], pieces[j] = pieces[j], pieces[i]
	}
	for _, p := range pieces {
		e.at(e.seq+uint32(p[0]), decode.ACK, data[p[0]:p[1]])
	}
	e.lose(data)
}

func TestSegmentationNeverChangesMessages(t *testing.T) {
	for seed := range uint64(1500) {
		r := rand.New(rand.NewPCG(seed, 0))
		var w wire
		c, b := w.pair(40000, []uint16{1883, 80, 61000}[r.IntN(3)])
		c.seq, b.seq = -uint32(r.IntN(600)), 1<<31-uint32(r.IntN(600))
		version := mqtt.V31 + mqtt.Version(r.IntN(3))
		up := append([]string{wireBytes(mqtt.Packet{Type: mqtt.CONNECT, Version: version, Connect: &mqtt.Connect{}})}, wireChatter(r, version)...)
		down := append([]string{wireBytes(mqtt.Packet{Type: mqtt.CONNACK, Version: version})}, wireChatter(r, version)...)
		c.dial()
		c.scramble(r, strings.Join(up, ""))
		b.scramble(r, strings.Join(down, ""))
		var got []string
		w.each(t, wireGiven, func(e *decode.Event) {
			switch e.Kind {
			case decode.MQTT:
				got = append(got, string(e.Bytes))
			case decode.Trouble:
				got = append(got, e.Problem.Detail)
			}
		})
		if want := append(up, down...); !slices.Equal(want, got) {
			t.Fatalf("seed %d (-want +got):\n%s", seed, cmp.Diff(want, got, cmpopts.EquateEmpty()))
		}
	}
}

func TestWaitingMessageKeepsItsFrame(t *testing.T) {
	var w wire
	c, _ := w.pair(40000, 1883)
	c.connect()
	first := wirePublish("s/a", "one")
	seq := c.lose(first)
	c.send(wirePublish("s/b", "two"))
	c.at(seq, decode.ACK, first)
	var got [][2]int
	w.each(t, wireGiven, func(e *decode.Event) {
		if e.Kind == decode.MQTT && bytes.HasPrefix(e.Packet.Topic, []byte("s/")) {
			got = append(got, [2]int{e.Frame.Number, e.Now.Frame})
		}
	})
	if want := [][2]int{{7, 7}, {6, 7}}; !slices.Equal(got, want) {
		t.Errorf("carried and completed in frames %v, want %v", got, want)
	}
}
