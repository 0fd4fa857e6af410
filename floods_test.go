package main

import (
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/craft"
	"github.com/willshark/willshark/internal/scene"
)

// flood is a fleet of three nodes, and traffic beside it that no table could hold.
type flood struct {
	*scene.Ring
	fleet []*scene.Client
}

func newFlood() flood {
	f := flood{Ring: scene.NewRing()}
	f.Scene, f.fleet = scene.Fleet(3)
	return f
}

func floodAddress(i int) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}), 50000)
}

// dial returns a client with an address of its own, to which the scene relays nothing.
func (f flood) dial(i int, o scene.Options) *scene.Client {
	o.RTT = scene.Tick
	c := f.Dial(o)
	c.Address, f.Clients = floodAddress(i), f.Clients[:len(f.Clients)-1]
	return c
}

// node connects and registers one more node.
func (f flood) node(i int) *scene.Client {
	name := floodAddress(i).Addr().String()
	c := f.dial(i, scene.Options{ID: fmt.Sprint("n", i), KeepAlive: 2, Will: scene.Will(scene.WillTopic, name), Filters: []string{"arbitration/#"}})
	c.Connect().Accept().Send(scene.Message(scene.RegisterTopic, fmt.Sprintf("%s,%d.5", name, 20+i%1000)))
	return c
}

func (f flood) nodes(n int) (all []*scene.Client) {
	for i := range n {
		all = append(all, f.node(i))
	}
	return all
}

func tell(all []*scene.Client, topic, payload string) {
	for _, c := range all {
		c.Receive(scene.Message(topic, payload))
		c.Ack()
	}
}

// tokenOf sends a token in as many fragments as it takes.
func (f flood) tokenOf(m token.Message) {
	m.Type = token.Token
	from := netip.AddrPortFrom(floodAddress(int(m.Sender)).Addr(), token.Port)
	for _, frame := range craft.Fragments(craft.Datagram(from, from, uint16(f.Last()), m.Append(nil)), 1500) {
		f.Add(frame)
	}
}

func idsUpTo(n int) []token.ID {
	ids := make([]token.ID, n)
	for i := range ids {
		ids[i] = token.ID(i)
	}
	return ids
}

