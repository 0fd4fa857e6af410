package report

import (
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/traffic"
)

// Volume is a traffic.Volume as it is reported.
type Volume struct {
	Frames  int `json:"frames"`
	Packets int `json:"mqtt_packets"`
	Bytes   int `json:"bytes"`
}

func newVolume(v traffic.Volume) Volume { return Volume{v.Frames, v.Packets, v.Bytes} }

// ClientTraffic is one client.
type ClientTraffic struct {
	Client string `json:"client"`
	Volume
	Published       int       `json:"published"`
	Delivered       int       `json:"delivered"`
	Retransmissions int       `json:"retransmissions"`
	Connections     int       `json:"connections"`
	Probes          int       `json:"probes"`
	WireRTT         Figure    `json:"wire_rtt_ms"`
	Echo            Figure    `json:"probe_to_echo_ms"`
	Registrations   int       `json:"registrations"`
	RegisteredRTT   Figure    `json:"registered_rtt_ms"`
	Sessions        []Session `json:"sessions"`
}

// Session is one MQTT connection. Without a ConnectFrame, a null will is unknown rather than none.
type Session struct {
	ClientID     *string       `json:"client_id"`
	Address      string        `json:"address"`
	Version      *string       `json:"version"`
	KeepAlive    Figure        `json:"keepalive_ms"`
	Will         *DeclaredWill `json:"will"`
	Start        Figure        `json:"start_ms"`
	End          Figure        `json:"end_ms"`
	Ending       string        `json:"ending"`
	ConnectFrame Figure        `json:"connect_frame"`
	EndFrame     Figure        `json:"end_frame"`
}

// DeclaredWill is the will in a CONNECT.
type DeclaredWill struct {
	Topic   string `json:"topic"`
	Payload string `json:"payload"`
	QoS     uint8  `json:"qos"`
	Retain  bool   `json:"retain"`
}

// TopicTraffic is one topic.
type TopicTraffic struct {
	Topic string `json:"topic"`
	Volume
	Published int `json:"published"`
	Delivered int `json:"delivered"`
}

// TypeTraffic is one packet type.
type TypeTraffic struct {
	Type string `json:"type"`
	Volume
}

// TokenTraffic is the token messages of one type: from one node, or from all if Node is nil.
type TokenTraffic struct {
	Node     *token.ID `json:"node,omitempty"`
	Type     string    `json:"type"`
	Messages int       `json:"messages"`
	Bytes    int       `json:"bytes"`
	Copies   int       `json:"copies"`
}

// ExchangeTimes is how long one kind of exchange took.
type ExchangeTimes struct {
	Exchange string `json:"exchange"`
	Count    int    `json:"count"`
	Mean     Figure `json:"mean_ms"`
	Median   Figure `json:"median_ms"`
	P95      Figure `json:"p95_ms"`
	Min      Figure `json:"min_ms"`
	Max      Figure `json:"max_ms"`
	MaxFrame int    `json:"max_frame"`
}

var exchangeNames = map[traffic.Exchange]string{
	traffic.Delivery: "publish to delivery",
	traffic.QoS1In:   "QoS 1 from client", traffic.QoS1Out: "QoS 1 to client",
	traffic.QoS2In: "QoS 2 from client", traffic.QoS2Out: "QoS 2 to client",
	traffic.Connect: "connect", traffic.Subscribe: "subscribe", traffic.Ping: "ping",
}

// Traffic is a traffic.Traffic as it is reported.
type Traffic struct {
	Volume
	Copies   int
	Duration Figure
	Clients  []ClientTraffic
	Topics   []TopicTraffic
	Types    []TypeTraffic
	Times    []ExchangeTimes
	Notes    []string

	TokenMessages          int
	TokenTypes, TokenNodes []TokenTraffic
}

