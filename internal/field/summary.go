package field

import (
	"fmt"
	"strconv"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
)

// summaryPayload is how many bytes of a payload a summary shows.
const summaryPayload = 80

func summariseMQTT(b []byte, e *decode.Event) []byte {
	p := e.Packet
	b = append(b, p.Type.String()...)
	if p.Type == mqtt.PUBLISH {
		return appendDelivery(appendTopicAndPayload(append(b, ' '), p.Topic, p.Payload), p)
	}
	if p.HasID() {
		b = strconv.AppendUint(append(b, " id="...), uint64(p.ID), 10)
	}
	switch {
	case p.Type == mqtt.CONNECT:
		return appendConnect(b, p)
	case p.Type == mqtt.CONNACK || p.Reason != 0:
		b = append(append(b, ' '), mqtt.ReasonText(p.Type, p.Reason)...)
	}
	if p.SessionPresent {
		b = append(b, ", session present"...)
	}
	separator := " "
	for _, f := range p.Filters {
		if b, separator = append(append(b, separator...), f.Topic...), ", "; p.Type == mqtt.SUBSCRIBE {
			b = fmt.Appendf(b, " qos=%d", f.Options&3)
		}
	}
	for _, code := range p.Payload {
		b, separator = append(append(b, separator...), mqtt.ReasonText(p.Type, code)...), ", "
	}
	return b
}

func appendConnect(b []byte, p *mqtt.Packet) []byte {
	c := p.Connect
	b = fmt.Appendf(b, ` "%s", MQTT %v, keepalive %d s`, c.ClientID, p.Version, c.KeepAlive)
	if c.Username != nil {
		b = fmt.Appendf(b, `, user "%s"`, c.Username)
	}
	if c.Will != nil {
		if b = appendTopicAndPayload(append(b, ", will "...), c.Will.Topic, c.Will.Payload); c.Will.Retain {
			b = append(b, " retained"...)
		}
	}
	return b
}

func appendTopicAndPayload(b, topic, payload []byte) []byte {
	if b = append(b, topic...); len(topic) == 0 {
		b = append(b, "(unknown alias)"...)
	}
	return AppendPayload(append(b, ' '), payload, summaryPayload)
}

// appendDelivery appends what sets a PUBLISH apart from the plainest.
func appendDelivery(b []byte, p *mqtt.Packet) []byte {
	if p.QoS > 0 {
		b = append(append(b, " qos="...), '0'+p.QoS)
		b = strconv.AppendUint(append(b, " id="...), uint64(p.ID), 10)
	}
	if p.Retain {
		b = append(b, " [retained]"...)
	}
	if p.Dup {
		b = append(b, " [duplicate]"...)
	}
	return b
}
