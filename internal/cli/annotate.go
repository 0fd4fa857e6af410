package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/annotate"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/replay/elect"
)

type annotateCommand struct {
	input
	output   string
	failover int
	rules    elect.Rules
}

func init() { register(newAnnotate) }

func newAnnotate() *cobra.Command {
	c := &annotateCommand{}
	cmd := &cobra.Command{
		Use:   "annotate CAPTURE... -o FILE",
		Short: "Write the capture again, with comments for Wireshark",
		Long: `Writes the same frames as pcapng, with comments on wills, announcements,
latencies, token phases, findings and violations. In Wireshark, the filter
frame.comment shows them.

--failover cuts one failover out, with as much before it as it needs to give
the same figures and violations.`,
		Example: `  willshark annotate run.pcap -o commented.pcapng
  willshark annotate run.pcap --failover 3 -o third.pcapng`,
		RunE: c.run,
	}
	c.profileFlag(cmd)
	rulesFlag(cmd, &c.rules)
	cmd.Flags().StringVarP(&c.output, "output", "o", "", "the pcapng `FILE` to write, or - for standard output")
	cmd.Flags().IntVar(&c.failover, "failover", 0, "keep only the failover with this `NUMBER`")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	return cmd
}

func (c *annotateCommand) run(cmd *cobra.Command, args []string) error {
	runs, err := c.runs(cmd, args)
	if err != nil {
		return err
	}
	if err = c.checkOutput(c.output, args, runs); err != nil {
		return err
	}
	frames, err := capture.Open(args...)
	if err != nil {
		return err
	}
	defer frames.Close()
	if !frames.Rewind() {
		return errors.New("annotate reads its input twice, so save the stream to a file first")
	}
	application := strings.TrimSuffix("willshark annotate, from a capture by "+frames.Application(), ", from a capture by ")
	notes, span := annotate.New(c.rules, 0), annotate.Everything
	notes.WarmingUp = runs[0].skipWarmUp(cmd)
	if err := readAll(cmd, runs, func(*run) (func(*decode.Event), func()) { return notes.Observe, notes.Flush }); err != nil {
		return err
	}
	if err := outcome(runs, nil, false); err != nil {
		return err
	}
	if cmd.Flags().Changed("failover") {
		if notes, span, err = c.cut(cmd, notes, frames, runs[0].config); err != nil {
			return err
		}
	}
	if notes.Full {
		warn(cmd, fmt.Sprintf("limit reached: comments past %d MiB are left out", annotate.MaxBytes>>20))
	}
	frames.Rewind()
	var frame capture.Frame
	written := 0
	err = writeOutput(cmd, c.output, func(out io.Writer) error {
		w, err := capture.NewWriter(out, application)
		for window := (annotate.Window{Reader: frames, Span: span}); err == nil; {
			if err = window.Next(cmd.Context(), &frame); err == nil {
				written++
				err = w.Write(&frame, notes.Comments[frame.Number]...)
			}
		}
		if ranOut(err) {
			return nil
		}
		return err
	})
	if err == nil {
		say(cmd.ErrOrStderr(), "wrote", fmt.Sprintf("%s, %d of them with comments", report.Count(written, "frame"), len(notes.Comments)))
	}
	return err
}

// ranOut reports whether err ends a capture, whole or with damage that its first reading has warned of.
func ranOut(err error) bool {
	_, damaged := errors.AsType[*capture.Damage](err)
	return damaged || errors.Is(err, io.EOF)
}

// cut analyses each candidate span afresh, and returns the shortest that shows the failover as the whole capture does.
func (c *annotateCommand) cut(cmd *cobra.Command, whole *annotate.Notes, frames *capture.Reader, config decode.Config) (notes *annotate.Notes, span annotate.Span, _ error) {
	if whole.Full && c.failover >= len(whole.Failovers) {
		return nil, span, fmt.Errorf("failover %d lies past the limit of %d MiB of comments; cut the capture with editcap first", c.failover, annotate.MaxBytes>>20)
	}
	if c.failover < 1 || c.failover > len(whole.Failovers) {
		return nil, span, fmt.Errorf("there is no failover %d: the capture holds %d", c.failover, len(whole.Failovers))
	}
	for _, span = range whole.Cuts(c.failover - 1) {
		frames.Rewind()
		notes = annotate.New(c.rules, 0)
		for e, err := range decode.Events(cmd.Context(), annotate.Window{Reader: frames, Span: span}, config) {
			if err == nil {
				notes.Observe(e)
			} else if !ranOut(err) {
				return nil, span, err
			}
		}
		if notes.Flush(); whole.Shows(notes, c.failover-1, span) {
			if n := len(notes.Failovers); n > 1 {
				warn(cmd, fmt.Sprintf("a shorter cut would not give the same result, so this one also holds %s before it", report.Count(n-1, "failover")))
			}
			say(cmd.ErrOrStderr(), "cut", fmt.Sprintf("frames %d to %d", span.From, span.To))
			return notes, span, nil
		}
	}
	return nil, span, errors.New("no cut gives the figures of the whole capture; save the output of `willshark profile` and pass it with --profile")
}
