package broker

import (
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
)

const (
	// grace is how long a step waits for a delivery that came before it in the recording.
	grace = 500 * time.Millisecond
	// inFlight is how long before the end of a recorded connection a publication may have missed it.
	inFlight = time.Second
)

// delivery is a recorded one, and its live counterpart.
type delivery struct {
	message      *message
	retain       bool
	due, arrived time.Time
}

// slot names the deliveries that cannot be told apart.
type slot struct {
	s      *session
	key    uint64
	retain bool
}

// ledger matches live deliveries with recorded ones.
type ledger struct {
	expected  map[slot][]*step
	published map[uint64]decode.Mark // the latest of each message that the replay has caused
	pending   []*step                // due, and perhaps not here yet
	causes    int                    // wills and announcements among them
	listed    map[Difference]int     // by kind and excuse
}

func newLedger(sc *script) ledger {
	l := ledger{expected: map[slot][]*step{}, published: map[uint64]decode.Mark{}, listed: map[Difference]int{}}
	for _, st := range sc.steps {
		if d := st.delivery; d != nil {
			at := slot{st.s, d.message.key, d.retain}
			l.expected[at] = append(l.expected[at], st)
		}
	}
	return l
}

func (p *player) caused(m *message) {
	if m != nil {
		p.published[m.key] = m.at
	}
}

// provoked notes that the will of s may come now.
func (p *player) provoked(s *session) {
	if w := s.connect.Connect.Will; s.will != nil {
		p.caused(s.will)
	} else if w != nil {
		at := s.end
		if at.Frame == 0 {
			at.Time = p.Recording.end
		}
		p.published[p.key(w.Topic, w.Payload)] = at
	}
}

// pass makes a delivery due. If the replay is behind, that is not held against the broker.
func (p *player) pass(st *step) {
	d := st.delivery
	if d.due = p.due(st.at.Time); d.due.Before(time.Now()) {
		d.due = time.Now()
	}
	if d.arrived.IsZero() {
		if p.pending = append(p.pending, st); st.election {
			p.causes++
		}
	}
}

// settle waits for the pending deliveries that matter, each until it is overdue by patience.
func (p *player) settle(patience time.Duration, matters func(*step) bool) {
	for _, st := range p.pending {
		if d := st.delivery; d.arrived.IsZero() && matters(st) {
			p.wait(d.due.Add(patience), func() bool { return !d.arrived.IsZero() || !matters(st) || !st.s.closed.IsZero() })
		}
	}
	now := time.Now()
	p.pending = slices.DeleteFunc(p.pending, func(st *step) bool {
		over := !st.delivery.arrived.IsZero() || now.Sub(st.delivery.due) > patience
		if over && st.election {
			p.causes--
		}
		return over
	})
}

// compare takes a live delivery.
func (p *player) compare(a *arrival) {
	if p.origin.IsZero() {
		return // the recorded client got it before the stretch, or the replay is over
	}
	s, q := a.s, &a.packet
	cause, ours := p.published[a.key]
	at := slot{s, a.key, q.Retain}
	if queue := p.expected[at]; ours && len(queue) > 0 {
		// Of equal messages, one that is long overdue is lost: the rest must not all seem late.
		for len(queue) > 1 && queue[1].delivery.message.at.Frame <= cause.Frame && overdue(queue[0].delivery, a.at) && !overdue(queue[1].delivery, a.at) {
			queue = queue[1:]
		}
		d := queue[0].delivery
		if d.arrived, p.expected[at] = a.at, queue[1:]; d.message.arrived.IsZero() {
			d.message.arrived = a.at
		}
		return
	}
	extra := Difference{Kind: Extra, Node: s.name(), Topic: string(q.Topic), Payload: string(q.Payload), Frame: cause.Frame}
	switch {
	case q.Dup, !s.ended.IsZero():
		return
	case q.Retain:
		extra.Excuse = Retained
	case ours && s.hides(cause):
		return
	case s.stale:
		extra.Excuse = Resumed
	case !ours:
		extra.Excuse = Outside
	case s.conn.LastGap.Frame != 0:
		extra.Excuse = Gap
	}
	if p.list(extra); extra.Excuse == "" {
		p.result.Extra++
	} else {
		p.result.Excused[extra.Excuse]++
	}
}

func overdue(d *delivery, now time.Time) bool { return !d.due.IsZero() && now.Sub(d.due) > grace }

func (p *player) list(d Difference) {
	class := Difference{Kind: d.Kind, Excuse: d.Excuse}
	if p.listed[class]++; p.listed[class] <= maxListed {
		p.result.Differences = append(p.result.Differences, d)
	}
}

// balance counts the recorded deliveries. A replay that was cut short blames the broker for none that may yet have come.
func (p *player) balance(complete bool) {
	now, r := time.Now(), &p.result
	for _, st := range p.script.steps {
		d := st.delivery
		if d == nil || d.arrived.IsZero() && !complete && !overdue(d, now) {
			continue
		}
		m := d.message.packet
		found := Difference{Kind: Missing, Node: st.s.name(), Topic: shown(m.Topic), Payload: shown(m.Payload), Frame: st.at.Frame}
		if r.Expected++; d.arrived.IsZero() {
			r.Missing++
			p.list(found)
			continue
		}
		if r.Delivered++; !d.due.IsZero() && d.arrived.Sub(d.due) > p.config.Late {
			r.Late++
			found.Kind, found.By = Late, d.arrived.Sub(d.due)
			p.list(found)
		}
	}
}
