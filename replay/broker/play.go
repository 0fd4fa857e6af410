package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
)

// player performs a script. One goroutine writes every packet, so the recorded order holds across connections.
type player struct {
	*Recording
	*script
	ctx    context.Context
	err    error
	result Result

	arrivals chan arrival
	done     chan struct{}
	readers  sync.WaitGroup
	timer    *time.Timer
	tended   time.Time
	buffer   []byte

	open     map[*session]bool
	blocking int       // answers that must come before the next step
	origin   time.Time // when script.start is played; only a late will moves it
	behind   []time.Duration
	ledger
}

// tendEvery is how often keepalives and unanswered packets are looked at.
const tendEvery = 50 * time.Millisecond

// Play plays the recording, once. After an error, which is ctx's if that ended
// it, the clients have left and the result covers what was played.
func (r *Recording) Play(ctx context.Context) (Result, error) {
	if r.played {
		return Result{}, errors.New("a recording plays only once")
	}
	if r.played = true; r.err != nil {
		return Result{}, r.err
	}
	sc, err := r.plan()
	if err != nil {
		return Result{Notes: r.notes.texts()}, err
	}
	p := &player{
		Recording: r, script: sc, ctx: ctx, ledger: newLedger(sc), timer: time.NewTimer(0),
		arrivals: make(chan arrival, 1024), done: make(chan struct{}), open: map[*session]bool{},
	}
	p.result.Excused = map[Excuse]int{}
	if r.config.Starting != nil {
		r.config.Starting(len(sc.sessions), p.scaled(sc.end))
	}
	began := time.Now()
	p.perform()
	err = p.err
	p.balance(err == nil)
	p.leaveAll()
	p.result.Elapsed, p.result.Unplayed, p.result.Notes = time.Since(began), r.unplayed, r.notes.texts()
	if slices.Sort(p.behind); len(p.behind) > 0 {
		n := len(p.behind)
		p.result.TimingMedian, p.result.TimingP99, p.result.TimingMax = p.behind[n/2], p.behind[n*99/100], p.behind[n-1]
	}
	return p.result, err
}

func (p *player) perform() {
	for _, st := range p.setup {
		p.do(st)
	}
	p.roundTrip()
	p.origin = time.Now()
	for _, st := range p.script.steps {
		if st.act != expect {
			p.sleep(p.due(st.at.Time))
		}
		p.do(st)
	}
	p.sleep(p.due(p.script.end))
	p.settle(p.config.Timeout/5, func(*step) bool { return true })
	p.roundTrip()
}

func (p *player) scaled(t time.Duration) time.Duration {
	const century = 100 * 365 * 24 * time.Hour // a clock that was set mid-capture must not overflow
	return time.Duration(min(float64(max(t-p.start, 0))/p.config.Speed, float64(century)))
}

func (p *player) due(t time.Duration) time.Time { return p.origin.Add(p.scaled(t)) }

func (p *player) fail(err error) { p.err = cmp.Or(p.err, err) }

// wait serves the connections until ready holds or the deadline passes. A zero deadline leaves that to tend.
func (p *player) wait(deadline time.Time, ready func() bool) {
	for p.fail(p.ctx.Err()); p.err == nil; {
		// A replay that is behind must still read, or the broker drops what it cannot deliver.
		for range len(p.arrivals) {
			a := <-p.arrivals
			p.handle(&a)
		}
		if now := time.Now(); now.Sub(p.tended) >= tendEvery {
			p.tended = now
			p.tend(now)
		}
		nap := tendEvery
		if !deadline.IsZero() {
			nap = min(nap, time.Until(deadline))
		}
		if nap <= 0 || p.err != nil || ready() {
			return
		}
		p.timer.Reset(nap)
		select {
		case a := <-p.arrivals:
			p.handle(&a)
		case <-p.timer.C:
		case <-p.ctx.Done():
			p.fail(p.ctx.Err())
		}
	}
}

func (p *player) sleep(until time.Time) { p.wait(until, func() bool { return false }) }

func (p *player) await(ready func() bool) { p.wait(time.Time{}, ready) }

// roundTrip returns once the broker has dealt with all that was sent, and shown that it is still there.
func (p *player) roundTrip() {
	p.await(func() bool { return p.blocking == 0 })
	for s := range p.open {
		if p.err == nil && s.ended.IsZero() {
			p.write(s, &mqtt.Packet{Type: mqtt.PINGREQ})
		}
	}
	for s := range p.open {
		p.await(func() bool { return !s.owed() || !s.ended.IsZero() })
	}
}

// do performs a step, once what came before it in the recording has happened.
func (p *player) do(st *step) {
	s := st.s
	switch {
	case p.err != nil:
		return
	case st.act == expect:
		p.pass(st)
		return
	case st.act == awaitWill:
		p.awaitWill(st)
		return
	}
	if p.prepare(st); p.err != nil {
		return
	}
	switch st.act {
	case connect:
		p.dial(st)
	case send:
		p.caused(st.message)
		p.emit(st, st.packet)
	default:
		p.finish(st)
	}
	if st.act > send && s.ending != 0 {
		p.provoked(s)
	}
}

