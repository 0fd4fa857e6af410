package link

import (
	"net/netip"

	"github.com/willshark/willshark/capture"
)

// usual reads what nearly every frame is, a whole TCP segment in plain IPv4, in a
// fifth of the steps that it takes layer by layer. It leaves out alone for any other.
func (out *Packet) usual(link capture.LinkType, frame []byte) bool {
	typeAt, at := 12, 14
	switch link {
	case capture.LinkEthernet:
	case capture.LinkSLL:
		typeAt, at = 14, 16
	case capture.LinkSLL2:
		typeAt, at = 0, 20
	default:
		return false
	}
	const plainIPv4, fragmented, shortest = 0x45, 0x3fff, 40
	if len(frame) < at+shortest || be.Uint16(frame[typeAt:typeAt+2]) != IPv4 {
		return false
	}
	h := (*[shortest]byte)(frame[at:])
	headers, total := 20+int(h[32]>>4)*4, int(be.Uint16(h[2:]))
	if h[0] != plainIPv4 || h[9] != TCP || be.Uint16(h[6:])&fragmented != 0 || headers < shortest || total < headers || at+total > len(frame) {
		return false
	}
	out.EtherType, out.Protocol, out.IPID, out.TTL = IPv4, TCP, be.Uint16(h[4:]), h[8]
	out.From, out.To = be.Uint32(h[12:]), be.Uint32(h[16:])
	out.Src, out.Dst = netip.AddrFrom4([4]byte(h[12:])), netip.AddrFrom4([4]byte(h[16:]))
	out.SrcPort, out.DstPort, out.Seq, out.Ack = be.Uint16(h[20:]), be.Uint16(h[22:]), be.Uint32(h[24:]), be.Uint32(h[28:])
	out.Flags, out.Window, out.Payload = h[33], be.Uint16(h[34:]), frame[at+headers:at+total]
	out.NetworkAt, out.TransportAt, out.PayloadAt = at, at+20, at+headers
	out.Missing, out.Port, out.Retry, out.Fault = 0, 0, false, NoFault
	if link == capture.LinkSLL2 {
		out.Port = interfaceIndex(frame)
	}
	return true
}

func interfaceIndex(sll2 []byte) int { return int(be.Uint32(sll2[4:]) & 0xffffff) }
