package election

import (
	"strconv"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/replay/elect"
)

// packet is an MQTT packet beside its meaning, so that the simulation never parses.
type packet struct {
	kind mqtt.Type
	wire []byte

	clientID string // CONNECT
	message  arbiter.Message
	retain   bool
	serial   uint32
	failover *failover // the one that this will began, or this announcement answers
}

var codec, _ = arbiter.NewCodec(arbiter.Default()) // the built-in profile is valid

func encode(p mqtt.Packet) *packet {
	p.Version = mqtt.V311
	return &packet{kind: p.Type, wire: p.Append(nil)}
}

func publication(o elect.Output) *packet {
	topic, payload := codec.Append(nil, o.Message, strconv.FormatUint(uint64(o.Serial), 10))
	p := encode(mqtt.Packet{Type: mqtt.PUBLISH, Topic: []byte(topic), Payload: payload, Retain: o.Retain})
	p.message, p.retain, p.serial = o.Message, o.Retain, o.Serial
	return p
}

func willOf(name string) arbiter.Message { return arbiter.Message{Kind: arbiter.Will, Node: name} }

func connect(name, clientID string, keepAlive uint16) *packet {
	topic, payload := codec.Append(nil, willOf(name), "")
	p := encode(mqtt.Packet{Type: mqtt.CONNECT, Connect: &mqtt.Connect{
		ClientID: []byte(clientID), KeepAlive: keepAlive, CleanStart: true, Will: &mqtt.Will{Topic: []byte(topic), Payload: payload},
	}})
	p.clientID = clientID
	return p
}

var subscribed = []arbiter.Kind{arbiter.Register, arbiter.Announce, arbiter.Will, arbiter.Probe}

func subscribe(name string) *packet {
	p := mqtt.Packet{Type: mqtt.SUBSCRIBE, ID: 1}
	for _, kind := range subscribed {
		topic, _ := codec.Append(nil, arbiter.Message{Kind: kind, Node: name}, "")
		p.Filters = append(p.Filters, mqtt.Filter{Topic: []byte(topic)})
	}
	return encode(p)
}

func suback() *packet {
	return encode(mqtt.Packet{Type: mqtt.SUBACK, ID: 1, Payload: make([]byte, len(subscribed))})
}
