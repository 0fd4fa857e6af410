package infer_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/internal/infer"
	"github.com/willshark/willshark/decode/mqtt"
)

// dialect is one firmware. A message is its topic, a space and its payload,
// with <holes> that fleet.fill knows. Empty fields take the default profile's
// messages, and "-" is a message that the firmware lacks.
type dialect struct {
	names                           func(i int) string
	probe, register, announce, will string

	hello     string // from every node as it connects
	telemetry string // from every node, at intervals
	heartbeat string // from the arbiter, at intervals
	reaction  string // from every follower, after an announcement

	repeats    bool // the arbiter announces at intervals
	clears     bool // a new arbiter first empties the announcement's topic
	bystanders bool // a monitor and a Tasmota plug share the broker
	deadBefore bool // mid-run, the first arbiter is never heard
	stalls     bool // nobody answers the will
	twice      bool // the second arbiter dies too
	reboots    bool // the first arbiter comes back
	follower   bool // a follower dies first
}

type node struct {
	infer.Client
	name string
	dead bool
	sent map[string]int
}

type message struct {
	topic, payload string
	want           arbiter.Message
}

// fleet plays a dialect to an Evidence, and notes what each message meant.
type fleet struct {
	dialect
	evidence   *infer.Evidence
	random     *rand.Rand
	nodes      []*node
	monitor    *node
	now, start time.Duration
	term       int
	previous   string
	messages   []message
}

var hole = regexp.MustCompile(`<\w+>`)

func (f *fleet) fill(n *node, form string, kind arbiter.Kind) message {
	m := message{want: arbiter.Message{Kind: kind}}
	if kind != arbiter.None {
		m.want.Node = n.name
	}
	n.sent[form]++
	rtt := n.RTT + time.Duration(f.random.IntN(1500))*time.Microsecond
	text := hole.ReplaceAllStringFunc(form, func(hole string) string {
		measure := func(format string, unit, precision time.Duration) string {
			if rtt = rtt.Round(precision); kind == arbiter.Register {
				m.want.RTT = rtt
			}
			return fmt.Sprintf(format, float64(rtt)/float64(unit))
		}
		switch hole {
		case "<n>":
			return n.name
		case "<ip>":
			return n.Address.String()
		case "<id>":
			return n.ClientID
		case "<ms>":
			return measure("%.2f", time.Millisecond, 10*time.Microsecond)
		case "<padded>":
			return measure("%7.2f", time.Millisecond, 10*time.Microsecond)
		case "<whole>":
			return measure("%.0f", time.Millisecond, time.Millisecond)
		case "<us>":
			return measure("%.0f", time.Microsecond, time.Microsecond)
		case "<s>":
			return measure("%.6f", time.Second, time.Microsecond)
		case "<seq>":
			return fmt.Sprint(n.sent[form])
		case "<uptime>":
			return fmt.Sprint(f.now.Milliseconds() + int64(n.ID)*137)
		case "<rssi>":
			return fmt.Sprint(-50 - f.random.IntN(30))
		case "<heap>":
			return fmt.Sprint(40000 + f.random.IntN(3000))
		case "<temp>":
			return fmt.Sprintf("%.1f", 21+f.random.Float64())
		case "<term>":
			return fmt.Sprint(f.term)
		case "<previous>":
			return cmp.Or(f.previous, "none")
		case "<reason>":
			if f.previous == "" {
				return "boot"
			}
			return "failover"
		}
		panic("unknown hole " + hole)
	})
	m.topic, m.payload, _ = strings.Cut(text, " ")
	return m
}

func (f *fleet) packet(m message) *mqtt.Packet {
	f.messages = append(f.messages, m)
	return &mqtt.Packet{Type: mqtt.PUBLISH, Topic: []byte(m.topic), Payload: []byte(m.payload)}
}

// send has a node publish, or the broker for a will.
func (f *fleet) send(from *node, form string, kind arbiter.Kind) {
	if form == "" || form == "-" {
		return
	}
	m := f.fill(from, form, kind)
	if f.now += time.Millisecond; f.now < f.start {
		return
	}
	p := f.packet(m)
	if kind != arbiter.Will {
		f.evidence.Publish(from.Client, f.now, p)
	}
	for _, n := range f.nodes {
		if !n.dead && (kind != arbiter.Probe || n == from) && !strings.HasPrefix(form, "tele/plug") {
			f.evidence.Delivery(n.Client, f.now, p)
		}
	}
	if f.bystanders {
		f.evidence.Delivery(f.monitor.Client, f.now, p)
	}
}

func (f *fleet) connect(n *node, will string, kind arbiter.Kind) {
	if f.start > 0 {
		return
	}
	if will == "-" {
		f.evidence.Connect(n.Client, f.now, nil)
		return
	}
	p := f.packet(f.fill(n, will, kind))
	f.evidence.Connect(n.Client, f.now, &mqtt.Will{Topic: p.Topic, Payload: p.Payload})
}

