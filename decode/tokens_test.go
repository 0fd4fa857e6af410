package decode_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/craft"
	"github.com/willshark/willshark/internal/scene"
)

func TestTokenMessagesCountOnce(t *testing.T) {
	s := scene.New()
	udp := func(port uint16, b []byte) {
		s.Add(craft.Datagram(netip.MustParseAddrPort("10.1.0.1:5000"), netip.AddrPortFrom(netip.MustParseAddr("10.1.0.2"), port), 1, b))
	}
	note := func(serial uint32) []byte { return (&token.Message{Type: token.Enter, Serial: serial}).Append(nil) }
	udp(9, []byte("TK is how this text starts"))
	udp(9, note(1))
	udp(9, note(1))
	udp(9, []byte("TK on a port that has carried tokens"))
	udp(token.Port, note(2)[:20])
	udp(token.Port, note(2)[:20])
	s.Join(scene.Options{ID: "b", Filters: []string{"token/#"}})
	s.Join(scene.Options{ID: "a"}).Publish("token/65535", string(note(3)))
	var got []string
	for e, err := range decode.Events(t.Context(), s.Source(), decode.Config{}) {
		switch {
		case err != nil:
			t.Fatal(err)
		case e.Token != nil:
			got = append(got, fmt.Sprint(e.Token.Serial, e.Repeat))
		case e.Kind == decode.Trouble:
			got = append(got, fmt.Sprint("malformed at ", e.Frame.Number))
		}
	}
	if want := "1 false, 1 true, malformed at 4, malformed at 5, 3 false, 3 true"; strings.Join(got, ", ") != want {
		t.Errorf("%q, want %q", got, want)
	}
}

func TestCapturesOnDifferentClocksAreReported(t *testing.T) {
	for _, c := range []struct {
		apart []time.Duration // each hop's second copy, in turn
		want  string
	}{
		{[]time.Duration{20 * time.Millisecond}, "20ms apart"},
		{[]time.Duration{time.Hour}, "1h0m0s apart"},
		{[]time.Duration{time.Millisecond}, ""},
		{[]time.Duration{20 * time.Millisecond, time.Millisecond}, ""},
	} {
		ring := scene.NewRing()
		for range 4 {
			ring.Phase(0, 1, 2)
		}
		s := scene.New()
		for i, f := range ring.Frames {
			s.Add(f.Data)
			s.Wait(c.apart[i%len(c.apart)])
			s.Add(f.Data)
			s.Frames[s.Last()-1].Interface = 1
		}
		var got []string
		for e, err := range decode.Events(t.Context(), s.Source(), decode.Config{}) {
			if err != nil {
				t.Fatal(err)
			}
			if e.Kind == decode.Trouble {
				got = append(got, e.Problem.Detail)
			}
		}
		if len(got) != min(1, len(c.want)) || !strings.Contains(fmt.Sprint(got), c.want) {
			t.Errorf("%v: %q, want %q", c.apart, got, c.want)
		}
	}
}
