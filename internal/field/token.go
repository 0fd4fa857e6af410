package field

import (
	"fmt"
	"strconv"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

var (
	tk = newProtocol(80, "token", "Token mutual exclusion", func(e *decode.Event) bool { return e.Token != nil })

	tkVersion   = tk.field("token.version", Number, "Version")
	tkType      = tk.field("token.type", Number, "Type", named(tokenType))
	tkSender    = tk.field("token.sender", Number, "Sender of this hop")
	tkReceiver  = tk.field("token.receiver", Number, "Receiver of this hop", listed(map[int64]string{int64(token.Everyone): "everyone"}))
	tkPhase     = tk.field("token.phase", Number, "Phase")
	tkOrigin    = tk.field("token.origin", Number, "Node that asks to join")
	tkSerial    = tk.field("token.serial", Number, "Serial")
	tkHop       = tk.field("token.hop", Number, "Hop count")
	tkRing      = idList("token.ring", "Ring", "Member")
	tkVisit     = idList("token.visit", "Visit list", "Visited")
	tkRoute     = idList("token.route", "Route", "Routed through")
	tkStampsLen = tk.field("token.stamps_len", Number, "Stamps")
	tkStampNode = tk.field("token.stamp.node", Number, "Stamped by", nested, list)
	tkStampHop  = tk.field("token.stamp.hop", Number, "At hop", nested, list)
	tkClock     = tk.field("token.clock", Seconds, "Sender's clock")
	tkHead      = tk.field("token.head", Number, "Member whose turn is next")
	tkCopy      = tk.field("token.copy", Label, "Seen before: retried, overheard or relayed")
)

// summaryIDs is how many ids of a ring a summary shows.
const summaryIDs = 16

func init() { tk.Message, tk.dissect, tk.summary = true, dissectToken, summariseToken }

func tokenType(n int64) string {
	if n < int64(token.Token) || n > int64(token.Leave) {
		return ""
	}
	return token.Type(n).String()
}

func idList(name, title, item string) prefixed {
	return prefixed{length: tk.field(name+"_len", Number, title+" length"), value: tk.field(name, Number, item, nested, list)}
}

// dissectToken follows the wire format of docs/token-protocol.md.
func dissectToken(d *Dissector, e *decode.Event) {
	t, at := e.Token, 0
	if e.Kind == decode.MQTT {
		at = len(e.Bytes) - len(e.Packet.Payload)
	}
	next := func(f *Field, size int) {
		d.read(f, at, size)
		at += size
	}
	items := func(length *Field, count int, fields ...*Field) {
		next(length, 2)
		for range count {
			for _, f := range fields {
				next(f, 2)
			}
		}
	}
	d.layer(tk, at, len(e.Bytes)-at)
	at += len("TK")
	next(tkVersion, 1)
	next(tkType, 1)
	next(tkSender, 2)
	if next(tkReceiver, 2); t.Type == token.Join {
		next(tkOrigin, 2)
	} else {
		next(tkPhase, 2)
	}
	next(tkSerial, 4)
	switch t.Type {
	case token.Token:
		next(tkHop, 2)
		items(tkRing.length, len(t.Ring), tkRing.value)
		items(tkVisit.length, len(t.Visit), tkVisit.value)
		items(tkRoute.length, len(t.Route), tkRoute.value)
		if items(tkStampsLen, len(t.Stamps), tkStampNode, tkStampHop); d.wants(tkHead) {
			if head, found := t.Head(); found {
				d.derived(tkHead, int64(head))
			}
		}
	case token.Join:
		next(tkHop, 2)
		items(tkStampsLen, len(t.Stamps), tkStampNode, tkStampHop)
	default:
		next(tkClock, 8)
	}
	d.label(tkCopy, e.Repeat)
}

func summariseToken(b []byte, e *decode.Event) []byte {
	switch t := e.Token; t.Type {
	case token.Token:
		b = fmt.Appendf(b, "TOKEN %d > %d, phase %d, serial %d, hop %d, ring", t.Sender, t.Receiver, t.Phase, t.Serial, t.Hop)
		for _, id := range t.Ring[:min(len(t.Ring), summaryIDs)] {
			b = strconv.AppendUint(append(b, ' '), uint64(id), 10)
		}
		if len(t.Ring) > summaryIDs {
			b = fmt.Appendf(b, " and %d more", len(t.Ring)-summaryIDs)
		}
		if head, found := t.Head(); found {
			b = fmt.Appendf(b, ", next %d", head)
		} else {
			b = append(b, ", all visited"...)
		}
	case token.Join:
		b = fmt.Appendf(b, "JOIN %d > %d, for node %d, request %d, hop %d", t.Sender, t.Receiver, t.Origin, t.Serial, t.Hop)
	default:
		b = fmt.Appendf(b, "%v by %d, phase %d, entry %d", t.Type, t.Sender, t.Phase, t.Serial)
	}
	if e.Repeat {
		b = append(b, " [copy]"...)
	}
	return b
}
