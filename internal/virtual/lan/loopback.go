package lan

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"
)

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// loopback needs no namespaces. A relay between a host and the server delays TCP's bytes; datagrams
// are not delayed. A cut resets the connection: were it left open and mute, the kernel would go on
// acknowledging, and a capture would show a node that lives until its will.
type loopback struct{ device string }

type relay struct {
	delay time.Duration
	*power
}

// Loopback returns a network on the loopback interface.
func Loopback() (Network, error) {
	devices, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(devices, func(d net.Interface) bool { return d.Flags&net.FlagLoopback != 0 })
	if i < 0 {
		return nil, errors.New("there is no loopback interface")
	}
	return &loopback{device: devices[i].Name}, nil
}

func (l *loopback) Interface() string    { return l.device }
func (*loopback) Centre() netip.Addr     { return localhost }
func (*loopback) Address(int) netip.Addr { return localhost }
func (*loopback) Broadcast() netip.Addr  { return localhost }

func (*loopback) Plug(_ int, delay time.Duration) (Host, error) {
	return &relay{delay, newPower()}, nil
}

func (*loopback) Close() {}

func (*relay) Do(f func() error) error { return f() }

func (r *relay) Route(server netip.AddrPort) (netip.AddrPort, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(localhost, 0)))
	if err != nil {
		return server, err
	}
	context.AfterFunc(r.on, func() { listener.Close() })
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			go r.join(near, server)
		}
	}()
	return netip.AddrPortFrom(localhost, listener.Addr().(*net.TCPAddr).AddrPort().Port()), nil
}

func (r *relay) join(near net.Conn, server netip.AddrPort) {
	far, err := net.DialTCP("tcp", nil, net.TCPAddrFromAddrPort(server))
	if err != nil {
		near.Close()
		return
	}
	defer context.AfterFunc(r.on, func() {
		_ = far.SetLinger(0) // failing that, a FIN will do
		far.Close()
		near.Close()
	})()
	go r.carry(near, far)
	r.carry(far, near)
	far.Close()
}

// carry copies one direction to its end, and passes the end on.
func (r *relay) carry(from, to net.Conn) {
	l := r.newLine(r.delay, func(data []byte) {
		_ = to.SetWriteDeadline(time.Now().Add(time.Second)) // a host that does not read must not hold up a cut
		if _, err := to.Write(data); err != nil || len(data) == 0 {
			to.Close()
		}
	})
	defer l.close()
	data := make([]byte, 1<<16)
	for {
		n, err := from.Read(data)
		if l.send(data[:n]); err != nil {
			return
		}
	}
}

func (r *relay) Cut() { r.cut() }
