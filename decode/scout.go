package decode

import (
	"bufio"
	"cmp"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/internal/infer"
)

const (
	// Scouting ends after this many MQTT packets and token messages, unless an election is half known.
	scoutPackets = 100_000
	maxSpool     = 1 << 30

	eagerPatience = time.Second
	patience      = 5 * time.Second
)

// rewinder is a source that may be able to start again.
type rewinder interface{ Rewind() bool }

// lookahead is a source that has been read far enough to infer its profile,
// and now delivers its frames from the first.
type lookahead struct {
	src     capture.Source
	reading *Reading
	settled bool
	packets int // those of MQTT that the reading rests on
	brokers map[netip.AddrPort]bool

	// A stream cannot start again, so its frames are kept in a file.
	spool   *os.File
	writer  *bufio.Writer
	encoder *gob.Encoder
	decoder *gob.Decoder
	spooled int
	unread  int
	bytes   int
	end     error // how the stream ended, if it did while scouting
	// stopAt is the frame at which scouting a file was interrupted.
	stopAt int
}

func scout(ctx context.Context, src capture.Source, config Config) (*lookahead, error) {
	l := &lookahead{src: src}
	if config.Profile != nil {
		l.reading, l.settled = &Reading{Profile: *config.Profile, Confirmed: true}, true
		return l, nil
	}
	if r, ok := src.(rewinder); !ok || !r.Rewind() {
		spool, err := os.CreateTemp("", "willshark-spool-")
		if err != nil {
			return nil, fmt.Errorf("keeping a stream's first frames (--profile avoids it): %w", err)
		}
		_ = os.Remove(spool.Name()) // so that a kill leaves nothing; Windows refuses, and close tries again
		l.spool, l.writer = spool, bufio.NewWriter(spool)
		l.encoder = gob.NewEncoder(l.writer)
	}
	// A wrong guess at which end is the broker spoils what was learnt, so that takes a second look.
	for range 2 {
		misjudged, err := l.explore(ctx, config)
		if err = cmp.Or(err, l.rewind()); err != nil {
			l.close()
			return nil, err
		}
		if !misjudged {
			break
		}
	}
	l.encoder = nil
	return l, nil
}

func (l *lookahead) explore(ctx context.Context, config Config) (misjudged bool, err error) {
	wait := vigil{Config: config, began: time.Now()}
	d := newDecoder(func(e *Event, _ error) bool { return wait.observe(e) }, l.brokers)
	d.learner = newLearner()
	d.learner.scouting = true
	for {
		if err = l.Next(l.context(ctx), &d.e.Frame); err != nil {
			break
		}
		d.frame()
		found := &d.learner.found
		if found.Confirmed || d.conns.misjudged && l.brokers == nil || d.packets+d.tokens.count >= scoutPackets && !found.Partial {
			break
		}
		if l.bytes > maxSpool {
			d.learner.doubts = append(d.learner.doubts, fmt.Sprintf("the roles were not settled within the limit of %d MiB", maxSpool>>20))
			break
		}
		if d.e.Frame.Idle && wait.over(found) {
			break
		}
	}
	_, damaged := errors.AsType[*capture.Damage](err)
	switch {
	case ctx.Err() != nil && l.spool == nil:
		l.stopAt, l.end = max(1, d.e.Now.Frame), ctx.Err()
	case err != nil && !damaged && !errors.Is(err, io.EOF) && ctx.Err() == nil:
		return false, err
	}
	d.finish()
	l.reading, l.brokers = d.learner.conclude(), d.conns.brokers
	l.settled, l.packets = l.reading.Confirmed || err != nil, d.packets
	return d.conns.misjudged, nil
}

// vigil decides how long a live source is held back for inference.
type vigil struct {
	Config
	began time.Time
	// cue is when there was first something to show: an MQTT packet, or a will if Patient.
	cue      time.Time
	declared bool // a CONNECT has carried a will
}

func (v *vigil) observe(e *Event) bool {
	if e.Kind == MQTT && v.cue.IsZero() {
		v.declared = v.declared || e.Conn.Will != nil
		if !v.Patient || e.Departure != nil {
			v.cue = time.Now()
		}
	}
	return true
}

func (v *vigil) over(found *infer.Result) bool {
	if v.Eager {
		return time.Since(v.began) > eagerPatience
	}
	// A will that nobody declared can only have been inferred from its delivery.
	if v.cue.IsZero() && !v.declared && len(found.Profile.Will) > 0 {
		v.cue = time.Now()
	}
	return !v.cue.IsZero() && time.Since(v.cue) > patience && !found.Partial
}

func (l *lookahead) rewind() error {
	if l.spool == nil {
		l.src.(rewinder).Rewind()
		return nil
	}
	l.unread = l.spooled
	l.decoder = gob.NewDecoder(bufio.NewReader(io.NewSectionReader(l.spool, 0, 1<<62)))
	return l.writer.Flush()
}

// context lets the frames read before an interruption still be analysed.
func (l *lookahead) context(ctx context.Context) context.Context {
	if l.stopAt > 0 {
		return context.WithoutCancel(ctx)
	}
	return ctx
}

// verdict keeps an interruption from passing for the end of the capture.
func (l *lookahead) verdict(err error) error { return cmp.Or(l.end, err) }

// Next implements capture.Source.
func (l *lookahead) Next(ctx context.Context, f *capture.Frame) error {
	switch {
	case l.unread > 0:
		l.unread--
		*f = capture.Frame{}
		return l.decoder.Decode(f)
	case l.end != nil && (l.stopAt == 0 || f.Number >= min(l.stopAt, 10*scoutPackets)):
		return l.end
	}
	err := l.src.Next(ctx, f)
	switch {
	case l.encoder == nil:
	case err != nil:
		l.end = err
	case !f.Idle:
		l.spooled++
		l.bytes += len(f.Data)
		return l.encoder.Encode(f)
	}
	return err
}

func (l *lookahead) close() {
	if l.spool != nil {
		_ = l.spool.Close()
		_ = os.Remove(l.spool.Name())
	}
}
