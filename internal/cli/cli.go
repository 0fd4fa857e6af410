// Package cli is the command line: one file a command, and the input that they share.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/internal/report"
)

// exit ends a command that has already said why.
type exit int

const (
	exitFault       exit = 1 // a budget was exceeded, or a fault found
	exitUsage       exit = 2
	exitUnchecked   exit = 3
	exitInterrupted exit = 130
)

func (e exit) Error() string { return fmt.Sprintf("exit status %d", int(e)) }

// Main runs the command in os.Args and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second Ctrl-C kills
	err := NewRoot().ExecuteContext(ctx)
	if code, said := errors.AsType[exit](err); said || err == nil {
		return int(code)
	}
	for line := range strings.Lines("willshark: " + strings.TrimSpace(err.Error())) {
		fmt.Fprintln(os.Stderr, report.Plain(strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  ")))
	}
	return int(exitUsage)
}

// commands holds a constructor from each command's file.
var commands []func() *cobra.Command

func register(build func() *cobra.Command) { commands = append(commands, build) }

// NewRoot returns the whole tree of commands.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "willshark",
		Short: "Measure, debug and replay MQTT failovers and token rings from packet captures",
		Example: `  willshark demo
  willshark failover run.pcap`,
		Version:       version(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.SetVersionTemplate(versionLine())
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	for _, build := range commands {
		root.AddCommand(build())
	}
	return root
}

// say writes a line for the person at the terminal, beside the results.
func say(w io.Writer, label, text string) { fmt.Fprintf(w, "%s: %s\n", label, report.Plain(text)) }

func warn(cmd *cobra.Command, text string) {
	say(cmd.ErrOrStderr(), "warning", text)
	if keep, ok := cmd.Context().Value(warningsKey{}).(func(string)); ok {
		keep(text)
	}
}

type warningsKey struct{}

// keepWarnings also passes each warning to keep, for a result that is read away from the terminal.
func keepWarnings(cmd *cobra.Command, keep func(string)) {
	cmd.SetContext(context.WithValue(cmd.Context(), warningsKey{}, keep))
}
