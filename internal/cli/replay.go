package cli

import (
	"errors"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/elect"
	"github.com/willshark/willshark/replay/mutex"
)

type replayCommand struct {
	input
	format report.Format
	config replay.Config
	trace  bool
	junit  string

	variant  mutex.Variant
	maxNodes uint16
	hop      time.Duration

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
	rulesFlag(cmd, &c.config.Rules)
	cmd.Flags().DurationVar(&c.config.RegisterEvery, "register-every", time.Second, "the firmware's registration period, which times start-up")
	cmd.Flags().DurationVar(&c.config.Patience, "patience", 2*time.Second, "how long a node may take to announce itself")
	choiceFlag(cmd, &c.variant, "variant", "the token protocol's variant", "either", mutex.Nishikawa, mutex.ChenWelch)
	cmd.Flags().Uint16Var(&c.maxNodes, "max-nodes", 0, "the token protocol's bound `N`, to check the hop limit of 3N")
	cmd.Flags().DurationVar(&c.hop, "hop-time", 0, "its longest hop d, to check the draining; needs --max-nodes")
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
	case c.config.RegisterEvery <= 0 || c.config.Patience <= 0:
		return errors.New("--register-every and --patience must be above zero")
	case c.hop < 0 || c.hop > 0 && c.maxNodes == 0:
		return errors.New("--hop-time must be above zero, and needs --max-nodes")
	case c.trace && c.format == report.AsCSV:
		return errors.New("CSV holds only violations; use --trace with another format")
	}
	runs, err := c.runs(cmd, args)
	if err == nil && c.junit != "" {
		err = checkOutput(c.junit, args)
	}
	if err != nil {
		return err
	}
	out := report.NewPrinter(stdout{cmd}, c.format)
	var checks []report.Replay
	err = readAll(cmd, runs, func(r *run) (func(*decode.Event), func()) {
		checker := replay.NewChecker(c.printing(out, r))
		return checker.Observe, func() {
			check := report.NewReplay(checker.Finish(), r.name, r.start)
			if check.Verdict == replay.Inconclusive {
				check.Notes = append(check.Notes, r.whyUnchecked(&check)...)
			}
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
	config := c.config
	if config.Mutex = mutex.NewParams(c.variant, int(c.maxNodes), c.hop, 0); c.variant == "either" {
		config.Mutex.Variant = ""
	}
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

// whyUnchecked explains an inconclusive verdict.
func (s *survey) whyUnchecked(check *report.Replay) []string {
	switch {
	case len(check.Stretches) > 0:
		return []string{"Start the capture before the nodes connect, and let it run a few seconds past the last failover or phase."}
	}
	return append([]string{"No node was seen to take part in an election, or to pass a token."}, s.unreadable()...)
}
