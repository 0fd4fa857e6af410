package cli

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/filter"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/view"
)

type decodeCommand struct {
	input
	filter, format            string
	fields                    []string
	all, tree, hex, passwords bool
	copies                    bool
	hidden                    int // copies that would have been shown
	lines                     view.Lines
	hide                      bool // the output could show a secret, and must not
}

func init() { register(newDecode) }

func newDecode() *cobra.Command {
	c := &decodeCommand{input: input{eager: true, quiet: true}}
	cmd := &cobra.Command{
		Use:   "decode CAPTURE...",
		Short: "Print one line per message, with Wireshark's filters and fields",
		Long: `Each line has the frame, the time, who sent to whom, and what the message means.

Without a filter, only messages are shown. A filter, like --all, also sees the
frames that complete no message (bare TCP segments, UDP, ARP, ICMP) and what
could not be decoded. ` + "`willshark fields`" + ` lists the names for -Y and -e.`,
		Example: `  willshark decode run.pcap
  willshark decode run.pcap -Y 'arbiter.kind in {"will", "announce"}' -t delta
  willshark decode run.pcap -Y 'tcp.analysis.flags or tcp.flags.reset == 1'
  willshark decode run.pcap -Y 'mqtt.msgtype == CONNECT' -V -x
  willshark decode run.pcap -e frame.number -e mqtt.topic -e mqtt.msg_text --format csv`,
		RunE: c.run,
	}
	c.flags(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&c.filter, "filter", "Y", "", "show only the rows that match this display `FILTER`")
	flags.StringSliceVarP(&c.fields, "field", "e", nil, "print this `FIELD` instead of the line; may be repeated")
	flags.BoolVarP(&c.all, "all", "a", false, "also show frames that complete no message, and problems")
	flags.BoolVar(&c.copies, "copies", false, "also show token messages that were retried, overheard or relayed")
	flags.BoolVarP(&c.tree, "tree", "V", false, "show each row's field tree")
	flags.BoolVarP(&c.hex, "hex", "x", false, "show each row's bytes")
	flags.BoolVar(&c.passwords, "show-passwords", false, "show passwords instead of asterisks")
	choiceFlag(cmd, &c.format, "format", "output format", "text", "jsonl", "csv")
	choiceFlagP(cmd, &c.lines.Time, "time", "t", "how a line shows its time", view.Relative, view.Delta, view.Epoch, view.Local, view.UTC)
	_ = cmd.RegisterFlagCompletionFunc("field", completeFields) // the flag exists
	return cmd
}

func (c *decodeCommand) run(cmd *cobra.Command, args []string) error {
	keep, err := c.selection()
	if err != nil {
		return err
	}
	if !c.copies && !c.all && !strings.Contains(c.filter, "token.copy") {
		keep = c.once(keep)
	}
	header, appendRow, err := c.layout(cmd)
	if err != nil {
		return err
	}
	runs, err := c.runs(cmd, args)
	if err != nil {
		return err
	}
	c.lines.Colour = isTerminal(cmd.OutOrStdout()) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
	out := bufio.NewWriterSize(stdout{cmd}, 64<<10)
	_, written := out.Write(header)
	r, count := runs[0], 0
	rows := view.Rows{Keep: keep, Emit: func(e *decode.Event) {
		if count++; c.hide {
			e = field.HideSecrets(e)
		}
		_, written = out.Write(append(appendRow(out.AvailableBuffer(), e), '\n'))
	}}
	err = r.read(cmd, func(e *decode.Event) bool {
		if rows.Observe(e); e.Kind == decode.Tick {
			written = out.Flush()
		}
		return written == nil
	})
	rows.Flush()
	if written = out.Flush(); err != nil {
		return err
	}
	if c.hidden > 0 {
		say(cmd.ErrOrStderr(), "note", fmt.Sprintf("token messages are shown once; --copies adds %s", report.Count(c.hidden, "row")))
	} else if count == 0 && !r.interrupted {
		c.explainNothing(cmd, r)
	}
	return outcome(runs, written, false)
}

