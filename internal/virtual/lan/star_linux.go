package lan

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

const ownNamespace = "/proc/thread-self/ns/net"

// star gives each host a network namespace, and carries their Ethernet frames in user space. That
// needs neither netem nor /dev/net/tun, and TCP sees the delay and the silence as on a real link.
type star struct {
	hosts  int
	centre *os.File
	links  [MaxHosts + 1]atomic.Pointer[host]
}

type host struct {
	*power
	namespace, wire *os.File
	up, down        *line
}

// Star returns a network of up to the given number of hosts. The process must be Isolated.
func Star(hosts int) (Network, error) {
	if !Isolated() {
		return nil, errors.New("the process has no network namespace of its own")
	}
	wire, err := equip(0, hosts)
	if err != nil {
		return nil, err
	}
	s := &star{hosts: hosts, centre: wire}
	go listen(wire, func(frame []byte) { s.fanOut(0, frame) })
	return s, nil
}

func (*star) Interface() string        { return device }
func (*star) Centre() netip.Addr       { return address(0) }
func (*star) Address(n int) netip.Addr { return address(n) }
func (*star) Broadcast() netip.Addr    { return netip.AddrFrom4([4]byte{10, 47, 0, 255}) }

func (s *star) Plug(n int, delay time.Duration) (Host, error) {
	h, err := newHost(n, s.hosts)
	if err != nil {
		return nil, err
	}
	// A write fails only when its end is gone, or is full as a real one can be.
	h.down = h.newLine(delay, func(frame []byte) { _, _ = h.wire.Write(frame) })
	h.up = h.newLine(delay, func(frame []byte) {
		_, _ = s.centre.Write(frame) // whoever it is for, so that the capture has it
		s.fanOut(n, frame)
	})
	s.links[n].Store(h)
	go listen(h.wire, h.up.send)
	return h, nil
}

// fanOut passes a frame from the centre to the hosts that it is addressed to.
func (s *star) fanOut(from int, frame []byte) {
	group := frame[0]&1 != 0
	for n := range s.links {
		if h := s.links[n].Load(); h != nil && n != from && (group || [6]byte(frame) == mac(n)) {
			h.down.send(frame)
		}
	}
}

func (s *star) Close() { s.centre.Close() }

func listen(wire *os.File, take func(frame []byte)) {
	frame := make([]byte, 1<<16)
	for {
		n, err := wire.Read(frame)
		if errors.Is(err, os.ErrClosed) {
			return
		} else if err == nil {
			take(frame[:n])
		}
	}
}

// newHost makes a namespace with no name, which lasts only while something uses it.
func newHost(n, hosts int) (*host, error) {
	h := &host{power: newPower()}
	err := visit(func() error { return os.NewSyscallError("unshare", unix.Unshare(unix.CLONE_NEWNET)) }, func() (err error) {
		if h.namespace, err = os.Open(ownNamespace); err == nil {
			h.wire, err = equip(n, hosts)
		}
		return err
	})
	if err != nil {
		h.namespace.Close()
		return nil, fmt.Errorf("making a network namespace: %w", err)
	}
	return h, nil
}

func (h *host) Do(f func() error) error {
	return visit(func() error { return enter(h.namespace) }, f)
}

func (*host) Route(server netip.AddrPort) (netip.AddrPort, error) { return server, nil }

func (h *host) Cut() {
	h.cut()
	go h.wire.Close() // that takes milliseconds, which would blur the time of the cut
	h.namespace.Close()
}

// visit runs f on a thread that move has taken to another namespace.
func visit(move, f func() error) error {
	runtime.LockOSThread()
	home, err := os.Open(ownNamespace)
	if err != nil {
		runtime.UnlockOSThread()
		return err
	}
	defer home.Close()
	if err = move(); err == nil {
		err = f()
		if back := enter(home); back != nil {
			return back // the thread stays locked, so that no other goroutine gets it
		}
	}
	runtime.UnlockOSThread()
	return err
}

func enter(namespace *os.File) error {
	return os.NewSyscallError("setns", unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET))
}

// sleepUntil avoids Go's timers, which on Linux wake up to a millisecond late.
func sleepUntil(t time.Time) {
	for left := time.Until(t); left > 0; left = time.Until(t) {
		_ = unix.Nanosleep(new(unix.NsecToTimespec(int64(left))), nil) // after a signal the loop goes on
	}
}
