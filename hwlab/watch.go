package hwlab

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/labdir"
)

const pollEvery = 20 * time.Millisecond

// watch shows the live capture to a Judge.
type watch struct {
	live *capture.Live
	path string // where live saves its frames

	// mu is held through all decoding, which changes the connections that a judge keeps.
	mu    sync.Mutex
	judge Judge
	now   time.Duration // how far the judge has read
}

// follow returns when the capture ends. A profile that is learnt late gives earlier
// frames a meaning, so a new judge then reads them again from the file.
func (w *watch) follow(b *Bench) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for again := true; again; {
		w.judge, w.now = b.Judge(), 0
		var err error
		if again, err = w.read(decode.Config{Profile: b.Profile, Eager: true}); err != nil {
			return err
		}
	}
	return nil
}

func (w *watch) read(config decode.Config) (again bool, _ error) {
	src := &resumed{live: w.live, held: &w.mu}
	if w.live.Frames() > 0 {
		saved, err := capture.Open(w.path)
		if err != nil {
			return false, err
		}
		defer saved.Close()
		src.saved = saved
	}
	for e, err := range decode.Events(context.Background(), src, config) {
		if err != nil {
			return false, err
		}
		if e.Kind == decode.Profiled && e.Reading.From > 0 {
			return !src.ended, nil
		}
		w.judge.Observe(e)
		w.now = max(w.now, e.Frame.Time)
	}
	return false, nil
}

// resumed delivers the frames saved so far, and then the live ones.
type resumed struct {
	saved, live capture.Source
	held        *sync.Mutex // released while it waits for a live frame
	ended       bool
}

func (r *resumed) Next(ctx context.Context, f *capture.Frame) error {
	if r.saved != nil {
		if err := r.saved.Next(ctx, f); !errors.Is(err, io.EOF) {
			return err
		}
		r.saved = nil
	}
	r.held.Unlock()
	err := r.live.Next(ctx, f)
	r.held.Lock()
	r.ended = err != nil
	return err
}

// await returns once nothing has been missing for hold, by the capture's clock.
func (w *watch) await(ctx context.Context, what string, limit, hold time.Duration, missing func(Judge) string) error {
	timeout := &Timeout{Limit: limit, For: what, Missing: "the capture could not be read in time"}
	deadline := time.Now().Add(limit)
	var since time.Duration // when it was first seen to hold
	for {
		w.mu.Lock()
		lack, now := missing(w.judge), w.now
		w.mu.Unlock()
		if lack != "" {
			timeout.Missing, since = lack, 0
		} else if since == 0 {
			since = labdir.Now()
		}
		switch late := time.Since(deadline); {
		case lack == "" && (hold == 0 || now >= since+hold):
			return nil
		case late > 0 && lack != "", late > limit+hold:
			return timeout
		}
		if err := pause(ctx, pollEvery); err != nil {
			return err
		}
	}
}

func pause(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(d):
		return nil
	}
}
