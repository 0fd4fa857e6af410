package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
)

// maxRows bounds the rows that wait for the end of a report.
const maxRows = 100_000

type tokensCommand struct {
	input
	format report.Format
	only   string

	cmd     *cobra.Command
	out     *report.Printer
	count   int
	table   report.Table // the phases, for a format that cannot print them one by one
	outages []report.Outage
	cut     bool
}

func init() { register(newTokens) }

func newTokens() *cobra.Command {
	c := &tokensCommand{input: input{eager: true, quiet: true}}
	cmd := &cobra.Command{
		Use:   "tokens CAPTURE...",
		Short: "Measure the phases and waiting times of token mutual exclusion",
		Long: `For each phase: the ring, who entered, its duration and hops, and who was removed
or admitted. For each departure: how long the ring stood still, and which live
nodes were thrown out with it. For each node: its entries and mean waiting time.

A folder of per-node captures is one run, in which each message counts once.
CSV holds one table: the phases, unless --only names another.`,
		Example: `  willshark tokens nodes/
  willshark tokens run.pcapng --only summary
  willshark tokens run.pcapng --only nodes --format csv
  willshark tokens -i wlan0`,
		RunE: c.run,
	}
	c.flags(cmd)
	formatFlag(cmd, &c.format)
	choiceFlag(cmd, &c.only, "only", "print one part", "all", "phases", "entries", "departures", "nodes", "summary")
	return cmd
}

func (c *tokensCommand) shows(parts ...string) bool { return slices.Contains(parts, c.only) }

func (c *tokensCommand) run(cmd *cobra.Command, args []string) error {
	runs, err := c.runs(cmd, args)
	if err != nil {
		return err
	}
	c.cmd, c.out = cmd, report.NewPrinter(stdout{cmd}, c.format)
	tokens := measure.NewTokens(func(p measure.Phase) { c.phase(runs[0], &p) })
	if err := readAll(cmd, runs, func(*run) (func(*decode.Event), func()) { return tokens.Observe, tokens.Flush }); err != nil {
		return err
	}
	c.finish(runs[0], new(tokens.Summary()))
	return outcome(runs, c.out.Close(), false)
}

func (c *tokensCommand) room(rows int) bool {
	if rows >= maxRows && !c.cut {
		c.cut = true
		warn(c.cmd, fmt.Sprintf("limit reached: a table lists only its first %d rows; the totals cover all", maxRows))
	}
	return rows < maxRows
}

func (c *tokensCommand) phase(r *run, measured *measure.Phase) {
	if len(measured.Removed) > 0 && c.shows("all", "departures") && c.room(len(c.outages)) {
		c.outages = append(c.outages, report.NewOutage(measured, r.start))
	}
	if !c.shows("all", "phases", "entries") {
		return
	}
	p := report.NewPhase(measured, r.start)
	switch c.count++; {
	case c.format == report.AsJSON:
		report.Item(c.out, "phases", p)
	case c.only == "entries":
		c.out.Data(report.EntryData(p))
		c.out.Show(report.Section{Title: fmt.Sprint("Phase ", p.Number), Table: report.EntryData(p)})
	case c.format == report.AsCSV:
		c.out.Data(report.PhaseData(p))
	case c.format == report.AsMarkdown && !r.live:
		if row := report.PhaseTable(p); c.room(len(c.table.Rows)) {
			c.table.Columns, c.table.Rows = row.Columns, append(c.table.Rows, row.Rows...)
		}
	default:
		if c.count == 1 {
			c.out.Line(report.PhaseHeading)
		}
		c.out.Line(p.Line())
	}
}

func (c *tokensCommand) finish(r *run, s *measure.TokenSummary) {
	t := report.NewTokens(s)
	if s.First.Frame == 0 {
		t.Cautions = r.whyNoTokens()
	}
	if c.shows("all", "phases", "entries") {
		c.out.List("phases")
	}
	if c.shows("all", "departures") {
		report.Value(c.out, "departures", append([]report.Outage{}, c.outages...))
	}
	t.Values(c.out)
	report.Value(c.out, "notes", t.Cautions)
	switch c.only {
	case "entries":
		c.out.Data(report.EntryData())
	case "departures":
		c.out.Data(report.OutageData(c.outages))
	case "nodes":
		c.out.Data(t.NodeData())
	case "summary":
		c.out.Data(t.Data())
	default:
		c.out.Data(report.PhaseData())
	}
	if !c.out.ForPeople() {
		for _, text := range t.Cautions {
			warn(c.cmd, text)
		}
	}
	if s.First.Frame == 0 {
		c.out.Show(report.Section{Title: "No token traffic found", Lines: t.Cautions})
		return
	}
	if len(c.table.Rows) > 0 {
		c.out.Show(report.Section{Title: "Phases", Table: c.table})
	}
	if c.out.Show(report.OutageSection(c.outages)); c.shows("all", "nodes") {
		c.out.Show(t.NodeSection())
	}
	c.out.Show(t.Section())
}
