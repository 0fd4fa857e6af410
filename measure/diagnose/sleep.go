package diagnose

import (
	"fmt"
	"math"
	"math/cmplx"
	"time"

	"github.com/willshark/willshark/decode"
)

var modemSleep = define("probably-modem-sleep", Warning,
	"Turn Wi-Fi power saving off: WiFi.setSleepMode(WIFI_NONE_SLEEP) on an ESP8266, WiFi.setSleep(false) on an ESP32.")

const (
	// beacon is the interval at which nearly every access point wakes its sleeping stations.
	beacon = 102400 * time.Microsecond
	// Answers outside these bounds came from a radio that was awake, or were lost.
	slowAnswer, lostAnswer = 20 * time.Millisecond, 4 * beacon

	// Of this many answers at random times, fewer than one set in a million is inStep.
	answersNeeded     = 20
	inStep, outOfStep = 0.85, 0.6
)

// sleepers finds clients whose slow answers keep time with the beacon. A
// delayed ACK is as slow, but follows the data or a timer of another period.
type sleepers struct {
	*Diagnoser
	radios states[radio]
}

type radio struct {
	asked decode.Mark // the broker's first data since the client's last frame
	found bool

	count              int
	first              decode.Mark
	waited             time.Duration
	questions, answers complex128 // sums of their phases
}

func init() {
	register(func(d *Diagnoser) hooks {
		s := &sleepers{Diagnoser: d}
		return hooks{on: map[decode.Kind]func(*decode.Event, *client){decode.Segment: s.segment}}
	})
}

func phase(t time.Duration) complex128 {
	return cmplx.Rect(1, 2*math.Pi*float64(t%beacon)/float64(beacon))
}

func (s *sleepers) segment(e *decode.Event, c *client) {
	if !c.MQTT {
		return
	}
	r := s.radios.of(c)
	if e.FromBroker {
		if r.asked.Frame == 0 && e.IP.Size > 0 {
			r.asked = e.Now
		}
		return
	}
	asked := r.asked
	r.asked = decode.Mark{}
	wait := e.Now.Time - asked.Time
	if asked.Frame == 0 || r.found || wait < slowAnswer || wait > lostAnswer {
		return
	}
	if r.count++; r.count == 1 {
		r.first = asked
	}
	r.waited, r.questions, r.answers = r.waited+wait, r.questions+phase(asked.Time), r.answers+phase(e.Now.Time)
	if r.count < answersNeeded {
		return
	}
	found := cmplx.Abs(r.answers) > inStep*answersNeeded && cmplx.Abs(r.questions) < outOfStep*answersNeeded
	if found {
		message := fmt.Sprintf("The radio of %s probably sleeps: %d slow answers took %s on average, and came in step with the Wi-Fi beacon of %s.",
			c.Name(), answersNeeded, span(r.waited/answersNeeded), span(beacon))
		s.emit(modemSleep.finding(c.Name(), message, e.Now, r.first, asked))
	}
	*r = radio{found: found}
}
