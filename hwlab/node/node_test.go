package node_test

import (
	"context"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/hwlab/node"
	"github.com/willshark/willshark/internal/mosquitto"
	"github.com/willshark/willshark/replay/elect"
)

func broker(t *testing.T, config mosquitto.Config) *mosquitto.Broker {
	t.Helper()
	b, err := mosquitto.Start(t.Context(), config)
	if errors.Is(err, mosquitto.ErrMissing) {
		t.Skip(err)
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Kill)
	return b
}

// start runs a node, and returns a wait for a line of its log and a way to stop it.
func start(t *testing.T, config node.Config) (await func(string), stop func()) {
	log := make(chan string, 1000)
	config.Rules, config.RegisterEvery, config.Log = elect.Hardened, 300*time.Millisecond, func(line string) { log <- line }
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- node.Run(ctx, config) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return func(want string) {
		t.Helper()
		for line := ""; !strings.Contains(line, want); {
			select {
			case line = <-log:
				t.Log(config.Name, line)
			case <-time.After(30 * time.Second):
				t.Fatalf("%s never logged %q", config.Name, want)
			}
		}
	}, stop
}

func TestHandsOverAndReconnects(t *testing.T) {
	t.Parallel()
	foreign := arbiter.Profile{
		Probe:    []arbiter.Pattern{{Topic: "fleet/ping/{node}/{any}", Payload: "ping"}},
		Register: []arbiter.Pattern{{Topic: "fleet/dev-{node}/rtt", JSON: map[string]string{"link.us": "{rtt}"}, Unit: "us"}},
		Announce: []arbiter.Pattern{{Topic: "fleet/boss", JSON: map[string]string{"id": "{node}"}}},
		Will:     []arbiter.Pattern{{Topic: "tele/{node}/LWT", Payload: "Offline"}},
		Online:   []arbiter.Pattern{{Topic: "tele/{node}/LWT", Payload: "Online"}},
	}
	for name, profile := range map[string]*arbiter.Profile{"default": nil, "foreign": &foreign} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := broker(t, mosquitto.Config{})
			config := node.Config{Broker: b.Address.String(), Profile: profile}
			config.Name = "first"
			first, leave := start(t, config)
			first("arbiter first")
			config.Name = "second"
			second, _ := start(t, config)
			second("arbiter first")
			leave()
			second("arbiter second")
			b.Kill()
			second("connection lost")
			broker(t, mosquitto.Config{Address: b.Address})
			second("phase startup")
			second("arbiter second")
		})
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	b := broker(t, mosquitto.Config{Lines: []string{"allow_anonymous false"}})
	for want, change := range map[string]func(*node.Config){
		"refuses the login":    func(*node.Config) {},
		"whole seconds":        func(c *node.Config) { c.Keepalive = 500 * time.Millisecond },
		"does not fit":         func(c *node.Config) { c.Name = "a+b" },
		"has no probe message": func(c *node.Config) { c.Profile = &arbiter.Builtins()[1] },
	} {
		config := node.Config{Config: elect.Config{Name: "n"}, Broker: b.Address.String()}
		change(&config)
		ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
		if err := node.Run(ctx, config); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
		cancel()
	}
}
