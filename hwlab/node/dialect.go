package node

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay/elect"
)

// maxProbes bounds the probes that await their echo.
const maxProbes = 8

// dialect is a profile as one node speaks it.
type dialect struct {
	codec   *arbiter.Codec
	name    string
	filters map[string]byte // what it subscribes to, with the QoS
	probes  []probe         // oldest first
}

// probe is known by its bytes, as a profile need not say where a counter stands.
type probe struct {
	topic, payload string
	serial         uint32
}

func newDialect(p arbiter.Profile, name string) (*dialect, error) {
	codec, err := arbiter.NewCodec(p)
	if err != nil {
		return nil, err
	}
	if name == "" {
		return nil, errors.New("the node needs a name")
	}
	d := &dialect{codec: codec, name: name, filters: map[string]byte{}}
	for _, kind := range []arbiter.Kind{arbiter.Probe, arbiter.Register, arbiter.Announce, arbiter.Will} {
		topic, payload := codec.Append(nil, arbiter.Message{Kind: kind, Node: name, RTT: time.Millisecond}, "0")
		if topic == "" {
			return nil, fmt.Errorf("the profile has no %s message, which an election needs", kind)
		}
		back := codec.Parse(topic, string(payload))
		if strings.ContainsAny(topic, "+#") || kind != arbiter.Probe && (back.Kind != kind || back.Node != name) {
			return nil, fmt.Errorf("the name %q does not fit the profile's %s message; choose a plainer one", name, kind)
		}
	}
	d.filters[filter(strings.ReplaceAll(p.Probe[0].Topic, "{node}", name))] = 0
	for _, pattern := range slices.Concat(p.Register, p.Announce, p.Will) {
		d.filters[filter(pattern.Topic)] = 0
	}
	return d, nil
}

// filter returns the subscription that covers a topic's template.
func filter(template string) string {
	levels := strings.Split(strings.TrimSpace(template), "/")
	for i, level := range levels {
		if strings.Contains(level, "{") {
			levels[i] = "+"
		}
	}
	return strings.Join(levels, "/")
}

// about returns the message of a kind that names this node.
func (d *dialect) about(kind arbiter.Kind) (topic string, payload []byte) {
	return d.write(elect.Output{Message: arbiter.Message{Kind: kind, Node: d.name}})
}

func (d *dialect) write(out elect.Output) (topic string, payload []byte) {
	topic, payload = d.codec.Append(nil, out.Message, strconv.FormatUint(uint64(out.Serial), 10))
	if out.Message.Kind == arbiter.Probe {
		d.probes = append(d.probes[max(0, len(d.probes)+1-maxProbes):], probe{topic, string(payload), out.Serial})
	}
	return topic, payload
}

func (d *dialect) read(topic, payload string) (_ elect.Input, ours bool) {
	for _, p := range slices.Backward(d.probes) {
		if p.topic == topic && p.payload == payload {
			return elect.Input{Kind: elect.Delivered, Message: arbiter.Message{Kind: arbiter.Probe, Node: d.name}, Serial: p.serial}, true
		}
	}
	m := d.codec.Parse(topic, payload)
	return elect.Input{Kind: elect.Delivered, Message: m}, m.Kind != arbiter.None && m.Kind != arbiter.Probe
}
