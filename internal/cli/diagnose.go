package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure/diagnose"
)

type diagnoseCommand struct {
	input
	format report.Format

	cmd   *cobra.Command
	out   *report.Printer
	tally report.FindingTally
	stops map[*run][]diagnose.Stop
}

func init() { register(newDiagnose) }

func newDiagnose() *cobra.Command {
	c := &diagnoseCommand{}
	cmd := &cobra.Command{
		Use:   "diagnose CAPTURE...",
		Short: "Name what went wrong, with the frames that prove it",
		Long: `Each finding has a stable code, a severity, the frames that prove it and what to
change. Repeats are grouped. It works on any MQTT capture, with or without an
election, and on token traffic. It exits 1 if a finding is an error.

Given a lab run's folder, it traces wills to crashes and power cuts.

From a pipe or an interface, each finding prints when it first happens.`,
		Example: `  willshark diagnose run.pcap
  willshark diagnose --each trials/ --format csv
  ssh router tcpdump -U -w - port 1883 | willshark diagnose -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.runs(cmd, args)
			if err != nil {
				return err
			}
			if c.stops, err = labStops(cmd, runs, args); err != nil {
				return err
			}
			return c.run(cmd, runs)
		},
	}
	c.flags(cmd)
	c.eachFlag(cmd)
	formatFlag(cmd, &c.format)
	return cmd
}

func (c *diagnoseCommand) run(cmd *cobra.Command, runs []*run) error {
	c.cmd, c.out = cmd, report.NewPrinter(stdout{cmd}, c.format)
	err := readAll(cmd, runs, func(r *run) (func(*decode.Event), func()) {
		var groups diagnose.Groups
		d := diagnose.New(func(f diagnose.Finding) {
			if g := groups.Add(f); r.live && g.Count == 1 {
				c.happened(report.NewFinding(g, r.name, r.start))
			}
		})
		d.Explain(c.stops[r])
		return d.Observe, func() {
			d.Flush()
			c.print(r, groups.All())
		}
	})
	if err != nil {
		return err
	}
	frames, packets, tokens := 0, 0, 0
	for _, r := range runs {
		frames, packets, tokens = frames+r.last.Frame, packets+r.packets, tokens+r.tokens
	}
	c.out.List("findings")
	report.Value(c.out, "summary", c.tally)
	c.out.Show(report.Section{Title: fmt.Sprintf("%v in %s with %s.", c.tally, report.Count(frames, "frame"), report.Messages(packets, tokens))})
	return outcome(runs, c.out.Close(), c.tally.Errors > 0)
}

// happened shows a live finding. JSON and CSV hold final counts, so they must wait for the end.
func (c *diagnoseCommand) happened(f report.Finding) {
	if c.out.Show(f.Section()); !c.out.ForPeople() {
		say(c.cmd.ErrOrStderr(), "found", f.Title()+": "+f.Message)
	}
}

func (c *diagnoseCommand) print(r *run, groups []diagnose.Group) {
	var findings []report.Finding
	for _, g := range groups {
		f := report.NewFinding(g, r.name, r.start)
		findings = append(findings, f)
		c.tally.Add(&f)
		if report.Item(c.out, "findings", f); !r.live {
			c.out.Show(f.Section())
		}
	}
	if c.out.Data(report.FindingData(findings)); r.live {
		c.out.Show(report.RepeatSection(findings))
	}
	if r.packets+r.tokens == 0 {
		warn(c.cmd, r.label("no MQTT or token traffic was found, so there was little to check"))
	}
}
