package field

import (
	"fmt"

	"github.com/willshark/willshark/decode"
)

const udpHeader = 8

var (
	tcp = newProtocol(40, "tcp", "TCP", func(e *decode.Event) bool {
		return e.Kind == decode.Segment || e.Kind == decode.MQTT || e.Kind == decode.Trouble && e.Conn != nil
	})
	tcpSrcPort = tcp.field("tcp.srcport", Number, "Source port")
	tcpDstPort = tcp.field("tcp.dstport", Number, "Destination port")
	tcpPort    = tcp.field("tcp.port", Number, "Source or destination port", extra)
	tcpStream  = tcp.field("tcp.stream", Number, "Stream index")
	tcpLen     = tcp.field("tcp.len", Number, "Segment length")
	tcpSeq     = tcp.field("tcp.seq", Number, "Sequence number (relative)")
	tcpSeqRaw  = tcp.field("tcp.seq_raw", Number, "Sequence number (raw)")
	tcpAck     = tcp.field("tcp.ack", Number, "Acknowledgement number (relative)")
	tcpAckRaw  = tcp.field("tcp.ack_raw", Number, "Acknowledgement number (raw)")
	tcpHdrLen  = tcp.field("tcp.hdr_len", Number, "Header length")
	tcpFlags   = tcp.field("tcp.flags", Number, "Flags", inHex)
	tcpBits    = []struct {
		field *Field
		mask  uint8
	}{
		{tcp.field("tcp.flags.syn", Flag, "SYN", nested), decode.SYN},
		{tcp.field("tcp.flags.fin", Flag, "FIN", nested), decode.FIN},
		{tcp.field("tcp.flags.reset", Flag, "RST", nested), decode.RST},
		{tcp.field("tcp.flags.push", Flag, "PSH", nested), decode.PSH},
		{tcp.field("tcp.flags.ack", Flag, "ACK", nested), decode.ACK},
	}
	tcpWindow   = tcp.field("tcp.window_size_value", Number, "Window, unscaled")
	tcpAnalysis = tcp.field("tcp.analysis.flags", Label, "Analysis flags")
	tcpNotes    = []struct {
		field *Field
		holds func(*decode.TCP) bool
	}{
		{tcp.field("tcp.analysis.retransmission", Label, "Retransmission", nested), func(t *decode.TCP) bool { return t.Retransmission }},
		{tcp.field("tcp.analysis.out_of_order", Label, "Out of order", nested), func(t *decode.TCP) bool { return t.Filling }},
		{tcp.field("tcp.analysis.lost_segment", Label, "Previous segment not captured", nested), func(t *decode.TCP) bool { return t.Skips }},
		{tcp.field("tcp.analysis.duplicate_ack", Label, "Duplicate ACK", nested), func(t *decode.TCP) bool { return t.DuplicateAck }},
		{tcp.field("tcp.analysis.keep_alive", Label, "Keep-alive", nested), func(t *decode.TCP) bool { return t.KeepAlive }},
		{tcp.field("tcp.analysis.zero_window", Label, "Zero window", nested), func(t *decode.TCP) bool {
			return t.Window == 0 && t.Flags&(decode.SYN|decode.FIN|decode.RST) == 0
		}},
	}
	tcpPayload = tcp.field("tcp.payload", Bytes, "Payload", extra, secret)

	udp        = newProtocol(41, "udp", "UDP", func(e *decode.Event) bool { return carries(e, protoUDP) })
	udpSrcPort = udp.field("udp.srcport", Number, "Source port")
	udpDstPort = udp.field("udp.dstport", Number, "Destination port")
	udpPort    = udp.field("udp.port", Number, "Source or destination port", extra)
	udpLength  = udp.field("udp.length", Number, "Length")
	udpPayload = udp.field("udp.payload", Bytes, "Payload", secret)
)

func init() {
	tcp.dissect, tcp.summary = dissectTCP, summariseTCP
	udp.dissect = dissectUDP
	udp.summary = func(b []byte, e *decode.Event) []byte {
		return fmt.Appendf(b, "UDP %d > %d len=%d", e.IP.Src.Port(), e.IP.Dst.Port(), e.IP.Size)
	}
}

