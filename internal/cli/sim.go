package cli

import (
	"bufio"
	"errors"
	"io"
	"os"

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
		Example: `  willshark sim arbiter --nodes 4 --trials 5 -o run.pcapng`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	for _, build := range simCommands {
		cmd.AddCommand(build())
	}
	return cmd
}

// writeSimulated gives write a buffered file at path, or standard output for "-".
func writeSimulated(cmd *cobra.Command, path string, write func(io.Writer) error) (err error) {
	w := cmd.OutOrStdout()
	switch {
	case path != "-":
		f, openErr := os.Create(path)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		w = f
	case isTerminal(w):
		return errors.New("standard output is a terminal; pipe it, or name a file with -o")
	}
	buffered := bufio.NewWriterSize(w, 1<<16)
	err = write(buffered)
	if flushed := buffered.Flush(); err == nil { // a failed write would be reported twice
		err = flushed
	}
	return err
}
