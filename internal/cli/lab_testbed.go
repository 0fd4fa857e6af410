package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/hwlab"
)

func init() {
	registerLab(newLabInit)
	registerLab(newLabCheck)
}

func testbedPath(args []string) string { return append(args, "testbed.toml")[0] }

func newLabInit() *cobra.Command {
	return &cobra.Command{
		Use:     "init [TESTBED]",
		Short:   "Write a commented testbed file",
		Long:    `Writes testbed.toml, or the file named, unless it exists. With - it prints the text.`,
		Example: `  willshark lab init testbed.toml`,
		Args:    cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := testbedPath(args)
			if path == "-" {
				_, err := fmt.Fprint(cmd.OutOrStdout(), hwlab.TestbedTemplate())
				return err
			}
			f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
			if errors.Is(err, fs.ErrExist) {
				return fmt.Errorf("%s exists; name another file", path)
			} else if err != nil {
				return err
			}
			_, err = f.WriteString(hwlab.TestbedTemplate())
			if err = cmp.Or(err, f.Close()); err == nil {
				say(cmd.ErrOrStderr(), "wrote", fmt.Sprintf("%s; edit it, then run `willshark lab check %[1]s`", path))
			}
			return err
		},
	}
}

func newLabCheck() *cobra.Command {
	var cycle bool
	var limit time.Duration
	cmd := &cobra.Command{
		Use:   "check [TESTBED]",
		Short: "Try each part of a testbed",
		Long: `Logs in at the broker, opens each serial port, switches each node on, and
listens until the nodes show in the capture. It says how to mend what fails,
and then exits 1. It cuts no power without --cycle.`,
		Example: `  willshark lab check testbed.toml
  willshark lab check testbed.toml --cycle`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if limit <= 0 {
				return errors.New("--limit must be above 0")
			}
			testbed, err := hwlab.ReadTestbed(testbedPath(args))
			if err != nil {
				return err
			}
			ctx, stop := guardPower(cmd)
			defer stop()
			var verdict error
			err = testbed.Check(ctx, newPrompter(cmd), cycle, limit, func(part, found string, err error) {
				label := "ok"
				if err != nil {
					label, found, verdict = "FAILED", strings.Join(strings.Fields(err.Error()), " "), exitFault
				}
				say(cmd.OutOrStdout(), label, part+": "+found)
			})
			return cmp.Or(labOutcome(cmd, err), verdict)
		},
	}
	cmd.Flags().BoolVar(&cycle, "cycle", false, "switch each node off for a second, too")
	cmd.Flags().DurationVar(&limit, "limit", 20*time.Second, "the longest wait for one part")
	return cmd
}

// newPrompter asks at the terminal, one request at a time.
func newPrompter(cmd *cobra.Command) hwlab.Prompt {
	var turn sync.Mutex
	presses := make(chan time.Time, 64)
	listen := sync.OnceFunc(func() {
		go func() {
			defer close(presses)
			for lines := bufio.NewScanner(cmd.InOrStdin()); lines.Scan(); {
				presses <- time.Now()
			}
		}()
	})
	return func(ctx context.Context, request string) error {
		turn.Lock()
		defer turn.Unlock()
		listen()
		// A key that was pressed ahead would give a false time, and no hand is this quick.
		earliest := time.Now().Add(200 * time.Millisecond)
		say(cmd.ErrOrStderr(), "your turn", request+", then press Enter")
		for {
			select {
			case at, open := <-presses:
				if !open {
					return errors.New("standard input has ended, so nobody can press Enter")
				} else if at.After(earliest) {
					return nil
				}
			case <-ctx.Done():
				return errors.New("nobody pressed Enter")
			}
		}
	}
}
