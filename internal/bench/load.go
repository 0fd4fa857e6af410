//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/craft"
)

// shape describes made-up traffic: clients that publish readings, each of which the broker sends on to some others.
type shape struct {
	clients    int
	perSegment int     // messages
	loss       float64 // of data segments: each comes again after its successors
	other      int     // frames of other traffic for each of MQTT
}

type client struct {
	address  netip.AddrPort
	up, down uint32
}

type generator struct {
	shape
	random  *rand.Rand
	emit    func(client int, at time.Duration, frame []byte)
	all     []client
	frames  int
	packets int
	late    [64]func()
}

const syn, ack = 0x02, 0x10

var broker = netip.MustParseAddrPort("10.255.0.1:1883")

// generate emits about the given number of frames, and returns how many MQTT packets they hold.
func (s shape) generate(frames int, emit func(client int, at time.Duration, frame []byte)) (packets int) {
	g := &generator{shape: s, random: rand.New(rand.NewPCG(1, 1)), emit: emit}
	for i := range s.clients {
		g.connect(i)
	}
	for g.frames < frames {
		from := g.random.IntN(s.clients)
		var batch []byte
		for range s.perSegment {
			p := mqtt.Packet{Type: mqtt.PUBLISH, Topic: fmt.Appendf(nil, "tele/board-%d/SENSOR", from), Payload: fmt.Appendf(nil, `{"t":%.2f}`, 30*g.random.Float64())}
			batch = p.Append(batch)
		}
		g.send(from, true, batch, s.perSegment)
		for range 3 {
			g.send(g.random.IntN(s.clients), false, batch, s.perSegment)
		}
	}
	for i := range g.late {
		g.catchUp(i)
	}
	return g.packets
}

func (g *generator) connect(i int) {
	g.all = append(g.all, client{address: netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, 0, byte(i >> 8), byte(i)}), 49153)})
	g.frame(i, true, 0, syn, nil)
	g.all[i].up++
	g.frame(i, false, 0, syn|ack, nil)
	g.all[i].down++
	id := fmt.Appendf(nil, "board-%d", i)
	will := &mqtt.Will{Topic: fmt.Appendf(nil, "tele/%s/LWT", id), Payload: []byte("Offline")}
	loss := g.loss
	g.loss = 0
	g.send(i, true, (&mqtt.Packet{Type: mqtt.CONNECT, Version: mqtt.V311, Connect: &mqtt.Connect{ClientID: id, KeepAlive: 60, Will: will}}).Append(nil), 1)
	g.send(i, false, (&mqtt.Packet{Type: mqtt.CONNACK}).Append(nil), 1)
	g.loss = loss
}

func (g *generator) send(i int, up bool, data []byte, packets int) {
	c := &g.all[i]
	mine, theirs := &c.down, &c.up
	if up {
		mine, theirs = theirs, mine
	}
	seq, slot := *mine, g.random.IntN(len(g.late))
	*mine, g.packets = *mine+uint32(len(data)), g.packets+packets
	if g.catchUp(slot); g.random.Float64() < g.loss {
		g.late[slot] = func() { g.frame(i, up, seq, ack, data) }
		return
	}
	if g.frame(i, up, seq, ack, data); g.loss == 0 {
		g.frame(i, !up, *theirs, ack, nil)
	}
}

func (g *generator) catchUp(slot int) {
	if resend := g.late[slot]; resend != nil {
		g.late[slot] = nil
		resend()
	}
}

func (g *generator) frame(i int, up bool, seq uint32, flags uint8, data []byte) {
	c := &g.all[i]
	s := craft.Segment{Src: broker, Dst: c.address, Seq: seq, Ack: c.up, Flags: flags, ID: uint16(g.frames), Payload: data}
	if up {
		s.Src, s.Dst, s.Ack = s.Dst, s.Src, c.down
	}
	if g.loss > 0 {
		s.Ack = 1 // acknowledging data that is still lost would turn it into a gap in the capture
	}
	g.add(i, s.Frame())
	for range g.other {
		web := netip.AddrPortFrom(broker.Addr(), 443)
		if body := []byte("\x17\x03\x03" + fmt.Sprintf("%0200d", g.frames)); g.frames%4 == 0 {
			g.add(i, craft.Datagram(web, c.address, uint16(g.frames), body))
		} else {
			g.add(i, craft.Segment{Src: web, Dst: c.address, Seq: uint32(g.frames * len(body)), Flags: ack, ID: uint16(g.frames), Payload: body}.Frame())
		}
	}
}

func (g *generator) add(i int, frame []byte) {
	g.frames++
	g.emit(i, 1_700_000_000*time.Second+time.Duration(g.frames)*100*time.Microsecond, frame)
}
