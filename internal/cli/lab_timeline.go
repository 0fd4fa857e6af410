package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/timeline"
	"github.com/willshark/willshark/measure/diagnose"
)

func init() { registerLab(newLabTimeline) }

func newLabTimeline() *cobra.Command {
	var in input
	var format report.Format
	var detail timeline.Detail
	cmd := &cobra.Command{
		Use:   "timeline DIR",
		Short: "List a run's power events, boots, crashes and packets in order",
		Long: `Merges the power events, the serial logs and the capture of a lab run's folder.
It shows boots and crashes of an ESP8266, connections, wills and announcements.`,
		Example: `  willshark lab timeline run1
  willshark lab timeline run1 --serial --packets --format csv`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || !labdir.Is(args[0]) {
				return fmt.Errorf("name one folder that `lab run` made; see `%s --help`", cmd.CommandPath())
			}
			runs, err := in.runs(cmd, args)
			if err != nil {
				return err
			}
			t, err := timeline.Load(args[0], detail, func(problem string) { warn(cmd, problem) })
			if err == nil {
				err = readAll(cmd, runs, func(*run) (func(*decode.Event), func()) { return t.Observe, func() {} })
			}
			if err != nil {
				return err
			}
			return outcome(runs, printTimeline(report.NewPrinter(stdout{cmd}, format), report.NewMoments(t)), false)
		},
	}
	in.profileFlag(cmd)
	cmd.Flags().BoolVar(&detail.Serial, "serial", false, "also list every line of the serial logs")
	cmd.Flags().BoolVar(&detail.Packets, "packets", false, "also list every MQTT packet")
	formatFlag(cmd, &format)
	return cmd
}

// labStops reads, for each run, what the lab folders among its arguments say of stopped nodes.
func labStops(cmd *cobra.Command, runs []*run, args []string) (map[*run][]diagnose.Stop, error) {
	stops := map[*run][]diagnose.Stop{}
	for _, path := range args {
		if !labdir.Is(path) {
			continue
		}
		t, err := timeline.Load(path, timeline.Detail{}, func(problem string) { warn(cmd, problem) })
		if err != nil {
			return nil, err
		}
		for _, r := range runs {
			if r.name == "" || r.name == path || len(args) == 1 {
				stops[r] = append(stops[r], t.Stops...)
			}
		}
	}
	return stops, nil
}

func printTimeline(out *report.Printer, moments []report.Moment) error {
	out.List("timeline")
	for _, m := range moments {
		report.Item(out, "timeline", m)
	}
	out.Show(report.TimelineSection(moments))
	out.Data(report.TimelineData(moments))
	return out.Close()
}
