// Package browse shows a run in the terminal: messages, the selected one's
// fields, and its bytes. Reading and filtering go on in the background.
package browse

import (
	"cmp"
	"context"
	"fmt"
	"runtime/debug"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/willshark/willshark/internal/browse/index"
)

// streamLimit bounds the temporary files of a source that may never end.
const streamLimit = 1 << 30

// Kind is where frames come from.
type Kind uint8

// The kinds.
const (
	File Kind = iota
	Pipe
	Interface
)

// Config is a run to browse.
type Config struct {
	Name    string
	Kind    Kind
	Filter  string // it must compile
	All     bool
	Secrets bool // show passwords
	Notes   *Notes
	// Read feeds the run to w, until it ends, w refuses or the context is cancelled.
	Read func(ctx context.Context, w *index.Writer) error
}

// Run has the terminal until the user quits or ctx ends, and returns once Read has.
func Run(ctx context.Context, config Config) error {
	limit := int64(streamLimit)
	if config.Kind == File {
		limit = 0
	}
	x := index.New(limit)
	defer x.Close()
	reading, stop := context.WithCancel(ctx)
	defer stop()
	read := make(chan struct{})
	go func() {
		defer close(read)
		fill(reading, x, config)
	}()
	err := show(ctx, x, config)
	stop()
	<-read
	return cmp.Or(err, x.Status().Err)
}

func fill(ctx context.Context, x *index.Index, config Config) {
	w := x.Writer(config.Secrets, func(text string) { fmt.Fprintln(config.Notes, "warning:", text) })
	defer func() {
		// A crash in this goroutine would leave the terminal raw.
		if crash := recover(); crash != nil {
			w.End(fmt.Errorf("panic: %v\n%s", crash, debug.Stack()))
		}
	}()
	err := config.Read(ctx, w)
	w.Flush()
	w.End(err)
}

func show(ctx context.Context, x *index.Index, config Config) error {
	// What feeds a pipe may need the keyboard first, as ssh and sudo do for a password.
	for config.Kind == Pipe && x.Status().End == 0 && !x.Status().Done {
		time.Sleep(beat / 4)
	}
	if s := x.Status(); ctx.Err() != nil || s.End == 0 && s.Err != nil {
		return nil //nolint:nilerr // Run tells both
	}
	program := tea.NewProgram(newModel(config, x), tea.WithoutSignalHandler())
	defer context.AfterFunc(ctx, program.Quit)()
	_, err := program.Run()
	return err
}
