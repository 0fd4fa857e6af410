// Package capture moves frames in and out: pcap and pcapng files, compressed
// or not, pipes, several of them merged by time, and live interfaces.
package capture

import (
	"context"
	"fmt"
	"time"
)

// LinkType says what a frame starts with. The values are tcpdump's LINKTYPE_ numbers.
type LinkType uint16

// The link types that willshark decodes.
const (
	LinkNull     LinkType = 0
	LinkEthernet LinkType = 1
	LinkPPP      LinkType = 9
	LinkPPPHDLC  LinkType = 50
	LinkRaw      LinkType = 101
	LinkWiFi     LinkType = 105
	LinkLoop     LinkType = 108
	LinkSLL      LinkType = 113
	LinkRadiotap LinkType = 127
	LinkIPv4     LinkType = 228
	LinkIPv6     LinkType = 229
	LinkSLL2     LinkType = 276
)

// Frame is one captured frame.
type Frame struct {
	Number    int           // from 1, in the order read
	Time      time.Duration // since the Unix epoch
	Data      []byte        // borrowed: valid until the next call to Next
	Length    int           // on the wire; above len(Data) if the snap length cut it
	Interface int           // distinct for every interface of every file
	Link      LinkType

	// Untimed marks a frame stored without a time. Time is its predecessor's.
	Untimed bool
	// Idle marks a tick instead of a frame: a live source has nothing to
	// deliver, and Time is its estimate of the capture's clock.
	Idle bool
}

// Source delivers frames. Next returns io.EOF after the last one, or a
// *Damage instead if some of the input could not be read.
type Source interface {
	Next(context.Context, *Frame) error
}

// Damage says where a capture stopped being readable. The frames before it are good.
type Damage struct {
	File   string
	Offset int64 // in the uncompressed data
	Cause  string
}

func (d *Damage) Error() string {
	return fmt.Sprintf("%s: %s at byte %d", d.File, d.Cause, d.Offset)
}
