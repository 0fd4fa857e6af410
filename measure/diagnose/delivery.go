package diagnose

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

var (
	unacknowledged = define("unacknowledged-publish", Warning,
		"Check that the receiver supports this QoS and keeps reading its socket, and that the broker's access rules allow the topic.")
	probablyOversize = define("probably-oversize", Warning,
		"Enlarge the client's buffer, with PubSubClient by setBufferSize(), or send shorter messages.")
)

const (
	// ackWithin is how long a receiver may talk on without acknowledging a message that it has.
	ackWithin = 5 * time.Second
	// smallBuffer is PubSubClient's, which silently drops what does not fit.
	smallBuffer = 256
	// maxAwaited is how many messages are followed at once in one direction; the rest are not checked.
	maxAwaited = 32
)

// deliveries follows messages of QoS 1 and 2 to their acknowledgement.
type deliveries struct {
	*Diagnoser
	flows states[[2]flow] // to the broker, and from it
}

type flow struct {
	awaited []awaited
	lastAck time.Duration
	largest int // of those acknowledged
}

type awaited struct {
	decode.Mark
	id        uint16
	qos       uint8
	overtaken bool // a later one was acknowledged
	end       uint32
	size      int
	had       time.Duration // when the receiver first spoke with the message in hand
}

func init() {
	register(func(d *Diagnoser) hooks {
		f := &deliveries{Diagnoser: d}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.MQTT: f.message}}
	})
}

func (d *deliveries) message(e *decode.Event, c *client) {
	p, flows := e.Packet, d.flows.of(c)
	out, in := &flows[0], &flows[1]
	if e.FromBroker {
		out, in = in, out
	}
	switch {
	case p.Type == mqtt.PUBLISH && p.QoS > 0 && len(out.awaited) < maxAwaited && out.find(p.ID) < 0:
		out.awaited = append(out.awaited, awaited{Mark: e.Mark(), id: p.ID, qos: p.QoS, end: e.End, size: len(e.Bytes)})
	case p.Type == mqtt.PUBACK || p.Type == mqtt.PUBREC:
		in.acknowledge(p.ID, e.Now.Time)
	}
	if len(in.awaited) > 0 {
		in.awaited = slices.DeleteFunc(in.awaited, func(a awaited) bool { return c.LastGap.Frame >= a.Frame })
		d.check(e, c, in)
	}
}

func (f *flow) find(id uint16) int {
	return slices.IndexFunc(f.awaited, func(a awaited) bool { return a.id == id })
}

func (f *flow) acknowledge(id uint16, now time.Duration) {
	f.lastAck = now
	i := f.find(id)
	if i < 0 {
		return
	}
	for j := range f.awaited[:i] {
		f.awaited[j].overtaken = f.awaited[j].overtaken || f.awaited[j].qos == f.awaited[i].qos
	}
	f.largest = max(f.largest, f.awaited[i].size)
	f.awaited = slices.Delete(f.awaited, i, i+1)
}

// check runs when the receiver of a flow has spoken.
func (d *deliveries) check(e *decode.Event, c *client, f *flow) {
	now := e.Now.Time
	for i := range f.awaited {
		// The packet's own ACK number dates it: on a lossy link it may have been queued long before.
		if a := &f.awaited[i]; a.had == 0 && int32(e.TCP.Ack-a.end) >= 0 {
			a.had = now
		}
	}
	// A receiver that still acknowledges in order is only behind.
	behind := now-f.lastAck < ackWithin || e.Packet.Type == mqtt.PUBLISH && (e.TCP.Filling || e.TCP.Early || e.TCP.Retransmission)
	f.awaited = slices.DeleteFunc(f.awaited, func(a awaited) bool {
		if a.had == 0 || now-a.had < ackWithin || behind && !a.overtaken {
			return false
		}
		d.report(e, c, a, f.largest)
		return true
	})
}

func (d *deliveries) report(e *decode.Event, c *client, a awaited, largest int) {
	if !e.FromBroker && a.size > smallBuffer && largest <= smallBuffer {
		message := fmt.Sprintf("%s received a PUBLISH of %d bytes and never acknowledged it, probably because it does not fit its buffer.", c.Name(), a.size)
		d.emit(probablyOversize.finding(c.Name(), message, a.Mark, e.Mark()))
		return
	}
	receiver, sender := c.Name(), "the broker"
	if e.FromBroker {
		receiver, sender = "The broker", c.Name()
	}
	message := fmt.Sprintf("%s received PUBLISH %d at QoS %d from %s, and had not acknowledged it %s later, though it sent other packets.",
		receiver, a.id, a.qos, sender, span(e.Now.Time-a.Time))
	d.emit(unacknowledged.finding(c.Name(), message, a.Mark, e.Mark()))
}
