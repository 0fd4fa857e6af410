package cli

import (
	"encoding/csv"
	"errors"
	"fmt"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/hwlab"
	"github.com/willshark/willshark/internal/virtual"
	"github.com/willshark/willshark/replay/mutex"
)

const onLoopback = "on loopback a cut is no silence but a RST, so the will comes at once; ACKs and UDP have no delay, " +
	"and all nodes share one address"

type virtualBench struct {
	config            virtual.Config
	on, noDelay       bool
	protocol, network string
	variant           mutex.Variant
	programs          []string
}

// virtualFlags says which protocol each flag belongs to; "" is both.
var virtualFlags = [][2]string{
	{"nodes", ""}, {"protocol", ""}, {"network", ""}, {"link-delay", ""},
	{"rules", "arbiter"}, {"tcp-nodelay", "arbiter"}, {"program", "arbiter"}, {"variant", "token"},
}

func init() { registerBench(addVirtualBench) }

func addVirtualBench(cmd *cobra.Command) benchOpener {
	v := &virtualBench{}
	f := cmd.Flags()
	f.BoolVar(&v.on, "virtual", false, "use no testbed file and no boards, but virtual nodes on this computer")
	f.IntVar(&v.config.Nodes, "nodes", 4, "how many nodes")
	choiceFlag(cmd, &v.protocol, "protocol", "what the nodes run", "arbiter", "token")
	choiceFlag(cmd, &v.network, "network", "auto takes Linux namespaces if it may", "auto", "namespaces", "loopback")
	f.DurationVar(&v.config.Delay, "link-delay", 2*time.Millisecond, "the first node's one-way delay; the second has twice that, and so on")
	rulesFlag(cmd, &v.config.Rules)
	f.BoolVar(&v.noDelay, "tcp-nodelay", true, "the broker's set_tcp_nodelay; =false is mosquitto's own default")
	f.StringArrayVar(&v.programs, "program", nil, "run `'PATH ARGS'` as node1 (again: node2), with {broker} or {host} and {port}, {name} and {rules} filled in")
	choiceFlag(cmd, &v.variant, "variant", "the token protocol's variant", mutex.Nishikawa, mutex.ChenWelch)
	for _, flag := range virtualFlags {
		f.Lookup(flag[0]).Usage = "virtual: " + f.Lookup(flag[0]).Usage
	}
	cmd.Long += `

With --virtual it needs no TESTBED: it starts mosquitto and reference nodes, on
Linux in network namespaces of its own. Your program can be one of the nodes.`
	cmd.Example += `
  willshark lab run --virtual --nodes 4 --trials 5 --out run3
  willshark lab run --virtual --protocol token --trials 1 --out run4
  willshark lab run --virtual --program './mynode {host} {port} {name}' --out run5`
	cmd.PreRunE = v.prepare
	return v.open
}

// prepare runs before any bench is opened, so that a mixed command line switches no real board.
func (v *virtualBench) prepare(cmd *cobra.Command, args []string) error {
	if err := v.check(cmd, args); err != nil || !v.on {
		return err
	}
	if v.network == "loopback" {
		say(cmd.ErrOrStderr(), "note", onLoopback)
		return nil
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), syscall.SIGHUP)
	defer stop()
	switch done, code, err := virtual.Isolate(ctx); {
	case done:
		return exit(code)
	case err != nil && ctx.Err() != nil:
		return exitInterrupted
	case err != nil && v.network == "namespaces":
		return fmt.Errorf("no network namespaces: %w", err)
	case err != nil:
		warn(cmd, fmt.Sprintf("no network namespaces (%v); %s", err, onLoopback))
	}
	return nil
}

func (v *virtualBench) check(cmd *cobra.Command, args []string) error {
	for _, flag := range virtualFlags {
		switch name, protocol := flag[0], flag[1]; {
		case !cmd.Flags().Changed(name):
		case !v.on:
			return fmt.Errorf("--%s needs --virtual", name)
		case protocol != "" && protocol != v.protocol:
			return fmt.Errorf("--%s needs --protocol %s", name, protocol)
		}
	}
	switch {
	case v.on && len(args) > 0:
		return errors.New("give a testbed file or --virtual, not both")
	case v.protocol == "token" && cmd.Flags().Changed("scenario"):
		return errors.New("--scenario needs --protocol arbiter; a token trial removes the node that follows p0")
	}
	return nil
}

func (v *virtualBench) open(cmd *cobra.Command, _ []string) (*hwlab.Bench, error) {
	if !v.on {
		return nil, nil
	}
	config := v.config
	if config.Nagle = !v.noDelay; v.protocol == "token" {
		config.Token = v.variant
	}
	for _, program := range v.programs {
		words := csv.NewReader(strings.NewReader(strings.TrimSpace(program)))
		words.Comma, words.TrimLeadingSpace = ' ', true
		lines, err := words.ReadAll()
		if err != nil || len(lines) != 1 {
			return nil, fmt.Errorf("--program %q must be one line of words; double quotes around a word keep its spaces", program)
		}
		config.Programs = append(config.Programs, lines[0])
	}
	return virtual.Open(cmd.Context(), config)
}
