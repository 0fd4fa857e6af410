package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/report"
)

// source is a capture.Source that must be closed.
type source interface {
	capture.Source
	io.Closer
}

// run is one capture, or several merged, ready to be read once.
type run struct {
	name   string // set with --each
	open   func() (source, error)
	wrap   func(capture.Source) capture.Source // if set, it stands between the source and the decoder
	config decode.Config
	quiet  bool
	labs   []*labdir.Run // the lab folders among its captures

	src    source
	file   *watched // src, unless it is live
	events events   // set once it is open

	survey
	live    bool          // frames come as they happen
	tick    time.Duration // the last, if no frame has come since
	delayed bool
	failure error // what ended a live capture; it is told after the results
}

type events = iter.Seq2[*decode.Event, error]

// prepare opens the run, unless that is done.
func (r *run) prepare(ctx context.Context) (err error) {
	if r.events != nil {
		return nil
	}
	if r.src, err = r.open(); err != nil {
		return err
	}
	var frames capture.Source = r.src
	if r.file = watch(r.src); r.file != nil {
		frames = r.file
	}
	if r.live = r.file == nil; r.wrap != nil {
		frames = r.wrap(frames)
	}
	r.events = decode.Events(ctx, frames, r.config)
	return nil
}

// ahead starts all on another core, and holds it at its first event until the result is read.
// Inference comes before that event, and is half the work of a short capture.
func ahead(all events) events {
	reader, done := make(chan func(*decode.Event, error) bool, 1), make(chan struct{})
	go func() {
		defer close(done)
		var yield func(*decode.Event, error) bool
		all(func(e *decode.Event, err error) bool {
			if yield == nil {
				yield = <-reader
			}
			return yield(e, err)
		})
	}()
	return func(yield func(*decode.Event, error) bool) {
		reader <- yield
		<-done
	}
}

// discard ends a run that was prepared and then not read.
func (r *run) discard() {
	if r.events == nil {
		return
	}
	if !r.live {
		r.events(func(*decode.Event, error) bool { return false })
	}
	_ = r.src.Close() // nothing of it was reported
}

// read feeds every event to observe, until it returns false. Damage and Ctrl-C
// end it with a warning and no error, so that the results so far are printed.
func (r *run) read(cmd *cobra.Command, observe func(*decode.Event) bool) error {
	if err := r.prepare(cmd.Context()); err != nil {
		return err
	}
	defer func() {
		r.failure, r.events = r.src.Close(), nil
		r.warnOfDrops(cmd)
	}()
	if r.file != nil {
		r.file.bar.Store(newBar(cmd))
	}
	var failure error
	// A plain call, since a range loop's checks would cost a twentieth of the time.
	r.events(func(e *decode.Event, err error) bool {
		if err != nil {
			failure = err
			return false
		}
		if r.live {
			r.checkDelay(cmd, e)
		}
		if e.Kind != decode.Segment {
			r.note(cmd, e)
		}
		r.last, r.start = e.Now, e.Start
		return observe(e)
	})
	if failure != nil {
		return r.stopped(cmd, failure)
	}
	r.warnings(cmd)
	return nil
}

// checkDelay warns once of a frame from a time that a tick had declared over.
func (r *run) checkDelay(cmd *cobra.Command, e *decode.Event) {
	if e.Kind == decode.Tick {
		r.tick = e.Frame.Time
		return
	}
	if e.Now.Frame == r.last.Frame {
		return
	}
	if r.tick > max(e.Now.Time, r.last.Time) && !r.delayed {
		r.delayed = true
		warn(cmd, fmt.Sprintf("frame %d arrived late, so a result printed just before it may differ from the saved file's; "+
			"if tcpdump feeds the pipe, give it -U", e.Now.Frame))
	}
	r.tick = 0
}

func (r *run) warnOfDrops(cmd *cobra.Command) {
	var n int
	switch src := r.src.(type) {
	case *capture.Reader:
		n = src.Dropped()
	case *listening:
		n, _ = src.Dropped()
	}
	if n > 0 {
		warn(cmd, r.label(fmt.Sprintf("the recorder dropped %s, so counts may be low and messages missing", report.Count(n, "frame"))))
	}
}

func (r *run) stopped(cmd *cobra.Command, err error) error {
	r.warnings(cmd)
	if _, damaged := errors.AsType[*capture.Damage](err); damaged {
		for line := range strings.Lines(err.Error()) {
			warn(cmd, strings.TrimSpace(line)+"; the results cover the frames before it")
		}
		return nil
	}
	if !errors.Is(err, context.Canceled) {
		return err
	}
	if r.interrupted = !r.live; r.interrupted {
		warn(cmd, fmt.Sprintf("interrupted after frame %d; the results cover only the frames so far", r.last.Frame))
	}
	return nil
}

// limitMemory has the collector work harder once the analysers' tables are full, instead of letting the heap double.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(224 << 20)
	}
}

// readAll reads the runs in turn. begin returns a run's observer, and what to call at its end.
func readAll(cmd *cobra.Command, runs []*run, begin func(*run) (observe func(*decode.Event), end func())) error {
	limitMemory()
	defer func() {
		for _, r := range runs {
			r.discard()
		}
	}()
	for i, r := range runs {
		// If the next does not open, its turn will say so.
		if i+1 < len(runs) && runs[i+1].prepare(cmd.Context()) == nil && !runs[i+1].live {
			runs[i+1].events = ahead(runs[i+1].events)
		}
		observe, end := begin(r)
		if err := r.read(cmd, func(e *decode.Event) bool { observe(e); return true }); err != nil {
			return err
		}
		if end(); r.interrupted {
			break
		}
	}
	return nil
}

// outcome is a command's result once its report is written.
func outcome(runs []*run, written error, fault bool) error {
	switch {
	case written != nil:
		return written
	case len(runs) > 0 && runs[0].failure != nil:
		return runs[0].failure
	case fault:
		return exitFault
	}
	for _, r := range runs {
		if r.interrupted {
			return exitInterrupted
		}
	}
	return nil
}
