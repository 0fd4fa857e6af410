// Package craft builds Ethernet frames with right lengths and checksums, for simulators and tests.
package craft

import (
	"net"
	"net/netip"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// Segment is a TCP segment over IPv4.
type Segment struct {
	Src, Dst netip.AddrPort
	ID       uint16 // IP's
	Seq, Ack uint32
	Flags    uint8 // as on the wire
	Payload  []byte
}

// Frame returns the segment as an Ethernet frame.
func (s Segment) Frame() []byte {
	tcp := &layers.TCP{
		SrcPort: layers.TCPPort(s.Src.Port()), DstPort: layers.TCPPort(s.Dst.Port()), Seq: s.Seq, Ack: s.Ack, Window: 65535,
		FIN: s.Flags&0x01 != 0, SYN: s.Flags&0x02 != 0, RST: s.Flags&0x04 != 0, PSH: s.Flags&0x08 != 0, ACK: s.Flags&0x10 != 0,
	}
	return frame(s.Src.Addr(), s.Dst.Addr(), s.ID, layers.IPProtocolTCP, tcp, s.Payload)
}

// Datagram returns a UDP datagram over IPv4 as one Ethernet frame.
func Datagram(src, dst netip.AddrPort, id uint16, payload []byte) []byte {
	udp := &layers.UDP{SrcPort: layers.UDPPort(src.Port()), DstPort: layers.UDPPort(dst.Port())}
	return frame(src.Addr(), dst.Addr(), id, layers.IPProtocolUDP, udp, payload)
}

type transport interface {
	gopacket.SerializableLayer
	SetNetworkLayerForChecksum(gopacket.NetworkLayer) error
}

func frame(src, dst netip.Addr, id uint16, protocol layers.IPProtocol, t transport, payload []byte) []byte {
	ip := &layers.IPv4{Version: 4, TTL: 64, Id: id, Protocol: protocol, SrcIP: src.AsSlice(), DstIP: dst.AsSlice()}
	ethernet := &layers.Ethernet{SrcMAC: mac(src), DstMAC: mac(dst), EthernetType: layers.EthernetTypeIPv4}
	_ = t.SetNetworkLayerForChecksum(ip) // it refuses only what is not IP
	return serialize(ethernet, ip, t, gopacket.Payload(payload))
}

func serialize(all ...gopacket.SerializableLayer) []byte {
	b := gopacket.NewSerializeBuffer()
	options := gopacket.SerializeOptions{FixLengths: true, ComputeChecksums: true}
	if err := gopacket.SerializeLayers(b, options, all...); err != nil {
		panic("craft: addresses must be IPv4: " + err.Error())
	}
	return b.Bytes()
}

// mac derives a locally administered address from an IP address.
func mac(a netip.Addr) net.HardwareAddr {
	if a == netip.AddrFrom4([4]byte{255, 255, 255, 255}) {
		return layers.EthernetBroadcast
	}
	return append(net.HardwareAddr{2, 0}, a.AsSlice()...)
}
