package traffic

import (
	"fmt"
	"testing"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/scene"
)

func count(t *testing.T, s *scene.Scene) *Traffic {
	t.Helper()
	counted := New()
	for e, err := range decode.Events(t.Context(), s.Source(), decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		counted.Observe(e)
	}
	counted.Flush()
	return counted
}

func pair() (s *scene.Scene, a, b *scene.Client) {
	s = scene.New()
	return s, s.Join(scene.Options{ID: "a"}), s.Join(scene.Options{ID: "b"})
}

func near(got, want time.Duration) bool { return (got - want).Abs() <= 3*scene.Tick }

func TestEveryFrameAndPacketIsCountedOnce(t *testing.T) {
	s, nodes := scene.Fleet(3)
	nodes[1].Receive(scene.Message("x", "1"), scene.Message("x", "22"))
	nodes[1].Resend()
	got := count(t, s)
	var clients, types Volume
	resent := 0
	for _, c := range got.Clients {
		clients.Frames, clients.Packets, clients.Bytes = clients.Frames+c.Frames, clients.Packets+c.Packets, clients.Bytes+c.Bytes
		resent += c.Retransmissions
	}
	for _, v := range got.Types {
		types.Packets += v.Packets
	}
	if got.Frames != len(s.Frames) || clients.Frames != got.Frames || clients.Bytes != got.Bytes ||
		clients.Packets != got.Packets || types.Packets != got.Packets || resent != 1 {
		t.Errorf("%d frames: totals %+v, clients %+v, types %+v, %d resent", len(s.Frames), got.Volume, clients, types, resent)
	}
	if x := got.topics["x"]; x.Frames != 1 || x.Packets != 2 || x.Bytes != 6+7 || x.Delivered != 2 || x.Published != 0 {
		t.Errorf("topic x: %+v", x)
	}
}

func TestSessionsSayHowTheyEnded(t *testing.T) {
	s, nodes := scene.Fleet(3)
	s.PowerCut(nodes[1])
	nodes[2].Leave()
	s.Join(scene.Node(12))
	got := count(t, s)
	for name, want := range map[string]string{"192.0.2.11": "open ", "192.0.2.12": "keepalive open ", "192.0.2.13": "disconnect "} {
		endings := ""
		for _, session := range got.clients[name].Sessions {
			if endings += session.Ending + " "; session.KeepAlive != 2*time.Second || string(session.Will.Payload) != name {
				t.Errorf("%s: %+v", name, session)
			}
		}
		if endings != want {
			t.Errorf("%s: %q, want %q", name, endings, want)
		}
	}
}

func TestWireRTTIsTheLinks(t *testing.T) {
	s, nodes := scene.Fleet(3)
	got := count(t, s)
	for _, n := range nodes {
		c := got.clients[n.Name()]
		wire, _ := c.Wire.Value()
		if registered, _ := c.Registered.Value(); (wire-n.RTT).Abs() > 100*time.Microsecond || (registered-n.RTT).Abs() > 100*time.Microsecond {
			t.Errorf("%s: wire %v, registered %v, want %v", c.Name, wire, registered, n.RTT)
		}
	}
}

func TestADeliveryIsTimedOnlyFromItsOwnPublish(t *testing.T) {
	s, a, b := pair()
	on := scene.Message("lamp", "on")
	for range 3 { // equal messages, each delivered before the next
		a.Send(on)
		s.Wait(7 * time.Millisecond)
		b.Receive(on)
		s.Wait(time.Second)
	}
	a.Send(on) // two in flight: either may be meant
	s.Wait(time.Second)
	a.Send(on)
	b.Receive(on)
	b.Receive(on)
	b.Receive(scene.Message("lamp", "published elsewhere"))
	b.Send(&mqtt.Packet{Type: mqtt.SUBSCRIBE, ID: 9, Filters: []mqtt.Filter{{Topic: []byte("lamp")}}})
	b.Receive(&mqtt.Packet{Type: mqtt.PUBLISH, Retain: true, Topic: on.Topic, Payload: on.Payload})
	got := count(t, s)
	if d := got.Times[Delivery]; d.Count != 3 || !near(d.Min, 7*time.Millisecond) || !near(d.Max, 7*time.Millisecond) || got.Unpaired != 3 {
		t.Errorf("%+v, %d unpaired", d, got.Unpaired)
	}
}

func TestHandshakesKeepTheirDirections(t *testing.T) {
	s, a, _ := pair()
	packet := func(kind mqtt.Type, qos uint8) *mqtt.Packet {
		return &mqtt.Packet{Type: kind, QoS: qos, ID: 1, Topic: []byte("t")}
	}
	a.Send(packet(mqtt.PUBLISH, 1))
	a.Receive(packet(mqtt.PUBLISH, 2)) // the same id, the other way
	s.Wait(5 * time.Millisecond)
	again := packet(mqtt.PUBLISH, 1)
	again.Dup = true
	a.Send(again)
	a.Receive(packet(mqtt.PUBACK, 0))
	a.Send(packet(mqtt.PUBREC, 0))
	a.Receive(packet(mqtt.PUBREL, 0))
	s.Wait(4 * time.Millisecond)
	a.Send(packet(mqtt.PUBCOMP, 0))
	got := count(t, s).Times
	if got[QoS1In].Max.Round(time.Millisecond) != 5*time.Millisecond || got[QoS2Out].Max.Round(time.Millisecond) != 9*time.Millisecond ||
		got[QoS1Out].Count+got[QoS2In].Count != 0 {
		t.Errorf("%+v", got)
	}
}

func TestEndlessTopicsAreBounded(t *testing.T) {
	s, a, _ := pair()
	for i := range MaxTopics + 100 {
		a.Send(scene.Message(fmt.Sprint("t/", i), "x"))
	}
	if got := count(t, s); len(got.Topics) != MaxTopics+1 || got.Topics[0].Name != Others || got.Topics[0].Packets != 100 || !got.Overflowed {
		t.Errorf("%d topics, first %+v", len(got.Topics), got.Topics[0])
	}
}

func TestQuantiles(t *testing.T) {
	var times Times
	for _, ms := range []time.Duration{4, 1, 2, 2} {
		times.add(ms*time.Millisecond, int(ms))
	}
	median, _ := times.Quantile(0.5)
	if p95, _ := times.Quantile(0.95); median != 2*time.Millisecond || p95.Round(time.Microsecond) != 3700*time.Microsecond || times.Slowest != 4 {
		t.Errorf("median %v, p95 %v, slowest %d", median, p95, times.Slowest)
	}
	times = Times{}
	for i := range time.Duration(100_001) {
		times.add(i*time.Microsecond, 0)
	}
	if median, _ := times.Quantile(0.5); median != 50*time.Millisecond || !times.Rounded || len(times.counts) > 3000 {
		t.Errorf("median %v of %d values", median, len(times.counts))
	}
}
