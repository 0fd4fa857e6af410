package virtual

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/hwlab/node"
	"github.com/willshark/willshark/internal/mosquitto"
	"github.com/willshark/willshark/internal/virtual/lan"
	"github.com/willshark/willshark/replay/elect"
)

const mqttPort = 1883

func (b *bench) addElection(ctx context.Context) error {
	c := b.Config
	noDelay := strconv.FormatBool(!c.Nagle)
	broker, err := mosquitto.Start(ctx, mosquitto.Config{
		Address: netip.AddrPortFrom(b.network.Centre(), ownPort(mqttPort)),
		Lines:   []string{"set_tcp_nodelay " + noDelay},
	})
	if err != nil {
		return err
	}
	b.closers = append(b.closers, broker.Stop)
	b.Broker, b.Profile, b.Versions = broker.Address.String(), new(arbiter.Default()), map[string]string{"mosquitto": broker.Version}
	b.Capture.Ports = []uint16{broker.Address.Port()}
	b.Settings["protocol"], b.Settings["rules"], b.Settings["set_tcp_nodelay"] = "arbiter", string(c.Rules), noDelay
	for i := range c.Nodes {
		config := elect.Config{Name: nodeName(i), Rules: c.Rules}
		boot := reference(config, broker.Address)
		if i < len(c.Programs) {
			boot = program(c.Programs[i], config, broker.Address)
			b.Settings[config.Name+"_program"] = fmt.Sprintf("%q", c.Programs[i])
		}
		b.add(config.Name, boot)
	}
	return nil
}

func nodeName(i int) string { return "node" + strconv.Itoa(i+1) }

// ownPort is the usual port in a namespace. On loopback that may be taken, so it is 0, for any.
func ownPort(usual uint16) uint16 {
	if lan.Isolated() {
		return usual
	}
	return 0
}

func reference(config elect.Config, broker netip.AddrPort) firmware {
	return func(ctx context.Context, host lan.Host, print func(string)) (func() error, error) {
		route, err := host.Route(broker)
		dial := func(ctx context.Context) (conn net.Conn, _ error) {
			err := host.Do(func() (err error) {
				conn, err = new(net.Dialer).DialTCP(ctx, "tcp", netip.AddrPort{}, route)
				return err
			})
			return conn, err
		}
		return func() error {
			return node.Run(ctx, node.Config{Config: config, Broker: broker.String(), Dial: dial, Log: print})
		}, err
	}
}
