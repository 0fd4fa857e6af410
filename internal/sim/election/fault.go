package election

import "time"

// Fault is something that befalls the fleet.
type Fault string

// The faults.
const (
	PowerCut      Fault = "power-cut"
	Reboot        Fault = "reboot"
	RebootNewID   Fault = "reboot-new-id"
	DoubleFailure Fault = "double-failure"
	Tie           Fault = "tie"
	CleanExit     Fault = "clean-exit"
	Outage        Fault = "outage"
	LateJoiner    Fault = "late-joiner"
	BrokerRestart Fault = "broker-restart"
	BrokerWipe    Fault = "broker-wipe"

	// restartAll is how a run of trials recovers from an election that has failed for good.
	restartAll Fault = "restart-all"
)

// Faults returns every fault that a Config may name.
func Faults() []Fault {
	return []Fault{PowerCut, Reboot, RebootNewID, DoubleFailure, Tie, CleanExit, Outage, LateJoiner, BrokerRestart, BrokerWipe}
}

// strike deals a fault to the first of the live nodes, which always leaves
// one alive. What comes back by itself does so after the given time.
func (w *world) strike(fault Fault, live []*node, lasts time.Duration) {
	victims := live[:min(1, len(live))]
	switch fault {
	case BrokerRestart, BrokerWipe:
		victims = nil
		w.broker.restart(lasts, fault == BrokerRestart)
	case LateJoiner:
		victims = []*node{w.join(w.Delay * 3 / 4)}
	case DoubleFailure:
		victims = live[:min(2, max(0, len(live)-1))]
	case PowerCut, Tie, CleanExit:
		victims = live[:min(1, max(0, len(live)-1))]
	}
	for _, n := range victims {
		switch fault {
		case PowerCut, Tie, DoubleFailure:
			n.switchOff()
		case RebootNewID:
			n.ids++
			fallthrough
		case Reboot:
			n.switchOff()
			n.switchOn(lasts)
		case CleanExit:
			n.leave()
		case Outage:
			n.link.downUntil = max(n.link.downUntil, w.now+lasts)
		}
	}
	w.log.strike(fault, victims...)
}

// level gives the nodes the same steady link, faster than any other, until undo.
func (w *world) level(nodes []*node) (undo func()) {
	var before []link
	for _, n := range nodes {
		before = append(before, n.link)
		n.link.delay, n.link.jitter = w.Delay/2, 0
	}
	return func() {
		for i, n := range nodes {
			n.link.delay, n.link.jitter = before[i].delay, before[i].jitter
		}
	}
}
