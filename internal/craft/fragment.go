package craft

import (
	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// Fragments cuts a frame of this package into those that fit an MTU, of at least 28.
func Fragments(frame []byte, mtu int) [][]byte {
	const ethernetSize, ipSize, unit = 14, 20, 8
	if len(frame) <= ethernetSize+mtu {
		return [][]byte{frame}
	}
	packet := gopacket.NewPacket(frame, layers.LinkTypeEthernet, gopacket.Lazy)
	ethernet, ip := packet.LinkLayer().(*layers.Ethernet), packet.NetworkLayer().(*layers.IPv4)
	var frames [][]byte
	for rest, size := ip.Payload, (mtu-ipSize)/unit*unit; len(rest) > 0; ip.FragOffset += uint16(size / unit) {
		part := rest[:min(size, len(rest))]
		if rest, ip.Flags = rest[len(part):], 0; len(rest) > 0 {
			ip.Flags = layers.IPv4MoreFragments
		}
		frames = append(frames, serialize(ethernet, ip, gopacket.Payload(part)))
	}
	return frames
}
