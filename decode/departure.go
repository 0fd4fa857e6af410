package decode

import (
	"slices"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
)

// Trigger is why a will fired.
type Trigger string

// The triggers.
const (
	ByKeepAlive Trigger = "keepalive" // the client fell silent and the broker timed it out
	ByTakeover  Trigger = "takeover"  // the same client connected again
	ByReset     Trigger = "reset"     // the client's host answered with a RST
	ByClose     Trigger = "close"     // the client closed its socket, or published the will itself
	ByUnknown   Trigger = "unknown"
)

// Departure is one firing of a will. All its deliveries share it.
type Departure struct {
	Node    string
	Conn    *Connection // the one that died; nil if the capture does not show it
	Trigger Trigger
	Will    Mark // its first delivery; its publication while Published and undelivered
	// The dead connection's last frame and last MQTT packet before the will; zero if not captured.
	LastFrame, LastPacket Mark
	// Published is set if a client sent the will itself, as a farewell.
	Published bool

	delivered map[int]bool
}

// Detection returns the time from the node's last frame to the will, if the capture shows both.
func (d *Departure) Detection() (time.Duration, bool) {
	return d.Will.Time - d.LastFrame.Time, d.LastFrame.Frame != 0 && d.Will.Time >= d.LastFrame.Time
}

const (
	// A will follows the end of its connection at once, but Nagle and loss can hold back every copy.
	willFollows = 5 * time.Second
	// The shortest keepalive is one second, and brokers wait half as long again.
	shortestTimeout = 1400 * time.Millisecond
	maxDepartures   = 1 << 14
	// maxOwners bounds the connections that one will may belong to.
	maxOwners = 1024
)

// wills knows who is who, and ties each will to the connection that died.
type wills struct {
	byNode   owners
	byTopic  map[string]owners // by the topic of the declared will, then by its payload
	byID     map[string]*Connection
	replaced map[*Connection][]*Connection
	latest   map[string]*Departure
	crowded  bool // an owner that was still connected has been dropped
}

// owners holds the connections that a will may belong to, oldest first.
type owners map[string][]*Connection

func (o owners) drop(key string, c *Connection) {
	if o[key] = slices.DeleteFunc(o[key], func(other *Connection) bool { return other == c }); len(o[key]) == 0 {
		delete(o, key)
	}
}

func (w *wills) add(o owners, key string, c *Connection) {
	all := slices.DeleteFunc(o[key], (*Connection).spent)
	if len(all) == maxOwners {
		i := slices.IndexFunc(all, func(c *Connection) bool { return c.Ended().Frame != 0 })
		w.crowded = w.crowded || i < 0
		all = slices.Delete(all, max(0, i), max(0, i)+1)
	}
	o[key] = append(all, c)
}

// spent reports whether the connection's will has fired, or never will.
func (c *Connection) spent() bool {
	return c.Departure != nil || c.Disconnected.Frame != 0 || c.Refused.Frame != 0
}

func newWills() wills {
	return wills{
		byNode: owners{}, byTopic: map[string]owners{}, byID: map[string]*Connection{},
		replaced: map[*Connection][]*Connection{}, latest: map[string]*Departure{},
	}
}

func (w *wills) name(c *Connection, node string) {
	c.Node = node
	w.add(w.byNode, node, c)
}

func (w *wills) connected(c *Connection) {
	if c.Will != nil && c.Node == "" {
		topic := string(c.Will.Topic)
		if w.byTopic[topic] == nil {
			w.byTopic[topic] = owners{}
		}
		w.add(w.byTopic[topic], string(c.Will.Payload), c)
	}
	if c.ClientID == "" {
		return
	}
	// A connection joined midway has no known id; the same node's name stands in for it.
	for _, old := range append(slices.Clip(w.byNode[c.Node]), w.byID[c.ClientID]) {
		if old != nil && old != c && old.Replaced.Frame == 0 && (old.ClientID == c.ClientID || old.Connected.Frame == 0) &&
			old.Broker.Port() == c.Broker.Port() && old.Ended().Frame == 0 {
			old.Replaced, old.ReplacedBy = c.Connected, c.Client
			w.replaced[c] = append(w.replaced[c], old)
		}
	}
	w.byID[c.ClientID] = c
}

// refused undoes the takeover that c's CONNECT would have been.
func (w *wills) refused(c *Connection) {
	for _, old := range w.replaced[c] {
		if old.Replaced = (Mark{}); old.ClientID == c.ClientID {
			w.byID[c.ClientID] = old
		}
	}
}

func (w *wills) forget(c *Connection) {
	if c.Node != "" {
		w.byNode.drop(c.Node, c)
	}
	if c.Will != nil {
		if o := w.byTopic[string(c.Will.Topic)]; o != nil {
			if o.drop(string(c.Will.Payload), c); len(o) == 0 {
				delete(w.byTopic, string(c.Will.Topic))
			}
		}
	}
	if w.byID[c.ClientID] == c {
		delete(w.byID, c.ClientID)
	}
	delete(w.replaced, c)
}

