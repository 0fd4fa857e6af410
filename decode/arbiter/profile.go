// Package arbiter reads and writes the messages of arbiter election by MQTT
// wills (Maruyama et al.). The paper names no topics or payloads, so a Profile
// maps those of one firmware to their meaning.
package arbiter

import (
	"iter"
	"time"
)

// Kind is what a message means.
type Kind uint8

// The kinds, in the order in which a message is tried against a profile.
const (
	None     Kind = iota
	Will          // the node is gone
	Online        // the node is back; fleets without an election send it
	Register      // the node's mean RTT
	Announce      // the node is the arbiter
	Probe         // sent to oneself, to time the echo
	Clear         // an empty payload that removes a retained announcement or will
)

var kindNames = [...]string{"none", "will", "online", "register", "announce", "probe", "clear"}

func (k Kind) String() string {
	if int(k) < len(kindNames) {
		return kindNames[k]
	}
	return kindNames[None]
}

// Message is the meaning of one PUBLISH.
type Message struct {
	Kind Kind
	Node string        // the node that it names; a probe may name none
	RTT  time.Duration // Register
}

// Pattern describes one form of a message. Its strings are templates: {node}
// is the node's name, {rtt} a number, {any} anything, and {{ a brace.
// Spaces around a topic or a payload do not count.
type Pattern struct {
	Topic string `toml:"topic"`
	// Payload matches the whole payload, less trailing NULs and white space.
	// With neither Payload nor JSON, any payload matches.
	Payload string `toml:"payload,omitempty"`
	// JSON matches fields by dotted path, and ignores the others.
	JSON map[string]string `toml:"json,inline,omitempty"`
	// Unit is that of {rtt}: "s", "ms" (the default) or "us".
	Unit string `toml:"unit,omitempty"`
}

// Profile lists the forms of each kind of message.
type Profile struct {
	Name     string    `toml:"name,omitempty"`
	Probe    []Pattern `toml:"probe,omitempty"`
	Register []Pattern `toml:"register,omitempty"`
	Announce []Pattern `toml:"announce,omitempty"`
	Will     []Pattern `toml:"will,omitempty"`
	Online   []Pattern `toml:"online,omitempty"`
}

// Patterns yields every pattern with its kind, in matching order.
func (p Profile) Patterns() iter.Seq2[Kind, Pattern] {
	return func(yield func(Kind, Pattern) bool) {
		for kind, patterns := range [][]Pattern{Will: p.Will, Online: p.Online, Register: p.Register, Announce: p.Announce, Probe: p.Probe} {
			for _, pattern := range patterns {
				if !yield(Kind(kind), pattern) {
					return
				}
			}
		}
	}
}

// Default returns the profile of willshark's own nodes.
func Default() Profile {
	return Profile{
		Name:     "default",
		Probe:    []Pattern{{Topic: "arbitration/rtt/{node}"}},
		Register: []Pattern{{Topic: "arbitration/register", Payload: "{node},{rtt}", Unit: "ms"}},
		Announce: []Pattern{{Topic: "arbitration/arbiter", Payload: "{node}"}},
		Will:     []Pattern{{Topic: "arbitration/will", Payload: "{node}"}},
	}
}

// Builtins returns Default, then the availability conventions of common
// firmware, which have wills but no election.
func Builtins() []Profile {
	status := func(name, topic, up, down string) Profile {
		return Profile{Name: name, Online: []Pattern{{Topic: topic, Payload: up}}, Will: []Pattern{{Topic: topic, Payload: down}}}
	}
	homie := Profile{Name: "homie"}
	for _, topic := range []string{"homie/{node}/$state", "homie/5/{node}/$state"} {
		homie.Online = append(homie.Online, Pattern{Topic: topic, Payload: "ready"})
		homie.Will = append(homie.Will, Pattern{Topic: topic, Payload: "lost"})
	}
	sparkplug := status("sparkplug", "STATE/{node}", "ONLINE", "OFFLINE")
	sparkplug.Online = append(sparkplug.Online, Pattern{Topic: "spBv1.0/STATE/{node}", JSON: map[string]string{"online": "true"}})
	sparkplug.Will = append(sparkplug.Will, Pattern{Topic: "spBv1.0/STATE/{node}", JSON: map[string]string{"online": "false"}})
	return []Profile{
		Default(),
		status("tasmota", "tele/{node}/LWT", "Online", "Offline"),
		status("esphome", "{node}/status", "online", "offline"),
		status("homeassistant", "{node}/status", "online", "offline"),
		homie,
		sparkplug,
	}
}
