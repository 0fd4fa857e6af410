package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/compare"
	"github.com/willshark/willshark/internal/report"
)

func init() { register(newCompare) }

func newCompare() *cobra.Command {
	in, format := &input{quiet: true}, report.AsTable
	cmd := &cobra.Command{
		Use:   "compare A B",
		Short: "Set two runs side by side",
		Long: `Latency, detection and packets per role, or token phases and waiting times; the
difference with its confidence interval; whether there are trials enough to
tell; and the findings that came or went. A and B are each a file or a folder.`,
		Example: `  willshark compare before.pcap after.pcap
  willshark compare --each old-firmware/ new-firmware/`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 2 || args[0] == "-" && args[1] == "-" {
				return errors.New("name two captures or folders; see `willshark compare --help`")
			}
			var runs [2][]*run
			for i := range runs {
				var err error
				if runs[i], err = in.runs(cmd, args[i:i+1]); err != nil {
					return err
				}
				if !in.each {
					runs[i][0].name = args[i] // so that a warning says whose it is
				}
			}
			sides := [2]*compare.Side{compare.NewSide(), compare.NewSide()}
			for i, side := range sides {
				if err := readAll(cmd, runs[i], func(r *run) (func(*decode.Event), func()) { return side.Begin(r.skipWarmUp(cmd)) }); err != nil {
					return err
				}
				if err := outcome(runs[i], nil, false); err != nil {
					return err
				}
			}
			out, comparison := report.NewPrinter(stdout{cmd}, format), report.NewComparison(args[0], args[1], sides[0], sides[1])
			comparison.Print(out)
			return out.Close()
		},
	}
	in.profileFlag(cmd)
	in.eachFlag(cmd)
	formatFlag(cmd, &format)
	return cmd
}