// observe returns the departure that the PUBLISH in e belongs to, if it is a
// will: by the profile, or because a client declared it.
func (w *wills) observe(e *Event) *Departure {
	p := e.Packet
	// A farewell that a reset flushes out from behind a lost segment never reached the broker's program.
	if e.FromBroker && p.Retain || !e.FromBroker && e.Conn.ClientReset {
		return nil
	}
	key, owners := e.Arbiter.Node, []*Connection(nil)
	if e.Arbiter.Kind == arbiter.Will {
		owners = w.byNode[key]
	} else if len(w.byTopic) > 0 {
		if owners = w.byTopic[string(p.Topic)][string(p.Payload)]; len(owners) > 0 {
			key = string(p.Topic) + "\x00" + string(p.Payload)
		}
	}
	if key == "" {
		return nil
	}
	d := w.latest[key]
	if !e.FromBroker {
		d = &Departure{Trigger: ByUnknown, Published: true}
		if slices.Contains(owners, e.Conn) {
			d.Conn, d.Trigger = e.Conn, ByClose
		}
		w.begin(key, d, e)
		return d
	}
	if d == nil || !d.expects(e, owners) {
		d = &Departure{Conn: died(owners, e), Trigger: ByUnknown}
		if d.Conn != nil {
			d.Trigger = trigger(d.Conn, e.Frame.Time)
		}
		w.begin(key, d, e)
	}
	if len(d.delivered) == 0 {
		if d.Will = e.Mark(); d.Published && d.Conn != nil {
			d.LastFrame = d.Conn.lastKnown() // it may have sent more since its farewell
		}
	}
	d.delivered[e.Conn.ID] = true
	return d
}

func (w *wills) begin(key string, d *Departure, e *Event) {
	d.Node, d.Will, d.delivered = e.Arbiter.Node, e.Mark(), map[int]bool{}
	if c := d.Conn; c != nil {
		d.Node, d.LastFrame, d.LastPacket, c.Departure = c.Name(), c.lastKnown(), c.LastPacket, d
	} else if d.Node == "" {
		d.Node = string(e.Packet.Topic)
	}
	if len(w.latest) >= maxDepartures {
		clear(w.latest) // only wills still in flight are affected
	}
	w.latest[key] = d
}

// lastKnown returns the client's last frame, unless the broker has acknowledged a later one that the capture lacks.
func (c *Connection) lastKnown() Mark {
	if c.up.told.sent && c.Sent(c.up.told.next+1) {
		return Mark{}
	}
	return c.LastFrame
}

// expects reports whether a delivery is one more of d, rather than the first of a new firing.
func (d *Departure) expects(e *Event, owners []*Connection) bool {
	age := e.Frame.Time - d.Will.Time
	if !d.delivered[e.Conn.ID] && e.Conn.First.Frame < d.Will.Frame && age < willFollows {
		return true
	}
	if c := died(owners, e); c != nil && (c.Ended().Frame != 0 || trigger(c, e.Frame.Time) == ByKeepAlive) {
		return false
	}
	// Nobody else died: it was held up or queued, is resent, or matches a second subscription.
	return !d.delivered[e.Conn.ID] || e.Packet.Dup || age < time.Second
}

// died picks the owner whose will this is: one that just ended, else the longest silent.
func died(owners []*Connection, e *Event) *Connection {
	var ended, silent *Connection
	for _, c := range owners {
		end := c.Ended()
		switch {
		case c.spent() || c.Connected.Frame != 0 && c.Will == nil:
		case end.Frame == 0 && justBack(c, e):
		case end.Frame == 0:
			if silent == nil || c.LastPacket.Frame < silent.LastPacket.Frame {
				silent = c
			}
		case e.Frame.Time-end.Time <= willFollows+c.willDelay && (ended == nil || likelier(c, ended)):
			ended = c
		}
	}
	if ended != nil {
		return ended
	}
	return silent
}

// justBack reports whether c is more likely the successor of the connection that died:
// a capture begun mid-run may hold no frame that names the old one.
func justBack(c *Connection, will *Event) bool {
	return c.Connected.Frame != 0 && will.Frame.Time-c.Connected.Time < shortestTimeout &&
		(c.Accepted.Frame == 0 || will.Conn.Connected.Frame == 0)
}

// likelier orders two ended connections. One that ended for no known cause
// comes last: a broker that is killed closes it, and sends no will.
func likelier(a, b *Connection) bool {
	if known := trigger(a, 0) != ByUnknown; known != (trigger(b, 0) != ByUnknown) {
		return known
	}
	return a.Ended().Frame < b.Ended().Frame
}

// trigger names the first cause that the connection shows before its will.
func trigger(c *Connection, will time.Duration) Trigger {
	end := c.Ended()
	switch {
	case end.Frame == 0:
		end.Time = will
	case end == c.Replaced:
		return ByTakeover
	case end == c.ClientClosed && c.ClientReset:
		return ByReset
	case end == c.ClientClosed:
		return ByClose
	}
	timeout := c.KeepAlive
	if c.Connected.Frame == 0 {
		timeout = shortestTimeout
	}
	if timeout > 0 && c.LastPacket.Frame != 0 && end.Time-c.LastPacket.Time >= timeout {
		return ByKeepAlive
	}
	return ByUnknown
}

// Trigger returns why an ended connection's will was due, whether or not it was delivered.
func (c *Connection) Trigger() Trigger {
	if c.Departure != nil {
		return c.Departure.Trigger
	}
	return trigger(c, 0)
}
