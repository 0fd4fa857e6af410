package decode

import (
	"bytes"
	"hash/maphash"
	"time"

	"github.com/willshark/willshark/decode/token"
)

const (
	// Equal bytes within these times are one message: retried, overheard or
	// relayed. A restarted node repeats its first JOIN, so that time is short.
	sameMessage = time.Minute
	sameJoin    = 2 * time.Second
	maxRecent   = 1 << 16 // in each of two generations
)

// tokens finds token messages, and tells the first copy of each from the others.
type tokens struct {
	message       token.Message
	seed          maphash.Seed
	recent, older map[uint64]sighting
	count         int
	port          uint16 // the last that carried a good message
	skew          skew
	skewed        string // a problem to report after the current event
}

// token reads b as a token message if it is meant as one. On the protocol's
// own port or topic the magic says so; elsewhere, version and type must fit too.
func (d *decoder) token(b []byte, expected bool) error {
	t, e := &d.tokens, &d.e
	if hasMagic, known := token.Marked(b); !known && (!hasMagic || !expected) {
		return nil
	}
	now := sighting{e.Frame.Time, e.Frame.Interface}
	if err := t.message.Parse(b); err != nil {
		_, e.Repeat = t.repeats(b, now, sameJoin)
		return err
	}
	t.count++
	window := sameMessage
	if t.message.Type == token.Join {
		window = sameJoin
	}
	first, repeat := t.repeats(b, now, window)
	// Through a broker, a copy may wait for any length of time.
	if e.Token, e.Bytes, e.Repeat = &t.message, b, repeat; t.message.Type == token.Token && e.Conn == nil {
		t.skewed = t.skew.compare(first, now)
	}
	return nil
}

// repeats returns the earlier sighting of b, or else now, and whether that one is the same message.
func (t *tokens) repeats(b []byte, now sighting, window time.Duration) (sighting, bool) {
	if t.recent == nil {
		t.seed, t.recent, t.older = maphash.MakeSeed(), map[uint64]sighting{}, map[uint64]sighting{}
	}
	hash := maphash.Bytes(t.seed, b)
	first, seen := t.recent[hash]
	if !seen {
		first, seen = t.older[hash]
	}
	if !seen {
		first = now
	} else if (now.time - first.time).Abs() < window {
		return first, true
	}
	if len(t.recent) == maxRecent {
		clear(t.older)
		t.recent, t.older = t.older, t.recent
	}
	t.recent[hash] = now
	return first, false
}

// datagram emits the event of a UDP datagram.
func (d *decoder) datagram(b []byte, missing int) {
	port := d.e.IP.Dst.Port()
	if _, known := token.Marked(b); known && missing > 0 {
		d.emit(Other)
		d.once(Snapped, "the snap length cuts token messages")
		return
	}
	err := d.token(b, port == token.Port || port == d.tokens.port)
	if d.e.Token != nil {
		d.tokens.port = port
	}
	d.emit(Other)
	d.e.Bytes = nil
	d.endToken(err)
}

// tokenPayload looks at the PUBLISH that is about to be emitted.
func (d *decoder) tokenPayload() error {
	p, whole := d.e.Packet, d.e.Bytes
	err := d.token(p.Payload, bytes.HasPrefix(p.Topic, []byte("token/")))
	d.e.Bytes = whole
	return err
}

// endToken follows the event that d.token was called for.
func (d *decoder) endToken(err error) {
	e := &d.e
	repeat, conn := e.Repeat, e.Conn
	if e.Token, e.Repeat = nil, false; err != nil && !repeat {
		e.Conn = nil // the stream that carried it is sound
		d.trouble(Malformed, "a token message is malformed: "+err.Error())
		e.Conn = conn
	}
	if t := &d.tokens; t.skewed != "" {
		d.trouble(Clock, t.skewed)
		t.skewed = ""
	}
}
