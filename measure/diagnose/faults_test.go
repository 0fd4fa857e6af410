package diagnose_test

import (
	"fmt"
	"strings"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/scene"
)

const ms = time.Millisecond

// pick returns a for the fault and b for its near miss.
func pick[T any](fault bool, a, b T) T {
	if fault {
		return a
	}
	return b
}

func device(id string) scene.Options {
	return scene.Options{ID: id, KeepAlive: 10, Will: scene.Will("status/"+id, "offline")}
}

func ping(s *scene.Scene, c *scene.Client, seconds int) {
	for range seconds {
		s.Wait(time.Second)
		c.Send(&mqtt.Packet{Type: mqtt.PINGREQ})
		c.Receive(&mqtt.Packet{Type: mqtt.PINGRESP})
		c.Ack()
	}
}

// failover has the arbiter of four nodes lose power, and then lets the test speak.
func failover(answer func(s *scene.Scene, nodes []*scene.Client)) *scene.Scene {
	s, nodes := scene.Fleet(4)
	s.PowerCut(nodes[0])
	s.Wait(2 * ms)
	answer(s, nodes)
	s.Run(5)
	return s
}

// slowFailover is one in which the test delivers the will and the announcement to the follower.
func slowFailover(follower func(s *scene.Scene, c *scene.Client)) *scene.Scene {
	s, nodes := scene.Fleet(3)
	c := nodes[2]
	nodes[0].Kill()
	s.Run(3)
	c.Filters = nil
	c.Receive(scene.Message(scene.WillTopic, nodes[0].Name()))
	nodes[0].Expire()
	nodes[1].Announce()
	follower(s, c)
	s.Wait(c.RTT)
	c.Ack()
	s.Run(3)
	return s
}

var announcement = scene.Message(scene.AnnounceTopic, "192.0.2.12")

func delivered(size int, acknowledged bool) *scene.Scene {
	s := scene.New()
	c := s.Join(device("lamp"))
	c.Receive(&mqtt.Packet{Type: mqtt.PUBLISH, QoS: 1, ID: 7, Topic: []byte("lamp/set"), Payload: []byte(strings.Repeat("x", size))})
	if ping(s, c, 3); acknowledged {
		c.Send(&mqtt.Packet{Type: mqtt.PUBACK, ID: 7})
	}
	ping(s, c, 8)
	return s
}

