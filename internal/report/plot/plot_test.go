package plot

import (
	"encoding/xml"
	"strings"
	"testing"
)

func TestTicks(t *testing.T) {
	for want, s := range map[string]Scale{
		"0 0.1 0.2 0.3":        Linear(0, 0.3, 0, 1, 3),
		"0 20 40":              Linear(-3, 54.3, 0, 1, 4),
		"7 7.5 8":              Linear(7, 7, 0, 1, 2),
		"0 50 100 150 200 250": FromZero(229, 0, 1, 8),
		"0.2 0.5 1 2 5 10 20":  Logarithmic(0.3, 11, 0, 1),
		"5 10":                 Logarithmic(5, 5, 0, 1),
	} {
		var labels []string
		for _, tick := range s.Ticks {
			labels = append(labels, Label(tick))
		}
		if got := strings.Join(labels, " "); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestPositionsAreTrue(t *testing.T) {
	linear, log := Linear(10, 20, 100, 0, 5), Logarithmic(1, 100, 0, 80)
	if linear.At(12.5) != 75 || linear.At(99) != 0 || log.At(10) != 40 || log.At(0) != 0 {
		t.Error(linear.At(12.5), linear.At(99), log.At(10), log.At(0))
	}
}

func TestAnyTextIsValidXML(t *testing.T) {
	var c Canvas
	c.Text(0, 0, "start", "", "</text>&\x00\xff\uffff]]>")
	var got string
	if err := xml.Unmarshal([]byte(c.String()), &got); err != nil || got != "</text>&\\x00\\xff\ufffd]]>" {
		t.Errorf("%q, %v", got, err)
	}
}
