package elect

import (
	"time"

	"github.com/willshark/willshark/decode/arbiter"
)

const (
	probeEvery = time.Second // the paper's 1000 ms
	// The paper does not say over what the mean runs. Ours is over the last
	// window echoes, in whole microseconds.
	window = 8
)

// meter is rule 2: it times probes, and registers their mean.
type meter struct {
	period                  time.Duration
	nextProbe, nextRegister time.Duration

	serial uint32
	probes [window]probe // the latest, by serial
	rtts   [window]time.Duration
	echoes int
}

type probe struct {
	serial uint32 // 0 once echoed
	sent   time.Duration
}

// start puts registrations between probes, so that Nagle's algorithm holds neither behind the other.
func (m *meter) start(now time.Duration) {
	m.nextProbe, m.nextRegister, m.probes = now, now+probeEvery/2, [window]probe{}
}

func (m *meter) deadline() time.Duration { return min(m.nextProbe, m.nextRegister) }

func (m *meter) tick(now time.Duration, name string, out []Output) []Output {
	if now >= m.nextProbe {
		m.nextProbe = following(m.nextProbe, probeEvery, now)
		m.serial++
		m.probes[m.serial%window] = probe{m.serial, now}
		out = append(out, Output{Message: arbiter.Message{Kind: arbiter.Probe, Node: name}, Serial: m.serial, Rule: Measure})
	}
	if now >= m.nextRegister {
		if m.nextRegister = following(m.nextRegister, m.period, now); m.echoes > 0 {
			out = append(out, Output{Message: arbiter.Message{Kind: arbiter.Register, Node: name, RTT: m.mean()}, Rule: Measure})
		}
	}
	return out
}

// following returns the first beat after now. Beats that were missed are dropped.
func following(beat, period, now time.Duration) time.Duration {
	return beat + ((now-beat)/period+1)*period
}

func (m *meter) echo(now time.Duration, serial uint32) {
	if p := &m.probes[serial%window]; serial != 0 && p.serial == serial {
		p.serial, m.rtts[m.echoes%window] = 0, now-p.sent
		m.echoes++
	}
}

func (m *meter) mean() time.Duration {
	var sum time.Duration
	for _, rtt := range m.rtts {
		sum += rtt
	}
	return (sum / time.Duration(min(m.echoes, window))).Truncate(time.Microsecond)
}
