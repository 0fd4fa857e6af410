package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/sim/election"
)

type simArbiterCommand struct {
	config   election.Config
	faults   []string
	schedule uint64
	files    simFiles
}

func init() { registerSim(newSimArbiter) }

func newSimArbiter() *cobra.Command {
	c := &simArbiterCommand{}
	cmd := &cobra.Command{
		Use:   "arbiter -o FILE",
		Short: "Simulate failovers of the arbiter, as captured at the broker",
		Long: `Simulates nodes, links, TCP and a broker. Each trial deals one fault, waits for
the outcome and switches the dead on again. Beside the capture it writes its own
record of what happened: run.truth.json for run.pcapng.

Faults:
  power-cut       the arbiter goes silent
  reboot          it is back within two seconds, with the same client id
  reboot-new-id   or with another
  double-failure  the arbiter and its successor lose power together
  tie             a power cut, while two successors have the same link
  clean-exit      the arbiter leaves with DISCONNECT
  outage          its link is down until the broker has timed it out
  late-joiner     a new node with a faster link joins
  broker-restart  the broker is killed, and keeps its retained message
  broker-wipe     or loses it`,
		Example: `  willshark sim arbiter --nodes 4 --trials 5 --seed 1 -o run.pcapng
  willshark sim arbiter --rules hardened --fault reboot,tie --nagle --delayed-ack 200ms -o run.pcapng
  willshark sim arbiter --nodes 100 --trials 0 --duration 1m -o load.pcapng`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	f := cmd.Flags()
	c.files.addFlags(cmd)
	rulesFlag(cmd, &c.config.Rules)
	f.Uint64Var(&c.config.Seed, "seed", 1, "the same seed gives the same bytes")
	f.IntVar(&c.config.Nodes, "nodes", 4, "how many nodes start")
	f.IntVar(&c.config.Trials, "trials", 5, "how many faults are dealt")
	f.StringSliceVar(&c.faults, "fault", []string{string(election.PowerCut)}, "the trials' faults, in turn")
	choiceFlag(cmd, &c.config.Broken, "broken", "a flaw in one node", election.Sound, election.Inverted, election.KeepsDeparted, election.Usurps, election.Mute)
	f.DurationVar(&c.config.Duration, "duration", 0, "after the trials, run on until this much time has passed in all")
	f.DurationVar(&c.config.Delay, "delay", 2*time.Millisecond, "one way, on the fastest link; the slowest takes twice as long")
	f.DurationVar(&c.config.Jitter, "jitter", time.Millisecond/2, "the most that a frame takes longer")
	f.Float64Var(&c.config.Loss, "loss", 0, "the share of frames lost each way, such as 0.02")
	f.BoolVar(&c.config.Nagle, "nagle", false, "use Nagle's algorithm, at the broker and the nodes")
	f.DurationVar(&c.config.DelayedACK, "delayed-ack", 0, "how long a node holds an ACK back; the broker holds one for at most 40ms")
	f.DurationVar(&c.config.KeepAlive, "keepalive", 2*time.Second, "the nodes' MQTT keepalive")
	f.Uint64Var(&c.schedule, "schedule", 0, "run schedule `N` of \"sim faults\" instead of trials")
	return cmd
}

func (c *simArbiterCommand) run(cmd *cobra.Command, _ []string) error {
	for _, fault := range c.faults {
		c.config.Faults = append(c.config.Faults, election.Fault(strings.TrimSpace(fault)))
	}
	for drawn := range strings.FieldsSeq("seed nodes trials fault broken duration delay jitter loss nagle delayed-ack keepalive") {
		if cmd.Flags().Changed("schedule") && cmd.Flags().Changed(drawn) {
			return fmt.Errorf("--schedule draws its own --%s; give one or the other", drawn)
		}
	}
	if err := c.files.check(); err != nil {
		return err
	}
	if err := c.config.Check(); err != nil {
		return err
	}
	var record election.Record
	err := writeOutput(cmd, c.files.output, func(w io.Writer) (err error) {
		if cmd.Flags().Changed("schedule") {
			record, err = election.RunSchedule(cmd.Context(), c.schedule, c.config.Rules, w)
		} else {
			record, err = election.Run(cmd.Context(), c.config, w)
		}
		return err
	})
	if err != nil {
		return interruption(err)
	}
	if record.Ending != election.Agreed {
		warn(cmd, "the nodes do not agree on a live arbiter at the end: "+string(record.Ending))
	}
	say(cmd.ErrOrStderr(), "simulated", fmt.Sprintf("%s for %.0f s: %s, %s",
		report.Count(len(record.Nodes), "node"), record.Duration/1000, report.Count(len(record.Failovers), "failover"), report.Count(record.Frames, "frame")))
	return writeRecord(cmd, c.files, record)
}

// interruption turns the error of a Ctrl-C into its exit code.
func interruption(err error) error {
	if errors.Is(err, context.Canceled) {
		return exitInterrupted
	}
	return err
}
