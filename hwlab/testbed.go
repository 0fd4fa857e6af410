package hwlab

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"os"
	"slices"
	"strings"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/hwlab/internal/power"
	"github.com/willshark/willshark/hwlab/internal/serial"
	"github.com/willshark/willshark/hwlab/internal/testbed"
	"github.com/willshark/willshark/internal/mosquitto"
)

// Testbed is a bench of boards, as a testbed file describes it.
type Testbed struct{ file *testbed.File }

// Prompt asks a person to do something, and returns once they say that it is done.
type Prompt func(ctx context.Context, request string) error

// TestbedTemplate returns a commented testbed file to start from.
func TestbedTemplate() string { return testbed.Template }

// ReadTestbed reads a testbed file. The error gives each mistake's line and key.
func ReadTestbed(path string) (*Testbed, error) {
	f, err := testbed.Read(path)
	if err != nil {
		return nil, err
	}
	return &Testbed{f}, nil
}

// Open starts the private broker, if there is one, and opens the serial ports.
func (t *Testbed) Open(ctx context.Context, ask Prompt) (*Bench, error) {
	r := t.newRig(ask)
	err := r.startBroker(ctx)
	if err == nil && slices.ContainsFunc(t.file.Nodes, func(n testbed.Node) bool { return n.Power == "tasmota" }) {
		err = r.logIn(ctx)
	}
	for i := 0; i < len(t.file.Nodes) && err == nil; i++ {
		var n Node
		if n, err = r.openNode(&t.file.Nodes[i]); err != nil {
			err = fmt.Errorf("%s: %w", n.Name, err)
		}
		r.bench.Nodes = append(r.bench.Nodes, n)
	}
	if err != nil {
		return nil, errors.Join(err, r.bench.Close())
	}
	return &r.bench, nil
}

// rig is a testbed as far as it has been opened.
type rig struct {
	*testbed.File
	bench  Bench
	ask    Prompt
	broker *mosquitto.Broker
	client *power.Broker
	ports  []*serial.Port
}

func (t *Testbed) newRig(ask Prompt) *rig {
	f := t.file
	r := &rig{File: f, ask: ask}
	r.bench = Bench{
		Broker: f.Broker.Address, Capture: capture.LiveConfig{Interface: f.Interface, Ports: []uint16{f.Port}}, Profile: f.Profile,
		Settings: map[string]string{}, Versions: map[string]string{}, Close: r.close,
	}
	return r
}

func (r *rig) close() (err error) {
	for _, p := range r.ports {
		err = errors.Join(err, p.Close())
	}
	if r.client != nil {
		r.client.Close()
	}
	if r.broker != nil {
		r.broker.Stop()
	}
	return err
}

func (r *rig) startBroker(ctx context.Context) error {
	if !r.Broker.Start {
		return nil
	}
	address, err := netip.ParseAddrPort(r.Broker.Address)
	if err != nil {
		return err
	}
	if r.broker, err = mosquitto.Start(ctx, mosquitto.Config{Address: address, Lines: r.Broker.Config}); err != nil {
		return err
	}
	r.bench.Versions["mosquitto"] = r.broker.Version
	secret := func(line string) bool {
		return strings.Contains(line, "pass") || strings.Contains(line, "psk") || strings.Contains(line, "_opt_")
	}
	r.bench.Settings["mosquitto_config"] = strings.Join(slices.DeleteFunc(slices.Clone(r.Broker.Config), secret), "; ")
	return nil
}

func (r *rig) logIn(ctx context.Context) (err error) {
	b := r.Broker
	password, set := os.LookupEnv(b.PasswordEnv)
	if b.PasswordEnv != "" && !set {
		// The name is not repeated, in case the password itself was typed there.
		return errors.New("the variable that broker.password_env names is not set; sudo drops it unless given -E")
	}
	if r.client, err = power.Dial(ctx, b.Address, b.Username, password); err != nil {
		return fmt.Errorf("the broker at %s: %w; see that it runs, and check broker.address and the login", b.Address, err)
	}
	return nil
}

// openNode returns what it could open, even with an error.
func (r *rig) openNode(n *testbed.Node) (node Node, _ error) {
	node = Node{Name: n.Name, ID: n.ID}
	record := func(key, value string) { r.bench.Settings["node."+n.Name+"."+key] = value }
	switch n.Power {
	case "uhubctl":
		node.Power = power.Hub(n.Hub, n.Port)
		record("hub", fmt.Sprintf("%s port %d", n.Hub, n.Port))
	case "tasmota":
		if r.client != nil {
			node.Power = r.client.Plug(n.Topic, n.Relay)
		}
		record("plug", fmt.Sprintf("%s relay %d", n.Topic, max(n.Relay, 1)))
	case "command":
		node.Power = power.Command(r.Folder, n.Off, n.On)
		record("program", n.Off[0]) // an argument may be a password
	case "manual":
		node.Power = power.Manual(n.Name, r.ask)
	}
	if n.Serial == "" {
		return node, nil
	}
	port, err := serial.Open(n.Serial, n.Baud)
	if err != nil {
		return node, err
	}
	record("serial", n.Serial)
	r.ports, node.Serial = append(r.ports, port), port.Log
	if n.Power == "reset" {
		node.Power = power.Reset(port.SetLines)
	} else if n.ResetPin {
		node.Reset = power.Reset(port.SetLines)
	}
	return node, nil
}
