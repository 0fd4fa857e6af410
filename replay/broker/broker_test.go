package broker_test

import (
	"context"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/replay/broker"
)

func play(ctx context.Context, t *testing.T, src capture.Source, config broker.Config) (broker.Result, error) {
	t.Helper()
	r, err := broker.NewRecording(config)
	if err != nil {
		return broker.Result{}, err
	}
	for e, err := range decode.Events(t.Context(), src, decode.Config{}) {
		if err != nil {
			t.Error(err)
			break
		}
		r.Observe(e)
	}
	return r.Play(ctx)
}

// conforms plays src, to a new mosquitto unless config names one, and wants every delivery as recorded.
func conforms(t *testing.T, src capture.Source, config broker.Config) broker.Result {
	t.Helper()
	if config.URL == "" {
		config.URL = brokertest.Start(t).Address.String()
	}
	r, err := play(t.Context(), t, src, config)
	if err != nil || r.Expected == 0 || r.Delivered != r.Expected || r.Extra != 0 {
		t.Fatalf("error %v, result %+v", err, r)
	}
	return r
}

func recording(t *testing.T, name string) capture.Source {
	t.Helper()
	src, err := capture.Open("../../testdata/arbiter/" + name + ".pcap.zst")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = src.Close() })
	return src
}

func wills(r broker.Result) string {
	var all []string
	for _, w := range r.Wills {
		if w.Came {
			all = append(all, w.Node+" "+w.After)
		}
	}
	return strings.Join(all, ", ")
}

func says(t *testing.T, r broker.Result, part string) {
	t.Helper()
	if !slices.ContainsFunc(r.Notes, func(note string) bool { return strings.Contains(note, part) }) {
		t.Errorf("no note says %q: %q", part, r.Notes)
	}
}

// together runs subtests at once, however few cores there are: they only wait.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	done := make(chan bool)
	for name, test := range tests {
		go func() { done <- t.Run(name, test) }()
	}
	for range tests {
		<-done
	}
}

func TestRecordings(t *testing.T) {
	t.Parallel()
	tests := map[string]func(*testing.T){}
	for name, c := range map[string]struct {
		file        string
		config      broker.Config
		wills, note string
	}{
		"a power cut, at any speed": {"f_tie_1", broker.Config{Speed: 10_000}, "192.0.2.11 silence", ""},
		"a takeover":                {"f_reboot_1", broker.Config{Speed: 10}, "192.0.2.11 takeover", ""},
		"a reset":                   {"f_reboot_rst_1", broker.Config{Speed: 10}, "192.0.2.11 reset", ""},
		"a clean exit":              {"f_clean_1", broker.Config{Speed: 10}, "", ""},
		"begun mid-run":             {"a_midrun_1", broker.Config{Speed: 10}, "192.0.2.11 silence", "Made up: a CONNECT"},
		"a stretch of MQTT 5":       {"b_json_1", broker.Config{Speed: 10, From: 6 * time.Second, To: 13 * time.Second}, "192.0.2.12 silence", "retained by then"},
		"a payload repeats later":   {"f_retained_will_1", broker.Config{Speed: 10, From: 14 * time.Second, To: 22 * time.Second}, "192.0.2.12 silence", ""},
		"the broker restarts":       {"f_restart_1", broker.Config{Speed: 10, To: 8 * time.Second}, "", "ended every connection"},
		"without the one that dies": {"f_tie_1", broker.Config{Speed: 10, Except: []string{"192.0.2.11"}}, "", "neither causes nor waits"},
		"only the one that dies":    {"f_tie_1", broker.Config{Speed: 10, Only: []string{"192.0.2.11"}}, "192.0.2.11 silence", ""},
	} {
		tests[name] = func(t *testing.T) {
			r := conforms(t, recording(t, c.file), c.config)
			if got := wills(r); got != c.wills {
				t.Errorf("wills %q, want %q", got, c.wills)
			}
			if c.note != "" {
				says(t, r, c.note)
			}
		}
	}
	// mosquitto looks every 6 s, so 10 s without a packet would end a client with keepalive 2.
	tests["a slow replay keeps clients alive"] = func(t *testing.T) {
		s, a, _ := pair(mqtt.V311)
		s.Wait(time.Second)
		a.Publish("news", "still here")
		if r := conforms(t, s.Source(), broker.Config{Speed: 0.1}); r.Pings == 0 {
			t.Error("no ping was added")
		}
	}
	together(t, tests)
}

// pair is a publisher and a subscriber to "news".
func pair(v mqtt.Version) (s *scene.Scene, a, b *scene.Client) {
	s = scene.New()
	a = s.Join(scene.Options{ID: "a", Version: v, KeepAlive: 2, Will: scene.Will("news", "a is gone")})
	b = s.Join(scene.Options{ID: "b", Version: v, KeepAlive: 2, Filters: []string{"news"}})
	return s, a, b
}

