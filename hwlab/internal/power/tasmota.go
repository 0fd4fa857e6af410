package power

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"
)

const (
	connectLimit = 10 * time.Second
	// A plug that is still connecting misses a command, so it is repeated.
	repeatEvery = 2 * time.Second
)

// Broker is a connection to the broker of the plugs.
type Broker struct{ client paho.Client }

// Dial logs in at HOST:PORT.
func Dial(ctx context.Context, address, username, password string) (*Broker, error) {
	b := &Broker{paho.NewClient(paho.NewClientOptions().AddBroker("tcp://" + address).SetClientID("willshark-" + rand.Text()[:8]).
		SetUsername(username).SetPassword(password).SetProtocolVersion(4).
		SetConnectTimeout(connectLimit).SetMaxReconnectInterval(repeatEvery))}
	if err := finish(ctx, b.client.Connect()); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Close says DISCONNECT.
func (b *Broker) Close() { b.client.Disconnect(250) }

func finish(ctx context.Context, t paho.Token) error {
	select {
	case <-t.Done():
		return t.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Plug is a Tasmota plug with the default full topic. Relay 0 is that of a plug with only one.
func (b *Broker) Plug(topic string, relay int) *Switch {
	command := "/POWER"
	if relay > 0 {
		command += strconv.Itoa(relay)
	}
	replies := map[string]byte{"stat/" + topic + command: 0}
	if relay <= 1 { // the first relay answers under either name
		replies["stat/"+topic+"/POWER"], replies["stat/"+topic+"/POWER1"] = 0, 0
	}
	return &Switch{"tasmota", func(ctx context.Context, on bool) error {
		want := choose(on, "ON", "OFF")
		confirmed, confirm := context.WithCancel(context.Background())
		defer confirm()
		onReply := func(_ paho.Client, m paho.Message) {
			// A retained reply tells of the past.
			if !m.Retained() && strings.EqualFold(strings.TrimSpace(string(m.Payload())), want) {
				confirm()
			}
		}
		for {
			// Subscribing each time outlives a lost connection.
			err := finish(ctx, b.client.SubscribeMultiple(replies, onReply))
			if err == nil {
				err = finish(ctx, b.client.Publish("cmnd/"+topic+command, 0, false, want))
			}
			select {
			case <-confirmed.Done():
				return nil
			case <-ctx.Done():
				if errors.Is(err, ctx.Err()) {
					err = nil
				}
				return errors.Join(fmt.Errorf("no %s came on stat/%s%s; compare the plug's Topic and broker with the testbed's", want, topic, command), err)
			case <-time.After(repeatEvery):
			}
		}
	}}
}
