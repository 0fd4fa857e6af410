package virtual

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/hwlab"
	"github.com/willshark/willshark/internal/virtual/lan"
	"github.com/willshark/willshark/internal/virtual/peer"
	"github.com/willshark/willshark/replay/mutex"
)

const (
	section = 20 * time.Millisecond
	// slack is the part of d that is left for a loaded computer.
	slack = 200 * time.Millisecond
	// maxOnLoopback leaves one of a capture's 16 ports for the notes.
	maxOnLoopback = 15
)

// ring is the nodes of the token protocol. All that are powered are each other's neighbours.
type ring struct {
	params    mutex.Params
	addresses []netip.AddrPort
	everyone  netip.AddrPort
	powered   []atomic.Bool
}

func (b *bench) addRing() error {
	c := b.Config
	if !lan.Isolated() && c.Nodes > maxOnLoopback {
		return fmt.Errorf("on loopback a token ring has at most %d nodes", maxOnLoopback)
	}
	hop := slack + section + 2*time.Duration(c.Nodes)*c.Delay
	r := &ring{params: mutex.NewParams(c.Token, c.Nodes, hop, section), powered: make([]atomic.Bool, c.Nodes)}
	// Somebody must take the notes, or each would draw an ICMP error.
	observer, err := listenUDP(netip.AddrPortFrom(b.network.Broadcast(), ownPort(token.Port)))
	if err != nil {
		return err
	}
	b.closers = append(b.closers, func() { observer.Close() })
	r.everyone = observer.LocalAddr().(*net.UDPAddr).AddrPort()
	b.Capture.Ports = []uint16{r.everyone.Port()}
	for id := range token.ID(c.Nodes) {
		address := netip.AddrPortFrom(b.network.Address(int(id)+1), ownPort(token.Port))
		if address.Port() == 0 {
			free, err := listenUDP(address)
			if err != nil {
				return err
			}
			defer free.Close()
			address = free.LocalAddr().(*net.UDPAddr).AddrPort()
			b.Capture.Ports = append(b.Capture.Ports, address.Port())
		}
		r.addresses = append(r.addresses, address)
		b.add(peerName(id), r.firmware(id))
	}
	b.Judge = func() hwlab.Judge { return &ringJudge{} }
	b.Settings["protocol"], b.Settings["variant"] = "token", string(c.Token)
	b.Settings["hop_time"], b.Settings["section"] = hop.String(), section.String()
	return nil
}

func peerName(id token.ID) string { return "p" + strconv.Itoa(int(id)) }

func listenUDP(address netip.AddrPort) (*net.UDPConn, error) {
	return net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address))
}

func (r *ring) firmware(id token.ID) firmware {
	var start mutex.Start
	if id == 0 {
		all := make([]token.ID, len(r.powered))
		for i := range all {
			all[i] = token.ID(i)
		}
		start = mutex.Start{Roll: mutex.NewRoll(all), Wait: r.params.Period} // the others are switched on meanwhile
	}
	return func(ctx context.Context, host lan.Host, print func(string)) (func() error, error) {
		var socket *net.UDPConn
		if err := host.Do(func() (err error) { socket, err = listenUDP(r.addresses[id]); return err }); err != nil {
			return nil, err
		}
		config := peer.Config{
			Params: r.params, ID: id, Start: start, Address: r.address,
			Neighbours: func() []token.ID { return r.neighbours(id) },
			Did: func(out mutex.Output) {
				if out.Kind == mutex.Timeout {
					print(fmt.Sprintf("phase %d timed out, removing %v", out.Phase, out.Nodes))
				}
			},
		}
		// A run restores a node only after p0 has removed it, so it cannot enter twice in one phase.
		start = mutex.Start{Newcomer: true}
		r.powered[id].Store(true)
		print("switched on")
		return func() error {
			defer r.powered[id].Store(false)
			return peer.Run(ctx, socket, config)
		}, nil
	}
}

func (r *ring) neighbours(of token.ID) (near []token.ID) {
	for id := range token.ID(len(r.powered)) {
		if id != of && r.powered[id].Load() {
			near = append(near, id)
		}
	}
	return near
}

func (r *ring) address(id token.ID) netip.AddrPort {
	if id == token.Everyone {
		return r.everyone
	}
	return r.addresses[id]
}
