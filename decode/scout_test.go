package decode

import (
	"testing"

	"github.com/willshark/willshark/decode/internal/infer"
	"github.com/willshark/willshark/decode/mqtt"
)

func TestHowLongALiveSourceIsHeld(t *testing.T) {
	conn := &Connection{Will: &mqtt.Will{}}
	packet, will := Event{Kind: MQTT, Conn: conn}, Event{Kind: MQTT, Conn: conn, Departure: &Departure{}}
	for _, c := range []struct {
		name     string
		config   Config
		event    Event
		partial  bool
		released bool
	}{
		{"before the fleet boots", Config{}, Event{Kind: Other}, false, false},
		{"after MQTT", Config{}, packet, false, true},
		{"with half an election", Config{}, packet, true, false},
		{"patient, before a will", Config{Patient: true}, packet, false, false},
		{"patient, after a will", Config{Patient: true}, will, false, true},
		{"eager", Config{Eager: true}, Event{Kind: Other}, true, true},
	} {
		v := vigil{Config: c.config}
		if v.observe(&c.event); !v.cue.IsZero() {
			v.cue = v.cue.Add(-2 * patience)
		}
		if got := v.over(&infer.Result{Partial: c.partial}); got != c.released {
			t.Errorf("%s: released is %v", c.name, got)
		}
	}
}
