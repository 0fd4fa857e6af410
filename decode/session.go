package decode

import (
	"bytes"
	"fmt"
	"hash/maphash"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/internal/template"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/decode/token"
)

const (
	maxAliases = 1024 // per direction
	// Wills and names longer than this are no node's, and are not kept.
	maxKept = 4096
	// maxKeptInAll bounds aliases, and the ids and wills above alwaysKept, over all connections.
	maxKeptInAll = 16 << 20
	alwaysKept   = 256
	aliasCost    = 64

	disconnectWithWill = 0x04
)

// message decodes one whole packet of h's connection.
func (d *decoder) message(h *half, b []byte, end uint32) error {
	e, c, p := &d.e, h.c, &d.packet
	if last := &d.last; !last.parsed || last.version != c.Version || string(last.bytes) != string(b) {
		if err := d.parseNew(c, b); err != nil {
			return fmt.Errorf("%v: %w", mqtt.Type(b[0]>>4), err)
		}
	}
	if c.guessed {
		d.orientBy(c, p.Type)
		e.FromBroker = h == c.down
	}
	if !e.FromBroker {
		c.LastPacket = e.Now
	}
	e.Packet, e.Bytes, e.End = p, b, end
	var badToken error
	switch p.Type {
	case mqtt.PUBLISH:
		d.publish(h, p)
		if hasMagic, _ := token.Marked(p.Payload); hasMagic {
			badToken = d.tokenPayload()
		}
	case mqtt.CONNECT:
		d.connect(c, p)
	case mqtt.CONNACK:
		d.connack(c, p)
	case mqtt.DISCONNECT:
		d.disconnect(c, p)
	}
	d.packets++
	d.emit(MQTT)
	e.Packet, e.Bytes, e.Departure = nil, nil, nil
	e.Arbiter = arbiter.Message{}
	if e.Token != nil || badToken != nil {
		d.endToken(badToken)
	}
	return nil
}

// relayed is the last PUBLISH. A broker sends the same bytes to one subscriber
// after another, and they need be parsed only once.
type relayed struct {
	bytes          []byte // what decoder.packet points into
	version        mqtt.Version
	parsed, placed bool
	meaning        arbiter.Message // if placed
}

func (d *decoder) parseNew(c *Connection, b []byte) error {
	last := &d.last
	if last.parsed, last.placed = false, false; mqtt.Type(b[0]>>4) != mqtt.PUBLISH || len(b) > maxKept || c.Version == 0 {
		return d.parse(c, b)
	}
	last.bytes, last.version = append(last.bytes[:0], b...), c.Version
	err := d.packet.Parse(last.bytes, c.Version)
	last.parsed = err == nil && len(d.packet.Properties) == 0 // an alias means another topic to each
	return err
}

// parse reads b into d.packet. Without a CONNECT the version is told by the
// first packet that only one version can explain.
func (d *decoder) parse(c *Connection, b []byte) error {
	p := &d.packet
	if c.Version != 0 {
		return p.Parse(b, c.Version)
	}
	fits5 := p.Parse(b, mqtt.V5) == nil
	if fits5 && p.Type == mqtt.PUBLISH && looksLikeV5(p) {
		c.Version = mqtt.V5
		return nil
	}
	err := p.Parse(b, mqtt.V311)
	switch {
	case err != nil && fits5:
		c.Version = mqtt.V5
		return p.Parse(b, mqtt.V5)
	case err == nil && !fits5:
		c.Version = mqtt.V311
	}
	return err
}

// looksLikeV5 tells an empty property list from a payload that starts with a
// zero byte: text does not.
func looksLikeV5(p *mqtt.Packet) bool {
	text := template.Trim(string(p.Payload[:min(len(p.Payload), 64)]))
	return len(p.Properties) > 0 || text != "" && text[0] >= ' ' && template.Printable(string(bytes.ToValidUTF8([]byte(text), nil)))
}

func (d *decoder) orientBy(c *Connection, t mqtt.Type) {
	switch t {
	case mqtt.CONNECT, mqtt.SUBSCRIBE, mqtt.UNSUBSCRIBE, mqtt.PINGREQ:
		d.conns.orient(c, d.e.IP.Dst)
	case mqtt.CONNACK, mqtt.SUBACK, mqtt.UNSUBACK, mqtt.PINGRESP:
		d.conns.orient(c, d.e.IP.Src)
	}
}

func (d *decoder) connect(c *Connection, p *mqtt.Packet) {
	if c.Connected.Frame != 0 {
		return
	}
	c.Version, c.Connected, c.ConnectEnd = p.Version, d.e.Mark(), d.e.End
	d.identify(c, p.Connect.ClientID)
	c.KeepAlive = time.Duration(p.Connect.KeepAlive) * time.Second
	if w := p.Connect.Will; w != nil {
		c.Will = &mqtt.Will{QoS: w.QoS, Retain: w.Retain}
		if size := len(w.Topic) + len(w.Payload); size <= alwaysKept || size <= maxKept && d.keep(c, size) {
			c.Will.Topic, c.Will.Payload = bytes.Clone(w.Topic), bytes.Clone(w.Payload)
		}
		if delay, ok := w.Properties.Find(mqtt.WillDelay); ok {
			c.willDelay = time.Duration(delay.Number) * time.Second
		}
		d.nameByWill(c)
	}
	if d.wills.connected(c); d.wills.crowded {
		d.wills.crowded = false
		d.once(Limit, fmt.Sprintf("more than %d connections share a name or a will; a will is tied only to the latest", maxOwners))
	}
}

