// Package link takes a frame apart down to its TCP segment or UDP datagram.
// Checksums are never verified: offloading and simulators leave them wrong.
package link

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"

	"github.com/willshark/willshark/capture"
)

var be = binary.BigEndian

// Fault is why a frame could not be followed to its transport layer.
type Fault uint8

// The faults.
const (
	NoFault     Fault = iota
	UnknownLink       // the link type is not one that we decode
	Encrypted         // a protected 802.11 frame
	Mangled           // a header is cut or impossible
	Fragments         // the limit on unfinished IP datagrams was reached
)

// Packet is what one frame, or one subframe of an A-MSDU, carries.
type Packet struct {
	EtherType uint16
	Protocol  uint8 // IP's; 0 for a fragment that completes nothing
	Src, Dst  netip.Addr
	// From and To are the last four bytes of Src and Dst, and so all of an IPv4 address.
	From, To uint32
	IPID     uint16
	TTL      uint8

	SrcPort, DstPort uint16
	Seq, Ack         uint32
	Flags            uint8
	Window           uint16

	Payload []byte // aliases the frame, or a reassembled datagram
	Missing int    // payload bytes that the snap length cut off
	Port    int    // SLL2's interface index
	Retry   bool   // an 802.11 retransmission
	Fault   Fault

	// Where the headers start in the frame; -1 in a reassembled datagram.
	NetworkAt, TransportAt, PayloadAt int
}

// Parser reuses its memory from frame to frame.
type Parser struct {
	usual     [1]Packet
	packets   []Packet
	frame     []byte
	now       time.Duration
	cut       int // bytes of the frame that were not stored
	fragments defragmenter

	eth  layers.Ethernet
	vlan layers.Dot1Q
	tcp  layers.TCP
	udp  layers.UDP
}

// Parse returns at least one Packet. They are valid until the next call.
func (p *Parser) Parse(f *capture.Frame) []Packet {
	if p.usual[0].usual(f.Link, f.Data) {
		return p.usual[:]
	}
	return p.layered(f)
}

func (p *Parser) layered(f *capture.Frame) []Packet {
	p.packets = slices.Grow(p.packets[:0], 1)[:1]
	p.packets[0] = Packet{}
	p.frame, p.now, p.cut = f.Data, f.Time, max(0, f.Length-len(f.Data))
	out, b := &p.packets[0], f.Data
	switch f.Link {
	case capture.LinkEthernet:
		if p.eth.DecodeFromBytes(b, gopacket.NilDecodeFeedback) != nil {
			out.Fault = Mangled
		} else if p.eth.EthernetType == layers.EthernetTypeLLC {
			p.snap(out, p.eth.Payload)
		} else {
			p.network(out, p.eth.EthernetType, p.eth.Payload)
		}
	case capture.LinkSLL:
		if out.has(b, 16) {
			p.network(out, layers.EthernetType(be.Uint16(b[14:])), b[16:])
		}
	case capture.LinkSLL2:
		if out.has(b, 20) {
			out.Port = interfaceIndex(b)
			p.network(out, layers.EthernetType(be.Uint16(b)), b[20:])
		}
	case capture.LinkNull, capture.LinkLoop:
		// The family's number and byte order vary by system; IP's version does not.
		if out.has(b, 4) {
			p.ip(out, b[4:])
		}
	case capture.LinkRaw, capture.LinkIPv4, capture.LinkIPv6, 12, 14: // the last two are older numbers for raw IP
		p.ip(out, b)
	case capture.LinkPPP, capture.LinkPPPHDLC:
		p.ppp(out, b)
	case capture.LinkWiFi:
		p.wifi(b, false)
	case capture.LinkRadiotap:
		p.radiotap(b)
	default:
		out.Fault = UnknownLink
	}
	return p.packets
}

// has reports whether b holds n bytes, and marks the packet if not.
func (out *Packet) has(b []byte, n int) bool {
	if len(b) < n {
		out.Fault = Mangled
	}
	return len(b) >= n
}

// offset locates b in the frame. Slices of one array differ in capacity by their distance.
func (p *Parser) offset(b []byte) int {
	if p.frame == nil {
		return -1
	}
	return cap(p.frame) - cap(b)
}

func (p *Parser) network(out *Packet, kind layers.EthernetType, b []byte) {
	const oldQinQ, pppoeHeader, longest8023 = 0x9100, 6, 1500
	for kind == layers.EthernetTypeDot1Q || kind == layers.EthernetTypeQinQ || kind == oldQinQ {
		if !out.has(b, 4) || p.vlan.DecodeFromBytes(b, gopacket.NilDecodeFeedback) != nil {
			return
		}
		if kind, b = p.vlan.Type, p.vlan.Payload; kind <= longest8023 && hasSNAP(b) {
			kind, b = layers.EthernetType(be.Uint16(b[6:])), b[8:]
		}
	}
	out.EtherType, out.Payload = uint16(kind), b
	switch kind {
	case layers.EthernetTypeIPv4, layers.EthernetTypeIPv6:
		p.ip(out, b)
	case layers.EthernetTypePPPoESession:
		if out.has(b, pppoeHeader) {
			p.ppp(out, b[pppoeHeader:])
		}
	}
}

func hasSNAP(b []byte) bool { return len(b) >= 8 && string(b[:3]) == "\xaa\xaa\x03" }

func (p *Parser) snap(out *Packet, b []byte) {
	if hasSNAP(b) {
		p.network(out, layers.EthernetType(be.Uint16(b[6:])), b[8:])
	}
}

func (p *Parser) ppp(out *Packet, b []byte) {
	if len(b) >= 2 && b[0] == 0xff && b[1] == 0x03 { // HDLC address and control
		b = b[2:]
	}
	if len(b) > 0 && b[0] == 0 { // the protocol's high byte, unless compressed away
		b = b[1:]
	}
	if len(b) > 0 && (layers.PPPType(b[0]) == layers.PPPTypeIPv4 || layers.PPPType(b[0]) == layers.PPPTypeIPv6) {
		p.ip(out, b[1:])
	}
}
