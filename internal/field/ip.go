package field

import (
	"fmt"
	"net"
	"net/netip"

	"github.com/willshark/willshark/decode"
)

const (
	protoICMP, protoTCP, protoUDP, protoICMPv6 = 1, 6, 17, 58

	etherARP = 0x0806
	arpSize  = 28 // for IPv4 over Ethernet
)

var protoNames = map[int64]string{protoICMP: "ICMP", 2: "IGMP", protoTCP: "TCP", protoUDP: "UDP", protoICMPv6: "ICMPv6"}

// addressed reports whether e.IP's addresses are e's own.
func addressed(e *decode.Event) bool {
	return frame.present(e) && (e.Kind != decode.Trouble || e.Conn != nil)
}

// carries reports whether e came in a frame of an IP protocol.
func carries(e *decode.Event, protocol uint8) bool {
	return e.IP.Protocol == protocol && frame.present(e) && e.Kind != decode.Trouble
}

var (
	arp          = newProtocol(20, "arp", "ARP", func(e *decode.Event) bool { return e.Kind == decode.Other && e.IP.EtherType == etherARP })
	arpOpcode    = arp.field("arp.opcode", Number, "Opcode", listed(map[int64]string{1: "request", 2: "reply"}))
	arpSenderMAC = arp.field("arp.src.hw_mac", MAC, "Sender's MAC address")
	arpSenderIP  = arp.field("arp.src.proto_ipv4", IPv4, "Sender's IP address")
	arpTargetMAC = arp.field("arp.dst.hw_mac", MAC, "Target's MAC address")
	arpTargetIP  = arp.field("arp.dst.proto_ipv4", IPv4, "Target's IP address")

	ip      = newProtocol(21, "ip", "IPv4", func(e *decode.Event) bool { return addressed(e) && e.IP.Src.Addr().Is4() })
	ipLen   = ip.field("ip.len", Number, "Total length")
	ipID    = ip.field("ip.id", Number, "Identification", inHex)
	ipDF    = ip.field("ip.flags.df", Flag, "Don't fragment")
	ipMF    = ip.field("ip.flags.mf", Flag, "More fragments")
	ipTTL   = ip.field("ip.ttl", Number, "Time to live")
	ipProto = ip.field("ip.proto", Number, "Protocol", listed(protoNames))
	ipSrc   = ip.field("ip.src", IPv4, "Source")
	ipDst   = ip.field("ip.dst", IPv4, "Destination")
	ipAddr  = ip.field("ip.addr", IPv4, "Source or destination", extra)

	ipv6     = newProtocol(22, "ipv6", "IPv6", func(e *decode.Event) bool { return addressed(e) && e.IP.Src.Addr().Is6() })
	ipv6Len  = ipv6.field("ipv6.plen", Number, "Payload length")
	ipv6Next = ipv6.field("ipv6.nxt", Number, "Next header", listed(protoNames))
	ipv6Hops = ipv6.field("ipv6.hlim", Number, "Hop limit")
	ipv6Src  = ipv6.field("ipv6.src", IPv6, "Source")
	ipv6Dst  = ipv6.field("ipv6.dst", IPv6, "Destination")
	ipv6Addr = ipv6.field("ipv6.addr", IPv6, "Source or destination", extra)
)

func init() {
	arp.dissect, arp.summary = dissectARP, summariseARP
	ip.dissect, ip.summary = dissectIPv4, summariseIP
	ipv6.dissect, ipv6.summary = dissectIPv6, summariseIP
	declareICMP(30, "icmp", "ICMP", protoICMP, map[int64]string{
		0: "echo reply", 3: "destination unreachable", 5: "redirect", 8: "echo request", 11: "time exceeded",
	})
	declareICMP(31, "icmpv6", "ICMPv6", protoICMPv6, map[int64]string{
		1: "destination unreachable", 2: "packet too big", 3: "time exceeded", 128: "echo request", 129: "echo reply",
		133: "router solicitation", 134: "router advertisement", 135: "neighbour solicitation", 136: "neighbour advertisement",
		143: "multicast listener report",
	})
}

// arpAt finds an ARP packet, which is all that follows the link's header.
func arpAt(e *decode.Event) int {
	at := len(e.Frame.Data) - e.IP.Size
	if at < 0 || e.IP.Size < arpSize || string(e.Frame.Data[at+2:at+6]) != "\x08\x00\x06\x04" {
		return nowhere
	}
	return at
}

func dissectARP(d *Dissector, e *decode.Event) {
	at := arpAt(e)
	d.layer(arp, at, arpSize)
	d.read(arpOpcode, at+6, 2)
	d.slice(arpSenderMAC, at+8, 6)
	d.slice(arpSenderIP, at+14, 4)
	d.slice(arpTargetMAC, at+18, 6)
	d.slice(arpTargetIP, at+24, 4)
}

