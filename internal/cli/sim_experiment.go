package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/internal/experiment"
	"github.com/willshark/willshark/internal/report"
)

type simExperimentCommand struct {
	settings experiment.Settings
	folder   string
	format   report.Format
}

func init() { registerSim(newSimExperiment) }

func newSimExperiment() *cobra.Command {
	c := &simExperimentCommand{}
	cmd := &cobra.Command{
		Use:   "experiment",
		Short: "Compare the token protocols' waiting times, as Nishikawa et al. do",
		Long: `Repeats section 5 of the paper on all cores: both variants at each size, with
the same movement and departures for each seed. The defaults are the paper's
1,200 runs, which take some minutes.

It prints the tables, and leaves three files in the folder: runs.jsonl, which
grows as runs finish, summary.csv and figure3.svg. After Ctrl-C or a crash, the
same command carries on where it stopped.

Exits 1 if two nodes were ever in the critical section together.`,
		Example: `  willshark sim experiment
  willshark sim experiment --nodes 100,150,200 --runs 5 --rounds 100000 -o small
  willshark sim experiment --pause per-pause --field 1000 -o fixed`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	f, paper := cmd.Flags(), experiment.Paper()
	f.StringVarP(&c.folder, "output", "o", "experiment", "keep the runs and results in `FOLDER`")
	formatFlag(cmd, &c.format)
	f.IntSliceVar(&c.settings.Nodes, "nodes", paper.Nodes, "the sizes to try")
	f.IntVar(&c.settings.Runs, "runs", paper.Runs, "how many for each size and variant")
	f.IntVar(&c.settings.Rounds, "rounds", paper.Rounds, "the length of a run")
	f.Uint64Var(&c.settings.Seed, "seed", paper.Seed, "the seed of the first run; the others count up from it")
	f.Float64Var(&c.settings.Field, "field", 0, "fix the field's `side` (default: 10 times the node count)")
	pauseFlag(cmd, &c.settings.Pause)
	return cmd
}

func (c *simExperimentCommand) run(cmd *cobra.Command, _ []string) error {
	c.settings.Nodes = slices.Compact(slices.Sorted(slices.Values(c.settings.Nodes)))
	if err := c.settings.Check(); err != nil {
		return err
	}
	if err := os.MkdirAll(c.folder, 0o777); err != nil {
		return err
	}
	journal, err := experiment.Open(filepath.Join(c.folder, "runs.jsonl"), c.settings)
	if errors.Is(err, experiment.ErrOther) {
		return fmt.Errorf("%w, so name another folder with -o", err)
	} else if err != nil {
		return err
	}
	if err := errors.Join(finishRuns(cmd, journal), journal.Close()); err != nil {
		return interruption(err)
	}
	summary := journal.Summary()
	csv, figure := filepath.Join(c.folder, "summary.csv"), filepath.Join(c.folder, "figure3.svg")
	if err := errors.Join(
		writeOutput(cmd, csv, func(w io.Writer) error { return summary.Print(report.NewPrinter(w, report.AsCSV)) }),
		writeOutput(cmd, figure, summary.Figure),
		summary.Print(report.NewPrinter(stdout{cmd}, c.format)),
	); err != nil {
		return err
	}
	say(cmd.ErrOrStderr(), "wrote", csv+" and "+figure)
	if summary.Overlaps() > 0 {
		return exitFault
	}
	return nil
}

func finishRuns(cmd *cobra.Command, j *experiment.Journal) error {
	bar := newBar(cmd)
	defer bar.wipe()
	state := func() string { return fmt.Sprintf("%d of %d runs are done", j.Done(), j.Total()) }
	if j.Done() > 0 {
		say(cmd.ErrOrStderr(), "resuming", state())
	}
	err := j.Finish(cmd.Context(), func() { bar.show(int64(j.Done()), int64(j.Total())) })
	if err != nil {
		say(cmd.ErrOrStderr(), "stopped", state()+"; the same command carries on")
	}
	return err
}