func (c *decodeCommand) explainNothing(cmd *cobra.Command, r *run) {
	why := "nothing matches in " + report.Count(r.last.Frame, "frame")
	if c.filter == "" && !c.all {
		why = "no messages in " + report.Count(r.last.Frame, "frame") + "; --all shows every frame"
	}
	say(cmd.ErrOrStderr(), "note", why)
	for _, reason := range r.unreadable() {
		warn(cmd, reason)
	}
}

func (c *decodeCommand) selection() (func(*decode.Event) bool, error) {
	if strings.TrimSpace(c.filter) == "" && !c.all {
		return field.IsMessage, nil
	}
	f, err := compileFilter(c.filter)
	if err != nil {
		return nil, err
	}
	return f.Match, nil
}

// once narrows keep to the first copy of each token message.
func (c *decodeCommand) once(keep func(*decode.Event) bool) func(*decode.Event) bool {
	return func(e *decode.Event) bool {
		kept := keep(e)
		if kept && e.Token != nil && e.Repeat {
			c.hidden++
			return false
		}
		return kept
	}
}

// compileFilter puts a caret under a mistake.
func compileFilter(text string) (*filter.Filter, error) {
	f, err := filter.Compile(text)
	mistake, ok := errors.AsType[*filter.Error](err)
	if !ok {
		return f, err
	}
	const context = 60 // characters shown of each part
	before := []rune(report.Plain(text[:mistake.Offset]))
	before = before[max(0, len(before)-context):]
	fault := fmt.Sprintf("%.*s", context, report.Plain(text[mistake.Offset:mistake.Offset+mistake.Length]))
	return nil, fmt.Errorf("filter: %w\n  %s%s%.*s\n  %*s%s", err,
		string(before), fault, context, report.Plain(text[mistake.Offset+mistake.Length:]),
		len(before)+1, "^", strings.Repeat("~", max(0, utf8.RuneCountInString(fault)-1)))
}

type rowFunc func([]byte, *decode.Event) []byte

// layout returns what comes before the rows, and what writes one.
func (c *decodeCommand) layout(cmd *cobra.Command) (header []byte, row rowFunc, err error) {
	var fields []*field.Field
	for _, name := range c.fields {
		f, err := field.Lookup(strings.TrimSpace(name))
		if err != nil {
			return nil, nil, fmt.Errorf("-e: %w", err)
		}
		if c.format != "jsonl" || !slices.Contains(fields, f) { // a key stands once
			fields = append(fields, f)
		}
	}
	c.hide = !c.passwords && (c.tree || c.hex || len(fields) == 0 && c.format == "jsonl" ||
		slices.ContainsFunc(fields, func(f *field.Field) bool { return f.Secret }))
	switch {
	case (c.tree || c.hex) && c.format != "text":
		return nil, nil, fmt.Errorf("-V and -x need --format text; for %s, choose fields with -e", c.format)
	case cmd.Flags().Changed("time") && (len(fields) > 0 || c.format == "jsonl"):
		return nil, nil, errors.New("--time does not change fields; choose frame.time_relative, frame.time_delta, frame.time_epoch or frame.time with -e")
	case c.format == "jsonl":
		return nil, view.NewColumns(fields...).AppendJSON, nil
	case c.format == "csv" && len(fields) == 0:
		return []byte(view.CSVHeader + "\n"), c.lines.AppendCSV, nil
	case c.format == "csv":
		columns := view.NewColumns(fields...)
		return append(columns.AppendHeader(nil), '\n'), columns.AppendCSV, nil
	case len(fields) > 0:
		return nil, c.withDetail(view.NewColumns(fields...).AppendText), nil
	}
	return nil, c.withDetail(c.lines.Append), nil
}

func (c *decodeCommand) withDetail(line rowFunc) rowFunc {
	if !c.tree && !c.hex {
		return line
	}
	var trees view.Trees
	return func(b []byte, e *decode.Event) []byte {
		if b = append(line(b, e), '\n'); c.tree {
			b = trees.Append(b, e)
		}
		if c.hex {
			b = view.AppendHex(b, field.BytesOf(e))
		}
		return b
	}
}
