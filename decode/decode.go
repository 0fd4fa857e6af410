// Package decode turns frames into one stream of typed events: TCP segments,
// MQTT packets and what they mean to the election. It states facts, and leaves
// judgement to packages measure and replay.
package decode

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net/netip"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/internal/link"
	"github.com/willshark/willshark/decode/mqtt"
)

// Config adjusts decoding. The zero value infers everything.
type Config struct {
	// Profile, if not nil, is used instead of inference.
	Profile *arbiter.Profile
	// Eager holds a live source back for at most a second to infer its
	// profile. Messages before the roles are known then carry no meaning.
	Eager bool
	// Patient holds a live source back until a node has left, for a caller
	// with nothing to show before that. Its first failover is then not missed.
	Patient bool
}

// Events decodes src to its end. If reading stops early, what is unfinished is
// flushed first and the error comes last; after a *capture.Damage or a
// cancelled context the events before it are good.
func Events(ctx context.Context, src capture.Source, config Config) iter.Seq2[*Event, error] {
	return func(yield func(*Event, error) bool) {
		ahead, err := scout(ctx, src, config)
		if err != nil {
			yield(nil, err)
			return
		}
		defer ahead.close()
		d := newDecoder(yield, ahead.brokers)
		if err = d.use(ahead.reading); err == nil {
			if !ahead.settled {
				d.learner = newLearner()
				d.learner.nextLook += 2 * ahead.packets
			}
			err = d.run(ahead.context(ctx), ahead)
		}
		if err = ahead.verdict(err); !d.stopped && !errors.Is(err, io.EOF) {
			yield(nil, err)
		}
	}
}

// stepBack is how far time may run backwards unremarked: frames from
// different queues of one card are often slightly out of order.
const stepBack = 10 * time.Millisecond

type decoder struct {
	yield   func(*Event, error) bool
	stopped bool
	e       Event
	packet  mqtt.Packet
	last    relayed

	links   link.Parser
	conns   table
	meaning meanings
	wills   wills
	tokens  tokens
	learner *learner // nil once the profile is settled
	reading *Reading

	said    map[Problem]bool
	packets int
}

func newDecoder(yield func(*Event, error) bool, brokers map[netip.AddrPort]bool) *decoder {
	return &decoder{yield: yield, conns: newTable(brokers), wills: newWills(), said: map[Problem]bool{}}
}

func (d *decoder) run(ctx context.Context, src capture.Source) error {
	for !d.stopped {
		if err := src.Next(ctx, &d.e.Frame); err != nil {
			d.finish()
			return err
		}
		d.frame()
	}
	return nil
}

// frame decodes d.e.Frame.
func (d *decoder) frame() {
	e := &d.e
	if e.Frame.Idle {
		e.Conn = nil
		d.learn()
		d.emit(Tick)
		return
	}
	before := e.Now
	e.Previous = before
	if e.Now = e.Mark(); before.Frame == 0 {
		e.Start = e.Frame.Time
	}
	packets := d.links.Parse(&e.Frame)
	for i := range packets {
		p := &packets[i]
		// Here and in the rest of the hot path, fields are set in place: a struct
		// literal is built on the stack and then copied, which stalls the processor.
		ip := &e.IP
		ip.Src, ip.Dst = netip.AddrPortFrom(p.Src, p.SrcPort), netip.AddrPortFrom(p.Dst, p.DstPort)
		ip.EtherType, ip.ID, ip.Protocol, ip.TTL, ip.Size = p.EtherType, p.IPID, p.Protocol, p.TTL, len(p.Payload)+p.Missing
		ip.HeaderAt, ip.TransportAt, ip.PayloadAt = p.NetworkAt, p.TransportAt, p.PayloadAt
		if p.Protocol == link.TCP {
			d.segment(p)
		} else {
			d.other(p)
		}
	}
	if e.Frame.Untimed {
		d.once(Clock, "frames are stored without times")
	} else if back := before.Time - e.Now.Time; back > stepBack {
		e.Conn = nil
		d.trouble(Clock, fmt.Sprintf("the clock steps back by %v", back))
	}
	if d.learner != nil {
		d.learn()
	}
}

func (d *decoder) other(p *link.Packet) {
	e := &d.e
	e.Conn, e.FromBroker, e.TCP = nil, false, TCP{}
	if p.Protocol == link.UDP {
		d.datagram(p.Payload, p.Missing)
	} else {
		d.emit(Other)
	}
	switch p.Fault {
	case link.UnknownLink:
		d.once(UnknownLink, fmt.Sprintf("link type %d is not decoded", e.Frame.Link))
	case link.Encrypted:
		d.once(EncryptedWiFi, "Wi-Fi frames are encrypted")
	case link.Fragments:
		d.once(Limit, fmt.Sprintf("more than %d fragmented datagrams are unfinished; the oldest are dropped", link.MaxDatagrams))
	case link.Mangled:
		if len(e.Frame.Data) < e.Frame.Length {
			d.once(Snapped, "the snap length cuts frames inside their headers")
		}
	}
}

func (d *decoder) emit(kind Kind) {
	d.e.Kind = kind
	if d.learner != nil {
		d.learner.observe(&d.e)
	}
	d.stopped = d.stopped || !d.yield(&d.e, nil)
}

func (d *decoder) trouble(cause Cause, detail string) {
	d.e.Problem = Problem{cause, detail}
	d.emit(Trouble)
	d.e.Problem = Problem{}
}

// once reports a problem of the whole capture at its first frame only.
func (d *decoder) once(cause Cause, detail string) {
	if p := (Problem{cause, detail}); !d.said[p] {
		d.said[p] = true
		conn := d.e.Conn
		d.e.Conn = nil
		d.trouble(cause, detail)
		d.e.Conn = conn
	}
}

// finish gives up the gaps that are still open. Connections are not
// forgotten: the end of a capture says nothing about them.
func (d *decoder) finish() {
	d.e.Frame = capture.Frame{Number: d.e.Now.Frame, Time: d.e.Now.Time}
	for _, c := range d.conns.inOrder() {
		d.flush(c)
	}
	if d.learner != nil && !d.learner.scouting {
		d.relearn()
	}
}
