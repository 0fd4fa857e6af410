package cli

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/dissector"
)

func init() { register(newDissector) }

func newDissector() *cobra.Command {
	in := &input{}
	cmd := &cobra.Command{
		Use:   "dissector [CAPTURE...]",
		Short: "Print a Wireshark plug-in with the token and arbiter fields",
		Long: `Prints a Lua plug-in. It reads election messages through one profile: the one
inferred from a capture, the one that --profile names, or else the default.
Given a capture, it also has Wireshark read that broker's port as MQTT.`,
		Example: `  willshark dissector run.pcap > willshark.lua
  tshark -X lua_script:willshark.lua -r run.pcap -Y 'arbiter.kind == "will"'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				profile, err := loadProfile(cmp.Or(in.profile, "default"))
				if err != nil {
					return err
				}
				return dissector.Write(cmd.OutOrStdout(), *profile, nil)
			}
			runs, err := in.runs(cmd, args)
			if err != nil {
				return err
			}
			var ports []uint16
			err = runs[0].read(cmd, func(e *decode.Event) bool {
				const maxPorts = 16
				if e.Kind == decode.MQTT && len(ports) < maxPorts && !slices.Contains(ports, e.Conn.Broker.Port()) {
					ports = append(ports, e.Conn.Broker.Port())
				}
				return true
			})
			if err = cmp.Or(err, outcome(runs, nil, false)); err != nil {
				return err
			}
			return dissector.Write(cmd.OutOrStdout(), runs[0].reading.Profile, ports)
		},
	}
	in.profileFlag(cmd)
	return cmd
}
