package cli

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/page"
	"github.com/willshark/willshark/internal/timeline"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/replay"
)

type reportCommand struct {
	input
	reference
	output    string
	failovers measure.Config
}

func init() { register(newReport) }

func newReport() *cobra.Command {
	c := &reportCommand{input: input{patient: true}}
	cmd := &cobra.Command{
		Use:   "report CAPTURE... -o FILE",
		Short: "Write a run as one HTML page",
		Long: `One file that needs no network. It begins with the answer: did it fail over,
how fast, and what is wrong. Then a timeline, a sequence diagram of each
failover, latencies, RTTs, findings and the replay verdict; for tokens, the ring,
critical sections and waiting times. Each figure can be saved as SVG.

It exits 0 once the page is written, whatever the page says.`,
		Example: `  willshark report run.pcap -o run.html
  willshark report run1/ --rules hardened -o run1.html`,
		RunE: c.run,
	}
	c.profileFlag(cmd)
	c.referenceFlags(cmd)
	timeoutFlag(cmd, &c.failovers.Timeout)
	cmd.Flags().StringVarP(&c.output, "output", "o", "", "the HTML `FILE` to write, or - for standard output")
	_ = cmd.MarkFlagRequired("output") // the flag exists
	return cmd
}

func (c *reportCommand) run(cmd *cobra.Command, args []string) error {
	if err := c.checkReference(); err != nil {
		return err
	}
	var about page.About
	keepWarnings(cmd, func(text string) { about.Warnings = append(about.Warnings, text) })
	runs, err := c.runs(cmd, args)
	if err != nil {
		return err
	}
	r := runs[0]
	if err = c.checkOutput(c.output, args, runs); err != nil {
		return err
	}
	var labs []page.Lab
	for _, lab := range r.labs {
		t, err := timeline.Load(lab.Path, timeline.Detail{Serial: true}, func(problem string) {
			if !slices.Contains(lab.Problems, problem) {
				warn(cmd, problem)
			}
		})
		if err != nil {
			return err
		}
		labs = append(labs, page.Lab{Run: lab, Timeline: t})
	}
	gathered, checker := page.New(c.failovers, labs...), replay.NewChecker(c.checkerConfig())
	src, err := r.open()
	if err != nil {
		return err
	}
	r.open = func() (source, error) { return src, nil }
	limitMemory()
	err = r.read(cmd, func(e *decode.Event) bool {
		if files, ok := src.(*capture.Reader); ok && about.Application == "" {
			about.Application = files.Application()
		}
		gathered.Observe(e)
		checker.Observe(e)
		return true
	})
	if err != nil {
		return err
	}
	gathered.Flush()
	about.Name, about.WhyNoFailover, about.Replay = runName(args), r.whyNoFailover(), r.verdict(checker)
	about.Facts = [][2]string{{"messages", report.Messages(r.packets, r.tokens)}}
	if r.packets > 0 && describeProfile(r.reading.Profile) != "" {
		about.Facts = append(about.Facts, [2]string{"read as", describeProfile(r.reading.Profile)}, [2]string{"replay rules", string(c.config.Rules)})
	}
	about.Facts = append(about.Facts, [2]string{"made by", strings.TrimSpace(versionLine())})
	return outcome(runs, writeOutput(cmd, c.output, func(w io.Writer) error { return gathered.Write(w, about) }), false)
}

// runName leaves folders out, as a page is passed on to others.
func runName(args []string) string {
	name := "standard input"
	if args[0] != "-" {
		name = filepath.Base(args[0])
	}
	if len(args) > 1 {
		name += " and " + report.Count(len(args)-1, "other")
	}
	return name
}