// floods each do one thing over and over, in proportion to n.
var floods = map[string]func(f flood, n int){
	"half-open": func(f flood, n int) {
		for i := range n {
			f.dial(i, scene.Options{}).Up(scene.SYN, nil)
		}
	},
	"declared-length": func(f flood, n int) {
		c := f.dial(0, scene.Options{ID: "big"}).Connect().Accept()
		c.Up(scene.ACK, []byte("\x30\xff\xff\xff\x7f\x00\x01t"))
		for range n {
			c.Up(scene.ACK, make([]byte, 1400))
		}
	},
	"declared-lengths": func(f flood, n int) {
		for i := range n {
			f.dial(i, scene.Options{ID: fmt.Sprint(i)}).Connect().Up(scene.ACK, []byte("\x30\xff\xff\xff\x03\x00\x01t"))
		}
	},
	"gap": func(f flood, n int) {
		c := f.dial(0, scene.Options{ID: "gap"}).Connect().Accept()
		for i := range n {
			if i%2 == 0 {
				f.Unseen(func() { c.Send(scene.Message("a", "lost")) })
			}
			c.Send(scene.Message("a", "held"))
		}
	},
	"gaps": func(f flood, n int) {
		for i := range n / 100 {
			c := f.dial(i, scene.Options{ID: fmt.Sprint(i)}).Connect().Accept()
			for range 100 {
				f.Unseen(func() { c.Up(scene.ACK, []byte{0}) })
				c.Up(scene.ACK, []byte{0})
			}
		}
	},
	"fragments": func(f flood, n int) {
		for i := range n {
			f.Add(craft.Fragments(craft.Datagram(floodAddress(i), floodAddress(0), uint16(i), make([]byte, 200)), 100)[i%2])
		}
	},
	"topics": func(f flood, n int) {
		for i := range n {
			p := scene.Message(fmt.Sprint("t/", i), "x")
			p.Retain, p.QoS, p.ID = true, 1, uint16(1+i%65535)
			f.fleet[1].Send(p)
			f.fleet[2].Receive(p)
		}
	},
	"filters": func(f flood, n int) {
		for i := range n {
			f.fleet[1].Send(&mqtt.Packet{Type: mqtt.SUBSCRIBE, ID: 1, Filters: []mqtt.Filter{{Topic: fmt.Append(nil, "t/+/", i)}}})
			f.fleet[1].Receive(&mqtt.Packet{Type: mqtt.SUBACK, ID: 1, Payload: []byte{0}})
			f.fleet[2].Send(scene.Message(scene.AnnounceTopic, f.fleet[2].Name()))
		}
	},
	"long-names": func(f flood, n int) {
		for i := range n {
			long := fmt.Sprint(i, strings.Repeat("x", 1300))
			c := f.dial(i, scene.Options{ID: long, KeepAlive: 2, Will: scene.Will(long, long), Filters: []string{long}}).Connect().Accept()
			c.Send(scene.Message(long, long))
		}
	},
	"huge-names": func(f flood, n int) {
		for i := range n / 20 {
			long := fmt.Sprint(i, strings.Repeat("x", 60000))
			f.dial(i, scene.Options{ID: long, Filters: []string{long}}).Connect().Accept().Send(scene.Message(long, ""))
		}
	},
	"aliases": func(f flood, n int) {
		for i := range n / 1000 {
			c := f.dial(i, scene.Options{ID: fmt.Sprint(i), Version: mqtt.V5}).Connect().Accept()
			for alias := range uint32(1000) {
				p := scene.Message(strings.Repeat("t", 1300), "")
				p.Properties = p.Properties.Append(mqtt.Property{ID: mqtt.TopicAlias, Number: alias + 1})
				c.Send(p)
			}
		}
	},
	"shared-will": func(f flood, n int) {
		for i := range n {
			f.dial(i, scene.Options{ID: fmt.Sprint(i), Will: scene.Will("status", "offline")}).Connect().Accept()
		}
	},
	"pings": func(f flood, n int) {
		f.PowerCut(f.fleet[0])
		for range n {
			f.fleet[2].Up(scene.ACK, []byte(strings.Repeat("\xc0\x00", 700)))
		}
		f.fleet[1].Announce()
	},
	"wide-strays": func(f flood, n int) {
		ring := idsUpTo(10000)
		for i := range n / 20 {
			f.tokenOf(token.Message{Sender: 1, Phase: uint16(i * 1000), Serial: uint32(i) << 20, Hop: 2, Ring: ring, Visit: ring})
		}
	},
	"clients": func(f flood, n int) { f.nodes(n) },
	"one-id": func(f flood, n int) {
		for i := range n {
			f.dial(i, scene.Node(20)).Connect().Accept()
		}
	},
	"wills": func(f flood, n int) {
		for i := range n {
			f.node(i).Expire()
		}
	},
	"names": func(f flood, n int) {
		for i := range n {
			name := floodAddress(i).Addr().String()
			f.fleet[1].Send(scene.Message(scene.RegisterTopic, name+",30.5"))
			tell(f.fleet, scene.RegisterTopic, name+",30.5")
		}
	},
	"orphan-wills": func(f flood, n int) {
		f.PowerCut(f.fleet[0])
		for i := range n {
			tell(f.fleet[1:], scene.WillTopic, floodAddress(i).Addr().String())
		}
	},
	"announcers": func(f flood, n int) {
		f.PowerCut(f.fleet[0])
		for i := range n {
			name := floodAddress(i).Addr().String()
			f.fleet[1].Send(scene.Message(scene.AnnounceTopic, name))
			tell(f.fleet[1:], scene.AnnounceTopic, name)
		}
	},
	"election": func(f flood, n int) {
		all := f.nodes(n)
		f.PowerCut(f.fleet[0])
		tell(all, scene.WillTopic, f.fleet[0].Name())
		f.fleet[1].Announce()
		tell(all[:n-1], scene.AnnounceTopic, f.fleet[1].Name())
		f.Wait(2 * time.Second)
		for range 10 {
			tell(all[:n-1], "other", "")
		}
	},
	"split": func(f flood, n int) {
		all := f.nodes(n)
		f.PowerCut(f.fleet[0])
		tell(all, scene.WillTopic, f.fleet[0].Name())
		for _, c := range all {
			c.Send(scene.Message(scene.AnnounceTopic, c.Name()))
			tell([]*scene.Client{c, all[0]}, scene.AnnounceTopic, c.Name())
		}
	},
	"failovers": func(f flood, n int) { f.failovers(n) },
	"crowded-failovers": func(f flood, n int) {
		for i := range n {
			f.fleet[1].Send(scene.Message(scene.RegisterTopic, floodAddress(i).Addr().String()+",30.5"))
		}
		f.failovers(n)
	},
	"idle-crowd": func(f flood, n int) {
		f.nodes(n)
		f.failovers(n)
	},
	"time": func(f flood, n int) {
		const year = 365 * 24 * time.Hour
		random := rand.New(rand.NewPCG(1, 2))
		for i := range n {
			f.Now = time.Duration(random.Int64N(int64(130 * year)))
			f.failovers(1)
			f.Run(1)
			f.Phase(0, 1, token.ID(2+i%2))
		}
	},
	"years": func(f flood, n int) {
		for range n {
			f.Wait(70 * 365 * 24 * time.Hour / time.Duration(n))
			f.Run(1)
			f.Phase(0, 1, 2)
		}
	},
	"stopped-clock": func(f flood, n int) {
		from := f.Last()
		for i := range n {
			f.node(i).Expire()
			f.Phase(0, 1, 2)
		}
		for i := from; i < f.Last(); i++ {
			f.Frames[i].Time = f.Frames[from].Time
		}
	},
	"malformed": func(f flood, n int) {
		for i := range n {
			f.dial(i, scene.Options{ID: fmt.Sprint(i)}).Connect().Up(scene.ACK, []byte("\x36\x03\x00\x09t"))
			f.SayBytes(token.ID(i), []byte("TK\x01\x01"))
		}
	},
	"phases": func(f flood, n int) {
		for i := range n {
			f.Phase([]token.ID{0, 1, 65534}[:2+i%2]...)
		}
	},
	"serials": func(f flood, n int) {
		f.Begin(0, 1, 2)
		for range n {
			f.Mint()
			f.Serve(1)
		}
	},
	"senders": func(f flood, n int) {
		for i := range n {
			if i%100 == 0 {
				f.Phase(0, token.ID(1+i%65534))
			}
			f.Ask(token.ID(1 + i%65534))
			f.Section(token.ID(1 + i%65534))
		}
	},
	"strays": func(f flood, n int) {
		random := rand.New(rand.NewPCG(3, 4))
		id := func() token.ID { return token.ID(1 + random.IntN(65534)) }
		for range n {
			f.tokenOf(token.Message{Sender: id(), Receiver: id(), Phase: uint16(id()), Serial: random.Uint32(), Hop: 2, Ring: []token.ID{0, id()}})
		}
	},
	"wide-ring": func(f flood, n int) {
		ring := idsUpTo(16000)
		for i := range n / 20 {
			f.tokenOf(token.Message{Sender: ring[i], Receiver: ring[i+1], Phase: 1, Serial: 1, Hop: uint16(i + 1), Ring: ring, Visit: ring[:i+1], Route: ring[:i+1]})
			f.Token.Phase = 1
			f.Section(ring[i+1])
		}
	},
	"wide-phases": func(f flood, n int) {
		ring, backwards := idsUpTo(10000), idsUpTo(10000)
		slices.Reverse(backwards)
		for i := range n / 20 {
			m := token.Message{Receiver: 1, Phase: uint16(i + 1), Serial: uint32(i + 1), Hop: 1, Ring: ring, Visit: ring[:1], Route: ring[:1]}
			f.tokenOf(m)
			if m.Sender, m.Receiver, m.Hop, m.Visit, m.Route = 1, 0, 2, backwards, backwards; i%2 == 0 {
				f.tokenOf(m)
			}
			if i%4 == 3 {
				m.Phase, m.Serial, m.Ring = m.Phase+30000, uint32(i)<<20, backwards
				f.tokenOf(m)
			}
		}
	},
}

// failovers has the two fastest nodes die, and come back, in turn.
func (f flood) failovers(n int) {
	for range n {
		old := f.fleet[0]
		old.Kill()
		old.Expire()
		f.fleet[1].Announce()
		f.Wait(1100 * time.Millisecond)
		back := f.Dial(old.Options)
		back.Address = netip.AddrPortFrom(old.Address.Addr(), uint16(1024+f.Last()%60000))
		back.Filters = []string{"arbitration/#"}
		back.Connect().Accept().Register(back.RTT)
		f.fleet[0], f.fleet[1] = f.fleet[1], back
		f.Clients = slices.Clone(f.fleet)
	}
}
