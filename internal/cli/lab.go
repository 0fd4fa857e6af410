package cli

import "github.com/spf13/cobra"

// labCommands holds a constructor from each subcommand's file.
var labCommands []func() *cobra.Command

func registerLab(build func() *cobra.Command) { labCommands = append(labCommands, build) }

func init() { register(newLab) }

func newLab() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "lab",
		Short: "Run the failover experiment on a testbed",
		Long: `Cuts the power of nodes, trial after trial, and records the traffic, the serial
logs and the power events in one folder that every analysis accepts.`,
		Example: `  willshark lab init testbed.toml
  willshark lab check testbed.toml
  willshark lab run testbed.toml --trials 5 --out run1`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, build := range labCommands {
		cmd.AddCommand(build())
	}
	return cmd
}
