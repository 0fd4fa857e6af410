package link

import (
	"net/netip"
	"reflect"
	"slices"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/internal/craft"
)

func usualFrames() []capture.Frame {
	ethernet := craft.Segment{
		Src: netip.MustParseAddrPort("192.0.2.11:40000"), Dst: netip.MustParseAddrPort("192.0.2.1:1883"),
		ID: 7, Seq: 1000, Ack: 2000, Flags: 0x18, Payload: []byte("enough bytes to stand for TCP's options too, up to forty"),
	}.Frame()
	ip := ethernet[14:]
	return []capture.Frame{
		{Link: capture.LinkEthernet, Data: ethernet},
		{Link: capture.LinkEthernet, Data: slices.Concat(ethernet, []byte("trailer"))},
		{Link: capture.LinkSLL, Data: slices.Concat(make([]byte, 14), []byte{8, 0}, ip)},
		{Link: capture.LinkSLL2, Data: slices.Concat([]byte{8, 0, 0, 0, 0, 0, 0, 3}, make([]byte, 12), ip)},
	}
}

// takesShortWay also checks that it leads where the long one does.
func takesShortWay(t *testing.T, f capture.Frame) bool {
	t.Helper()
	var short Packet
	if !short.usual(f.Link, f.Data) {
		return false
	}
	long := new(Parser).layered(&f)
	if len(short.Payload) == 0 && len(long[0].Payload) == 0 {
		short.Payload = long[0].Payload // nil or empty
	}
	if !reflect.DeepEqual([]Packet{short}, long) {
		t.Fatalf("link %d, frame %x:\nshort %+v\nlong  %+v", f.Link, f.Data, short, long)
	}
	return true
}

func TestShortWayAgreesWhateverAHeaderByteIs(t *testing.T) {
	for _, f := range usualFrames() {
		if !takesShortWay(t, f) {
			t.Fatalf("a plain segment on link %d goes the long way", f.Link)
		}
		for at := range 64 {
			changed := capture.Frame{Link: f.Link, Data: slices.Clone(f.Data)}
			for value := range 256 {
				changed.Data[at] = byte(value)
				takesShortWay(t, changed)
			}
		}
		for size := range f.Data {
			takesShortWay(t, capture.Frame{Link: f.Link, Data: f.Data[:size], Length: len(f.Data)})
		}
	}
}

func FuzzShortWay(f *testing.F) {
	for _, frame := range usualFrames() {
		f.Add(uint16(frame.Link), frame.Data, uint8(0))
	}
	f.Fuzz(func(t *testing.T, link uint16, data []byte, snapped uint8) {
		takesShortWay(t, capture.Frame{Link: capture.LinkType(link), Data: data, Length: len(data) + int(snapped)})
	})
}
