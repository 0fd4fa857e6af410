package traffic

import (
	"cmp"
	"maps"
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
)

// TokenVolume is the token messages of one type that one node sent. Copies add no bytes.
type TokenVolume struct {
	TokenSender
	Messages, Bytes, Copies int
}

// TokenSender is a node and a type. Their few bits bound the table.
type TokenSender struct {
	Node token.ID
	Type token.Type
}

func (t *Traffic) token(e *decode.Event) {
	key := TokenSender{e.Token.Sender, e.Token.Type}
	v := t.tokens[key]
	switch v.TokenSender = key; {
	case e.Repeat:
		v.Copies++
	case e.Kind == decode.MQTT:
		v.Messages, v.Bytes = v.Messages+1, v.Bytes+len(e.Packet.Payload)
	default:
		v.Messages, v.Bytes = v.Messages+1, v.Bytes+len(e.Bytes)
	}
	t.tokens[key] = v
}

// Tokens returns the token traffic by node and type.
func (t *Traffic) Tokens() []TokenVolume {
	return slices.SortedFunc(maps.Values(t.tokens), func(a, b TokenVolume) int {
		return cmp.Or(cmp.Compare(a.Node, b.Node), cmp.Compare(a.Type, b.Type))
	})
}
