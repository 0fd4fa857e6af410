package link

import "encoding/binary"

// gopacket's 802.11 layers cut four bytes whether or not there is an FCS,
// overwrite their input and lack A-MSDU, so these headers are read here. An
// FCS needs no handling: IP's own length leaves it out.

var le = binary.LittleEndian

func (p *Parser) radiotap(b []byte) {
	const (
		hasTSFT, hasFlags, hasMore = 1 << 0, 1 << 1, 1 << 31
		flagPadded, flagBadFCS     = 0x20, 0x40
	)
	out := &p.packets[0]
	if !out.has(b, 8) || !out.has(b, max(8, int(le.Uint16(b[2:])))) {
		return
	}
	header := b[:max(8, le.Uint16(b[2:]))]
	present, at := le.Uint32(header[4:]), 8
	for word := present; word&hasMore != 0 && at+4 <= len(header); at += 4 {
		word = le.Uint32(header[at:])
	}
	if present&hasTSFT != 0 {
		at = (at+7)&^7 + 8
	}
	var flags byte
	if present&hasFlags != 0 && at < len(header) {
		flags = header[at]
	}
	if flags&flagBadFCS != 0 { // the radio itself says that these are not the bytes sent
		out.Fault = Mangled
		return
	}
	p.wifi(b[len(header):], flags&flagPadded != 0)
}

func (p *Parser) wifi(b []byte, padded bool) {
	const (
		typeMask, typeData       = 0x0c, 0x08
		subtypeNull, subtypeQoS  = 0x40, 0x80
		bothDS, retry, protected = 0x03, 0x08, 0x40
		ordered, amsdu           = 0x80, 0x80
	)
	out := &p.packets[0]
	if !out.has(b, 2) || b[0]&typeMask != typeData || b[0]&subtypeNull != 0 {
		return
	}
	size, qosAt := 24, 0
	if b[1]&bothDS == bothDS {
		size += 6
	}
	if b[0]&subtypeQoS != 0 {
		if qosAt, size = size, size+2; b[1]&ordered != 0 {
			size += 4
		}
	}
	if padded {
		size = (size + 3) &^ 3
	}
	out.Retry = b[1]&retry != 0
	switch {
	case !out.has(b, size):
	case b[1]&protected != 0:
		out.Fault = Encrypted
	case qosAt > 0 && b[qosAt]&amsdu != 0:
		p.subframes(b[size:])
	default:
		p.snap(out, b[size:])
	}
}

func (p *Parser) subframes(b []byte) {
	const header = 14 // two addresses and a length
	for first := true; len(b) > header; first = false {
		if !first {
			p.packets = append(p.packets, Packet{Retry: p.packets[0].Retry})
		}
		end := header + int(be.Uint16(b[12:]))
		p.snap(&p.packets[len(p.packets)-1], b[header:min(end, len(b))])
		b = b[min((end+3)&^3, len(b)):]
	}
}
