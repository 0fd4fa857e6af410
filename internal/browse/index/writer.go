package index

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/view"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/measure/diagnose"
)

// markNodes is how many of a failover's nodes its mark lists.
const markNodes = 20

// Writer turns events into the rows and marks of an Index.
type Writer struct {
	// WarmingUp, if set, tells the times whose failovers are not the experiment's, and so have no number.
	WarmingUp func(time.Duration) bool

	index *Index
	warn  func(string)

	rows      view.Rows
	record    record
	failovers *measure.Failovers
	tokens    *measure.Tokens
	diagnoser *diagnose.Diagnoser

	begun  bool // an event has come
	start  time.Duration
	number int // of the last failover
	warned map[string]bool
	err    error
}

// Writer returns the Index's one Writer. Unless secrets is set, they are
// covered before a row is stored. It calls warn when it reaches a bound.
func (x *Index) Writer(secrets bool, warn func(string)) *Writer {
	w := &Writer{index: x, warn: warn, warned: map[string]bool{}}
	w.rows.Keep = func(*decode.Event) bool { return w.err == nil }
	w.rows.Emit = func(e *decode.Event) {
		if !secrets {
			e = field.HideSecrets(e)
		}
		w.err = cmp.Or(w.err, x.add(&w.record, e))
	}
	w.failovers, w.tokens, w.diagnoser = measure.NewFailovers(measure.Config{}, w.failover), measure.NewTokens(w.phase), diagnose.New(w.finding)
	return w
}

// Observe takes the next event, and reports whether there is room for more.
func (w *Writer) Observe(e *decode.Event) bool {
	if !w.begun {
		w.begun = true
		w.index.endPreview()
	}
	if w.start = e.Start; e.Kind == decode.Tick {
		w.index.update(func(s *Status) { s.Paused = true })
	}
	w.rows.Observe(e)
	w.failovers.Observe(e)
	w.tokens.Observe(e)
	w.diagnoser.Observe(e)
	return w.err == nil
}

// Progress records the share of the input that has been read.
func (w *Writer) Progress(share float64) { w.index.update(func(s *Status) { s.Share = share }) }

// Flush ends the input. If it was cut short by want of room, what is unfinished is not judged.
func (w *Writer) Flush() {
	if w.rows.Flush(); w.err == nil {
		w.failovers.Flush()
		w.tokens.Flush()
		w.diagnoser.Flush()
	}
}

// End tells readers that no more will come, and why if that is a failure.
func (w *Writer) End(err error) {
	w.index.update(func(s *Status) { s.Done, s.Err = true, cmp.Or(s.Err, w.err, err) })
}

func (w *Writer) mark(m Mark) {
	if w.index.mark(m) && !w.warned[m.code] {
		w.warned[m.code] = true
		w.warn(fmt.Sprintf("limit reached at frame %d: only %d of %q are marked", m.Frame, maxMarks, m.code))
	}
}

func (w *Writer) failover(f measure.Failover) {
	told := report.NewFailover(&f, w.number+1, w.start)
	s := told.Section()
	if w.WarmingUp != nil && w.WarmingUp(f.Will.Time) {
		s.Title = fmt.Sprintf("Before the first trial: %s left, %s", told.Departed, told.Result())
	} else {
		w.number++
	}
	for _, n := range told.Nodes[:min(len(told.Nodes), markNodes)] {
		line := fmt.Sprintf("%s, %s: latency unknown", n.Node, n.Role)
		if n.Latency.Known() {
			line = fmt.Sprintf("%s, %s: %.3f ms (frames %.0f to %.0f)", n.Node, n.Role, n.Latency, n.WillFrame, n.AnnounceFrame)
		}
		s.Lines = append(s.Lines, line)
	}
	if more := len(told.Nodes) - markNodes; more > 0 {
		s.Lines = append(s.Lines, fmt.Sprintf("and %d more, which `willshark failover` lists", more))
	}
	w.mark(Mark{Kind: Failover, Frame: f.Will.Frame, Title: s.Title, Lines: s.Lines, code: "failover"})
}

// phase marks a timeout where it shows: at the start of the next phase.
func (w *Writer) phase(p measure.Phase) {
	if p.Ending != measure.TimedOut {
		return
	}
	told := report.NewPhase(&p, w.start)
	w.mark(Mark{
		Kind: Failover, Frame: cmp.Or(p.End, p.Start).Frame, code: "timeout",
		Title: fmt.Sprintf("Timeout of phase %d, which began in frame %d", p.Number, p.Start.Frame),
		Lines: []string{"Ring: " + report.Nodes(told.Ring), "Entered: " + report.Nodes(told.Entered), "Removed: " + report.Nodes(told.Removed)},
	})
}

func (w *Writer) finding(f diagnose.Finding) {
	w.mark(Mark{
		Kind: Finding, Frame: max(1, f.At.Frame), Severity: f.Severity, code: f.Code,
		Title: fmt.Sprintf("%s %s", strings.ToUpper(string(f.Severity)), f.Code),
		Lines: []string{f.Message, "Frames: " + report.Numbers(f.Frames), f.Advice},
	})
}
