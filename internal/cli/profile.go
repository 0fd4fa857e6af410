package cli

import (
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
)

func init() { register(newProfile) }

func newProfile() *cobra.Command {
	in := &input{quiet: true, patient: true}
	cmd := &cobra.Command{
		Use:   "profile CAPTURE...",
		Short: "Print the profile inferred from a capture, as TOML",
		Long: `A profile says which topics and payloads are a firmware's probe, registration,
announcement and will. Every command infers it; print it to check it, edit it,
or pass it back with --profile. Without a capture, prints the named profile.`,
		Example: `  willshark profile run.pcap > firmware.toml
  willshark profile --profile default`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if in.profile != "" && len(args) == 0 && in.traffic.config.Interface == "" {
				p, err := loadProfile(in.profile)
				if err != nil {
					return err
				}
				return decode.WriteProfile(cmd.OutOrStdout(), &decode.Reading{Profile: *p})
			}
			runs, err := in.runs(cmd, args)
			if err != nil {
				return err
			}
			r := runs[0]
			if err := r.read(cmd, func(e *decode.Event) bool { return e.Kind != decode.Profiled || !e.Reading.Confirmed }); err != nil {
				return err
			}
			if describeProfile(r.reading.Profile) == "" {
				return errors.New("no profile can be inferred. " + strings.Join(r.whyNoFailover(), " ") +
					" To write one, start from `willshark profile --profile default`.")
			}
			return outcome(runs, decode.WriteProfile(cmd.OutOrStdout(), r.reading), false)
		},
	}
	in.flags(cmd)
	return cmd
}