func summariseARP(b []byte, e *decode.Event) []byte {
	at := arpAt(e)
	if at < 0 {
		return append(b, "ARP"...)
	}
	p := e.Frame.Data[at:]
	if p[7] == 1 {
		return fmt.Appendf(b, "ARP who has %v? tell %v", net.IP(p[24:28]), net.IP(p[14:18]))
	}
	return fmt.Appendf(b, "ARP %v is at %v", net.IP(p[14:18]), net.HardwareAddr(p[8:14]))
}

func (d *Dissector) address(f *Field, a netip.Addr, at int) {
	if size := a.BitLen() / 8; d.has(at, size) {
		d.add(f, 0, d.data[at:at+size], at, size)
	} else if a.Is4() {
		b := a.As4()
		d.built(f, append(d.scratch, b[0], b[1], b[2], b[3]), at, len(b))
	} else {
		b := a.As16()
		d.built(f, append(d.scratch, b[:]...), at, len(b))
	}
}

func (d *Dissector) addresses(src, dst, either *Field, e *decode.Event, srcAt, dstAt int) {
	if d.wants(src) {
		d.address(src, e.IP.Src.Addr(), srcAt)
	}
	if d.wants(dst) {
		d.address(dst, e.IP.Dst.Addr(), dstAt)
	}
	if d.wants(either) {
		d.address(either, e.IP.Src.Addr(), srcAt)
		d.address(either, e.IP.Dst.Addr(), dstAt)
	}
}

func dissectIPv4(d *Dissector, e *decode.Event) {
	at := located(e.IP.HeaderAt)
	if d.has(at, 20) {
		d.layer(ip, at, int(d.data[at]&0x0f)*4)
		d.read(ipLen, at+2, 2)
		d.read(ipID, at+4, 2)
		d.bits(ipDF, d.data[at+6], 0x40, at+6)
		d.bits(ipMF, d.data[at+6], 0x20, at+6)
		d.read(ipTTL, at+8, 1)
		d.read(ipProto, at+9, 1)
		d.slice(ipSrc, at+12, 4)
		d.slice(ipDst, at+16, 4)
		d.slice(ipAddr, at+12, 4)
		d.slice(ipAddr, at+16, 4)
		return
	}
	if d.layer(ip, nowhere, 0); e.Kind != decode.Trouble {
		d.derived(ipID, int64(e.IP.ID))
		d.derived(ipTTL, int64(e.IP.TTL))
		d.derived(ipProto, int64(e.IP.Protocol))
	}
	d.addresses(ipSrc, ipDst, ipAddr, e, at+12, at+16)
}

func dissectIPv6(d *Dissector, e *decode.Event) {
	at := located(e.IP.HeaderAt)
	d.layer(ipv6, at, 40)
	d.read(ipv6Len, at+4, 2)
	d.read(ipv6Next, at+6, 1)
	d.read(ipv6Hops, at+7, 1)
	d.addresses(ipv6Src, ipv6Dst, ipv6Addr, e, at+8, at+24)
}

func summariseIP(b []byte, e *decode.Event) []byte {
	if e.IP.Protocol == 0 {
		return fmt.Appendf(b, "IP fragment or cut header, %d bytes", e.Frame.Length)
	}
	if name := protoNames[int64(e.IP.Protocol)]; name != "" {
		return fmt.Appendf(b, "%s, %d bytes", name, e.IP.Size)
	}
	return fmt.Appendf(b, "IP protocol %d, %d bytes", e.IP.Protocol, e.IP.Size)
}

func declareICMP(rank int, name, title string, protocol uint8, types map[int64]string) {
	p := newProtocol(rank, name, title, func(e *decode.Event) bool { return carries(e, protocol) })
	kind, code := p.field(name+".type", Number, "Type", listed(types)), p.field(name+".code", Number, "Code")
	p.dissect = func(d *Dissector, e *decode.Event) {
		at := located(e.IP.TransportAt)
		d.layer(p, at, e.IP.Size)
		d.read(kind, at, 1)
		d.read(code, at+1, 1)
	}
	p.summary = func(b []byte, e *decode.Event) []byte {
		at, data := e.IP.TransportAt, e.Frame.Data
		if b = append(b, title...); at < 0 || at+2 > len(data) {
			return b
		}
		if text := types[int64(data[at])]; text != "" {
			return fmt.Appendf(b, " %s, code %d", text, data[at+1])
		}
		return fmt.Appendf(b, " type %d, code %d", data[at], data[at+1])
	}
}
