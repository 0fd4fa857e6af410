package filter_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/filter"
	"github.com/willshark/willshark/internal/scene"
)

// publish is a retained PUBLISH from 192.0.2.11 to the broker at 192.0.2.1.
func publish(t testing.TB) *decode.Event {
	s := scene.New()
	s.Join(scene.Options{ID: "lamp"}).PublishRetained("home/Lamp", "on\x00")
	for e, err := range decode.Events(context.Background(), s.Source(), decode.Config{}) {
		if err == nil && e.Kind == decode.MQTT && e.Packet.Retain {
			return e.Clone()
		}
	}
	t.Fatal("the scene has no PUBLISH")
	return nil
}

var verdicts = map[string]bool{
	"": true, "\ufeff mqtt\r\n": true, "udp": false, "not udp": true, "mqtt.dupflag": true, "mqtt.dupflag == true": false,
	"mqtt or udp and arp": true, "(mqtt or udp) and arp": false, "not mqtt or tcp": true, "!mqtt.qos == 1": true,
	"mqtt xor tcp": false, "mqtt xor tcp and udp": true, "mqtt or tcp xor ip": true, "mqtt AND tcp": true,
	"mqtt.msgtype == publish": true, `mqtt.msgtype eq "Publish Message"`: true, "3 == mqtt.msgtype": true,
	"mqtt.len == 016": true, "mqtt.len >= 0xe": true, "mqtt.len < 14": false, "mqtt.kalive != 1": false, "!(mqtt.kalive == 1)": true,
	"ip.addr == 192.0.2.1": true, "ip.addr != 192.0.2.1": false, "ip.addr !== 192.0.2.1": true, "ip.addr === 192.0.2.1": false,
	"all ip.addr == 192.0.2.77/24": true, "any ip.addr != 192.0.2.1": true, "ip.src == 192.0.2.8/31": false, "ip.src == 0.0.0.0/0": true,
	"ip.src > ip.dst": true, "ipv6.addr == ::/0": false, "ip.src[3] == 0b": true, "eth.src == 02:00:c0:00:02:0b": true,
	"tcp.port in {80, 1880..1890}": true, "tcp.port not in {1883}": false, "mqtt.qos in {1 2}": false, "mqtt.kalive not in {1}": false,
	"ip.src in {192.0.2.10..192.0.2.12}": true, `node.src in {"lamp", "fan"}`: true, "node.dst == broker": true,
	`mqtt.topic contains "lamp"`: false, `lower(mqtt.topic) contains "lamp"`: true, `mqtt.topic ~ r"^\w+/LAMP$"`: true,
	`mqtt.msg == "on\x00"`: true, "mqtt.msg == 6f:6e:00": true, `frame contains "home"`: true, `mqtt contains "home"`: true,
	`mqtt.topic[0:4] == "home"`: true, `mqtt.topic[5:] == "Lamp"`: true, "mqtt.topic[0-1] == 68:6f": true, "mqtt.msg[-1] == 00": true, "mqtt.msg[2:2]": false,
	"tcp.flags & 0x10": true, "tcp.flags & 2": false, "(tcp.flags & 0x12) == 0x10": true, "len(mqtt.msg) == 3": true, "count(ip.addr) == 2": true,
	"frame.time_relative > 1e-6": true, "frame.time_relative > 60": false, `frame.time > "2001-01-01 00:00:00"`: true,
}

func TestMatch(t *testing.T) {
	e := publish(t)
	for text, want := range verdicts {
		if f, err := filter.Compile(text); err != nil {
			t.Errorf("%s: %v", text, err)
		} else if f.Match(e) != want {
			t.Errorf("%s is %v", text, !want)
		}
	}
}

func TestMistakes(t *testing.T) {
	for _, c := range []struct{ text, part, reason string }{
		{"tcp and mqtt.topci == 1", "mqtt.topci", "did you mean mqtt.topic?"},
		{"mqtt.keepalive > 2", "mqtt.keepalive", "did you mean mqtt.kalive?"},
		{"MQTT", "MQTT", "did you mean mqtt?"},
		{"mqtt.topic == mqtt.clientdi", "mqtt.clientdi", "did you mean mqtt.clientid?"},
		{"mqtt.qos = 1", "=", "write =="},
		{"mqtt.qos == one", "one", "whole number"},
		{"mqtt.qos ==", "", "end of the filter"},
		{"ip.src == ::1", "::1", "192.0.2.1"},
		{"ip.src == tcp.port", "==", "cannot be compared"},
		{"mqtt.qos contains 1", "contains", "needs text"},
		{"(tcp or udp", "(", "not closed"},
		{"tcp udp", "udp", "not expected"},
		{`mqtt.topic == "a`, `"a`, "closing quote"},
		{`mqtt.topic ~ "\d"`, `"\d`, "not an escape"},
		{`mqtt.topic ~ "("`, `"("`, "missing closing )"},
		{"mqtt.qos in {}", "}", "expected a value"},
		{strings.Repeat("(", 200) + "tcp", "(", "limit of 100"},
		{strings.Repeat("tcp or ", 3000), "o", "limit of 16384"},
	} {
		_, err := filter.Compile(c.text)
		mistake, ok := errors.AsType[*filter.Error](err)
		if !ok || c.text[mistake.Offset:][:mistake.Length] != c.part || !strings.Contains(mistake.Reason, c.reason) {
			t.Errorf("%.40s: got %#v, want %q at %q", c.text, err, c.reason, c.part)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for text := range verdicts {
		f.Add(text)
	}
	e := publish(f)
	f.Fuzz(func(t *testing.T, text string) {
		compiled, err := filter.Compile(text)
		if mistake, ok := errors.AsType[*filter.Error](err); !ok {
			compiled.Match(e)
		} else if mistake.Offset+mistake.Length > len(text) {
			t.Errorf("%+v points outside the filter", *mistake)
		}
	})
}

func Example() {
	s, _ := scene.Fleet(2)
	connects, err := filter.Compile("mqtt.msgtype == CONNECT and ip.src == 192.0.2.0/24")
	if err != nil {
		panic(err)
	}
	for e, err := range decode.Events(context.Background(), s.Source(), decode.Config{}) {
		if err == nil && connects.Match(e) {
			fmt.Println(e.IP.Src.Addr())
		}
	}
	// Output:
	// 192.0.2.11
	// 192.0.2.12
}
