// Package node runs the reference election, replay/elect, as a paho client of a real broker.
package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay/elect"
)

const (
	retryEvery   = time.Second
	answerLimit  = 10 * time.Second
	maxKeepalive = 65535 * time.Second
)

// Config describes a node. Broker and Name are required.
type Config struct {
	elect.Config
	Broker             string // HOST:PORT
	Username, Password string
	Profile            *arbiter.Profile // arbiter.Default if nil
	Keepalive          time.Duration    // whole seconds; 2 s by default

	// Dial opens the connection. The default is TCP to Broker.
	Dial func(context.Context) (net.Conn, error)
	// Log is told of connections and of changes of phase and arbiter, on Run's goroutine.
	Log func(string)
}

// refusal is an answer of the broker that trying again will not change.
type refusal struct{ error }

type node struct {
	Config
	*dialect
	machine *elect.Node
	born    time.Time
	state   string // as last logged
}

// Run takes part in the election until ctx ends, and then says DISCONNECT. It reconnects for as
// long as it takes, and fails only on a bad Config or if the broker refuses its login or its topics.
func Run(ctx context.Context, config Config) error {
	n, err := newNode(config)
	if err != nil {
		return err
	}
	for said := ""; ; {
		connected, err := n.session(ctx)
		if _, final := errors.AsType[refusal](err); final {
			return err
		}
		if ctx.Err() == nil && (connected || err.Error() != said) {
			said = err.Error()
			n.Log(said + "; trying again every second")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(retryEvery):
		}
	}
}

func newNode(c Config) (*node, error) {
	c.Keepalive = cmp.Or(c.Keepalive, 2*time.Second)
	switch _, _, err := net.SplitHostPort(c.Broker); {
	case err != nil:
		return nil, fmt.Errorf("the broker must be HOST:PORT: %w", err)
	case c.Keepalive < time.Second || c.Keepalive > maxKeepalive || c.Keepalive%time.Second != 0:
		return nil, errors.New("the keepalive must be whole seconds, from 1s to 65535s")
	case c.RegisterEvery != 0 && c.RegisterEvery < 10*time.Millisecond:
		return nil, errors.New("the registration period must be at least 10ms")
	}
	if c.Log == nil {
		c.Log = func(string) {}
	}
	if c.Dial == nil {
		c.Dial = func(ctx context.Context) (net.Conn, error) { return new(net.Dialer).DialContext(ctx, "tcp", c.Broker) }
	}
	d, err := newDialect(*cmp.Or(c.Profile, new(arbiter.Default())), c.Name)
	return &node{Config: c, dialect: d, machine: elect.New(c.Config), born: time.Now()}, err
}

// session drives the machine over one connection, and returns why that ended.
func (n *node) session(ctx context.Context) (connected bool, _ error) {
	c, err := n.connect(ctx)
	if err != nil {
		return false, err
	}
	defer c.close()
	n.Log("connected to " + n.Broker)
	n.step(c, elect.Input{Kind: elect.Connected})
	for {
		due, _ := n.machine.Deadline()
		select {
		case m := <-c.inbox:
			if in, ours := n.read(m.Topic(), string(m.Payload())); ours {
				in.Retained = m.Retained()
				n.step(c, in)
			}
		case <-time.After(due - time.Since(n.born)):
			n.step(c, elect.Input{Kind: elect.Tick})
		case err := <-c.lost:
			n.step(c, elect.Input{Kind: elect.Disconnected})
			return true, fmt.Errorf("connection lost: %w", err)
		case <-ctx.Done():
			n.step(c, elect.Input{Kind: elect.Leaving})
			n.Log("leaving")
			return true, ctx.Err()
		}
	}
}

func (n *node) step(c *connection, in elect.Input) {
	for _, out := range n.machine.Step(time.Since(n.born), in, nil) {
		topic, payload := n.write(out)
		c.publish(topic, payload, out.Retain)
	}
	state := "phase " + string(n.machine.Phase())
	if leader := n.machine.Arbiter(); leader != "" {
		state += ", arbiter " + leader
	}
	if state != n.state {
		n.state = state
		n.Log(state)
	}
}
