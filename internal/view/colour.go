package view

import (
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/field"
)

// Styles, from the terminal's own palette so that they suit light and dark.
const (
	Red     = "\x1b[31m"
	Green   = "\x1b[32m"
	Yellow  = "\x1b[33m"
	Magenta = "\x1b[35m"
	Cyan    = "\x1b[36m"
	Faint   = "\x1b[2m"
)

// Legend explains ColourOf.
var Legend = []struct{ Colour, Meaning string }{
	{Red, "a will"},
	{Green, "an announcement, or a token's ENTER"},
	{Cyan, "a registration, or a token's LEAVE"},
	{Magenta, "CONNECT, DISCONNECT, online, or a token's JOIN"},
	{Yellow, "a problem, a retransmission or a reset"},
	{Faint, "a ping, a bare frame or a copy"},
}

// ColourOf returns the escape sequence for e's kind, or "".
func ColourOf(e *decode.Event) string {
	var packet mqtt.Type
	var note token.Type
	if e.Kind == decode.MQTT {
		packet = e.Packet.Type
	}
	if e.Token != nil {
		note = e.Token.Type
	}
	switch kind := e.Arbiter.Kind; {
	case e.Kind == decode.Trouble, e.Kind == decode.Segment && (e.TCP.Retransmission || e.TCP.Flags&decode.RST != 0):
		return Yellow
	case !field.IsMessage(e), e.Repeat, packet == mqtt.PINGREQ, packet == mqtt.PINGRESP:
		return Faint
	case kind == arbiter.Will, e.Departure != nil:
		return Red
	case kind == arbiter.Announce, note == token.Enter:
		return Green
	case kind == arbiter.Register, note == token.Leave:
		return Cyan
	case kind == arbiter.Online, note == token.Join, packet == mqtt.CONNECT, packet == mqtt.DISCONNECT:
		return Magenta
	}
	return ""
}
