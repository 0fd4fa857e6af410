package diagnose

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
)

var (
	willMissing = define("will-missing", Error,
		"Check that the broker's access rules let the client write its will topic and the subscriber read it, and try a newer broker.")
	retainedWill = define("retained-will", Warning,
		"In an election, do not retain wills, and ignore those that arrive retained. On a status topic, retain the birth message too.")
	staleWill = define("stale-will", Warning,
		"Keep the client id the same from one connection to the next, so that the broker ends the old session first.")
	noWill = define("no-will-registered", Warning,
		"Pass the will's topic and message to connect(); with PubSubClient, connect(id, willTopic, willQos, willRetain, willMessage).")
	willLate = define("will-late", Warning,
		"Allow for it in the failover budget, or use a broker that checks keepalives more often: mosquitto 2.0.11 does so every 6 s.")
	keepaliveTooLong = define("keepalive-too-long", Warning,
		"Set a keepalive, in seconds, of two thirds of the time in which a loss must be noticed; with PubSubClient, setKeepAlive() before connect().")
)

const (
	// willWithin is how long a due will is waited for.
	willWithin = 10 * time.Second
	// The longest keepalives that pass, in an election and elsewhere.
	electionKeepAlive, statusKeepAlive = 10 * time.Second, 2 * time.Minute
	// birthWithin is how long after connecting a client has replaced its retained will.
	birthWithin = 2 * time.Second

	maxFilters, longestFilter = 32, 256 // per client; others are no witnesses
	subscriptionRefused       = 0x80
)

// wills checks that wills are declared, and sent when due and only then.
type wills struct {
	*Diagnoser
	states  states[willState]
	topics  map[string]*willTopic
	filters int // over all clients
}

type willState struct {
	delayed bool // it asked for an MQTT 5 will delay
	told    bool // of its lack of a will
	filters []subscription
}

type subscription struct {
	filter  string
	id      uint16
	index   int
	granted decode.Mark
}

// willTopic is a topic that connected clients name in their wills.
type willTopic struct {
	users     int
	latest    *client
	delivered decode.Mark
}

func init() {
	register(func(d *Diagnoser) hooks {
		w := &wills{Diagnoser: d, topics: map[string]*willTopic{}}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.MQTT: w.message, decode.Forget: w.forget}, ended: w.ended}
	})
}

func (w *wills) message(e *decode.Event, c *client) {
	switch p := e.Packet; p.Type {
	case mqtt.PUBLISH:
		if e.FromBroker {
			w.delivery(e, c)
		} else if c.Will == nil && c.Connected.Frame != 0 {
			w.undeclared(e, c)
		}
	case mqtt.CONNECT:
		if p.Connect.Will != nil && e.Mark() == c.Connected {
			delay, _ := p.Connect.Will.Properties.Find(mqtt.WillDelay)
			w.states.of(c).delayed = delay.Number > 0
		}
	case mqtt.CONNACK:
		if p.Reason == 0 && c.Will != nil {
			w.declared(c)
		}
	case mqtt.SUBSCRIBE, mqtt.SUBACK, mqtt.UNSUBSCRIBE:
		w.subscription(e, w.states.of(c))
	}
}

func (w *wills) subscription(e *decode.Event, s *willState) {
	p := e.Packet
	w.filters -= len(s.filters)
	for i, f := range p.Filters {
		s.filters = slices.DeleteFunc(s.filters, func(old subscription) bool { return old.filter == string(f.Topic) })
		if p.Type == mqtt.SUBSCRIBE && len(s.filters) < maxFilters && len(f.Topic) <= longestFilter && w.room(w.filters, "subscriptions") {
			s.filters = append(s.filters, subscription{filter: string(f.Topic), id: p.ID, index: i})
		}
	}
	w.filters += len(s.filters)
	for i := range s.filters {
		f := &s.filters[i]
		if p.Type == mqtt.SUBACK && f.id == p.ID && f.granted.Frame == 0 && f.index < len(p.Payload) && p.Payload[f.index] < subscriptionRefused {
			f.granted = e.Mark()
		}
	}
}

func (w *wills) declared(c *client) {
	t := w.topics[string(c.Will.Topic)]
	if t == nil {
		t = &willTopic{}
		w.topics[string(c.Will.Topic)] = t
	}
	if t.latest != c {
		t.users, t.latest = t.users+1, c
	}
	longest := statusKeepAlive
	if w.election && c.Node != "" {
		longest = electionKeepAlive
	}
	var message string
	switch {
	case c.KeepAlive == 0:
		message = fmt.Sprintf("%s has a will but no keepalive, so the broker may never notice that it has lost power.", c.Name())
	case c.KeepAlive > longest:
		message = fmt.Sprintf("%s has a keepalive of %s, so its will may come %s after it loses power.", c.Name(), span(c.KeepAlive), span(timeout(c)))
	default:
		return
	}
	w.emit(keepaliveTooLong.finding(c.Name(), message, c.Connected).about(c.KeepAlive.String()))
}

// timeout is the silence after which MQTT has a broker give a client up.
func timeout(c *client) time.Duration { return c.KeepAlive * 3 / 2 }

func (w *wills) forget(_ *decode.Event, c *client) {
	w.filters -= len(w.states.of(c).filters)
	if c.Will == nil || c.Accepted.Frame == 0 {
		return
	}
	if t := w.topics[string(c.Will.Topic)]; t != nil {
		if t.users--; t.users == 0 {
			delete(w.topics, string(c.Will.Topic))
		}
	}
}

