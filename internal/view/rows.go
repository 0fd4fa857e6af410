// Package view shows one event: as a line, a field tree, a hex dump, JSON or CSV.
package view

import (
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/field"
)

// Rows picks the events that make rows: messages, problems, and frames that
// complete no message. A frame that does is shown as its messages.
type Rows struct {
	Keep func(*decode.Event) bool
	Emit func(*decode.Event) // the event is borrowed

	held    decode.Event // a frame whose messages may follow
	holding bool
	data    []byte
}

// Observe takes the next event.
func (r *Rows) Observe(e *decode.Event) {
	switch e.Kind {
	case decode.Forget, decode.Profiled:
		return
	case decode.Tick:
		r.Flush()
		return
	case decode.Segment, decode.Other:
		if r.Flush(); !r.Keep(e) {
			return
		}
		if e.IP.Size == 0 || e.Token != nil {
			r.Emit(e)
			return
		}
		r.data = append(r.data[:0], e.Frame.Data...)
		r.held, r.holding = *e, true
		r.held.Frame.Data = r.data
		return
	}
	if r.holding && e.Frame.Number != r.held.Frame.Number {
		r.Flush()
	}
	if r.holding && field.IsMessage(e) {
		r.holding = false
	}
	if r.Keep(e) {
		r.Emit(e)
	}
}

// Flush emits the frame that waits, if any.
func (r *Rows) Flush() {
	if r.holding {
		r.holding = false
		r.Emit(&r.held)
	}
}
