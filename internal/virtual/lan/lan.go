// Package lan joins the nodes of a virtual bench to its centre, where the broker and the capture
// are. Each node has a link with a delay of its own, which can be cut.
package lan

import (
	"net/netip"
	"time"
)

// MaxHosts bounds a network. Hosts count from 1.
const MaxHosts = 32

// Network is a star, with this process at its centre.
type Network interface {
	// Interface is where a capture sees every frame.
	Interface() string
	// Centre is the address for the broker.
	Centre() netip.Addr
	// Address is that of host n.
	Address(n int) netip.Addr
	// Broadcast reaches an observer at the centre.
	Broadcast() netip.Addr
	// Plug makes host n, which must not exist. It remembers nothing of an earlier one.
	Plug(n int, delay time.Duration) (Host, error)
	Close()
}

// Host is a node's machine.
type Host interface {
	// Do runs f so that the sockets and the processes that it makes belong to the host.
	Do(f func() error) error
	// Route returns the address at which the host reaches a TCP server of the centre.
	Route(server netip.AddrPort) (netip.AddrPort, error)
	// Cut ends the link for good. Whatever the host does afterwards, nobody hears it.
	Cut()
}
