package cli

import (
	"bytes"
	_ "embed"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
)

//go:embed demo.pcap.zst
var demoCapture []byte

func init() { register(newDemo) }

func newDemo() *cobra.Command {
	c := &failoverCommand{}
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Measure the failovers of a built-in recording",
		Long: `Runs "failover" on a recording of the paper's experiment: four nodes, and five
power cuts of the arbiter. The nodes were the ESP8266's software (PubSubClient
on lwIP) run on Linux over simulated radio links, against a real mosquitto.`,
		Example: `  willshark demo
  willshark demo --frames`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			say(cmd.ErrOrStderr(), "demo", "four emulated ESP8266 nodes at a real mosquitto; the arbiter loses power five times")
			open := func() (source, error) { return capture.NewReader("demo", bytes.NewReader(demoCapture)), nil }
			return c.run(cmd, []*run{{open: open}})
		},
	}
	c.outputFlags(cmd)
	return cmd
}
