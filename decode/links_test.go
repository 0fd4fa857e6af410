package decode_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
)

var wireClient, wireBroker = netip.MustParseAddr("10.0.0.2"), netip.MustParseAddr("10.0.0.1")

func wireSegment(seq uint32, data string) []byte {
	return wireTCP(40000, 1883, seq, 1, decode.ACK, data)
}

func wireV4(fragment uint16, body []byte) string {
	return string(wireIPv4(wireClient, wireBroker, 7, fragment, body))
}

func wireV6(next byte, body string) string {
	header := append(wireOrder.AppendUint16([]byte{0x60, 0, 0, 0}, uint16(len(body))), next, 64)
	return string(slices.Concat(header, netip.MustParseAddr("fd00::2").AsSlice(), netip.MustParseAddr("fd00::1").AsSlice())) + body
}

func wirePatch(s string, at int, with string) string { return s[:at] + with + s[at+len(with):] }

type wireLinkCase struct {
	name   string
	link   capture.LinkType
	frames []string
	want   string
}

func wireLinkCases() []wireLinkCase {
	const ok, snap, fcs = "s/a=one", "\xaa\xaa\x03\x00\x00\x00\x08\x00", "\xde\xad\xbe\xef"
	zeros := func(n int) string { return strings.Repeat("\x00", n) }
	message := wirePublish("s/a", "one")
	segment := wireSegment(1, message)
	tcp, macs := string(segment), zeros(12)
	v4, v6 := wireV4(0, segment), wireV6(6, tcp)
	data, qos := "\x08\x01"+zeros(22), "\x88\x01"+zeros(24)
	subframe := func(ip string) string {
		return macs + string(wireOrder.AppendUint16(nil, uint16(len(snap+ip)))) + snap + ip
	}
	first := subframe(wireV4(0, wireSegment(1, message+wirePublish("s/b", "2"))))
	second := subframe(wireV4(0, wireSegment(19, wirePublish("s/c", "3"))))
	tcpOptions := func(options string) string {
		return wireV4(0, []byte(wirePatch(tcp[:20], 12, "\x60")+options+message))
	}
	ipOptions := func(options string) string { return wirePatch(wireV4(0, []byte(options+tcp)), 0, "\x46") }
	// With its headers this is 64 KiB and 4 bytes, which 16 bits take for 4.
	huge := wireV4(0, wireSegment(1, wirePublish("s/a", strings.Repeat("x", 1<<16+4-49))))
	one := func(name string, link capture.LinkType, frame, want string) wireLinkCase {
		return wireLinkCase{name, link, []string{frame}, want}
	}
	return []wireLinkCase{
		one("Ethernet", capture.LinkEthernet, macs+"\x08\x00"+v4, ok),
		one("padding and trailer", capture.LinkEthernet, macs+"\x08\x00"+v4+wirePing+fcs, ok),
		one("IPv6 and trailer", capture.LinkEthernet, macs+"\x86\xdd"+v6+wirePing, ok),
		one("VLAN", capture.LinkEthernet, macs+"\x81\x00\x00\x05\x08\x00"+v4, ok),
		one("QinQ", capture.LinkEthernet, macs+"\x88\xa8\x00\x05\x81\x00\x00\x06\x08\x00"+v4, ok),
		one("802.3", capture.LinkEthernet, macs+"\x00\x3a"+snap+v4, ok),
		one("802.3 in a VLAN", capture.LinkEthernet, macs+"\x81\x00\x00\x05\x00\x3a"+snap+v4, ok),
		one("PPPoE", capture.LinkEthernet, macs+"\x88\x64\x11\x00\x00\x01\x00\x34\x00\x21"+v4, ok),
		one("ARP", capture.LinkEthernet, macs+"\x08\x06"+v4, ""),
		one("SLL", capture.LinkSLL, zeros(14)+"\x08\x00"+v4, ok),
		one("SLL2", capture.LinkSLL2, "\x86\xdd"+zeros(18)+v6, ok),
		one("null", capture.LinkNull, "\x1e\x00\x00\x00"+v6, ok),
		one("loop", capture.LinkLoop, "\x00\x00\x00\x02"+v4, ok),
		one("raw", capture.LinkRaw, v6, ok),
		one("IPv4", capture.LinkIPv4, v4, ok),
		one("IPv6", capture.LinkIPv6, v6, ok),
		one("PPP", capture.LinkPPP, "\x00\x57"+v6, ok),
		one("PPP, compressed", capture.LinkPPP, "\x21"+v4, ok),
		one("PPP in HDLC", capture.LinkPPPHDLC, "\xff\x03\x00\x21"+v4+"\x12\x34", ok),
		one("802.11", capture.LinkWiFi, data+snap+v4, ok),
		one("802.11 QoS and FCS", capture.LinkWiFi, qos+snap+v4+fcs, ok),
		one("802.11 four addresses and HT", capture.LinkWiFi, "\x88\x83"+zeros(34)+snap+v4, ok),
		one("802.11 beacon", capture.LinkWiFi, wirePatch(data, 0, "\x80")+snap+v4, ""),
		one("802.11 protected", capture.LinkWiFi, wirePatch(data, 1, "\x41")+snap+v4, "!encrypted"),
		one("A-MSDU", capture.LinkWiFi, wirePatch(qos, 24, "\x80")+first+zeros(-len(first)&3)+second+fcs, ok+" s/b=2 s/c=3"),
		one("radiotap", capture.LinkRadiotap, "\x00\x00\x08\x00"+zeros(4)+data+snap+v4, ok),
		one("radiotap FCS and padding", capture.LinkRadiotap, "\x00\x00\x09\x00\x02\x00\x00\x00\x30"+qos+zeros(2)+snap+v4+fcs, ok),
		one("radiotap flags after TSFT", capture.LinkRadiotap, "\x00\x00\x19\x00\x03\x00\x00\x80"+zeros(16)+"\x20"+qos+zeros(2)+snap+v4, ok),
		one("radiotap bad FCS", capture.LinkRadiotap, "\x00\x00\x09\x00\x02\x00\x00\x00\x50"+data+snap+v4+fcs, ""),
		one("unknown link", 147, v4, "!link"),
		one("IPv4 offload", capture.LinkRaw, wirePatch(v4, 2, zeros(2)), ok),
		one("IPv4 offload above 64 KiB", capture.LinkRaw, wirePatch(huge, 2, zeros(2)), "s/a=xxxxxxxxxxxx"),
		one("IPv6 offload", capture.LinkRaw, wirePatch(v6, 4, zeros(2)), ok),
		one("IPv4 options", capture.LinkRaw, ipOptions("\x94\x04\x00\x00"), ok),
		one("malformed IPv4 options", capture.LinkRaw, ipOptions("\x94\x09\x00\x00"), ok),
		one("IPv4 length below its header", capture.LinkRaw, wirePatch(v4, 2, "\x00\x08"), ""),
		one("IPv6 extensions", capture.LinkRaw, wireV6(0, "\x3c\x00"+zeros(6)+"\x33\x01"+zeros(14)+"\x06\x01"+zeros(10)+tcp), ok),
		one("TCP options", capture.LinkRaw, tcpOptions("\x02\x04\x05\xb4"), ok),
		one("malformed TCP options", capture.LinkRaw, tcpOptions("\x08\x00\x00\x00"), ok),
		{"short TCP header after a good one", capture.LinkRaw, []string{v4, wireV4(0, segment[:19]), wirePatch(v4, 32, "\x40")}, ok},
		{"IPv4 fragments", capture.LinkRaw, []string{wireV4(3, segment[24:]), wireV4(0x2000, segment[:16]), wireV4(0x2000, segment[:16]), wireV4(0x2001, segment[8:24])}, ok},
		{"IPv4 fragment missing", capture.LinkRaw, []string{wireV4(0x2000, segment[:16]), wireV4(3, segment[24:])}, ""},
		{"IPv6 fragments", capture.LinkRaw, []string{wireV6(44, "\x06\x00\x00\x18abcd"+tcp[24:]), wireV6(44, "\x06\x00\x00\x01abcd"+tcp[:24])}, ok},
	}
}