func newNode(i int, name string) *node {
	n := &node{name: name, sent: map[string]int{}}
	n.Client = infer.Client{ID: i + 1, Address: netip.AddrFrom4([4]byte{10, 0, 0, byte(i + 11)}), RTT: time.Duration(4000+700*i) * time.Microsecond}
	n.ClientID = clientID(i)
	return n
}

func clientID(i int) string { return fmt.Sprintf("ESP8266Client-%06x", (i+1)*0x9e3779&0xffffff) }

// play runs 30 s of an election, in which the fastest node is arbiter until it dies.
func play(d dialect, size int, midRun bool) *fleet {
	d.probe = cmp.Or(d.probe, "arbitration/rtt/<n> <seq>")
	d.register = cmp.Or(d.register, "arbitration/register <n>,<ms>")
	d.announce = cmp.Or(d.announce, "arbitration/arbiter <n>")
	d.will = cmp.Or(d.will, "arbitration/will <n>")
	if d.names == nil {
		d.names = func(i int) string { return fmt.Sprint("node", i+1) }
	}
	f := &fleet{dialect: d, evidence: infer.NewEvidence(), random: rand.New(rand.NewPCG(1, uint64(size)))}
	switch {
	case midRun && d.deadBefore:
		f.start = 14 * time.Second
	case midRun:
		f.start = 6 * time.Second
	}
	f.monitor = newNode(size+1, "monitor")
	for i := range size {
		n := newNode(i, d.names(i))
		f.nodes = append(f.nodes, n)
		f.connect(n, d.will, arbiter.Will)
		f.send(n, d.hello, arbiter.None)
	}
	plug := newNode(size, "plug")
	if d.bystanders {
		f.connect(plug, "tele/plug/LWT Offline", arbiter.None)
		f.send(plug, "tele/plug/LWT Online", arbiter.None)
		f.connect(f.monitor, "-", arbiter.None)
	}
	var holder *node
	elect := func(n *node) {
		f.term++
		if topic, _, _ := strings.Cut(d.announce, " "); d.clears {
			f.send(n, topic, arbiter.Clear)
		}
		holder = n
		f.send(n, d.announce, arbiter.Announce)
		for _, other := range f.nodes {
			if other != n && !other.dead {
				f.send(other, d.reaction, arbiter.None)
			}
		}
	}
	for second := 1; second <= 30; second++ {
		f.now = time.Duration(second) * time.Second
		switch {
		case second == 5:
			elect(f.nodes[0])
		case second == 8 && d.follower && size > 2:
			f.nodes[size-1].dead = true
			f.send(f.nodes[size-1], d.will, arbiter.Will)
		case second == 20 && d.reboots:
			back := newNode(0, f.nodes[0].name)
			back.ID, f.start = size+10, 0
			f.nodes = append(f.nodes, back)
			f.connect(back, d.will, arbiter.Will)
			f.send(back, d.hello, arbiter.None)
		case second == 13, second == 22 && d.twice && size > 2:
			holder.dead = true
		case second%9 == 8 && holder.dead && f.previous != holder.name:
			f.previous = holder.name
			if f.send(holder, d.will, arbiter.Will); !d.stalls {
				elect(f.nodes[holder.ID])
			}
		}
		for _, n := range f.nodes {
			if n.dead {
				continue
			}
			f.send(n, d.probe, arbiter.Probe)
			if (second+n.ID)%2 == 0 {
				f.send(n, d.register, arbiter.Register)
			}
			if (second+n.ID)%3 == 0 {
				f.send(n, d.telemetry, arbiter.None)
			}
			if n == holder && second%2 == 0 {
				if f.send(n, d.heartbeat, arbiter.None); d.repeats {
					f.send(n, d.announce, arbiter.Announce)
				}
			}
		}
		if d.bystanders && second%4 == 0 {
			f.send(plug, `tele/plug/STATE {"Uptime":<uptime>,"Wifi":{"RSSI":<rssi>}}`, arbiter.None)
		}
	}
	return f
}

// check reads every message that was played through the inferred profile.
func (f *fleet) check(t *testing.T, r infer.Result) {
	t.Helper()
	codec, err := arbiter.NewCodec(r.Profile)
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range f.messages {
		got := codec.Parse(m.topic, m.payload)
		if m.want.Kind == arbiter.Probe || m.want.Kind == arbiter.Clear {
			got.Node = m.want.Node // they need not name anyone
		}
		if got != m.want {
			t.Fatalf("%s %q is %v, want %v, under %v", m.topic, m.payload, got, m.want, r.Profile)
		}
	}
}

// eachWay plays a dialect from the start and mid-run, in fleets of several sizes.
func eachWay(t *testing.T, d dialect, sizes []int, test func(*testing.T, *fleet)) {
	for _, size := range sizes {
		for way, midRun := range map[string]bool{"start": false, "mid-run": true} {
			t.Run(fmt.Sprint(way, "/", size), func(t *testing.T) {
				t.Parallel()
				test(t, play(d, size, midRun))
			})
		}
	}
}
