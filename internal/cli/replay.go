package cli

import (
	"errors"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/elect"
)

type replayCommand struct {
	input
	reference
	format report.Format
	trace  bool
	junit  string

	play playback
}

func init() { register(newReplay) }

func newReplay() *cobra.Command {
	c := &replayCommand{input: input{patient: true}}
	cmd := &cobra.Command{
		Use:   "replay CAPTURE...",
		Short: "Check a recorded run against the reference protocol, or play it to a broker",
		Long: `Feeds each node's recorded deliveries to a reference node of its own, and
compares what it published with what the reference would. A gap or a late start
makes a stretch inconclusive, never a violation.

With --broker it plays the recorded clients to a live broker instead, deaths
included, and reports the deliveries that are missing, extra or late.

Exits 1 on a violation, and 3 if nothing could be checked.`,
		Example: `  willshark replay run.pcap
  willshark replay run.pcap --rules hardened --trace
  willshark replay --each traces/ --junit replay.xml
  willshark replay run.pcap --broker mqtt://localhost --except 192.0.2.12`,
		RunE: c.run,
	}
	c.flags(cmd)
	c.eachFlag(cmd)
	formatFlag(cmd, &c.format)
	c.referenceFlags(cmd)
	cmd.Flags().BoolVar(&c.trace, "trace", false, "print every step")
	cmd.Flags().StringVar(&c.junit, "junit", "", "also write the result to `FILE` as JUnit XML")
	c.play.flags(cmd)
	return cmd
}

func rulesFlag(cmd *cobra.Command, rules *elect.Rules) {
	choiceFlag(cmd, rules, "rules", "the election's rule set", elect.Paper, elect.Hardened)
}

func (c *replayCommand) run(cmd *cobra.Command, args []string) error {
	switch playing, err := c.play.chosen(cmd); {
	case err != nil:
		return err
	case playing:
		return c.play.run(cmd, &c.input, c.format, args)
	case c.trace && c.format == report.AsCSV:
		return errors.New("CSV holds only violations; use --trace with another format")
	}
	if err := c.checkReference(); err != nil {
		return err
	}
	runs, err := c.runs(cmd, args)
	if err == nil && c.junit != "" {
		err = c.checkOutput(c.junit, args, runs)
	}
	if err != nil {
		return err
	}
	out := report.NewPrinter(stdout{cmd}, c.format)
	var checks []report.Replay
	err = readAll(cmd, runs, func(r *run) (func(*decode.Event), func()) {
		checker := replay.NewChecker(c.printing(out, r))
		return checker.Observe, func() {
			check := r.verdict(checker)
			out.Show(check.Sections()...)
			checks = append(checks, check)
		}
	})
	if err != nil {
		return err
	}
	verdict := report.Replays(out, checks)
	for _, check := range checks {
		if c.format == report.AsCSV {
			say(cmd.ErrOrStderr(), "verdict", strings.Join(append([]string{check.Headline()}, check.Notes...), ". "))
		}
	}
	err = outcome(runs, errors.Join(out.Close(), c.writeJUnit(checks, args)), verdict == replay.Violates)
	if err == nil && verdict == replay.Inconclusive {
		return exitUnchecked
	}
	return err
}

// printing returns the checker's settings, with what shows as it happens.
func (c *replayCommand) printing(out *report.Printer, r *run) replay.Config {
	config := c.checkerConfig()
	config.Found = func(found replay.Violation) {
		v := report.NewViolation(found, r.name, r.start)
		out.Show(v.Section())
		out.Data(report.ViolationData(v))
	}
	if c.trace {
		config.Trace = func(s replay.Step) {
			step := report.NewStep(s, r.start)
			report.Item(out, "trace", step)
			out.Line(step.String())
		}
	}
	return config
}

func (c *replayCommand) writeJUnit(checks []report.Replay, args []string) error {
	if c.junit == "" {
		return nil
	}
	b, err := report.JUnit(checks, strings.Join(args, " "))
	if err != nil {
		return err
	}
	return os.WriteFile(c.junit, b, 0o666)
}

// verdict ends a run's check.
func (r *run) verdict(checker *replay.Checker) report.Replay {
	check := report.NewReplay(checker.Finish(), r.name, r.start)
	if check.Verdict == replay.Inconclusive {
		check.Notes = append(check.Notes, r.whyUnchecked(&check)...)
	}
	return check
}

// whyUnchecked explains an inconclusive verdict.
func (s *survey) whyUnchecked(check *report.Replay) []string {
	switch {
	case len(check.Stretches) > 0:
		return []string{"Start the capture before the nodes connect, and let it run a few seconds past the last failover or phase."}
	}
	return append([]string{"No node was seen to take part in an election, or to pass a token."}, s.unreadable()...)
}
