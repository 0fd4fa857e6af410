package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/willshark/willshark/capture"
)

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

// bar is a progress bar on a terminal. Short jobs never show it.
type bar struct {
	w     io.Writer
	due   time.Time
	drawn bool
}

// newBar returns a bar on cmd's standard error. On a terminal, it also makes
// cmd's other output wipe the bar first.
func newBar(cmd *cobra.Command) *bar {
	if w, ok := cmd.ErrOrStderr().(wiping); ok {
		return w.bar
	}
	if !isTerminal(cmd.ErrOrStderr()) {
		return nil
	}
	b := &bar{w: cmd.ErrOrStderr(), due: time.Now().Add(500 * time.Millisecond)}
	cmd.SetErr(wiping{b.w, b})
	if out := cmd.OutOrStdout(); isTerminal(out) {
		cmd.SetOut(wiping{out, b})
	}
	return b
}

func (b *bar) show(done, total int64) {
	const width = 30
	if !b.isDue() {
		return
	}
	share := min(1, float64(done)/float64(total))
	filled := int(share * width)
	b.draw(fmt.Sprintf("[%s%s] %3.0f%%", strings.Repeat("#", filled), strings.Repeat(".", width-filled), 100*share))
}

func (b *bar) isDue() bool { return b != nil && !time.Now().Before(b.due) }

func (b *bar) draw(text string) {
	fmt.Fprint(b.w, "\r", text)
	b.drawn, b.due = true, time.Now().Add(100*time.Millisecond)
}

func (b *bar) wipe() {
	if b != nil && b.drawn {
		fmt.Fprint(b.w, "\r\x1b[K")
		b.drawn = false
	}
}

type wiping struct {
	io.Writer
	bar *bar
}

func (w wiping) Write(b []byte) (int, error) {
	w.bar.wipe()
	return w.Writer.Write(b)
}

// watched is a file that moves a bar as it is read.
type watched struct {
	*capture.Reader
	bar atomic.Pointer[bar] // nil while it is read ahead of its turn
}

// watch returns nil for a source of unknown size.
func watch(src source) *watched {
	if reader, ok := src.(*capture.Reader); ok {
		if _, total := reader.Progress(); total > 0 {
			return &watched{Reader: reader}
		}
	}
	return nil
}

func (w *watched) Next(ctx context.Context, f *capture.Frame) error {
	err := w.Reader.Next(ctx, f)
	if err != nil {
		w.bar.Load().wipe()
	} else if f.Number%4096 == 0 {
		w.bar.Load().show(w.Progress())
	}
	return err
}

// stdout follows cmd's output, which a bar may wrap after a printer is made.
type stdout struct{ cmd *cobra.Command }

func (s stdout) Write(b []byte) (int, error) { return s.cmd.OutOrStdout().Write(b) }