// faults holds, for every code, a scene that raises it and, unless fault is set, one that nearly does.
var faults = map[string]func(fault bool) *scene.Scene{
	"split-election": func(fault bool) *scene.Scene {
		return failover(func(_ *scene.Scene, n []*scene.Client) {
			n[1].Announce()
			pick(fault, n[2], n[1]).Announce()
		})
	},
	"stalled-election": func(fault bool) *scene.Scene {
		return failover(func(s *scene.Scene, n []*scene.Client) {
			if s.Run(4); !fault {
				n[1].Announce()
			}
		})
	},
	"wrong-winner": func(fault bool) *scene.Scene {
		return failover(func(_ *scene.Scene, n []*scene.Client) {
			if !fault {
				n[2].Register(ms) // it crossed the will
			}
			n[2].Announce()
		})
	},
	"double-failure": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(4)
		if s.PowerCut(n[:pick(fault, 2, 1)]...); !fault {
			n[1].Announce()
			s.Run(2)
			s.PowerCut(n[1])
		}
		n[2].Announce()
		s.Run(2)
		return s
	},
	"arbiter-left-without-will": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(3)
		if n[0].Leave(); !fault { // the end of a run
			s.Run(1)
			n[1].Leave()
			n[2].Leave()
		}
		s.Run(8)
		return s
	},
	"usurped-arbiter": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(3)
		late := s.Join(scene.Node(20))
		s.Run(1)
		pick(fault, late, n[0]).Announce()
		s.Run(2)
		return s
	},
	"stale-announcement": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(2)
		s.PowerCut(n...)
		s.Wait(5 * time.Second)
		back := s.Join(scene.Node(12))
		if s.Run(3); !fault {
			back.Announce()
		}
		s.Run(5)
		return s
	},
	"duplicate-client-id": func(fault bool) *scene.Scene {
		s := scene.New()
		old := s.Join(device("lamp"))
		s.Wait(time.Second)
		next := s.Dial(device("lamp")).Connect()
		if old.Expire(); fault { // otherwise it is one device, with a new address
			old.Up(scene.FIN|scene.ACK, nil)
		}
		ping(s, next.Accept(), 2)
		return s
	},
	"node-rebooted": func(fault bool) *scene.Scene {
		s := scene.New()
		old := s.Join(device("lamp"))
		if s.Wait(2 * time.Second); !fault {
			old.Up(scene.FIN|scene.ACK, nil)
		}
		again := device("lamp")
		again.Host = old.Host
		next := s.Dial(again).Connect()
		old.Expire()
		ping(s, next.Accept(), 2)
		return s
	},
	"node-lost": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(3)
		pick(fault, func() { s.PowerCut(n[2]) }, n[2].Leave)()
		s.Run(2)
		return s
	},
	"loop-starved": func(fault bool) *scene.Scene {
		s := scene.New()
		c := s.Join(device("lamp"))
		s.Wait(15 * time.Second)
		c.Expire()
		c.Up(pick[uint8](fault, scene.ACK, scene.RST), nil)
		return s
	},
	"reconnect-storm": func(fault bool) *scene.Scene {
		s := scene.New()
		for i := range 6 {
			o := device(fmt.Sprint("random-", i))
			o.Host = 11
			c := s.Join(o)
			pick(fault, func() { c.Up(scene.RST, nil) }, c.Leave)()
			s.Wait(2 * time.Second)
		}
		return s
	},
	"connection-refused": func(fault bool) *scene.Scene {
		s := scene.New()
		s.Dial(device("lamp")).Connect().Receive(&mqtt.Packet{Type: mqtt.CONNACK, Reason: pick[uint8](fault, 5, 0)})
		return s
	},
	"broker-not-listening": func(fault bool) *scene.Scene {
		s := scene.New()
		c := s.Dial(device("lamp"))
		c.Up(scene.SYN, nil)
		c.Down(pick[uint8](fault, scene.RST, scene.SYN)|scene.ACK, nil)
		c.Up(scene.RST, nil)
		return s
	},
	"broker-restart": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(3)
		for _, c := range n[pick(fault, 0, 1):] {
			c.Down(scene.FIN|scene.ACK, nil)
			c.Up(scene.FIN|scene.ACK, nil)
		}
		s.Run(2)
		return s
	},
	"will-missing": func(fault bool) *scene.Scene {
		s := scene.New()
		monitor := s.Join(scene.Options{ID: "monitor", Filters: []string{pick(fault, "status/#", "status/door")}})
		c := s.Join(device("lamp"))
		ping(s, monitor, 15)
		c.Down(scene.FIN|scene.ACK, nil)
		ping(s, monitor, 12)
		return s
	},
	"retained-will": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(3)
		n[2].Will.Retain = fault
		s.PowerCut(n[2])
		s.Join(scene.Node(20))
		return s
	},
	"stale-will": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(3)
		n[2].Kill()
		again := scene.Node(13)
		again.ID = "another"
		if s.Run(3); !fault {
			n[2].Expire()
		}
		if s.Join(again); fault {
			n[2].Expire()
		}
		s.Run(2)
		return s
	},
	"no-will-registered": func(fault bool) *scene.Scene {
		s, _ := scene.Fleet(2)
		o := scene.Node(20)
		o.Will = nil
		if c := s.Join(o); fault { // otherwise it only listens
			c.Register(9 * ms)
		}
		return s
	},
	"will-late": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(3)
		n[2].Kill()
		s.Run(pick(fault, 6, 3))
		n[2].Expire()
		return s
	},
	"keepalive-too-long": func(fault bool) *scene.Scene {
		s, o := scene.New(), device("lamp")
		o.KeepAlive = pick[uint16](fault, 600, 60)
		s.Join(o)
		return s
	},
	"nagle-delay": func(fault bool) *scene.Scene {
		return slowFailover(func(s *scene.Scene, c *scene.Client) {
			s.Wait(100 * ms)
			c.Ack()
			s.Wait(pick(fault, 0, 5*ms)) // a broker that is merely slow does not follow the ACK
			c.Receive(announcement)
		})
	},
	"retransmission-in-failover": func(fault bool) *scene.Scene {
		return slowFailover(func(s *scene.Scene, c *scene.Client) {
			if c.Receive(announcement); !fault {
				c.Ack()
				c.Receive(scene.Message("other", "news"))
			}
			s.Wait(200 * ms)
			c.Resend()
		})
	},
	"nagle-skews-rtt": func(fault bool) *scene.Scene {
		s, n := scene.Fleet(2)
		c, probe := n[1], scene.Message("arbitration/rtt/192.0.2.12", "9")
		c.Receive(scene.Message(scene.RegisterTopic, "192.0.2.11,4"))
		c.Send(probe)
		s.Wait(pick(fault, 0, 30*ms)) // older data leaves at once if it was held, and late on a slow link
		c.Receive(scene.Message(scene.RegisterTopic, "192.0.2.11,5"))
		s.Wait(100 * ms)
		c.Ack()
		c.Receive(probe)
		return s
	},
	"unacknowledged-publish": func(fault bool) *scene.Scene { return delivered(10, !fault) },
	"probably-oversize":      func(fault bool) *scene.Scene { return delivered(pick(fault, 300, 200), false) },
	"probably-modem-sleep": func(fault bool) *scene.Scene {
		s := scene.New()
		c := s.Join(device("lamp"))
		period := pick(fault, 102400*time.Microsecond, 250*ms) // a beacon, or lwIP's delayed ACK
		for i := range 40 {
			s.Now = scene.Start + time.Duration(i+1)*1013*ms
			c.Receive(scene.Message("lamp/set", "on"))
			s.Wait(period - s.Now%period + 2*ms)
			c.Ack()
		}
		return s
	},
	"short-write": func(fault bool) *scene.Scene {
		s := scene.New()
		c := s.Join(device("lamp"))
		p := scene.Message("lamp/telemetry", strings.Repeat("reading ", 8))
		p.Version = mqtt.V311
		whole := p.Append(nil)
		if c.Up(scene.ACK, whole[:30]); !fault {
			c.Up(scene.ACK, whole[30:])
		}
		c.Send(p)
		c.Send(p)
		return s
	},
	"malformed-packet": func(fault bool) *scene.Scene {
		s := scene.New()
		c := s.Join(device("lamp"))
		c.Up(scene.ACK, []byte{pick[byte](fault, 0x0a, 0xc0), 0})
		ping(s, c, 3)
		return s
	},
	"capture-gap": func(fault bool) *scene.Scene {
		s := scene.New()
		c := s.Join(device("lamp"))
		s.Unseen(pick(fault, func() { c.Publish("lamp/state", "on") }, c.Ack))
		ping(s, c, 3)
		return s
	},
	"unreadable-traffic": func(fault bool) *scene.Scene {
		s := scene.New()
		s.Join(device("lamp"))
		s.Broker = pick(fault, secureBroker, webServer)
		c := s.Dial(scene.Options{})
		c.Up(scene.SYN, nil)
		c.Down(scene.SYN|scene.ACK, nil)
		c.Up(scene.ACK, []byte{0x16, 3, 1, 0, 1, 1})
		return s
	},
	"limit-reached": func(fault bool) *scene.Scene {
		s := scene.New()
		filters := make([]mqtt.Filter, 32)
		for i := range filters {
			filters[i].Topic = fmt.Append(nil, "t/", i)
		}
		for i := range pick(fault, 513, 512) {
			s.Join(scene.Options{ID: fmt.Sprint(i), Host: 11, RTT: ms}).Send(&mqtt.Packet{Type: mqtt.SUBSCRIBE, ID: 1, Filters: filters})
		}
		return s
	},
}