// prepare waits for what a step depends on. These waits are short and leave the schedule as it is.
func (p *player) prepare(st *step) {
	s, q := st.s, st.packet
	if st.act != connect {
		p.await(func() bool { return s.accepted })
	}
	switch {
	case st.act == send && q.Type == mqtt.PINGREQ:
	case st.act == send && q.Type == mqtt.PUBLISH:
		p.await(func() bool { return p.blocking == 0 && (q.QoS == 0 || len(s.inFlight) < s.window && !s.inFlight[q.ID]) })
		if p.causes > 0 {
			p.settle(grace, func(cause *step) bool { return cause.election && (cause.s == s || st.election) })
		}
	case st.act == send:
		p.settle(grace, unrouted)
	default:
		p.await(func() bool { return p.blocking == 0 && (st.act == connect || len(s.inFlight) == 0) })
		p.settle(grace, func(d *step) bool { return d.s == s || d.s == s.previous || unrouted(d) })
	}
}

// unrouted reports whether no client has the message yet, so that the broker may not have dealt with it.
func unrouted(d *step) bool { return d.delivery.retain || d.delivery.message.arrived.IsZero() }

// emit writes a recorded packet, and times it.
func (p *player) emit(st *step, q *mqtt.Packet) {
	if p.write(st.s, q); !p.origin.IsZero() {
		p.result.Packets++
		p.behind = append(p.behind, st.s.wrote.Sub(p.due(st.at.Time)))
	}
}

func (p *player) dial(st *step) {
	s := st.s
	if len(p.open) >= 2*maxConnections {
		p.fail(fmt.Errorf("the broker at %s keeps more than %d silent connections open", p.Address(), maxConnections))
		return
	}
	ctx, cancel := context.WithTimeout(p.ctx, p.config.Timeout)
	defer cancel()
	conn, socket, err := p.endpoint.dial(ctx)
	if err != nil {
		p.fail(cmp.Or(p.ctx.Err(), fmt.Errorf("cannot connect to the broker at %s: %w", p.Address(), err)))
		return
	}
	s.link = &link{stream: conn, socket: socket, window: usualWindow, keepAlive: time.Duration(s.connect.Connect.KeepAlive) * time.Second}
	p.open[s] = true
	p.readers.Go(func() { p.listen(s, conn) })
	p.emit(st, p.endpoint.login(s.connect))
}

// finish ends a session in the recorded way.
func (p *player) finish(st *step) {
	s := st.s
	s.ended = time.Now()
	switch st.act {
	case fallSilent:
		if p.config.Speed < 1 { // the broker must count the silence from here
			p.ping(s)
		}
	case leave:
		p.emit(st, cmp.Or(s.disconnect, &mqtt.Packet{Type: mqtt.DISCONNECT}))
		p.hangUp(s)
	case hangUp:
		p.hangUp(s)
	case reset:
		_ = s.socket.SetLinger(0) // it fails only on a closed socket
		p.close(s)
	}
}

// awaitWill holds the whole schedule until the live broker has published a
// will, so that all that followed it in the recording follows it by as much.
func (p *player) awaitWill(st *step) {
	s, m := st.s, st.s.will
	w := Will{Node: s.name(), After: "close"}
	act, acted, deadline := s.end, s.ended, s.ended.Add(p.config.Timeout)
	switch s.ending {
	case fallSilent:
		w.After, act, acted, deadline = "silence", s.spoke, s.wrote, deadline.Add(timeout(s.keepAlive))
		if s.end.Frame != 0 && s.end == s.conn.Replaced {
			w.After = "takeover"
		}
	case reset:
		w.After = "reset"
	}
	if will := s.connect.Connect.Will; will != nil {
		delay, _ := will.Properties.Find(mqtt.WillDelay)
		deadline = deadline.Add(time.Duration(delay.Number) * time.Second)
	}
	// With no client to receive it, the end of the connection is the only sign of a will.
	came := &s.closed
	if m != nil {
		if w.Frame, w.Recorded = m.at.Frame, m.at.Time-act.Time; m.awaited {
			came = &m.arrived
		}
	}
	ready := func() bool { return !came.IsZero() }
	if !ready() {
		if p.wait(time.Now().Add(min(time.Second, p.config.Timeout)), ready); !ready() && p.err == nil && p.config.Waiting != nil {
			p.config.Waiting(w.Node, max(time.Until(deadline), 0))
		}
		p.wait(deadline, ready)
		held := max(time.Since(p.due(st.at.Time)), 0)
		p.origin, p.result.Held = p.origin.Add(held), p.result.Held+held
	}
	if w.Came = ready(); w.Came {
		w.Live = came.Sub(acted)
	}
	if w.Came || p.err == nil {
		p.result.Wills = append(p.result.Wills, w)
	}
}

// leaveAll says DISCONNECT on every connection, silent ones too, so that no will outlives the replay.
func (p *player) leaveAll() {
	p.ctx, p.err, p.origin, p.config.Timeout = context.Background(), nil, time.Time{}, farewell/10
	for s := range p.open {
		s.ended = time.Now()
		p.write(s, &mqtt.Packet{Type: mqtt.DISCONNECT})
		p.hangUp(s)
	}
	p.wait(time.Now().Add(farewell), func() bool { return len(p.open) == 0 })
	for s := range p.open {
		p.close(s)
	}
	close(p.done)
	p.readers.Wait()
}
