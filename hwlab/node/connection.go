package node

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"

	paho "github.com/eclipse/paho.mqtt.golang"
	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay/elect"
)

const (
	mqtt311            = 4
	subscriptionFailed = 0x80
	goodbyeMillis      = 1000
)

// connection turns one paho client's callbacks into channels. Everything is sent at QoS 0.
type connection struct {
	client paho.Client
	inbox  chan paho.Message
	lost   chan error
	closed chan struct{}
}

// connect is rule 1: it connects with a will that names the node, and subscribes.
func (n *node) connect(ctx context.Context) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, answerLimit)
	defer cancel()
	socket, err := n.Dial(ctx)
	if err != nil {
		return nil, fmt.Errorf("cannot connect: %w", err)
	}
	// The inbox has room for retained messages that come before the SUBACK.
	c := &connection{inbox: make(chan paho.Message, 4*elect.MaxNodes), lost: make(chan error, 1), closed: make(chan struct{})}
	topic, will := n.about(arbiter.Will)
	c.client = paho.NewClient(paho.NewClientOptions().
		AddBroker("tcp://dialled").
		SetCustomOpenConnectionFn(func(*url.URL, paho.ClientOptions) (net.Conn, error) { return socket, nil }).
		SetProtocolVersion(mqtt311).SetClientID(n.Name).SetUsername(n.Username).SetPassword(n.Password).
		SetBinaryWill(topic, will, 0, false).
		SetKeepAlive(n.Keepalive).SetWriteTimeout(answerLimit).SetAutoReconnect(false).
		SetConnectionLostHandler(func(_ paho.Client, err error) { c.lost <- err }).
		SetDefaultPublishHandler(func(_ paho.Client, m paho.Message) {
			select {
			case c.inbox <- m:
			case <-c.closed:
			}
		}))
	if err := c.greet(ctx, n.filters); err != nil {
		socket.Close()
		close(c.closed)
		return nil, err
	}
	if topic, payload := n.about(arbiter.Online); topic != "" {
		c.publish(topic, payload, false)
	}
	return c, nil
}

func (c *connection) greet(ctx context.Context, filters map[string]byte) error {
	switch err := wait(ctx, c.client.Connect()); {
	case errors.Is(err, packets.ErrorRefusedNotAuthorised), errors.Is(err, packets.ErrorRefusedBadUsernameOrPassword):
		return refusal{fmt.Errorf("the broker refuses the login (%w); check the user name and the password", err)}
	case errors.Is(err, packets.ErrorRefusedIDRejected), errors.Is(err, packets.ErrorRefusedBadProtocolVersion):
		return refusal{fmt.Errorf("the broker refuses the node: %w", err)}
	case err != nil:
		return fmt.Errorf("no CONNACK: %w", err)
	}
	subscription := c.client.SubscribeMultiple(filters, nil)
	if err := wait(ctx, subscription); err != nil {
		return fmt.Errorf("no SUBACK: %w", err)
	}
	for filter, code := range subscription.(*paho.SubscribeToken).Result() {
		if code == subscriptionFailed {
			return refusal{fmt.Errorf("the broker refuses a subscription to %s; check its access rules", filter)}
		}
	}
	return nil
}

func wait(ctx context.Context, t paho.Token) error {
	select {
	case <-t.Done():
		return t.Error()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// publish returns once the message is written, so that no DISCONNECT overtakes it. A failure shows as a lost connection.
func (c *connection) publish(topic string, payload []byte, retain bool) {
	c.client.Publish(topic, 0, retain, payload).WaitTimeout(retryEvery)
}

func (c *connection) close() {
	close(c.closed)
	c.client.Disconnect(goodbyeMillis)
}
