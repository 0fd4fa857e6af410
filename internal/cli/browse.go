package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/browse"
	"github.com/willshark/willshark/internal/browse/index"
)

type browseCommand struct {
	input
	config browse.Config
}

func init() { register(newBrowse) }

func newBrowse() *cobra.Command {
	c := &browseCommand{input: input{eager: true, quiet: true}}
	cmd := &cobra.Command{
		Use:   "browse CAPTURE...",
		Short: "Explore a run in the terminal: messages, fields and bytes",
		Long: `Wireshark's three panes, with the filters and fields of decode. The key n goes to
the next failover, d to the next finding, f follows one node, and ? lists the rest.

A pipe or an interface is followed as it happens. Its oldest rows are dropped
when they fill 1 GiB of temporary files.`,
		Example: `  willshark browse run.pcap
  willshark browse run.pcap -Y 'arbiter.kind in {"will", "announce"}'
  ssh router tcpdump -U -w - port 1883 | willshark browse -`,
		RunE: c.run,
	}
	c.flags(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.config.Filter, "filter", "Y", "", "start with this display `FILTER`")
	flags.BoolVarP(&c.config.All, "all", "a", false, "also show frames that complete no message, and problems")
	flags.BoolVar(&c.config.Secrets, "show-passwords", false, "show passwords instead of asterisks")
	return cmd
}

func (c *browseCommand) run(cmd *cobra.Command, args []string) error {
	c.config.Filter = strings.TrimSpace(c.config.Filter)
	if _, err := compileFilter(c.config.Filter); err != nil {
		return err
	}
	if !isTerminal(cmd.OutOrStdout()) || os.Getenv("TERM") == "dumb" {
		return errors.New("browse needs a terminal; `willshark decode` prints the same rows, with -V for fields and -x for bytes")
	}
	if slices.Contains(args, "-") && isTerminal(os.Stdin) {
		return errors.New("standard input is the keyboard; pipe a capture in, or name a file")
	}
	runs, err := c.runs(cmd, args)
	if err != nil {
		return err
	}
	r := runs[0]
	src, err := r.open() // here, so that a failure is told on the ordinary screen
	if err != nil {
		return err
	}
	r.open = func() (source, error) { return src, nil }
	c.describe(cmd, args, src)

	signalled, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP, syscall.SIGQUIT)
	defer stop()
	stderr := cmd.ErrOrStderr()
	c.config.Notes = &browse.Notes{}
	c.config.Read = func(ctx context.Context, w *index.Writer) error { return c.read(ctx, cmd, r, src, w) }
	err = browse.Run(signalled, c.config)
	fmt.Fprint(stderr, c.config.Notes)
	if err == nil && signalled.Err() != nil {
		return exitInterrupted
	}
	return err
}

func (c *browseCommand) describe(cmd *cobra.Command, args []string, src source) {
	reader, ok := src.(*capture.Reader)
	if !ok {
		c.config.Kind, c.config.Name = browse.Interface, "interface "+c.traffic.config.Interface
		return
	}
	if c.config.Name = filepath.Base(args[0]); args[0] == "-" {
		c.config.Name = "standard input"
	}
	if len(args) > 1 {
		c.config.Name += fmt.Sprintf(" and %d more", len(args)-1)
	}
	if _, total := reader.Progress(); total == 0 {
		c.config.Kind = browse.Pipe
		say(cmd.ErrOrStderr(), "reading", c.config.Name+"; the browser opens at the first frame")
	}
}

func (c *browseCommand) read(ctx context.Context, cmd *cobra.Command, r *run, src source, w *index.Writer) error {
	cmd.SetContext(ctx)
	if cmd.SetErr(c.config.Notes); c.config.Kind == browse.File {
		// Whoever leaves before the end of a file needs no warning that it was not all read.
		cmd.SetErr(until{ctx, c.config.Notes})
	}
	r.wrap, w.WarmingUp = w.Previewing, r.warmingUp
	events, quit := 0, false
	err := r.read(cmd, func(e *decode.Event) bool {
		if events++; events%4096 == 0 && c.config.Kind == browse.File {
			done, total := src.(*capture.Reader).Progress()
			w.Progress(min(1, float64(done)/float64(total)))
			quit = ctx.Err() != nil
		}
		return w.Observe(e) && !quit
	})
	return cmp.Or(err, r.failure)
}

// until discards what is written once its context has ended.
type until struct {
	ctx context.Context
	w   io.Writer
}

func (u until) Write(b []byte) (int, error) {
	if u.ctx.Err() == nil {
		return u.w.Write(b)
	}
	return io.Discard.Write(b)
}
