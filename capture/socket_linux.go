package capture

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	blockSize = 256 << 10 // also the longest frame
	// blockWait is how long the kernel keeps a block that is not full.
	blockWait = 50 * time.Millisecond
	// stampLag allows for a frame that has its time but has not reached the ring.
	stampLag = 250 * time.Millisecond

	macsSize = 12 // what precedes an Ethernet frame's type
)

var be = binary.BigEndian

// socket is a tap on an AF_PACKET socket with a TPACKET_V3 ring; see packet(7)
// and the kernel's packet_mmap document.
type socket struct {
	name    string
	kind    LinkType
	stopped atomic.Bool
	closing sync.Mutex // keeps stop from a descriptor that is closed
	fd      int

	ring  []byte
	block int    // offset of the current block
	held  bool   // it is ours until its frames are delivered
	left  uint32 // its frames not yet delivered
	at    int    // offset of the next of them

	built    []byte // a frame that needed a header or a tag
	drops    int
	last     time.Duration
	nextTick time.Time
}

func openSocket(c *LiveConfig) (tap, error) {
	index, kind, err := lookUp(c.Interface)
	if err != nil {
		return nil, err
	}
	if kind == LinkRadiotap && len(c.Ports)+len(c.Hosts) > 0 {
		return nil, fmt.Errorf("%s is in monitor mode, where ports and hosts cannot be chosen", c.Interface)
	}
	if c.Promiscuous && index == 0 {
		return nil, errors.New("promiscuous mode needs one interface, not any")
	}
	mode := unix.SOCK_RAW
	if kind == LinkSLL2 {
		mode = unix.SOCK_DGRAM
	}
	// With protocol 0 nothing arrives until the filter and the ring are in place.
	fd, err := unix.Socket(unix.AF_PACKET, mode|unix.SOCK_CLOEXEC, 0)
	if errors.Is(err, fs.ErrPermission) {
		self, _ := os.Executable() // Linux always knows
		return nil, denied(self, "cap_net_raw")
	} else if err != nil {
		return nil, fmt.Errorf("opening a packet socket: %w", err)
	}
	s := &socket{name: c.Interface, kind: kind, fd: fd}
	if err := s.start(c, index); err != nil {
		s.close()
		return nil, fmt.Errorf("capturing on %s: %w", c.Interface, err)
	}
	return s, nil
}

// lookUp returns an interface's index, and the link type that its frames get.
func lookUp(name string) (index int, _ LinkType, _ error) {
	if name == "any" {
		return 0, LinkSLL2, nil
	}
	device, err := net.InterfaceByName(name)
	if err != nil {
		return 0, 0, fmt.Errorf("there is no interface %q; `willshark capture --list` names them", name)
	}
	if device.Flags&net.FlagUp == 0 {
		return 0, 0, fmt.Errorf("%s is down; bring it up with: sudo ip link set %s up", name, shellQuote(name))
	}
	// /sys would describe the process's namespace, and not this thread's.
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return 0, 0, err
	}
	defer unix.Close(fd)
	request, err := unix.NewIfreq(name)
	if err != nil {
		return 0, 0, err
	}
	if err := unix.IoctlIfreq(fd, unix.SIOCGIFHWADDR, request); err != nil {
		return 0, 0, err
	}
	switch request.Uint16() {
	case unix.ARPHRD_ETHER, unix.ARPHRD_LOOPBACK:
		return device.Index, LinkEthernet, nil
	case unix.ARPHRD_IEEE80211_RADIOTAP:
		return device.Index, LinkRadiotap, nil
	}
	return device.Index, LinkSLL2, nil
}

func (s *socket) start(c *LiveConfig, index int) (err error) {
	if err := s.attach(compile(c, s.kind)); err != nil {
		return fmt.Errorf("setting the filter: %w", err)
	}
	if err := unix.SetsockoptInt(s.fd, unix.SOL_PACKET, unix.PACKET_VERSION, unix.TPACKET_V3); err != nil {
		return err
	}
	blocks := uint32(c.Buffer / blockSize)
	request := unix.TpacketReq3{
		Block_size: blockSize, Block_nr: blocks, Frame_size: blockSize, Frame_nr: blocks,
		Retire_blk_tov: uint32(blockWait.Milliseconds()),
	}
	if err := unix.SetsockoptTpacketReq3(s.fd, unix.SOL_PACKET, unix.PACKET_RX_RING, &request); err != nil {
		return fmt.Errorf("making a buffer of %d MiB: %w", c.Buffer>>20, err)
	}
	if s.ring, err = unix.Mmap(s.fd, 0, int(blocks)*blockSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED); err != nil {
		return err
	}
	if c.Promiscuous {
		all := unix.PacketMreq{Ifindex: int32(index), Type: unix.PACKET_MR_PROMISC}
		if err := unix.SetsockoptPacketMreq(s.fd, unix.SOL_PACKET, unix.PACKET_ADD_MEMBERSHIP, &all); err != nil {
			return err
		}
	}
	return unix.Bind(s.fd, &unix.SockaddrLinklayer{Protocol: networkOrder(unix.ETH_P_ALL), Ifindex: index})
}

// networkOrder converts to network order, or from it.
func networkOrder(v uint16) uint16 {
	var b [2]byte
	be.PutUint16(b[:], v)
	return binary.NativeEndian.Uint16(b[:])
}

func (s *socket) attach(code []unix.SockFilter) error {
	return unix.SetsockoptSockFprog(s.fd, unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(code)), Filter: &code[0]})
}

