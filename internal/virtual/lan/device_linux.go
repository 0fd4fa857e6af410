package lan

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

// A namespace has one veth pair: the device that its programs use, and the far end that we read.
const (
	device = "virtual0"
	farEnd = "wire0"
)

// address gives host n 10.47.0.n, and the centre, 0, the last address.
func address(n int) netip.Addr {
	if n == 0 {
		n = 254
	}
	return netip.AddrFrom4([4]byte{10, 47, 0, byte(n)})
}

func mac(n int) [6]byte { return [6]byte{0x02, 0, 0, 0, 0, address(n).As4()[3]} }

// equip makes the thread's namespace host n, and returns a packet socket at the far end of its cable.
func equip(n, hosts int) (*os.File, error) {
	// IPv6 would only add its solicitations to the capture. The kernel may lack it.
	_ = os.WriteFile("/proc/sys/net/ipv6/conf/default/disable_ipv6", []byte("1"), 0)
	pair := &netlink.Veth{LinkAttrs: netlink.NewLinkAttrs(), PeerName: farEnd, PeerTxQLen: -1}
	pair.Name, pair.HardwareAddr = device, new(mac(n))[:]
	if err := netlink.LinkAdd(pair); err != nil {
		return nil, fmt.Errorf("adding a veth pair: %w", err)
	}
	if err := checksumInSoftware(); err != nil {
		return nil, err
	}
	if err := netlink.AddrAdd(pair, &netlink.Addr{IPNet: &net.IPNet{IP: address(n).AsSlice(), Mask: net.CIDRMask(24, 32)}}); err != nil {
		return nil, fmt.Errorf("adding an address: %w", err)
	}
	// An end that comes up before its peer drops what it is given, for up to a second, until the
	// kernel has attached its queue. So the device is last, and the far end's socket bypasses the queue.
	for _, name := range []string{"lo", farEnd, device} {
		if err := netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}}); err != nil {
			return nil, fmt.Errorf("bringing %s up: %w", name, err)
		}
	}
	// With ARP, a frame for a dead host would wait and reach its next life, which no token may.
	for other := range hosts + 1 {
		entry := netlink.Neigh{LinkIndex: pair.Index, State: netlink.NUD_PERMANENT, IP: address(other).AsSlice(), HardwareAddr: new(mac(other))[:]}
		if err := netlink.NeighAdd(&entry); err != nil {
			return nil, fmt.Errorf("adding a neighbour: %w", err)
		}
	}
	return openWire()
}

// checksumInSoftware is `ethtool -K DEVICE tx off`. Otherwise veth leaves checksums and
// segmentation undone, and a frame that we carry is refused.
func checksumInSoftware() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return os.NewSyscallError("socket", err)
	}
	defer unix.Close(fd)
	request := struct { // struct ifreq, pointing to a struct ethtool_value
		name  [unix.IFNAMSIZ]byte
		value *[2]uint32
		_     [24]byte
	}{value: &[2]uint32{unix.ETHTOOL_STXCSUM, 0}}
	copy(request.name[:], device)
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCETHTOOL, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return fmt.Errorf("turning checksum offload off: %w", errno)
	}
	return nil
}

func openWire() (*os.File, error) {
	end, err := net.InterfaceByName(farEnd)
	if err != nil {
		return nil, err
	}
	fd, err := unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return nil, fmt.Errorf("opening a packet socket: %w", err)
	}
	all := binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, unix.ETH_P_ALL))
	bypass := unix.SetsockoptInt(fd, unix.SOL_PACKET, unix.PACKET_QDISC_BYPASS, 1)
	if err := cmp.Or(bypass, unix.Bind(fd, &unix.SockaddrLinklayer{Protocol: all, Ifindex: end.Index})); err != nil {
		unix.Close(fd)
		return nil, fmt.Errorf("binding a packet socket: %w", err)
	}
	return os.NewFile(uintptr(fd), farEnd), nil
}
