package experiment

import (
	"fmt"
	"slices"

	"github.com/willshark/willshark/internal/report"
)

func (s Settings) caption() string {
	side := "10n"
	if s.Field != 0 {
		side = fmt.Sprintf("%g", s.Field)
	}
	return fmt.Sprintf("Simulated: %s of %s a point, field of side %s, pause rule %s",
		report.Count(s.Runs, "run"), report.Count(s.Rounds, "round"), side, s.Pause)
}

// shown is the mean, the margin of its interval, and the median.
func (e Estimate) shown() []report.Cell {
	return []report.Cell{e.Mean.Cell(0), (e.High - e.Mean).Cell(0), e.Median.Cell(0)}
}

func (e Estimate) data() []report.Cell {
	return []report.Cell{e.Mean.Cell(3), e.Low.Cell(3), e.High.Cell(3), e.Median.Cell(3)}
}

// Print writes the summary in out's format, and closes out.
func (s Summary) Print(out *report.Printer) error {
	out.Show(s.waits(), s.savings())
	out.Data(s.data())
	report.Value(out, "simulated", true)
	report.Value(out, "settings", s.Settings)
	report.Value(out, "results", s.Cells)
	report.Value(out, "pairs", s.Pairs)
	return out.Close()
}

// Overlaps counts the rounds, over all runs, in which exclusion failed.
func (s Summary) Overlaps() (n int) {
	for _, c := range s.Cells {
		n += c.Overlaps
	}
	return n
}

func (s Summary) waits() report.Section {
	t := report.Table{Columns: []string{"nodes", "variant", "wait", "±", "median", "gap", "±", "median", "removed", "left out"}}
	for _, c := range s.Cells {
		t.Add(slices.Concat([]report.Cell{report.Int(c.Nodes), report.Text(c.Variant)}, c.Wait.shown(), c.Gap.shown(),
			[]report.Cell{c.RemovedPerTimeout.Cell(1), c.LeftOutPerRun.Cell(1)})...)
	}
	return report.Section{Title: "Waiting time in rounds", Lines: []string{s.Settings.caption()}, Table: t, Notes: []string{
		"wait: the mean over all nodes. gap: how much longer the worst 5% wait. ±: the 95% confidence interval over the runs. " +
			"removed: nodes for each timeout. left out: nodes in each run that never entered.",
		fmt.Sprintf("Rounds with two nodes in the critical section: %d.", s.Overlaps()),
	}}
}

func (s Summary) savings() report.Section {
	t := report.Table{Columns: []string{"nodes", "wait saved", "±", "median", "lower in", "gap saved", "±", "median", "lower in"}}
	for _, p := range s.Pairs {
		row := []report.Cell{report.Int(p.Nodes)}
		for _, saved := range []Saving{p.Wait, p.Gap} {
			row = append(append(row, saved.shown()...), report.Cell{Text: fmt.Sprintf("%d/%d", saved.Wins, p.Runs), Number: true})
		}
		t.Add(row...)
	}
	return report.Section{Title: "What nishikawa saves against chen-welch, seed by seed", Table: t}
}

func (s Summary) data() report.Table {
	t := report.Table{Columns: []string{"nodes", "variant", "runs"}}
	for _, name := range []string{"wait", "worst", "gap"} {
		t.Columns = append(t.Columns, name+"_mean", name+"_low", name+"_high", name+"_median")
	}
	t.Columns = append(t.Columns, "removed_per_timeout", "left_out_per_run", "overlaps")
	for _, c := range s.Cells {
		t.Add(slices.Concat([]report.Cell{report.Int(c.Nodes), report.Text(c.Variant), report.Int(c.Runs)}, c.Wait.data(), c.Worst.data(), c.Gap.data(),
			[]report.Cell{c.RemovedPerTimeout.Cell(3), c.LeftOutPerRun.Cell(3), report.Int(c.Overlaps)})...)
	}
	return t
}
