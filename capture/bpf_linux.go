package capture

import (
	"net"
	"net/netip"

	"golang.org/x/sys/unix"
)

// Offsets at which a filter reads what the kernel knows of a frame (SKF_AD_ in linux/filter.h).
const (
	adProtocol   = 0xfffff000
	adPacketType = adProtocol + 4
	adHardware   = adProtocol + 28
)

// Offsets in the IP headers.
const (
	v4Fragment, v4Protocol, v4Source = 6, 9, 12
	v6Next, v6Source, v6Size         = 6, 8, 40
	v4FragmentMask                   = 0x3fff // more fragments, and the offset
)

// label is a place in a program, named before it is reached.
type label struct{ jumps []int }

// assembler writes classic BPF, which jumps only forwards.
type assembler struct {
	code       []unix.SockFilter
	keep, drop label
}

func (a *assembler) op(code uint16, k uint32) {
	a.code = append(a.code, unix.SockFilter{Code: code, K: k})
}

// load reads at an offset from the header that register X points to.
func (a *assembler) load(size uint16, offset uint32) { a.op(unix.BPF_LD|size|unix.BPF_IND, offset) }

func (a *assembler) jump(to *label) {
	to.jumps = append(to.jumps, len(a.code))
	a.op(unix.BPF_JMP|unix.BPF_JA, 0)
}

// when jumps if register A is one of values. A test reaches only 255 instructions, so it guards a long jump.
func (a *assembler) when(to *label, values ...uint32) {
	for _, v := range values {
		a.code = append(a.code, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: v, Jf: 1})
		a.jump(to)
	}
}

func (a *assembler) unless(to *label, value uint32) {
	a.code = append(a.code, unix.SockFilter{Code: unix.BPF_JMP | unix.BPF_JEQ, K: value, Jt: 1})
	a.jump(to)
}

func (a *assembler) place(l *label) {
	for _, at := range l.jumps {
		a.code[at].K = uint32(len(a.code) - at - 1)
	}
}

// compile returns the filter that LiveConfig describes.
func compile(c *LiveConfig, link LinkType) []unix.SockFilter {
	var a assembler
	var once label
	// Loopback shows each frame leaving and arriving.
	a.op(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, adHardware)
	a.unless(&once, unix.ARPHRD_LOOPBACK)
	a.op(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, adPacketType)
	a.when(&a.drop, unix.PACKET_OUTGOING)
	if a.place(&once); len(c.Ports)+len(c.Hosts) > 0 {
		a.network(c, link)
	}
	a.place(&a.keep)
	a.op(unix.BPF_RET, blockSize)
	a.place(&a.drop)
	a.op(unix.BPF_RET, 0)
	return a.code
}

func (a *assembler) network(c *LiveConfig, link LinkType) {
	const maxTags, tagSize = 2, 4
	var v4, v6, transport label
	dispatch := func() {
		a.when(&v4, unix.ETH_P_IP)
		a.when(&v6, unix.ETH_P_IPV6)
		a.when(&a.keep, unix.ETH_P_ARP)
	}
	if link == LinkSLL2 {
		a.op(unix.BPF_LDX|unix.BPF_IMM, 0)
		a.op(unix.BPF_LD|unix.BPF_W|unix.BPF_ABS, adProtocol)
		dispatch()
		a.when(&a.keep, unix.ETH_P_8021Q, unix.ETH_P_8021AD) // without a link header, what follows a tag cannot be found
		a.jump(&a.drop)
	} else {
		for at := uint32(macsSize); at <= macsSize+maxTags*tagSize; at += tagSize {
			var tagged label
			a.op(unix.BPF_LDX|unix.BPF_IMM, at+2)
			a.op(unix.BPF_LD|unix.BPF_H|unix.BPF_ABS, at)
			dispatch()
			a.when(&tagged, unix.ETH_P_8021Q, unix.ETH_P_8021AD)
			a.jump(&a.drop)
			a.place(&tagged)
		}
		a.jump(&a.keep)
	}

	a.place(&v4)
	a.load(unix.BPF_B, v4Protocol)
	a.when(&a.keep, unix.IPPROTO_ICMP)
	a.hosts(c, net.IPv4len, v4Source)
	a.load(unix.BPF_H, v4Fragment)
	a.op(unix.BPF_ALU|unix.BPF_AND, v4FragmentMask)
	a.unless(&a.keep, 0)
	a.load(unix.BPF_B, v4Protocol)
	a.needPorts()
	a.load(unix.BPF_B, 0) // the header's length in words
	a.op(unix.BPF_ALU|unix.BPF_AND, 0xf)
	a.op(unix.BPF_ALU|unix.BPF_MUL, 4)
	a.jump(&transport)

	a.place(&v6)
	a.load(unix.BPF_B, v6Next)
	a.when(&a.keep, unix.IPPROTO_ICMPV6)
	a.hosts(c, net.IPv6len, v6Source)
	a.load(unix.BPF_B, v6Next)
	a.when(&a.keep, unix.IPPROTO_HOPOPTS, unix.IPPROTO_ROUTING, unix.IPPROTO_FRAGMENT, unix.IPPROTO_DSTOPTS)
	a.needPorts()
	a.op(unix.BPF_LD|unix.BPF_IMM, v6Size)

	a.place(&transport)
	a.op(unix.BPF_ALU|unix.BPF_ADD|unix.BPF_X, 0)
	a.op(unix.BPF_MISC|unix.BPF_TAX, 0)
	for _, offset := range []uint32{0, 2} {
		a.load(unix.BPF_H, offset)
		for _, port := range c.Ports {
			a.when(&a.keep, uint32(port))
		}
	}
	a.jump(&a.drop)
}

// needPorts drops a frame whose protocol, in register A, has no ports.
func (a *assembler) needPorts() {
	var has label
	a.when(&has, unix.IPPROTO_TCP, unix.IPPROTO_UDP)
	a.jump(&a.drop)
	a.place(&has)
}

// hosts drops a frame between other hosts, and keeps the rest if no port is asked for.
func (a *assembler) hosts(c *LiveConfig, size int, source uint32) {
	if len(c.Hosts) == 0 {
		return
	}
	var found label
	for _, host := range c.Hosts {
		if host.Addr().BitLen() == 8*size {
			a.within(&found, host, source)
			a.within(&found, host, source+uint32(size))
		}
	}
	a.jump(&a.drop)
	if a.place(&found); len(c.Ports) == 0 {
		a.jump(&a.keep)
	}
}

func (a *assembler) within(to *label, subnet netip.Prefix, offset uint32) {
	var other label
	address, mask := subnet.Masked().Addr().AsSlice(), net.CIDRMask(subnet.Bits(), subnet.Addr().BitLen())
	for i := 0; 8*i < subnet.Bits(); i += 4 {
		a.load(unix.BPF_W, offset+uint32(i))
		a.op(unix.BPF_ALU|unix.BPF_AND, be.Uint32(mask[i:]))
		a.unless(&other, be.Uint32(address[i:]))
	}
	a.jump(to)
	a.place(&other)
}
