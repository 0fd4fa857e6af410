package cli

import (
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/traffic"
)

type statsCommand struct {
	input
	format report.Format
	only   string
	top    uint
}

func init() { register(newStats) }

func newStats() *cobra.Command {
	c := &statsCommand{input: input{patient: true}}
	cmd := &cobra.Command{
		Use:   "stats CAPTURE...",
		Short: "Count traffic per client, topic and packet type",
		Long: `Frames, MQTT packets and bytes per client, topic and packet type; each client's
sessions, keepalive and will; probe RTT on the wire beside the registered one;
and the times from publish to delivery and of each handshake. Token messages and
their bytes per type and node.

CSV holds one table: the clients, or the token nodes if there is no MQTT, unless
--only names another.`,
		Example: `  willshark stats run.pcap
  willshark stats run.pcap --only topics --format csv`,
		RunE: c.run,
	}
	c.flags(cmd)
	formatFlag(cmd, &c.format)
	choiceFlag(cmd, &c.only, "only", "print one table", append([]string{"all"}, report.TrafficTables...)...)
	cmd.Flags().UintVar(&c.top, "top", 25, "rows of each table to show, or 0 for all; JSON and CSV always hold all")
	return cmd
}

func (c *statsCommand) run(cmd *cobra.Command, args []string) error {
	runs, err := c.runs(cmd, args)
	if err != nil {
		return err
	}
	counted := traffic.New()
	if err := readAll(cmd, runs, func(*run) (func(*decode.Event), func()) { return counted.Observe, counted.Flush }); err != nil {
		return err
	}
	t := report.NewTraffic(counted, runs[0].start)
	t.Notes = append(t.Notes, runs[0].unreadable()...)
	out := report.NewPrinter(stdout{cmd}, c.format)
	t.Values(out)
	tables := report.TrafficTables
	if c.only != "all" {
		tables = []string{c.only}
	}
	out.Show(report.Section{Title: t.Headline()})
	for _, name := range tables {
		out.Show(t.Section(name, int(c.top)))
	}
	out.Show(report.Section{Notes: t.Notes})
	if c.only == "all" && t.Packets == 0 && t.TokenMessages > 0 {
		tables = []string{"token-nodes"}
	}
	if out.Data(t.Table(tables[0])); c.format == report.AsCSV && len(t.Notes) > 0 {
		warn(cmd, strings.Join(t.Notes, " "))
	}
	return outcome(runs, out.Close(), false)
}
