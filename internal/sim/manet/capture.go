package manet

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/netip"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/craft"
	"github.com/willshark/willshark/replay/mutex"
)

const (
	mtu        = 1500
	disclaimer = "Simulated by willshark sim token; not recorded from hardware"
)

// Run simulates c, and writes to w the pcapng of an observer who hears
// every transmission once, whether it arrives or not.
func Run(ctx context.Context, c Config, w io.Writer) (*Record, error) {
	if err := c.Check(); err != nil {
		return nil, err
	}
	settings, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	file, err := capture.NewWriter(w, fmt.Sprintf("%s. Settings: %s", disclaimer, settings))
	if err != nil {
		return nil, err
	}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	world := newWorld(c)
	record, sent := newRecord(world), make([]uint16, c.Nodes)
	comments := []string{disclaimer} // for the first frame
	world.watch = func(now time.Duration, id token.ID, o *mutex.Output) {
		m := o.Wire(id, now)
		record.note(now, id, o, m)
		if m == nil || o.Kind != mutex.Send && !c.Notes {
			return
		}
		sent[id]++
		for _, data := range craft.Fragments(craft.Datagram(address(id), address(m.Receiver), sent[id], m.Append(nil)), mtu) {
			if err := file.Write(&capture.Frame{Time: now, Data: data, Link: capture.LinkEthernet}, comments...); err != nil {
				fail(err)
			}
			comments = nil
		}
	}
	world.run(ctx)
	record.Overlaps = world.Overlaps
	return record, context.Cause(ctx)
}

// address is 10.0.0.1 for p0, and counts up from there.
func address(id token.ID) netip.AddrPort {
	ip := [4]byte{10, 0, byte((id + 1) >> 8), byte(id + 1)}
	if id == token.Everyone {
		ip = [4]byte{255, 255, 255, 255}
	}
	return netip.AddrPortFrom(netip.AddrFrom4(ip), token.Port)
}
