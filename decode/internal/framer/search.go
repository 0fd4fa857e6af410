package framer

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"

	"github.com/willshark/willshark/decode/internal/template"
	"github.com/willshark/willshark/decode/mqtt"
)

// Where no boundary is known, a packet must look like everyday MQTT, which is
// stricter than the standard: random bytes pass a few times in a hundred million.

type verdict uint8

const (
	no verdict = iota
	undecided
	yes
)

const (
	maxTopic    = 512
	topicReach  = 16 // bytes that show a packet's header and the length of its topic
	maxControl  = 512
	maxDeclared = 1 << 20 // of any packet but a PUBLISH
	enough      = 4       // packets in a row
)

// Starts reports whether a segment of an unknown connection begins with MQTT.
// An acknowledgement alone is too short to tell by.
func Starts(b []byte) bool {
	if chain(b, enough) != yes {
		return false
	}
	t := mqtt.Type(b[0] >> 4)
	return t == mqtt.CONNECT || t == mqtt.PUBLISH || t == mqtt.SUBSCRIBE || t == mqtt.PINGREQ || t == mqtt.PINGRESP
}

// IsConnect reports whether b begins with a CONNECT and its protocol name.
func IsConnect(b []byte) bool {
	return len(b) > 0 && mqtt.Type(b[0]>>4) == mqtt.CONNECT && namesProtocol(b)
}

func namesProtocol(packet []byte) bool {
	header, _, err := mqtt.Size(packet)
	return err == nil && protocolNamed(packet[header:])
}

// IsConnack reports whether b begins with a whole CONNACK.
func IsConnack(b []byte) bool {
	return len(b) > 2 && mqtt.Type(b[0]>>4) == mqtt.CONNACK && chain(b, 1) == yes
}

func protocolNamed(body []byte) bool {
	return bytes.HasPrefix(body, []byte("\x00\x04MQTT")) || bytes.HasPrefix(body, []byte("\x00\x06MQIsdp"))
}

// search returns where the first sure packet starts, or else the first that more bytes could confirm.
func search(b []byte) (at int, sure bool) {
	maybe := len(b)
	for i := range b {
		switch chain(b[i:], enough) {
		case yes:
			return i, true
		case undecided:
			maybe = min(maybe, i)
		}
	}
	return maybe, false
}

// restart finds a packet that begins inside b[:end], past its first byte.
func restart(b []byte, end int) int {
	for i := 1; i < end; i++ {
		if t := mqtt.Type(b[i] >> 4); (t == mqtt.PUBLISH || t == mqtt.SUBSCRIBE || t == mqtt.PINGREQ) && chain(b[i:], enough) == yes {
			return i
		}
	}
	return 0
}

// chain judges up to n packets in a row. Those that are not PUBLISH are
// short, so they count only if all of b, or all n, fit.
func chain(b []byte, n int) verdict {
	sofar := undecided
	for ; n > 0 && len(b) > 0; n-- {
		v, total := one(b)
		switch {
		case v == no:
			return no
		case v == undecided:
			return sofar
		case total > len(b):
			return yes
		case mqtt.Type(b[0]>>4) == mqtt.PUBLISH:
			sofar = yes
		}
		b = b[total:]
	}
	return yes
}

func one(b []byte) (v verdict, total int) {
	header, total, err := mqtt.Size(b)
	if err != nil {
		if errors.Is(err, io.ErrUnexpectedEOF) {
			return undecided, 0
		}
		return no, 0
	}
	body, whole := b[header:min(total, len(b))], total <= len(b)
	switch t := mqtt.Type(b[0] >> 4); {
	case header > 2 && b[header-1] == 0: // a padded length
		return no, 0
	case t == mqtt.PUBLISH:
		return publish(b, body, header, total), total
	case t == mqtt.CONNECT && protocolNamed(body):
		return yes, total
	case total > maxControl && t != mqtt.SUBSCRIBE || total > 16*maxControl:
		return no, 0
	case !whole:
		return undecided, 0
	}
	var p mqtt.Packet
	if p.Parse(b[:total], mqtt.V311) != nil && p.Parse(b[:total], mqtt.V5) != nil || p.Type == mqtt.AUTH || p.HasID() && p.ID == 0 {
		return no, 0
	}
	if p.Type == mqtt.SUBACK && bytes.ContainsFunc(p.Payload, func(r rune) bool { return r > 2 && r < 0x80 }) {
		return no, 0
	}
	return yes, total
}

func publish(b, body []byte, header, total int) verdict {
	const dupWithoutQoS = 0x08
	if total-header < 3 || b[0]&0x0e == dupWithoutQoS {
		return no
	}
	if len(body) < 2 {
		return undecided
	}
	size := int(binary.BigEndian.Uint16(body))
	switch whole := total <= len(b); {
	case size > maxTopic || 2+size > total-header:
		return no
	case size == 0: // only a topic alias stands for none
		var p mqtt.Packet
		if whole && p.Parse(b[:total], mqtt.V5) == nil {
			return yes
		}
		return no
	case 2+size > len(body):
		return undecided
	case !template.Printable(string(body[2:2+size])) || bytes.ContainsAny(body[2:2+size], "+#"):
		return no
	case !whole && size < 3 && total > maxControl:
		return no
	}
	return yes
}

// believable checks an unfinished packet at a known boundary against the standard alone.
func believable(b []byte, total int) bool {
	header, _, _ := mqtt.Size(b)
	switch mqtt.Type(b[0] >> 4) {
	case mqtt.PUBLISH:
		return 2+int(binary.BigEndian.Uint16(b[header:])) <= total-header
	case mqtt.CONNECT:
		return protocolNamed(b[header:])
	case mqtt.PINGREQ, mqtt.PINGRESP:
		return false
	}
	return total <= maxDeclared
}

// wellFormedHeader reports whether b starts with a packet that is unusual, yet legal.
func wellFormedHeader(b []byte) bool {
	_, total, err := mqtt.Size(b)
	var p mqtt.Packet
	return err == nil && total <= len(b) && (p.Parse(b[:total], mqtt.V311) == nil || p.Parse(b[:total], mqtt.V5) == nil)
}

// repeatsTopic reports whether a PUBLISH holds its own topic again, length and all.
func repeatsTopic(packet []byte) bool {
	header, _, _ := mqtt.Size(packet)
	body := packet[header:]
	if len(body) < 2 {
		return false
	}
	end := 2 + int(binary.BigEndian.Uint16(body))
	return end > 2 && end <= len(body) && bytes.Contains(body[end:], body[:end])
}

// straddles reports whether packets follow each other in b until a sure one
// lies across offset. Noise after a packet inside a payload is not enough.
func straddles(b []byte, offset int) bool {
	for at := 0; at < offset; {
		v, total := one(b[at:])
		if v != yes {
			return false
		}
		if at += total; at > offset {
			t := mqtt.Type(b[at-total] >> 4)
			return t == mqtt.PUBLISH || t == mqtt.SUBSCRIBE || t == mqtt.PINGREQ || t == mqtt.DISCONNECT
		}
	}
	return false
}