func TestLinks(t *testing.T) {
	for _, test := range wireLinkCases() {
		t.Run(test.name, func(t *testing.T) {
			var w wire
			for _, frame := range test.frames {
				w.add(test.link, []byte(frame))
			}
			if got := w.transcript(t); got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}

func TestSnappedHeaders(t *testing.T) {
	message := wirePublish("s/a", "one")
	segment := wirePatch(string(wireSegment(11, "\x02\x04\x05\xb4"+message)), 12, "\x60")
	for _, test := range []struct {
		name, frame string
		keep        int
		want        string
	}{
		{"in IPv4", wireV4(0, []byte(segment)), 10, "!snapped"},
		{"in TCP", wireV4(0, []byte(segment)), 30, "!snapped"},
		{"in TCP over IPv6", wireV6(6, segment), 44, "!snapped"},
		{"in TCP options", wireV4(0, []byte(segment)), 42, "!gap"},
	} {
		var w wire
		w.add(capture.LinkRaw, []byte(wireV4(0, wireSegment(1, message))))
		w.add(capture.LinkRaw, []byte(test.frame[:test.keep])).Length = len(test.frame)
		if got := w.transcript(t); !strings.HasPrefix(got, "s/a=one !snapped") || !strings.HasSuffix(got, test.want) {
			t.Errorf("%s: got %q, want the snap length blamed and %q last", test.name, got, test.want)
		}
	}
}
