package cli

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/hwlab/node"
	"github.com/willshark/willshark/internal/report"
)

type nodeCommand struct {
	config                node.Config
	profile, passwordFile string
}

func init() { registerLab(newLabNode) }

func newLabNode() *cobra.Command {
	c := &nodeCommand{}
	cmd := &cobra.Command{
		Use:   "node --broker HOST[:PORT] --name NAME",
		Short: "Run one reference node, to stand beside real boards",
		Long: `Takes part in the election until Ctrl-C, and prints each change of phase or
arbiter. It reconnects by itself. It speaks MQTT 3.1.1 over plain TCP, at QoS 0.

On Ctrl-C it says DISCONNECT, after which the broker sends no will. Under
--rules hardened it publishes its will first; under paper nobody notices.`,
		Example: `  willshark lab node --broker 192.168.4.1 --name laptop
  willshark lab node --broker localhost:1883 --name n1 --rules hardened --profile fleet.toml`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	f := cmd.Flags()
	f.StringVar(&c.config.Broker, "broker", "", "the broker's `HOST[:PORT]`; the port is 1883 if not given")
	f.StringVar(&c.config.Name, "name", "", "the node's `NAME`, which is also its client id")
	f.StringVar(&c.profile, "profile", "default", "a profile `FILE` with the fleet's topics and payloads")
	f.StringVar(&c.config.Username, "username", "", "log in as `NAME`, with the password in $"+passwordVariable)
	f.StringVar(&c.passwordFile, "password-file", "", "take the password from the first line of `FILE`")
	f.DurationVar(&c.config.Keepalive, "keepalive", 2*time.Second, "the MQTT keepalive, in whole seconds")
	f.DurationVar(&c.config.RegisterEvery, "register-every", time.Second, "the registration period")
	rulesFlag(cmd, &c.config.Rules)
	return cmd
}

func (c *nodeCommand) run(cmd *cobra.Command, _ []string) (err error) {
	config := c.config
	config.Name, config.Broker = strings.TrimSpace(config.Name), strings.TrimSpace(config.Broker)
	switch {
	case config.Broker == "" || config.Name == "":
		return errors.New("give the broker with --broker, and a name with --name")
	case c.passwordFile != "" && config.Username == "":
		return errors.New("--password-file needs --username")
	case config.Keepalive == 0 || config.RegisterEvery == 0:
		return errors.New("--keepalive and --register-every must be above zero")
	}
	if config.Broker, err = hostAndPort(config.Broker); err != nil {
		return err
	}
	if config.Password, err = readPassword(c.passwordFile, config.Username != ""); err != nil {
		return err
	}
	if config.Profile, err = loadProfile(c.profile); err != nil {
		return err
	}
	config.Log = func(text string) {
		fmt.Fprintln(cmd.OutOrStdout(), time.Now().Format("15:04:05.000"), report.Plain(text))
	}
	return node.Run(cmd.Context(), config)
}

func hostAndPort(broker string) (string, error) {
	broker = strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(broker, "mqtt://"), "tcp://"), "/")
	if strings.ContainsAny(broker, "/@") {
		return "", errors.New("--broker takes HOST or HOST:PORT; the node has no TLS or WebSocket, and logs in with --username")
	}
	_, port, err := net.SplitHostPort(broker)
	if err != nil {
		return net.JoinHostPort(strings.Trim(broker, "[]"), "1883"), nil //nolint:nilerr // it has no port
	}
	_, err = net.LookupPort("tcp", port)
	return broker, err
}
