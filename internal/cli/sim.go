package cli

import (
	"github.com/spf13/cobra"
)

// simCommands holds a constructor from each simulator's file.
var simCommands []func() *cobra.Command

func registerSim(build func() *cobra.Command) { simCommands = append(simCommands, build) }

func init() { register(newSim) }

func newSim() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "sim",
		Short: "Simulate a run, and write its capture",
		Long: `Runs the reference protocols on simulated nodes and links. The same seed gives
the same bytes, and each capture says in its metadata that it is simulated.`,
		Example: `  willshark sim arbiter --nodes 4 --trials 5 -o run.pcapng
  willshark sim token --nodes 12 -o ring.pcapng`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, build := range simCommands {
		cmd.AddCommand(build())
	}
	return cmd
}