func (d *decoder) identify(c *Connection, id []byte) {
	if id = id[:min(len(id), maxKept)]; len(id) <= alwaysKept || d.keep(c, len(id)) {
		c.ClientID = string(id)
	}
}

// keep reports whether c may hold so many more bytes, and counts them.
func (d *decoder) keep(c *Connection, size int) bool {
	if size > 0 && d.conns.kept+size > maxKeptInAll {
		d.once(Limit, fmt.Sprintf("more than %d MiB of topic aliases and of long client ids and wills; later ones are not kept", maxKeptInAll>>20))
		return false
	}
	d.conns.kept, c.kept = d.conns.kept+size, c.kept+size
	return true
}

func (d *decoder) nameByWill(c *Connection) {
	if m := d.meaning.of(c.Will.Topic, c.Will.Payload); m.Kind == arbiter.Will {
		d.wills.name(c, m.Node)
	}
}

func (d *decoder) connack(c *Connection, p *mqtt.Packet) {
	if p.Reason != 0 {
		c.Refused = d.e.Mark()
		d.wills.refused(c)
		return
	}
	c.Accepted = d.e.Mark()
	for property := range p.Properties.All() {
		switch property.ID {
		case mqtt.ServerKeepAlive:
			c.KeepAlive = time.Duration(property.Number) * time.Second
		case mqtt.AssignedID:
			d.identify(c, property.Value)
		}
	}
}

func (d *decoder) disconnect(c *Connection, p *mqtt.Packet) {
	closed := &c.Disconnected
	if d.e.FromBroker {
		closed = &c.BrokerClosed
	} else if p.Reason == disconnectWithWill {
		closed = &c.ClientClosed
	}
	// One that a reset flushes out from behind a lost segment was never read, and the will fires.
	if closed.Frame == 0 && (d.e.FromBroker || !c.ClientReset) {
		*closed = d.e.Mark()
	}
}

func (d *decoder) publish(h *half, p *mqtt.Packet) {
	e, c := &d.e, h.c
	if len(p.Properties) > 0 {
		d.resolveAlias(h, p)
	}
	if last := &d.last; !last.placed {
		last.meaning, last.placed = d.meaning.of(p.Topic, p.Payload), true
	}
	e.Arbiter = d.last.meaning
	switch kind := e.Arbiter.Kind; {
	case kind == arbiter.Will || kind == arbiter.None:
		e.Departure = d.wills.observe(e)
	case !e.FromBroker && c.Node == "" && kind != arbiter.Clear && e.Arbiter.Node != "":
		d.wills.name(c, e.Arbiter.Node)
	}
}

func (d *decoder) resolveAlias(h *half, p *mqtt.Packet) {
	alias, ok := p.Properties.Find(mqtt.TopicAlias)
	id := uint16(alias.Number)
	switch {
	case !ok:
	case len(p.Topic) == 0:
		if p.Topic = h.aliases[id]; p.Topic == nil {
			d.once(Gap, "topic aliases are used whose topics were not captured")
		}
	case len(p.Topic) > maxKept || len(h.aliases) >= maxAliases && h.aliases[id] == nil:
		delete(h.aliases, id)
		d.once(Limit, fmt.Sprintf("more than %d topic aliases on a connection, or one for a topic above %d bytes", maxAliases, maxKept))
	case bytes.Equal(h.aliases[id], p.Topic):
	case !d.keep(h.c, aliasSize(p.Topic)-aliasSize(h.aliases[id])):
		delete(h.aliases, id)
	case h.aliases == nil:
		h.aliases = map[uint16][]byte{id: bytes.Clone(p.Topic)}
	default:
		h.aliases[id] = bytes.Clone(p.Topic)
	}
}

func aliasSize(topic []byte) int {
	if topic == nil {
		return 0
	}
	return len(topic) + aliasCost
}

// meanings reads messages through the profile. A broker sends each to many
// subscribers, so recent answers are kept.
type meanings struct {
	codec  *arbiter.Codec
	seed   maphash.Seed
	recent *[256]meaning
}

type meaning struct {
	topic, payload []byte
	message        arbiter.Message
}

func newMeanings(p arbiter.Profile) (meanings, error) {
	codec, err := arbiter.NewCodec(p)
	for range p.Patterns() {
		return meanings{codec, maphash.MakeSeed(), new([256]meaning)}, err
	}
	return meanings{}, err
}

func (m *meanings) of(topic, payload []byte) arbiter.Message {
	if m.codec == nil || len(topic)+len(payload) > maxKept {
		return arbiter.Message{}
	}
	slot := &m.recent[uint8(maphash.Bytes(m.seed, payload))]
	if !bytes.Equal(slot.payload, payload) || !bytes.Equal(slot.topic, topic) {
		slot.topic, slot.payload = append(slot.topic[:0], topic...), append(slot.payload[:0], payload...)
		slot.message = m.codec.Parse(string(topic), string(payload))
	}
	return slot.message
}
