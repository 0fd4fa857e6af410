package cli

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/hwlab"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/report"
)

// benchOpener returns nil and no error if the command line does not ask for its kind of bench.
type benchOpener func(cmd *cobra.Command, args []string) (*hwlab.Bench, error)

// benches holds, for each kind of bench but the testbed file, a function that adds its flags to `lab run`.
var benches []func(*cobra.Command) benchOpener

func registerBench(addFlags func(*cobra.Command) benchOpener) { benches = append(benches, addFlags) }

type labRunCommand struct {
	plan    hwlab.Plan
	out     string
	format  report.Format
	openers []benchOpener
}

func init() { registerLab(newLabRun) }

func newLabRun() *cobra.Command {
	c := &labRunCommand{plan: hwlab.DefaultPlan()}
	cmd := &cobra.Command{
		Use:   "run TESTBED --out DIR",
		Short: "Cut the power of nodes, and measure each outage",
		Long: `Starts a capture, waits until all nodes agree on an arbiter, cuts its power,
waits for the failover, restores the power, and repeats. However the run ends,
power is restored and DIR keeps what was recorded. It exits 1 if a wait reaches
its limit.`,
		Example: `  willshark lab run testbed.toml --trials 5 --out run1
  willshark lab run testbed.toml --scenario reset --out run2`,
		Args: cobra.MaximumNArgs(1),
		RunE: c.run,
	}
	f, p := cmd.Flags(), &c.plan
	f.StringVarP(&c.out, "out", "o", "", "the new folder `DIR` to record in")
	f.IntVar(&p.Trials, "trials", p.Trials, "how many cuts to make")
	choiceFlag(cmd, &p.Scenario, "scenario", "whose power to cut", hwlab.Arbiter, hwlab.Follower, hwlab.Two, hwlab.Reset)
	f.DurationVar(&p.Settle, "settle-limit", p.Settle, "the longest wait until all nodes agree")
	f.DurationVar(&p.Recover, "recover-limit", p.Recover, "the longest wait from a cut to recovery")
	f.DurationVar(&p.Switch, "switch-limit", p.Switch, "the longest wait for a switch, or for a hand")
	f.DurationVar(&p.Listen, "listen", p.Listen, "how long to listen for who is who, before switching nodes to find out")
	formatFlag(cmd, &c.format)
	for _, addFlags := range benches {
		c.openers = append(c.openers, addFlags(cmd))
	}
	return cmd
}

func (c *labRunCommand) run(cmd *cobra.Command, args []string) error {
	switch p := c.plan; {
	case c.out == "":
		return errors.New("name a new folder for the run with --out")
	case p.Trials < 1:
		return errors.New("--trials must be at least 1")
	case min(p.Settle, p.Recover, p.Switch, p.Listen) <= 0:
		return errors.New("a limit must be above 0")
	}
	if err := labdir.Vacant(c.out); err != nil {
		return err
	}
	ctx, stop := guardPower(cmd)
	defer stop()
	bench, err := c.open(cmd, args)
	if err != nil {
		return err
	}
	c.plan.Progress = func(text string) { say(cmd.ErrOrStderr(), "lab", text) }
	err = hwlab.Run(ctx, *bench, c.plan, c.out)
	if labdir.Is(c.out) {
		err = errors.Join(err, c.show(cmd))
		say(cmd.ErrOrStderr(), "recorded", "in "+c.out)
	}
	return labOutcome(cmd, err)
}

func (c *labRunCommand) open(cmd *cobra.Command, args []string) (*hwlab.Bench, error) {
	for _, open := range c.openers {
		if bench, err := open(cmd, args); bench != nil || err != nil {
			return bench, err
		}
	}
	if len(args) == 0 {
		return nil, errors.New("name a testbed file; `willshark lab init` writes one")
	}
	testbed, err := hwlab.ReadTestbed(args[0])
	if err != nil {
		return nil, err
	}
	return testbed.Open(cmd.Context(), newPrompter(cmd))
}

func (c *labRunCommand) show(cmd *cobra.Command) error {
	lab, err := labdir.Open(c.out)
	if err != nil {
		return err
	}
	out := report.NewPrinter(stdout{cmd}, c.format)
	outages := report.NewTrials(lab, "")
	report.Value(out, "trials", outages)
	out.Data(report.TrialData(outages))
	if len(outages) > 0 {
		out.Show(report.TrialSection(outages))
	}
	return out.Close()
}

func labOutcome(cmd *cobra.Command, err error) error {
	code := exitFault
	if errors.Is(err, context.Canceled) {
		code = exitInterrupted
	} else if _, late := errors.AsType[*hwlab.Timeout](err); !late {
		return err
	}
	for line := range strings.Lines(err.Error()) {
		say(cmd.ErrOrStderr(), "stopped", strings.TrimSpace(line))
	}
	return code
}

// guardPower keeps a closed terminal or pipe from killing us while a node is off.
func guardPower(cmd *cobra.Command) (context.Context, context.CancelFunc) {
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	return signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
}
