package cli

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/mutex"
)

// reference is the flags that say which protocol a run is held against.
type reference struct {
	config   replay.Config
	variant  mutex.Variant
	maxNodes uint16
	hop      time.Duration
}

func (c *reference) referenceFlags(cmd *cobra.Command) {
	rulesFlag(cmd, &c.config.Rules)
	cmd.Flags().DurationVar(&c.config.RegisterEvery, "register-every", time.Second, "the firmware's registration period, which times start-up")
	cmd.Flags().DurationVar(&c.config.Patience, "patience", 2*time.Second, "how long a node may take to announce itself")
	choiceFlag(cmd, &c.variant, "variant", "the token protocol's variant", "either", mutex.Nishikawa, mutex.ChenWelch)
	cmd.Flags().Uint16Var(&c.maxNodes, "max-nodes", 0, "the token protocol's bound `N`, to check the hop limit of 3N")
	cmd.Flags().DurationVar(&c.hop, "hop-time", 0, "its longest hop d, to check the draining; needs --max-nodes")
}

func (c *reference) checkReference() error {
	switch {
	case c.config.RegisterEvery <= 0 || c.config.Patience <= 0:
		return errors.New("--register-every and --patience must be above zero")
	case c.hop < 0 || c.hop > 0 && c.maxNodes == 0:
		return errors.New("--hop-time must be above zero, and needs --max-nodes")
	}
	return nil
}

func (c *reference) checkerConfig() replay.Config {
	config := c.config
	if config.Mutex = mutex.NewParams(c.variant, int(c.maxNodes), c.hop, 0); c.variant == "either" {
		config.Mutex.Variant = ""
	}
	return config
}
