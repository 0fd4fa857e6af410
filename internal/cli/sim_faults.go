package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/sim/election"
	"github.com/willshark/willshark/replay/elect"
)

type simFaultsCommand struct {
	format    report.Format
	rules     elect.Rules
	seed      uint64
	schedules int
}

func init() { registerSim(newSimFaults) }

func newSimFaults() *cobra.Command {
	c := &simFaultsCommand{}
	cmd := &cobra.Command{
		Use:   "faults",
		Short: "Count how the election ends under random, overlapping faults",
		Long: `Simulates seeded schedules of faults under each rule set, and counts what the
live nodes believe 40 s after the last fault. It writes no capture; to look at
one schedule, give its number to "sim arbiter --schedule".

Exits 1 if a schedule under the hardened rules does not end in agreement.`,
		Example: `  willshark sim faults
  willshark sim faults --schedules 500 --rules paper --format csv`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	formatFlag(cmd, &c.format)
	choiceFlag(cmd, &c.rules, "rules", "the election's rule set", "both", elect.Paper, elect.Hardened)
	cmd.Flags().Uint64Var(&c.seed, "seed", 1, "the number of the first schedule")
	cmd.Flags().IntVar(&c.schedules, "schedules", 10_000, "how many to run under each rule set")
	return cmd
}

func (c *simFaultsCommand) run(cmd *cobra.Command, _ []string) error {
	out := report.NewPrinter(stdout{cmd}, c.format)
	failed := false
	for _, rules := range []elect.Rules{elect.Paper, elect.Hardened} {
		if c.rules != "both" && c.rules != rules {
			continue
		}
		tallies, err := election.Study(cmd.Context(), c.seed, c.schedules, rules)
		if err != nil {
			return interruption(err)
		}
		showTallies(out, rules, tallies)
		failed = rules == elect.Hardened && len(tallies[len(tallies)-1].Failed) > 0
	}
	report.Value(out, "simulated", true)
	if err := out.Close(); err != nil || !failed {
		return err
	}
	return exitFault
}

func showTallies(out *report.Printer, rules elect.Rules, tallies []election.Tally) {
	s := report.Section{Title: fmt.Sprintf("Rule set %s, simulated", rules)}
	s.Table.Columns = []string{"fault", "schedules", "agreed", "no arbiter", "dead arbiter", "disagreement", "two announced"}
	data := report.Table{Columns: []string{"rules", "fault", "schedules", "agreed", "no_arbiter", "dead_arbiter", "disagreement", "two_announced"}}
	for _, t := range tallies {
		row := []report.Cell{report.Text(t.Fault)}
		for _, n := range []int{t.Schedules, t.Agreed, t.NoArbiter, t.DeadArbiter, t.Disagreement, t.TwoAnnounced} {
			row = append(row, report.Int(n))
		}
		s.Table.Add(row...)
		data.Add(slices.Concat([]report.Cell{report.Text(rules)}, row)...)
	}
	if failed := tallies[len(tallies)-1].Failed; len(failed) > 0 {
		s.Notes = []string{fmt.Sprintf("To see one fail: willshark sim arbiter --rules %s --schedule %d -o run.pcapng", rules, failed[0])}
	}
	out.Show(s)
	out.Data(data)
	report.Value(out, string(rules), tallies)
}
