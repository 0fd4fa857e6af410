package measure

import "time"

// A hold shorter than this cannot be told from the broker's own work.
const shortestHold = time.Millisecond

// willHeld returns how long Nagle kept the will from r after the broker had it.
func (a *attempt) willHeld(r *row) time.Duration {
	had := a.Will.Time
	// Nagle may have held every copy. The end of the dead connection then shows when the will fired.
	if a.Conn != nil {
		if end := a.Conn.Ended(); end.Time < had && had-end.Time < settle {
			had = end.Time
		}
	}
	if held := r.will.Time - had; len(r.frames) > 0 && r.frames[0].TCP.Released && held >= shortestHold {
		return held
	}
	return 0
}

// waits divides a row's latency along the announcement's path: the will to
// the announcer, its claim to the broker, and the claim on to this node.
func (a *attempt) waits(r *row, answer delivery) []Wait {
	from, to := r.will.Time, answer.Time
	var waits []Wait
	until := func(cause Cause, end time.Duration, frame int) {
		if end = min(end, to); end > from {
			waits, from = append(waits, Wait{cause, from, end, frame}), end
		}
	}
	winner := a.claims[answer.node]
	if winner == nil {
		until(Announcer, to, answer.Frame)
		return waits
	}
	if a.willHeld(winner) > 0 {
		until(BrokerNagle, winner.will.Time, winner.will.Frame)
	}
	for _, w := range winner.held {
		until(Announcer, w.From, w.Frame)
		until(w.Cause, w.To, w.Frame)
	}
	until(Announcer, winner.claim.Time, winner.claim.Frame)
	last := Broker
	for _, f := range r.frames {
		switch {
		case f.FromBroker && f.TCP.Retransmission && f.Frame < answer.Frame:
			until(Retransmission, f.Time, f.Frame)
		case f.Frame == answer.Frame && f.TCP.Released && f.Time-winner.claim.Time >= shortestHold:
			last = BrokerNagle
		}
	}
	until(last, to, answer.Frame)
	return waits
}

// beforeClaim finds what held up an announcer between its will and its claim.
func (r *row) beforeClaim() (waits []Wait) {
	var unacked, acked, early *Frame // the node's data, the broker's ACK of it, and data beyond a hole
	hasWill := false
	for i := range r.frames {
		f := &r.frames[i]
		hasWill = hasWill || !f.FromBroker && int32(f.TCP.Ack-r.will.end) >= 0
		if f.Frame > r.claim.Frame {
			break
		}
		switch {
		case f.FromBroker:
			// Only the will, or what precedes it, keeps the node from reading the will.
			if f.TCP.Retransmission && int32(f.TCP.Seq-r.will.end) < 0 && !hasWill {
				waits = append(waits, Wait{Retransmission, r.will.Time, f.Time, f.Frame})
			}
			if unacked != nil && acked == nil && int32(f.TCP.Ack-unacked.TCP.Seq) >= int32(unacked.Size) {
				acked = f
			}
		case f.TCP.Early && early == nil:
			early = f
		case f.TCP.Filling && early != nil:
			waits = append(waits, Wait{Retransmission, early.Time, f.Time, f.Frame})
		case f.Frame == r.claimFrame:
			// The claim came one round trip after the ACK that would have released it.
			if acked != nil && acked.Time-unacked.Time >= shortestHold && f.Time-acked.Time < 2*r.conn.RTT+5*time.Millisecond {
				waits = append(waits, Wait{NodeNagle, unacked.Time, acked.Time, acked.Frame})
			}
		case f.Size > 0:
			unacked, acked = f, nil
		}
	}
	return waits
}
