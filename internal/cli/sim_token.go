package cli

import (
	"fmt"
	"io"
	"math"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/sim/manet"
	"github.com/willshark/willshark/replay/mutex"
)

type simTokenCommand struct {
	config manet.Config
	files  simFiles
}

func init() { registerSim(newSimToken) }

func newSimToken() *cobra.Command {
	c := &simTokenCommand{}
	cmd := &cobra.Command{
		Use:   "token -o FILE",
		Short: "Simulate token mutual exclusion among moving nodes",
		Long: `Simulates nodes that roam a square field, with radios that reach 200 units.
A hop takes one round of 10 ms. The capture holds every transmission once,
whether it arrives or not. Beside it goes the simulator's own record of what
happened: run.truth.json for run.pcapng.

By default the nodes start connected, one of them leaves, and one joins late.`,
		Example: `  willshark sim token --variant chen-welch --nodes 12 --rounds 2000 --seed 1 -o run.pcapng
  willshark sim token --speed 2 --loss 0.01 --notes=false -o run.pcapng
  willshark sim token --corrupt --departures 0 --joins 0 -o run.pcapng`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	f := cmd.Flags()
	c.files.addFlags(cmd)
	choiceFlag(cmd, &c.config.Variant, "variant", "the protocol", mutex.Nishikawa, mutex.ChenWelch)
	f.IntVar(&c.config.Nodes, "nodes", 12, "how many nodes in all, with p0 and those that join late")
	f.IntVar(&c.config.Rounds, "rounds", 2000, "how long to run")
	f.Uint64Var(&c.config.Seed, "seed", 1, "the same seed gives the same bytes")
	f.Float64Var(&c.config.Field, "field", 0, "the field's `side` (default: 100 times the root of the node count)")
	f.BoolVar(&c.config.Connected, "connected", true, "start each node in reach of another")
	f.Float64Var(&c.config.Speed, "speed", 0.1, "the highest speed, in units a round")
	pauseFlag(cmd, &c.config.Pause)
	f.IntVar(&c.config.Departures, "departures", 1, "how many nodes leave, at random times")
	f.Float64Var(&c.config.DepartureRate, "departure-rate", 0, "besides, each node's chance of leaving in each round")
	f.IntVar(&c.config.Joins, "joins", 1, "how many nodes are switched on late, at random times")
	f.Float64Var(&c.config.Loss, "loss", 0, "the share of hops that do not arrive, such as 0.01")
	f.DurationVar(&c.config.Section, "section", 4*time.Millisecond, "how long a node stays in the critical section")
	f.Uint16Var(&c.config.FirstPhase, "first-phase", 1, "the number of the first phase; after 65535 comes 0")
	f.BoolVar(&c.config.Corrupt, "corrupt", false, "start with random states, and random tokens in flight")
	f.BoolVar(&c.config.Notes, "notes", true, "send ENTER and LEAVE notes")
	return cmd
}

func pauseFlag(cmd *cobra.Command, pause *manet.Pause) {
	choiceFlag(cmd, pause, "pause", "how often a paused node has its 1/100 chance of moving on", manet.PerRound, manet.PerPause)
}

func (c *simTokenCommand) run(cmd *cobra.Command, _ []string) error {
	// The defaults give way to what the user asks for.
	config, given := c.config, cmd.Flags().Changed
	if !given("field") {
		config.Field = math.Round(100 * math.Sqrt(float64(config.Nodes)))
	}
	if !given("joins") && config.Departures >= config.Nodes-1 {
		config.Joins = 0
	}
	if !given("departures") && config.Joins >= config.Nodes-1 {
		config.Departures = 0
	}
	if err := c.files.check(); err != nil {
		return err
	}
	if err := config.Check(); err != nil {
		return err
	}
	var record *manet.Record
	err := writeOutput(cmd, c.files.output, func(w io.Writer) (err error) {
		record, err = manet.Run(cmd.Context(), config, w)
		return err
	})
	if err != nil {
		return interruption(err)
	}
	timeouts := 0
	for _, p := range record.Phases {
		if p.Timeout {
			timeouts++
		}
	}
	say(cmd.ErrOrStderr(), "simulated", fmt.Sprintf("%s for %s: %s, %s, %s", report.Count(config.Nodes, "node"), report.Count(config.Rounds, "round"),
		report.Count(len(record.Phases), "phase"), report.Count(timeouts, "timeout"), report.Count(record.TokenHops, "token hop")))
	return writeRecord(cmd, c.files, record)
}
