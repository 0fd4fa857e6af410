// Package virtual is a bench with no boards: reference nodes, real sockets and a real mosquitto on
// this computer. docs/virtual-bench.md says how it differs from hardware.
package virtual

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/hwlab"
	"github.com/willshark/willshark/internal/virtual/lan"
	"github.com/willshark/willshark/replay/elect"
	"github.com/willshark/willshark/replay/mutex"
)

const (
	maxDelay = 200 * time.Millisecond // of the slowest link
	// A bench's traffic is light, and several may run at once.
	captureBuffer = 4 << 20
)

// Config describes a bench.
type Config struct {
	Nodes int
	// Delay is the one-way delay of the first node's link. The second has twice that, and so on.
	Delay time.Duration

	// Token, if set, has the nodes run that variant of the token protocol. The fields below it are the election's.
	Token mutex.Variant

	Rules elect.Rules
	Nagle bool // leave the broker's set_tcp_nodelay off, as mosquitto does by default
	// Programs are argument lists that stand in for the first nodes. In them {broker} becomes
	// HOST:PORT, and {host}, {port}, {name} and {rules} what they say.
	Programs [][]string
}

// Isolate starts this program again, with the same arguments, in Linux namespaces of its own. In
// the first process it returns done, and the exit code of the second. In the second it returns at
// once. An error means that the system refuses, and that Open will use loopback.
func Isolate(ctx context.Context) (done bool, code int, err error) {
	code, err = lan.Isolate(ctx)
	return err == nil && !lan.Isolated(), code, err
}

// Open returns a bench whose nodes are switched off: in namespaces after Isolate, and otherwise on loopback.
func Open(ctx context.Context, c Config) (*hwlab.Bench, error) {
	switch {
	case c.Nodes < 2 || c.Nodes > lan.MaxHosts:
		return nil, fmt.Errorf("a virtual bench has from 2 to %d nodes", lan.MaxHosts)
	case c.Delay < 0 || c.Delay > maxDelay/time.Duration(c.Nodes):
		return nil, fmt.Errorf("with %d nodes the link delay must be from 0 to %v", c.Nodes, (maxDelay / time.Duration(c.Nodes)).Truncate(time.Microsecond))
	case len(c.Programs) > c.Nodes:
		return nil, errors.New("there are more programs than nodes")
	}
	for i, arguments := range c.Programs {
		if err := checkProgram(arguments); err != nil {
			return nil, fmt.Errorf("the program of %s: %w", nodeName(i), err)
		}
	}
	c.Rules = cmp.Or(c.Rules, elect.Paper)
	b := &bench{Config: c}
	b.Settings = map[string]string{"bench": "virtual", "network": "loopback", "link_delay": c.Delay.String()}
	var err error
	if lan.Isolated() {
		b.Settings["network"] = "namespaces"
		b.network, err = lan.Star(c.Nodes)
	} else {
		b.network, err = lan.Loopback()
	}
	if err != nil {
		return nil, err
	}
	b.closers = append(b.closers, b.network.Close)
	b.Capture = capture.LiveConfig{Interface: b.network.Interface(), Buffer: captureBuffer}
	b.Capture.Save.Application = "willshark's virtual bench: the nodes are simulated, not hardware"
	if b.Close = b.close; c.Token != "" {
		err = b.addRing()
	} else {
		err = b.addElection(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, b.close())
	}
	return &b.Bench, nil
}

type bench struct {
	hwlab.Bench
	Config  Config
	network lan.Network
	boards  []*board
	closers []func()
}

// add puts the next node on the bench.
func (b *bench) add(name string, boot firmware) {
	host := len(b.boards) + 1
	board := newBoard(boot, func() (lan.Host, error) { return b.network.Plug(host, time.Duration(host)*b.Config.Delay) })
	b.boards = append(b.boards, board)
	b.Nodes = append(b.Nodes, hwlab.Node{Name: name, Power: board, Serial: board.serial})
}

func (b *bench) close() (err error) {
	for _, board := range b.boards {
		err = errors.Join(err, board.Off(context.Background()))
	}
	for _, closer := range b.closers {
		closer()
	}
	return err
}
