package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/measure"
)

// maxAbsences bounds the departures kept for one report.
const maxAbsences = 100_000

type failoverCommand struct {
	input
	format                   report.Format
	frames, summaryOnly      bool
	maxLatency, maxDetection budget
	timeout                  time.Duration

	cmd      *cobra.Command
	out      *report.Printer
	count    int
	summary  measure.Summary
	absences []report.Absence
	trials   []report.Trial
	warmUps  int
	failed   bool
}

func init() { register(newFailover) }

func newFailover() *cobra.Command {
	c := &failoverCommand{input: input{patient: true}}
	cmd := &cobra.Command{
		Use:   "failover CAPTURE...",
		Short: "Measure re-arbitration latency and packet counts",
		Long: `For each failover: who left, why the will fired, how long that took, who was
elected, and each node's latency and packets with the frames behind them. Then
the statistics per role. Without an election, it lists departures and returns.

A capture is a pcap or pcapng file (gzip and zstd too), a folder of them, or -
for standard input. Record it on the broker's host.`,
		Example: `  willshark failover run.pcap
  willshark failover --each trials/ --summary --format markdown
  willshark failover run.pcap --max-latency 50ms --max-detection 10s
  willshark failover -i wlan0 --port 1883 -w run.pcapng
  ssh router tcpdump -U -w - port 1883 | willshark failover -`,
		RunE: func(cmd *cobra.Command, args []string) error {
			runs, err := c.runs(cmd, args)
			if err != nil {
				return err
			}
			return c.run(cmd, runs)
		},
	}
	c.flags(cmd)
	c.eachFlag(cmd)
	c.outputFlags(cmd)
	cmd.Flags().Var(&c.maxLatency, "max-latency", "exit 1 if a node's latency is above this, or a failover does not resolve")
	cmd.Flags().Var(&c.maxDetection, "max-detection", "exit 1 if a detection time is above this, or a failover does not resolve")
	timeoutFlag(cmd, &c.timeout)
	return cmd
}

func timeoutFlag(cmd *cobra.Command, timeout *time.Duration) {
	cmd.Flags().DurationVar(timeout, "timeout", 30*time.Second, "how long after a will an announcement still answers it")
}

func (c *failoverCommand) outputFlags(cmd *cobra.Command) {
	formatFlag(cmd, &c.format)
	cmd.Flags().BoolVar(&c.frames, "frames", false, "list the frames counted in each row")
	cmd.Flags().BoolVar(&c.summaryOnly, "summary", false, "print only the statistics per role")
}

func (c *failoverCommand) run(cmd *cobra.Command, runs []*run) error {
	c.cmd, c.out = cmd, report.NewPrinter(stdout{cmd}, c.format)
	var reasons []string
	err := readAll(cmd, runs, func(r *run) (func(*decode.Event), func()) {
		before := c.count
		for _, lab := range r.labs {
			c.trials = append(c.trials, report.NewTrials(lab, r.labName(lab))...)
		}
		failovers := measure.NewFailovers(measure.Config{Timeout: c.timeout}, func(f measure.Failover) { c.failover(r, &f) })
		absences := measure.NewAbsences(func(a measure.Absence) { c.absence(r, &a) })
		observe := func(e *decode.Event) {
			failovers.Observe(e)
			absences.Observe(e)
		}
		return observe, func() {
			failovers.Flush()
			absences.Flush()
			for _, limit := range failovers.Limits() {
				warn(cmd, r.label("limit reached: "+limit))
			}
			if c.count == before {
				why := r.whyNoFailover()
				why[0] = r.label(why[0])
				reasons = append(reasons, why...)
			}
		}
	})
	if err != nil {
		return err
	}
	c.finish(reasons)
	return outcome(runs, c.out.Close(), c.failed)
}

func (c *failoverCommand) failover(r *run, measured *measure.Failover) {
	if r.warmingUp(measured.Will.Time) {
		c.warmUps++
		return
	}
	c.count++
	c.summary.Add(measured)
	f := report.NewFailover(measured, c.count, r.start)
	f.Capture = r.name
	if !c.summaryOnly {
		report.Item(c.out, "failovers", f)
		c.out.Data(f.Data())
		if c.out.Show(f.Section()); c.frames {
			c.out.Show(f.Frames())
		}
	}
	what := fmt.Sprintf("failover %d", f.Number)
	if (c.maxLatency.set || c.maxDetection.set) && f.Outcome != measure.Resolved {
		c.fail(fmt.Sprintf("%s did not resolve: it is %s", what, f.Outcome))
	}
	c.check(&c.maxDetection, what+": detection", f.Detection)
	for _, n := range f.Nodes {
		if f.Outcome == measure.Resolved || n.Latency.Known() {
			c.check(&c.maxLatency, fmt.Sprintf("%s: the latency of %s", what, n.Node), n.Latency)
		}
	}
}

func (c *failoverCommand) absence(r *run, measured *measure.Absence) {
	if len(c.absences) == maxAbsences {
		return
	}
	a := report.NewAbsence(measured, r.start)
	a.Capture = r.name
	if c.absences = append(c.absences, a); len(c.absences) == maxAbsences {
		warn(c.cmd, fmt.Sprintf("limit reached: only the first %d departures are listed", maxAbsences))
	}
	if len(r.reading.Profile.Announce) == 0 {
		if r.live {
			c.out.Show(report.Section{Title: a.String()})
		}
		c.check(&c.maxDetection, "the detection of "+a.Node, a.Detection)
	}
}

func (c *failoverCommand) check(b *budget, what string, ms report.Figure) {
	switch {
	case b.exceededBy(ms):
		c.fail(fmt.Sprintf("%s, %.3f ms, is above %v", what, ms, b))
	case b.set && !ms.Known():
		warn(c.cmd, what+" is unknown, so its budget was not checked")
	}
}

func (c *failoverCommand) fail(why string) {
	c.failed = true
	say(c.cmd.ErrOrStderr(), "over budget", why)
}

func (c *failoverCommand) finish(reasons []string) {
	summary := report.NewSummary(&c.summary)
	slices.SortStableFunc(c.absences, func(a, b report.Absence) int {
		return cmp.Or(cmp.Compare(a.Capture, b.Capture), cmp.Compare(a.Time, b.Time))
	})
	if c.warmUps > 0 {
		reasons = append(reasons, report.WarmUps(c.warmUps))
	}
	c.out.List("failovers")
	report.Value(c.out, "summary", summary)
	report.Value(c.out, "departures", append([]report.Absence{}, c.absences...))
	report.Value(c.out, "notes", append([]string{}, reasons...))
	switch {
	case c.count > 0:
		c.out.Show(summary.Section(), report.Section{Notes: reasons})
		if c.summaryOnly {
			c.out.Data(summary.Data())
		}
	case len(c.absences) > 0:
		c.out.Show(report.Section{Title: "No failover found", Lines: reasons}, report.AbsenceSection(c.absences))
		c.out.Data(report.AbsenceData(c.absences...))
	default:
		c.out.Show(report.Section{Title: "No failover found", Lines: reasons})
		c.out.Data(report.Table{Columns: report.FailoverColumns})
	}
	if len(c.trials) > 0 {
		report.Value(c.out, "trials", c.trials)
		c.out.Show(report.TrialSection(c.trials))
	}
	if !c.out.ForPeople() {
		for _, text := range slices.Concat(summary.Cautions, reasons) {
			warn(c.cmd, text)
		}
	}
	if c.count == 0 && (c.maxLatency.set || c.maxDetection.set && len(c.absences) == 0) {
		warn(c.cmd, "there is no failover to hold against the budget")
	}
}
