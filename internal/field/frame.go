package field

import (
	"fmt"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
)

var (
	frame = newProtocol(0, "frame", "Frame", func(e *decode.Event) bool {
		return e.Kind != decode.Forget && e.Kind != decode.Profiled && e.Kind != decode.Tick
	})
	frameNumber    = frame.field("frame.number", Number, "Number")
	frameTime      = frame.field("frame.time", Clock, "Arrival time", extra)
	frameEpoch     = frame.field("frame.time_epoch", Seconds, "Time since 1970")
	frameRelative  = frame.field("frame.time_relative", Seconds, "Time since the first frame")
	frameDelta     = frame.field("frame.time_delta", Seconds, "Time since the previous frame")
	frameLen       = frame.field("frame.len", Number, "Length on the wire")
	frameCapLen    = frame.field("frame.cap_len", Number, "Length captured")
	frameInterface = frame.field("frame.interface_id", Number, "Interface")
	frameCopy      = frame.field("frame.copy", Label, "A copy from a second interface or radio")

	eth = newProtocol(10, "eth", "Ethernet", func(e *decode.Event) bool {
		return frame.present(e) && e.Frame.Link == capture.LinkEthernet && len(frameBytes(e)) >= ethHeader
	})
	ethDst  = eth.field("eth.dst", MAC, "Destination")
	ethSrc  = eth.field("eth.src", MAC, "Source")
	ethAddr = eth.field("eth.addr", MAC, "Source or destination", extra)
	ethType = eth.field("eth.type", Number, "Type", inHex)
)

const ethHeader = 14

// Summary is the field that holds what AppendSummary writes.
var Summary = frame.field("_ws.col.info", Text, "Summary")

func init() {
	frame.dissect, eth.dissect = dissectFrame, dissectEthernet
	frame.summary = func(b []byte, e *decode.Event) []byte {
		if e.IP.EtherType != 0 {
			return fmt.Appendf(b, "EtherType %#04x, %d bytes", e.IP.EtherType, e.Frame.Length)
		}
		if e.Frame.Link == capture.LinkWiFi || e.Frame.Link == capture.LinkRadiotap {
			return fmt.Appendf(b, "802.11, %d bytes", e.Frame.Length)
		}
		return fmt.Appendf(b, "link type %d, %d bytes", e.Frame.Link, e.Frame.Length)
	}
}

func dissectFrame(d *Dissector, e *decode.Event) {
	f := &e.Frame
	d.layer(frame, 0, len(d.data))
	d.derived(frameNumber, int64(f.Number))
	if !f.Untimed {
		d.derived(frameTime, int64(f.Time))
		d.derived(frameEpoch, int64(f.Time))
		d.derived(frameRelative, int64(f.Time-e.Start))
		if f.Number == 1 {
			d.derived(frameDelta, 0)
		} else if e.Previous.Frame == f.Number-1 {
			d.derived(frameDelta, int64(f.Time-e.Previous.Time))
		}
	}
	if f.Length > 0 {
		d.derived(frameLen, int64(f.Length))
		if len(f.Data) > 0 {
			d.derived(frameCapLen, int64(len(f.Data)))
		}
		d.derived(frameInterface, int64(f.Interface))
	}
	d.label(frameCopy, e.Kind == decode.Segment && e.TCP.Copy)
	if d.wants(Summary) {
		d.built(Summary, AppendSummary(d.scratch, e), 0, 0)
	}
}

func dissectEthernet(d *Dissector, _ *decode.Event) {
	d.layer(eth, 0, ethHeader)
	d.slice(ethDst, 0, 6)
	d.slice(ethAddr, 0, 6)
	d.slice(ethSrc, 6, 6)
	d.slice(ethAddr, 6, 6)
	if d.data[12] >= 6 { // below 0x0600 it is a length
		d.read(ethType, 12, 2)
	}
}
