package cli

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
)

// simFiles names a simulated capture, and the simulator's record of it.
type simFiles struct{ output, record string }

func (f *simFiles) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&f.output, "output", "o", "", "write the capture to `FILE`, or - for standard output")
	cmd.Flags().StringVar(&f.record, "record", "", "write the record to `FILE` rather than beside the capture")
}

func (f *simFiles) check() error {
	switch {
	case f.output == "":
		return errors.New("name the capture to write with -o FILE")
	case filepath.Clean(f.record) == filepath.Clean(f.output):
		return errors.New("--record and -o must name different files")
	}
	return nil
}

func writeRecord[T any](cmd *cobra.Command, f simFiles, record T) error {
	if f.record == "" {
		// A pipe or a device has no "beside".
		if info, err := os.Stat(f.output); f.output == "-" || err == nil && !info.Mode().IsRegular() {
			return nil
		}
		f.record = strings.TrimSuffix(f.output, filepath.Ext(f.output)) + ".truth.json"
	}
	say(cmd.ErrOrStderr(), "record", f.record)
	return writeOutput(cmd, f.record, func(w io.Writer) error {
		e := json.NewEncoder(w)
		e.SetIndent("", "  ")
		return e.Encode(record)
	})
}