func TestAcknowledgementsFollowTheLiveBroker(t *testing.T) {
	t.Parallel()
	for _, v := range []mqtt.Version{mqtt.V31, mqtt.V311, mqtt.V5} {
		s, a, b := pair(v)
		b.Send(&mqtt.Packet{Type: mqtt.SUBSCRIBE, ID: 9, Filters: []mqtt.Filter{{Topic: []byte("sure"), Options: 2}}})
		// More than mosquitto lets stand unacknowledged, under ids that it will not choose.
		for i := range uint16(100) {
			p := &mqtt.Packet{Type: mqtt.PUBLISH, QoS: uint8(1 + i%2), ID: 1 + i%30, Topic: []byte("sure"), Payload: []byte{'a' + byte(i%3)}}
			if a.Send(p); p.QoS == 2 {
				again := *p
				again.Dup = true
				a.Send(&again, &mqtt.Packet{Type: mqtt.PUBREL, ID: p.ID})
			}
			p.ID = 7000 + i
			b.Receive(p)
			b.Send(&mqtt.Packet{Type: mqtt.PUBACK, ID: p.ID})
		}
		s.Wait(2 * time.Second)
		b.Ack()
		if r := conforms(t, s.Source(), broker.Config{}); r.Delivered != 100 {
			t.Errorf("MQTT %v: %d deliveries, want 100", v, r.Delivered)
		}
	}
}

func TestAnAliasSetBeforeTheStretch(t *testing.T) {
	t.Parallel()
	s, a, _ := pair(mqtt.V5)
	for _, topic := range []string{"news", ""} {
		p := scene.Message(topic, "hello")
		p.Properties = p.Properties.Append(mqtt.Property{ID: mqtt.TopicAlias, Number: 500}) // mosquitto allows 10
		a.Send(p)
		s.Relay("news", "hello", false)
		s.Wait(time.Second)
	}
	if r := conforms(t, s.Source(), broker.Config{From: time.Second / 2, Speed: 10}); r.Delivered != 1 {
		t.Errorf("%d deliveries, want 1", r.Delivered)
	}
}

func TestMissingAndExtra(t *testing.T) {
	t.Parallel()
	s, a, b := pair(mqtt.V311)
	a.Send(scene.Message("news", "withheld"))
	published := s.Last()
	a.Send(scene.Message("other", "misrouted"))
	b.Receive(scene.Message("other", "misrouted"))
	delivered := s.Last()
	s.Wait(2 * time.Second)
	a.Publish("news", "fine")
	r, err := play(t.Context(), t, s.Source(), broker.Config{URL: brokertest.Start(t).Address.String(), Speed: 10, Late: time.Minute})
	want := []broker.Difference{
		{Kind: broker.Extra, Node: "b", Topic: "news", Payload: "withheld", Frame: published},
		{Kind: broker.Missing, Node: "b", Topic: "other", Payload: "misrouted", Frame: delivered},
	}
	if err != nil || !slices.Equal(r.Differences, want) || r.Delivered != 1 {
		t.Errorf("error %v, result %+v", err, r)
	}
}

func TestAStuckConnectionShowsNoExtra(t *testing.T) {
	t.Parallel()
	s, a, b := pair(mqtt.V311)
	b.Kill()
	a.Publish("news", "sent, and never acknowledged")
	a.Send(scene.Message("news", "stuck behind it"))
	s.Wait(2 * time.Second)
	a.Ack()
	conforms(t, s.Source(), broker.Config{Speed: 10})
}

func TestAnEarlierReplayLeavesARetainedMessage(t *testing.T) {
	t.Parallel()
	s, a, _ := pair(mqtt.V311)
	a.PublishRetained("news", "kept")
	config := broker.Config{URL: brokertest.Start(t).Address.String()}
	for _, want := range []int{0, 1} {
		if r := conforms(t, s.Source(), config); r.Excused[broker.Retained] != want {
			t.Errorf("excused %v, want %d retained", r.Excused, want)
		}
	}
}

func TestMidRunRebootAndUnseenDeath(t *testing.T) {
	t.Parallel()
	s, nodes := scene.Fleet(4)
	nodes[3].Kill()
	s.StartHere()
	s.Unseen(func() { nodes[3].Down(scene.FIN|scene.ACK, nil) })
	s.Run(3)
	s.Relay(scene.WillTopic, nodes[3].Name(), false)
	s.Run(2)
	nodes[0].Kill()
	s.Run(1)
	again := s.Dial(scene.Node(11)).Connect()
	again.Filters = nil // it has yet to subscribe
	nodes[0].Expire()
	nodes[1].Announce()
	again.Filters = scene.Node(11).Filters
	again.Accept()
	s.Run(2)
	r := conforms(t, s.Source(), broker.Config{Speed: 20})
	if got, want := wills(r), "192.0.2.14 close, 192.0.2.11 takeover"; got != want {
		t.Errorf("wills %q, want %q", got, want)
	}
	says(t, r, "a copy of the next one, for 192.0.2.11.")
	says(t, r, "only the will of 192.0.2.14.")
}
