// Package peer runs the reference token protocol, replay/mutex, over UDP.
package peer

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/replay/mutex"
)

// Config describes a node.
type Config struct {
	Params mutex.Params
	ID     token.ID
	Start  mutex.Start
	// Neighbours stands in for the link layer: it returns the nodes in reach at this moment.
	Neighbours func() []token.ID
	// Address returns where to send to a node, or to token.Everyone.
	Address func(token.ID) netip.AddrPort
	// Did is told of each action.
	Did func(mutex.Output)
}

// Run drives one node until ctx ends, and closes the socket.
func Run(ctx context.Context, socket *net.UDPConn, c Config) error {
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { socket.Close() })()
	born := time.Now()
	machine := mutex.New(c.Params, c.ID, 0, c.Start)
	datagram := make([]byte, 1<<16)
	for {
		_ = socket.SetReadDeadline(born.Add(machine.Deadline())) // if it is closed, the read says so
		n, err := socket.Read(datagram)
		var in mutex.Input
		var m token.Message
		switch {
		case errors.Is(err, net.ErrClosed):
			return nil
		case errors.Is(err, os.ErrDeadlineExceeded):
		case err != nil:
			return err
		case m.Parse(datagram[:n]) != nil || m.Receiver != c.ID:
			continue
		default:
			in.Message = mutex.FromWire(&m)
		}
		now := time.Since(born)
		in.Neighbours = c.Neighbours()
		for _, out := range machine.Step(now, in, nil) {
			if wire := out.Wire(c.ID, now); wire != nil {
				_, _ = socket.WriteToUDPAddrPort(wire.Append(nil), c.Address(wire.Receiver)) // the protocol outlives a loss
			}
			c.Did(out)
		}
	}
}
