package link

import (
	"net/netip"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
)

// IP protocol numbers.
const (
	TCP = uint8(layers.IPProtocolTCP)
	UDP = uint8(layers.IPProtocolUDP)
)

// IPv4 is its EtherType.
const IPv4 = uint16(layers.EthernetTypeIPv4)

const ipv6Header = 40

func (p *Parser) ip(out *Packet, b []byte) {
	out.Payload, out.NetworkAt = nil, p.offset(b)
	switch {
	case len(b) >= 20 && b[0]>>4 == 4:
		p.ipv4(out, b)
	case len(b) >= ipv6Header && b[0]>>4 == 6:
		p.ipv6(out, b)
	default:
		out.Fault = Mangled
	}
}

// ipv4 is read by hand because gopacket refuses faulty options, which do not
// matter here, and miscounts offloaded segments above 64 KiB.
func (p *Parser) ipv4(out *Packet, b []byte) {
	const moreFragments, offsetMask = 0x2000, 0x1fff
	header, declared, place, protocol := int(b[0]&0x0f)*4, int(be.Uint16(b[2:])), be.Uint16(b[6:]), b[9]
	if header < 20 || header > len(b) || declared != 0 && declared < header {
		out.Fault = Mangled
		return
	}
	out.EtherType, out.IPID, out.TTL = IPv4, be.Uint16(b[4:]), b[8]
	out.Src, out.Dst = netip.AddrFrom4([4]byte(b[12:])), netip.AddrFrom4([4]byte(b[16:]))
	out.From, out.To = be.Uint32(b[12:]), be.Uint32(b[16:])
	body := p.body(out, b[header:], declared, header)
	if more, at := place&moreFragments != 0, int(place&offsetMask)*8; more || at != 0 {
		if body = p.reassemble(out, uint32(out.IPID), protocol, at, more, body); body == nil {
			return
		}
	}
	p.transport(out, protocol, body)
}

// body cuts off padding and trailers, and notes what the snap length took.
// Segmentation offload leaves the declared length 0.
func (p *Parser) body(out *Packet, b []byte, declared, header int) []byte {
	if declared == 0 {
		out.Missing = p.cut
		return b
	}
	size := declared - header
	out.Missing = max(0, size-len(b))
	return b[:min(size, len(b))]
}

// ipv6 is read by hand because gopacket refuses length 0 and stops at extension headers.
func (p *Parser) ipv6(out *Packet, b []byte) {
	out.EtherType, out.TTL = uint16(layers.EthernetTypeIPv6), b[7]
	out.Src, out.Dst = netip.AddrFrom16([16]byte(b[8:])), netip.AddrFrom16([16]byte(b[24:]))
	out.From, out.To = be.Uint32(b[20:]), be.Uint32(b[36:])
	next := layers.IPProtocol(b[6])
	b = p.body(out, b[ipv6Header:], int(be.Uint16(b[4:])), 0)
	for out.has(b, 8) {
		size := 8
		switch next {
		case layers.IPProtocolIPv6HopByHop, layers.IPProtocolIPv6Routing, layers.IPProtocolIPv6Destination:
			size = (int(b[1]) + 1) * 8
		case layers.IPProtocolAH:
			size = (int(b[1]) + 2) * 4
		case layers.IPProtocolIPv6Fragment:
			place := be.Uint16(b[2:])
			next, out.IPID = layers.IPProtocol(b[0]), be.Uint16(b[6:])
			if b = p.reassemble(out, be.Uint32(b[4:]), b[0], int(place&^7), place&1 != 0, b[size:]); b == nil {
				return
			}
			continue
		default:
			p.transport(out, uint8(next), b)
			return
		}
		if !out.has(b, size) {
			return
		}
		next, b = layers.IPProtocol(b[0]), b[size:]
	}
}

func (p *Parser) transport(out *Packet, protocol uint8, b []byte) {
	out.Protocol, out.TransportAt, out.Payload = protocol, p.offset(b), b
	switch protocol {
	case TCP:
		// Options do not matter here, so a fault in them loses nothing.
		t := &p.tcp
		_ = t.DecodeFromBytes(b, gopacket.NilDecodeFeedback)
		if len(b) < 20 || t.DataOffset < 5 || int(t.DataOffset)*4 > len(b)+out.Missing {
			out.Protocol, out.Fault = 0, Mangled
			return
		}
		header := min(int(t.DataOffset)*4, len(b))
		out.Missing -= int(t.DataOffset)*4 - header
		out.SrcPort, out.DstPort, out.Seq, out.Ack = uint16(t.SrcPort), uint16(t.DstPort), t.Seq, t.Ack
		out.Flags, out.Window, out.Payload = b[13], t.Window, b[header:]
	case UDP:
		if p.udp.DecodeFromBytes(b, gopacket.NilDecodeFeedback) != nil {
			out.Protocol, out.Fault = 0, Mangled
			return
		}
		out.SrcPort, out.DstPort, out.Payload = uint16(p.udp.SrcPort), uint16(p.udp.DstPort), p.udp.Payload
	}
	out.PayloadAt = p.offset(out.Payload)
}
