package decode_test

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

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
