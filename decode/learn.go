package decode

import (
	"reflect"
	"time"

	"github.com/willshark/willshark/decode/internal/infer"
	"github.com/willshark/willshark/decode/mqtt"
)

const (
	firstLook = 10_000 // MQTT packets; each later look comes after at least twice as many
	idleLook  = 300 * time.Millisecond
)

// learner feeds inference, and decides when another look at its evidence is due.
type learner struct {
	evidence *infer.Evidence
	found    infer.Result
	doubts   []string
	scouting bool

	nextLook int
	lastLook time.Time
	effort   time.Duration
}

func newLearner() *learner { return &learner{evidence: infer.NewEvidence(), nextLook: firstLook} }

func (l *learner) observe(e *Event) {
	if e.Kind != MQTT {
		return
	}
	c, p := e.Conn, e.Packet
	who := infer.Client{ID: c.ID, ClientID: c.ClientID, Address: c.Client.Addr(), RTT: c.RTT}
	switch {
	case p.Type == mqtt.CONNECT:
		l.evidence.Connect(who, e.Frame.Time, p.Connect.Will)
	case p.Type != mqtt.PUBLISH:
	case e.FromBroker:
		l.evidence.Delivery(who, e.Frame.Time, p)
	default:
		l.evidence.Publish(who, e.Frame.Time, p)
	}
}

func (l *learner) conclude() *Reading {
	if l.evidence.Changed() {
		began := time.Now()
		l.found = l.evidence.Infer()
		l.lastLook, l.effort = time.Now(), time.Since(began)
	}
	return &Reading{Profile: l.found.Profile, Inferred: true, Confirmed: l.found.Confirmed, Doubts: append(l.found.Doubts, l.doubts...)}
}

// learn takes another look when one is due.
func (d *decoder) learn() {
	l := d.learner
	switch {
	case l == nil:
		return
	case d.packets >= l.nextLook:
		if l.nextLook = 2 * d.packets; !l.found.Partial {
			l.nextLook *= 2 // nothing speaks for an election so far
		}
	case !d.e.Frame.Idle || time.Since(l.lastLook) < idleLook+10*l.effort:
		return
	}
	if l.scouting {
		l.conclude()
	} else {
		d.relearn()
	}
}

// relearn adopts a reading that scouting ended too early to find.
func (d *decoder) relearn() {
	r := d.learner.conclude()
	if r.Confirmed {
		d.learner = nil
	}
	better := r.Confirmed || infer.Roles(r.Profile) > infer.Roles(d.reading.Profile)
	if better && !reflect.DeepEqual(r.Profile, d.reading.Profile) {
		r.From = d.e.Now.Frame + 1
		_ = d.use(r) // inference returns only profiles that compile
	}
}

func (d *decoder) use(r *Reading) (err error) {
	d.last.placed = false
	if d.meaning, err = newMeanings(r.Profile); err != nil {
		return err
	}
	for _, c := range d.conns.inOrder() {
		if c.Will != nil && c.Node == "" {
			d.nameByWill(c)
		}
	}
	d.reading, d.e.Reading, d.e.Conn = r, r, nil
	d.emit(Profiled)
	d.e.Reading = nil
	return nil
}