func (w *wills) undeclared(e *decode.Event, c *client) {
	kind := e.Arbiter.Kind
	if kind != arbiter.Online && (!w.election || kind != arbiter.Register && kind != arbiter.Announce) {
		return
	}
	if s := w.states.of(c); !s.told {
		s.told = true
		message := fmt.Sprintf("%s tells others that it is there but connected without a will, so nobody will hear of its loss.", c.Name())
		w.emit(noWill.finding(c.Name(), message, c.Connected, e.Mark()).about(""))
	}
}

func (w *wills) delivery(e *decode.Event, c *client) {
	p, kind := e.Packet, e.Arbiter.Kind
	if kind == arbiter.Register || kind == arbiter.Probe {
		return
	}
	t := w.topics[string(p.Topic)]
	if t != nil {
		t.delivered = e.Mark()
	}
	switch {
	case !p.Retain:
	case kind == arbiter.Will && w.election:
		message := fmt.Sprintf("%s was handed a retained will of %s as it subscribed, and may take that old news for a departure.", c.Name(), e.Arbiter.Node)
		w.emit(retainedWill.finding(c.Name(), message, e.Mark()).about(""))
	case t != nil && t.users > 0 && t.latest.live() && bytes.Equal(p.Payload, t.latest.Will.Payload):
		// It is stale only if its owner goes on to show that it is alive.
		owner, at := t.latest, e.Mark()
		if at.Time-owner.Accepted.Time < birthWithin || owner.Client == c.Client {
			return
		}
		w.after(willWithin, func() {
			if owner.spokeAfter(at.Time) {
				message := fmt.Sprintf("%s was handed a retained will of %s, which was connected and alive.", c.Name(), owner.Name())
				w.emit(retainedWill.finding(owner.Name(), message, at, owner.Connected))
			}
		})
	}
}

func (w *wills) ended(c *client) {
	switch d := c.Departure; {
	case c.fate != timedOut && c.fate != closed && c.fate != reset && c.fate != dropped:
	case d != nil:
		w.late(c, d)
		w.stale(c, d)
	case c.Will != nil && len(c.Will.Topic) > 0 && c.Accepted.Frame != 0 && !w.states.of(c).delayed:
		w.after(willWithin, func() { w.missing(c) })
	}
}

func (w *wills) late(c *client, d *decode.Departure) {
	// Brokers count in whole seconds, and TCP may hold the will a little.
	slack := aftermath + c.KeepAlive/10
	took := c.Ended().Time - max(d.LastPacket.Time, c.lastData.Time)
	if c.fate == timedOut && c.Connected.Frame != 0 && took > timeout(c)+slack {
		message := fmt.Sprintf("The will of %s came %s after its last packet, though its keepalive of %s makes it due after %s.",
			c.Name(), span(d.Will.Time-d.LastPacket.Time), span(c.KeepAlive), span(timeout(c)))
		w.emit(willLate.finding(c.Name(), message, d.Will, c.Connected, d.LastPacket).about(""))
	}
}

func (w *wills) stale(c *client, d *decode.Departure) {
	next := w.byNode[c.Node]
	if c.Node == "" && c.Will != nil {
		// Without a name, the same will from the same address is the same device.
		if t := w.topics[string(c.Will.Topic)]; t != nil && t.latest.Client.Addr() == c.Client.Addr() && bytes.Equal(t.latest.Will.Payload, c.Will.Payload) {
			next = t.latest
		}
	}
	if last := cmp.Or(d.LastFrame, c.LastFrame); next.live() && next.Accepted.Frame > last.Frame && next.Accepted.Frame < c.Ended().Frame {
		message := fmt.Sprintf("The will of an old session of %s came %s after it had connected anew, so the others take it for gone.",
			next.Name(), span(d.Will.Time-next.Accepted.Time))
		w.emit(staleWill.finding(next.Name(), message, d.Will, last, next.Connected))
	}
}

// missing looks for a subscriber whose stream, whole, went on past the place of c's will.
func (w *wills) missing(c *client) {
	end, topic := c.Ended(), string(c.Will.Topic)
	t := w.topics[topic]
	noticed := c.BrokerClosed.Frame != 0 || c.fate == reset
	if t == nil || w.filters == 0 || !noticed || c.Departure != nil || c.fate == brokerDown || t.delivered.Time > end.Time-aftermath {
		return
	}
	var witness *client
	var granted decode.Mark
	for other := range c.broker.live {
		if other.lastHeard.Time < max(end.Time, c.BrokerClosed.Time)+carriedOn || other.LastGap.Frame != 0 || witness != nil && witness.ID < other.ID {
			continue
		}
		for _, s := range w.states.of(other).filters {
			if s.granted.Frame != 0 && s.granted.Frame < end.Frame && !strings.HasPrefix(s.filter, "$share/") && mqtt.Match(s.filter, topic) {
				witness, granted = other, s.granted
			}
		}
	}
	if witness != nil {
		message := fmt.Sprintf("The session of %s ended without DISCONNECT, but its will on %q never went to %s, which subscribes to it.",
			c.Name(), topic, witness.Name())
		w.emit(willMissing.finding(c.Name(), message, end, c.Connected, granted, witness.lastHeard))
	}
}