func (s *socket) header() *unix.TpacketHdrV1 {
	return (*unix.TpacketHdrV1)(unsafe.Pointer(&s.ring[s.block+int(unsafe.Offsetof(unix.TpacketBlockDesc{}.Hdr))]))
}

func (s *socket) Next(_ context.Context, f *Frame) error {
	for s.left == 0 {
		if s.held {
			atomic.StoreUint32(&s.header().Num_pkts, 0) // so that it looks empty until the kernel fills it again
			atomic.StoreUint32(&s.header().Block_status, unix.TP_STATUS_KERNEL)
			s.block, s.held = (s.block+blockSize)%len(s.ring), false
		}
		now, stopped, h := time.Now(), s.stopped.Load(), s.header()
		if atomic.LoadUint32(&h.Block_status)&unix.TP_STATUS_USER != 0 {
			s.held, s.left, s.at = true, h.Num_pkts, s.block+int(h.Offset_to_first_pkt)
			s.countDrops()
			continue
		}
		empty := atomic.LoadUint32(&h.Num_pkts) == 0
		switch {
		case empty && stopped:
			return io.EOF
		case empty && s.gone():
			return fmt.Errorf("the interface %s is gone", s.name)
		case now.After(s.nextTick):
			// A tick never passes a frame that is still to come.
			if s.nextTick = now.Add(idleEvery); empty {
				s.last = max(s.last, time.Duration(now.UnixNano())-stampLag)
			}
			*f = Frame{Idle: true, Time: s.last}
			return nil
		}
		if err := s.wait(); err != nil {
			return err
		}
	}
	s.take(f)
	return nil
}

func (s *socket) wait() error {
	poll := []unix.PollFd{{Fd: int32(s.fd), Events: unix.POLLIN}}
	if _, err := unix.Poll(poll, int(blockWait.Milliseconds())); err != nil && !errors.Is(err, unix.EINTR) {
		return fmt.Errorf("capturing on %s: %w", s.name, err)
	}
	if poll[0].Revents&unix.POLLERR != 0 {
		// The interface went down. Reading the error clears it, and frames resume when it is back.
		_, _ = unix.GetsockoptInt(s.fd, unix.SOL_SOCKET, unix.SO_ERROR)
	}
	return nil
}

func (s *socket) gone() bool {
	address, _ := unix.Getsockname(s.fd)
	bound, ok := address.(*unix.SockaddrLinklayer)
	return ok && bound.Ifindex < 0
}

// take delivers the block's next frame.
func (s *socket) take(f *Frame) {
	h := (*unix.Tpacket3Hdr)(unsafe.Pointer(&s.ring[s.at]))
	stored := s.ring[s.at+int(h.Mac):][:h.Snaplen]
	data, b := stored, s.built[:0]
	tagged := h.Status&unix.TP_STATUS_VLAN_VALID != 0 // the kernel has moved the tag out of the frame
	tagType := uint16(unix.ETH_P_8021Q)
	if h.Status&unix.TP_STATUS_VLAN_TPID_VALID != 0 {
		tagType = h.Hv1.Vlan_tpid
	}
	switch {
	case s.kind == LinkSLL2:
		from := (*unix.RawSockaddrLinklayer)(unsafe.Pointer(&s.ring[s.at+unix.SizeofTpacket3Hdr]))
		protocol := networkOrder(from.Protocol)
		b = be.AppendUint16(be.AppendUint16(b, protocol), 0)
		b = be.AppendUint16(be.AppendUint32(b, uint32(from.Ifindex)), from.Hatype)
		b = append(append(b, from.Pkttype, from.Halen), make([]byte, len(from.Addr))...)
		copy(b[len(b)-len(from.Addr):], from.Addr[:min(int(from.Halen), len(from.Addr))])
		if tagged {
			be.PutUint16(b, tagType)
			b = be.AppendUint16(be.AppendUint16(b, uint16(h.Hv1.Vlan_tci)), protocol)
		}
		s.built = append(b, stored...)
		data = s.built
	case s.kind == LinkEthernet && tagged && len(stored) >= macsSize:
		b = be.AppendUint16(be.AppendUint16(append(b, stored[:macsSize]...), tagType), uint16(h.Hv1.Vlan_tci))
		s.built = append(b, stored[macsSize:]...)
		data = s.built
	}
	s.last = time.Duration(h.Sec)*time.Second + time.Duration(h.Nsec)
	*f = Frame{Time: s.last, Data: data, Length: int(h.Len) + len(data) - len(stored), Link: s.kind}
	s.at += int(h.Next_offset)
	s.left--
}

// countDrops adds the kernel's count, which starts again each time it is read.
func (s *socket) countDrops() {
	if stats, err := unix.GetsockoptTpacketStatsV3(s.fd, unix.SOL_PACKET, unix.PACKET_STATISTICS); err == nil {
		s.drops += int(stats.Drops)
	}
}

func (s *socket) dropped() (int, bool) { return s.drops, true }

func (s *socket) link() (LinkType, bool) { return s.kind, true }

func (s *socket) stop() {
	s.closing.Lock()
	defer s.closing.Unlock()
	_ = s.attach([]unix.SockFilter{{Code: unix.BPF_RET}}) // refuses every frame; fails only once closed
	s.stopped.Store(true)
}

func (s *socket) close() {
	s.closing.Lock()
	defer s.closing.Unlock()
	s.countDrops()
	_ = unix.Munmap(s.ring)
	_ = unix.Close(s.fd)
	s.fd = -1
}