// NewTraffic describes counted traffic. Times count from start.
func NewTraffic(t *traffic.Traffic, start time.Duration) Traffic {
	out := Traffic{
		Volume: newVolume(t.Volume), Copies: t.Copies, Duration: Millis(t.End-t.Start, t.Frames > 0),
		Clients: []ClientTraffic{}, Topics: []TopicTraffic{}, Types: []TypeTraffic{}, Times: []ExchangeTimes{}, Notes: []string{},
	}
	for _, c := range t.Clients {
		out.Clients = append(out.Clients, newClientTraffic(c, start))
	}
	for _, topic := range t.Topics {
		out.Topics = append(out.Topics, TopicTraffic{topic.Name, newVolume(topic.Volume), topic.Published, topic.Delivered})
	}
	for kind, v := range t.Types {
		if v.Packets > 0 {
			out.Types = append(out.Types, TypeTraffic{mqtt.Type(kind).String(), newVolume(v)})
		}
	}
	out.addTokens(t.Tokens())
	note := func(when bool, text string) {
		if when {
			out.Notes = append(out.Notes, text)
		}
	}
	for kind := range t.Times {
		if times, name := &t.Times[kind], exchangeNames[traffic.Exchange(kind)]; times.Count > 0 {
			out.Times = append(out.Times, ExchangeTimes{
				name, times.Count, Millis(times.Value()), Millis(times.Quantile(0.5)), Millis(times.Quantile(0.95)),
				Millis(times.Min, true), Millis(times.Max, true), times.Slowest,
			})
			note(times.Rounded, fmt.Sprintf("Median and p95 of %q are rounded to three significant digits.", name))
		}
	}
	note(t.Unpaired > 0, fmt.Sprintf("Deliveries not timed, because no single captured PUBLISH explains them: %d.", t.Unpaired))
	note(t.Unlisted > 0, fmt.Sprintf("Limit reached: %s counted but not listed.", Count(t.Unlisted, "session")))
	note(t.Overflowed, fmt.Sprintf("Limit reached: clients or topics past %d, or with very long names, count as %s, or some replies were not timed.",
		traffic.MaxTopics, traffic.Others))
	return out
}

func (t *Traffic) addTokens(volumes []traffic.TokenVolume) {
	t.TokenNodes = []TokenTraffic{}
	types := make([]TokenTraffic, token.Leave+1)
	for _, v := range volumes {
		t.TokenNodes = append(t.TokenNodes, TokenTraffic{&v.Node, v.Type.String(), v.Messages, v.Bytes, v.Copies})
		sum := types[v.Type]
		types[v.Type] = TokenTraffic{nil, v.Type.String(), sum.Messages + v.Messages, sum.Bytes + v.Bytes, sum.Copies + v.Copies}
		t.TokenMessages += v.Messages
	}
	t.TokenTypes = slices.DeleteFunc(types, func(sum TokenTraffic) bool { return sum.Type == "" })
}

func newClientTraffic(c *traffic.Client, start time.Duration) ClientTraffic {
	out := ClientTraffic{
		c.Name, newVolume(c.Volume), c.Published, c.Delivered, c.Retransmissions, c.Connections,
		c.Echo.Count, Millis(c.Wire.Value()), Millis(c.Echo.Value()), c.Registered.Count, Millis(c.Registered.Value()), []Session{},
	}
	for _, s := range c.Sessions {
		session := Session{
			ClientID: Name(s.ClientID), Address: s.Address.String(), KeepAlive: Millis(s.KeepAlive, s.Connected.Frame != 0),
			Start: Millis(s.Connected.Time-start, s.Connected.Frame != 0), End: Millis(s.Ended.Time-start, s.Ended.Frame != 0),
			Ending: s.Ending, ConnectFrame: FrameOf(s.Connected), EndFrame: FrameOf(s.Ended),
		}
		if s.Connected.Frame != 0 {
			session.Version = Name(s.Version.String())
		}
		if w := s.Will; w != nil {
			session.Will = &DeclaredWill{string(w.Topic), string(w.Payload), w.QoS, w.Retain}
		}
		out.Sessions = append(out.Sessions, session)
	}
	return out
}

// Values writes the JSON keys.
func (t *Traffic) Values(p *Printer) {
	Value(p, "frames", t.Frames)
	Value(p, "mqtt_packets", t.Packets)
	Value(p, "bytes", t.Bytes)
	Value(p, "copies", t.Copies)
	Value(p, "duration_ms", t.Duration)
	p.List("clients")
	for _, c := range t.Clients {
		Item(p, "clients", c)
	}
	Value(p, "topics", t.Topics)
	Value(p, "types", t.Types)
	Value(p, "times", t.Times)
	Value(p, "token_messages", t.TokenMessages)
	Value(p, "token_types", t.TokenTypes)
	Value(p, "token_nodes", t.TokenNodes)
	Value(p, "notes", t.Notes)
}
