package traffic

import (
	"hash/maphash"
	"maps"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
)

// Exchange is a kind of packet and what answers it.
type Exchange int

// The exchanges. In is a client's PUBLISH, Out the broker's.
const (
	Delivery Exchange = iota
	QoS1In
	QoS1Out
	QoS2In
	QoS2Out
	Connect
	Subscribe
	Ping
	exchanges
)

const (
	maxPending      = 32768
	maxPublications = 32768 // in each of two generations
	// A packet is not taken for the answer to one older than this.
	answerWindow = time.Minute
)

type request struct {
	conn int
	id   uint16
	kind Exchange
}

// exchangeOf returns the exchange that a packet opens or closes, or Delivery for none.
func exchangeOf(e *decode.Event) (kind Exchange, opens bool) {
	pick := func(out bool, in Exchange) Exchange {
		if out {
			return in + 1
		}
		return in
	}
	switch p := e.Packet; p.Type {
	case mqtt.PUBLISH:
		return [...]Exchange{Delivery, pick(e.FromBroker, QoS1In), pick(e.FromBroker, QoS2In)}[p.QoS], true
	case mqtt.PUBACK:
		return pick(!e.FromBroker, QoS1In), false
	case mqtt.PUBCOMP:
		return pick(!e.FromBroker, QoS2In), false
	case mqtt.CONNECT, mqtt.CONNACK:
		return Connect, p.Type == mqtt.CONNECT
	case mqtt.SUBSCRIBE, mqtt.SUBACK:
		return Subscribe, p.Type == mqtt.SUBSCRIBE
	case mqtt.PINGREQ, mqtt.PINGRESP:
		return Ping, p.Type == mqtt.PINGREQ
	}
	return Delivery, false
}

func (t *Traffic) timeReply(e *decode.Event) {
	kind, opens := exchangeOf(e)
	if kind == Delivery {
		return
	}
	key, now := request{e.Conn.ID, e.Packet.ID, kind}, e.Frame.Time
	asked, waiting := t.pending[key]
	switch {
	case !opens:
		// After a gap the answer may be to a later packet with the same id.
		if delete(t.pending, key); waiting && now >= asked.Time && now-asked.Time <= answerWindow && e.Conn.LastGap.Frame < asked.Frame {
			t.Times[kind].add(now-asked.Time, e.Frame.Number)
		}
	case waiting && e.Packet.Dup: // timed from the first attempt
	default:
		if len(t.pending) >= maxPending {
			maps.DeleteFunc(t.pending, func(_ request, m decode.Mark) bool { return now-m.Time > answerWindow })
			if len(t.pending) > maxPending/2 {
				t.Overflowed = true
				clear(t.pending)
			}
		}
		t.pending[key] = e.Mark()
	}
}

// publication is the last two times that one topic and payload were published.
type publication struct {
	at, before     time.Duration
	frame          int
	serial, former int
}

type publications struct {
	seed          maphash.Seed
	recent, older map[uint64]publication
	serial        int
}

func newPublications() publications {
	return publications{seed: maphash.MakeSeed(), recent: map[uint64]publication{}, older: map[uint64]publication{}}
}

func (ps *publications) find(hash uint64) publication {
	if p, ok := ps.recent[hash]; ok {
		return p
	}
	return ps.older[hash]
}

func (ps *publications) add(hash uint64, m decode.Mark) {
	last := ps.find(hash)
	if len(ps.recent) >= maxPublications {
		clear(ps.older)
		ps.recent, ps.older = ps.older, ps.recent
	}
	ps.serial++
	ps.recent[hash] = publication{m.Time, last.at, m.Frame, ps.serial, last.serial}
}

// timeDelivery pairs a delivery with its PUBLISH. Equal messages cannot be
// told apart, so it is timed only if just one of them can be meant.
func (t *Traffic) timeDelivery(s *session, e *decode.Event) {
	ps, now := &t.publications, e.Frame.Time
	hash := maphash.Bytes(ps.seed, e.Packet.Topic)*31 + maphash.Bytes(ps.seed, e.Packet.Payload)
	if e.Packet.Dup {
		return
	}
	if !e.FromBroker {
		if ps.add(hash, e.Mark()); e.Arbiter.Kind == arbiter.Probe {
			s.probeHash = hash
		}
		return
	}
	p := ps.find(hash)
	if e.Departure != nil || e.Packet.Retain && p.frame <= s.subscribed {
		return // a will, or a stored message: nobody has just published it
	}
	alone := p.former == 0 || now-p.before > answerWindow
	next := p.former <= s.delivered && s.delivered < p.serial
	fits := p.serial != 0 && p.frame >= e.Conn.First.Frame && now >= p.at && now-p.at <= answerWindow
	if s.delivered = max(s.delivered, p.serial); !fits || !alone && !next {
		t.Unpaired++
		return
	}
	t.Times[Delivery].add(now-p.at, e.Frame.Number)
	if e.Arbiter.Kind == arbiter.Probe && (hash == s.probeHash || e.Arbiter.Node == e.Conn.Node && e.Conn.Node != "") {
		s.Echo.add(1, now-p.at)
	}
}