func (d *Dissector) ports(src, dst, either *Field, e *decode.Event, at int) {
	d.number(src, int(e.IP.Src.Port()), at, 2)
	d.number(dst, int(e.IP.Dst.Port()), at+2, 2)
	d.number(either, int(e.IP.Src.Port()), at, 2)
	d.number(either, int(e.IP.Dst.Port()), at+2, 2)
}

// payload returns as much of the transport's payload as the frame holds.
func payload(e *decode.Event) []byte {
	at, data := e.IP.PayloadAt, frameBytes(e)
	if at <= 0 || at > len(data) {
		return nil
	}
	return data[at:min(at+e.IP.Size, len(data))]
}

func (d *Dissector) payload(f *Field, e *decode.Event) {
	if b := payload(e); len(b) > 0 {
		d.bytes(f, b, e.IP.PayloadAt, len(b))
	}
}

// relative returns the sequence and acknowledgement numbers as Wireshark
// counts them. A connection seen only as copies has none.
func relative(e *decode.Event) (seq, ack uint32, known bool) {
	own, known := e.Conn.Origin(e.FromBroker)
	peer, _ := e.Conn.Origin(!e.FromBroker)
	if e.TCP.Flags&decode.ACK == 0 {
		return e.TCP.Seq - own, 0, known
	}
	return e.TCP.Seq - own, e.TCP.Ack - peer, known
}

func dissectTCP(d *Dissector, e *decode.Event) {
	at, t := located(e.IP.TransportAt), &e.TCP
	d.layer(tcp, at, e.IP.PayloadAt-e.IP.TransportAt)
	d.ports(tcpSrcPort, tcpDstPort, tcpPort, e, at)
	d.derived(tcpStream, int64(e.Conn.ID-1))
	if e.Kind == decode.Trouble {
		return
	}
	seq, ack, known := relative(e)
	d.derived(tcpLen, int64(e.IP.Size))
	if known {
		d.wide(tcpSeq, seq, at+4)
		d.wide(tcpAck, ack, at+8)
	}
	d.wide(tcpSeqRaw, t.Seq, at+4)
	d.wide(tcpAckRaw, t.Ack, at+8)
	if d.has(at+12, 1) {
		d.number(tcpHdrLen, int(d.data[at+12]>>4)*4, at+12, 1)
	}
	d.number(tcpFlags, int(t.Flags), at+12, 2)
	for _, bit := range tcpBits {
		d.bits(bit.field, t.Flags, bit.mask, at+13)
	}
	d.number(tcpWindow, int(t.Window), at+14, 2)
	first := true
	for _, note := range tcpNotes {
		if (d.wants(note.field) || d.wants(tcpAnalysis)) && note.holds(t) {
			d.label(tcpAnalysis, first)
			d.label(note.field, true)
			first = false
		}
	}
	d.payload(tcpPayload, e)
}

func summariseTCP(b []byte, e *decode.Event) []byte {
	b = fmt.Appendf(b, "TCP %d > %d", e.IP.Src.Port(), e.IP.Dst.Port())
	for _, bit := range tcpBits {
		if e.TCP.Flags&bit.mask != 0 {
			b = append(append(b, ' '), bit.field.Title...)
		}
	}
	if seq, ack, known := relative(e); known {
		b = fmt.Appendf(b, " seq=%d ack=%d", seq, ack)
	}
	b = fmt.Appendf(b, " len=%d", e.IP.Size)
	for _, note := range tcpNotes {
		if note.holds(&e.TCP) {
			b = fmt.Appendf(b, " [%s]", note.field.Title)
		}
	}
	if e.TCP.Copy {
		b = append(b, " [Copy]"...)
	}
	return b
}

func dissectUDP(d *Dissector, e *decode.Event) {
	at := located(e.IP.TransportAt)
	d.layer(udp, at, udpHeader)
	d.ports(udpSrcPort, udpDstPort, udpPort, e, at)
	d.number(udpLength, e.IP.Size+udpHeader, at+4, 2)
	d.payload(udpPayload, e)
}
