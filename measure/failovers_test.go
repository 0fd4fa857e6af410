package measure_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/measure"
)

const ms = time.Millisecond

func observe(t testing.TB, src capture.Source, profile *arbiter.Profile, each func(*decode.Event)) {
	t.Helper()
	for e, err := range decode.Events(context.Background(), src, decode.Config{Profile: profile}) {
		if err != nil {
			t.Fatal(err)
		}
		each(e)
	}
}

func failovers(t testing.TB, src capture.Source) (found []measure.Failover) {
	t.Helper()
	m := measure.NewFailovers(measure.Config{}, func(f measure.Failover) { found = append(found, f) })
	observe(t, src, new(arbiter.Default()), m.Observe)
	m.Flush()
	return found
}

// brief tells a failover in a line: who left and why, the outcome, and each row's packets.
func brief(f measure.Failover) string {
	text := fmt.Sprintf("%s %s %s", f.Node, f.Trigger, f.Outcome)
	for _, n := range f.Nodes {
		packets := "?"
		if n.Counted {
			packets = fmt.Sprint(n.Packets)
		}
		text += fmt.Sprintf(" %s:%c%s", n.Name, n.Role[0], packets)
	}
	return strings.ReplaceAll(text, "192.0.2.", "")
}

func will(c *scene.Client, gone *scene.Client) {
	c.Receive(scene.Message(scene.WillTopic, gone.Name()))
}

func TestSituations(t *testing.T) {
	for _, c := range []struct {
		name string
		play func(s *scene.Scene, n []*scene.Client)
		want []string
	}{
		{"power cut", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[0])
			n[1].Announce()
		}, []string{"11 keepalive resolved 12:a3 13:f2"}},
		{"a follower leaves", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[2])
			n[0].Announce()
		}, nil},
		{"two announce", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[0])
			n[1].Announce()
			n[2].Announce()
		}, []string{"11 keepalive split 12:a3 13:a5"}},
		{"nobody announces", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[0])
			s.Run(5)
		}, []string{"11 keepalive stalled 12:f? 13:f?"}},
		{"the capture ends at the will", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[0])
		}, []string{"11 keepalive incomplete 12:f? 13:f?"}},
		{"the successor is dead too", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[0], n[1])
			n[2].Announce()
		}, []string{"11 keepalive resolved 13:a5"}},
		{"the new arbiter dies at once", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[0])
			n[1].Announce()
			n[1].Up(scene.RST, nil)
			s.Relay(scene.WillTopic, n[1].Name(), false)
			n[2].Announce()
		}, []string{"11 keepalive resolved 12:a3 13:f2", "12 reset resolved 13:a3"}},
		{"the socket is closed", func(_ *scene.Scene, n []*scene.Client) {
			n[0].Up(scene.FIN|scene.ACK, nil)
			n[0].Expire()
			n[1].Announce()
		}, []string{"11 close resolved 12:a3 13:f2"}},
		{"a farewell will", func(_ *scene.Scene, n []*scene.Client) {
			n[0].Publish(scene.WillTopic, n[0].Name())
			n[0].Leave()
			n[1].Announce()
		}, []string{"11 close resolved 12:a3 13:f2"}},
		{"a reboot", func(s *scene.Scene, n []*scene.Client) {
			n[0].Kill()
			s.Run(1)
			again := s.Dial(scene.Node(11))
			again.Filters = nil
			again.Connect()
			n[0].Expire()
			n[1].Announce()
		}, []string{"11 takeover resolved 12:a3 13:f2"}},
		{"a monitor is no node", func(s *scene.Scene, n []*scene.Client) {
			s.Join(scene.Options{ID: "laptop", Host: 99, Filters: []string{"#"}})
			s.PowerCut(n[0])
			n[1].Announce()
		}, []string{"11 keepalive resolved 12:a3 13:f2"}},
		{"the broker shuts down", func(s *scene.Scene, n []*scene.Client) {
			will(n[1], n[0])
			will(n[2], n[0])
			for _, c := range n {
				c.Down(scene.FIN|scene.ACK, nil)
			}
			s.Wait(5 * time.Second)
			s.Join(scene.Node(11))
		}, nil},
		{"begun mid-run, after a follower left", func(s *scene.Scene, n []*scene.Client) {
			extra := s.Join(scene.Node(14))
			s.StartHere()
			s.Run(1)
			s.PowerCut(extra)
			s.PowerCut(n[0])
			n[1].Announce()
		}, []string{"11 keepalive resolved 12:a3 13:f2"}},
		{"a frame is missing from the count", func(s *scene.Scene, n []*scene.Client) {
			s.PowerCut(n[0])
			s.Unseen(func() { n[2].Receive(scene.Message("other", "x")) })
			n[1].Announce()
		}, []string{"11 keepalive resolved 12:a3 13:f?"}},
		{"a will is missing", func(s *scene.Scene, n []*scene.Client) {
			n[0].Kill()
			s.Run(3)
			will(n[1], n[0])
			s.Unseen(func() { will(n[2], n[0]) })
			n[1].Announce()
		}, []string{"11 keepalive resolved 12:a2 13:f?"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, nodes := scene.Fleet(3)
			c.play(s, nodes)
			var got []string
			for _, f := range failovers(t, s.Source()) {
				got = append(got, brief(f))
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestDetectionIsUnknownWithoutTheLastFrame(t *testing.T) {
	for name, play := range map[string]func(s *scene.Scene, n []*scene.Client){
		"the capture dropped it": func(s *scene.Scene, n []*scene.Client) {
			s.Unseen(func() { n[0].Send(scene.Message("other", "x")) })
			n[0].Down(scene.ACK, nil)
			s.PowerCut(n[0])
		},
		"the capture began during a reboot": func(s *scene.Scene, n []*scene.Client) {
			n[0].Kill()
			s.StartHere()
			s.Run(1)
			again := s.Dial(scene.Node(11))
			again.Filters = nil
			again.Connect()
			n[0].Expire()
		},
	} {
		s, n := scene.Fleet(3)
		play(s, n)
		n[1].Announce()
		found := failovers(t, s.Source())
		if len(found) != 1 {
			t.Fatalf("%s: %d failovers", name, len(found))
		}
		if detection, known := found[0].Detection(); known {
			t.Errorf("%s: detected after %v", name, detection)
		}
	}
}

func TestWhereTheTimeWent(t *testing.T) {
	s, n := scene.Fleet(4)
	n[0].Kill()
	s.Run(3)
	for _, c := range n[1:] {
		will(c, n[0])
	}
	claim := scene.Message(scene.AnnounceTopic, n[1].Name())
	s.Wait(200 * ms)
	n[1].Resend() // the announcer's will was lost
	s.Wait(8 * ms)
	n[1].Send(claim)
	n[1].Receive(claim)
	s.Wait(20 * ms)
	n[3].Receive(claim) // late, but not after an ACK
	s.Wait(80 * ms)
	n[2].Ack()
	n[2].Receive(claim)
	s.Run(2)

	type split struct{ Resent, Announcer, Broker, Nagle time.Duration }
	want := []split{{200 * ms, 8 * ms, 0, 0}, {200 * ms, 8 * ms, 0, 100 * ms}, {200 * ms, 8 * ms, 20 * ms, 0}}
	var got []split
	for _, row := range failovers(t, s.Source())[0].Nodes {
		parts := []time.Duration{row.Spent(measure.Retransmission), row.Spent(measure.Announcer), row.Spent(measure.Broker), row.Spent(measure.BrokerNagle)}
		if sum := parts[0] + parts[1] + parts[2] + parts[3]; sum != row.Latency {
			t.Errorf("%s: the parts add up to %v, the latency is %v", row.Name, sum, row.Latency)
		}
		got = append(got, split{parts[0].Round(ms), parts[1].Round(ms), parts[2].Round(ms), parts[3].Round(ms)})
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestClockStepMakesLatencyUnknown(t *testing.T) {
	s, n := scene.Fleet(3)
	s.PowerCut(n[0])
	s.Wait(time.Second / 2)
	n[2].Ack()
	s.Wait(-time.Second / 4)
	n[1].Announce()
	for _, row := range failovers(t, s.Source())[0].Nodes {
		if row.Timed || !row.Counted {
			t.Errorf("%s: timed %v, counted %v; want only the count", row.Name, row.Timed, row.Counted)
		}
	}
}

func TestTicksEndOnlyWhatIsSettled(t *testing.T) {
	s, n := scene.Fleet(3)
	s.PowerCut(n[0])
	var found []string
	m := measure.NewFailovers(measure.Config{}, func(f measure.Failover) { found = append(found, brief(f)) })
	tick := &decode.Event{Kind: decode.Tick, Frame: capture.Frame{Idle: true, Time: s.Now + time.Hour}}
	willSeen := s.Last()
	n[1].Announce()
	observe(t, s.Source(), new(arbiter.Default()), func(e *decode.Event) {
		if m.Observe(e); e.Frame.Number == willSeen {
			m.Observe(tick)
		}
	})
	m.Observe(tick)
	if diff := cmp.Diff([]string{"11 keepalive resolved 12:a3 13:f2"}, found); diff != "" {
		t.Error(diff)
	}
}

func TestAbsences(t *testing.T) {
	s := scene.New()
	plug := func(name string, host byte) *scene.Client {
		topic := "tele/" + name + "/LWT"
		c := s.Join(scene.Options{ID: "DVES_" + name, Host: host, KeepAlive: 30, Will: scene.Will(topic, "Offline")})
		c.PublishRetained(topic, "Online")
		return c
	}
	s.Join(scene.Options{ID: "hub", Filters: []string{"tele/#"}})
	lamp, fan := plug("lamp", 21), plug("fan", 22)
	unheard := s.Join(scene.Options{ID: "meter", KeepAlive: 30, Will: scene.Will("elsewhere", "gone")})
	s.Wait(45 * time.Second)
	lamp.Expire()
	unheard.Expire()
	s.Wait(10 * time.Second)
	plug("lamp", 21)
	fan.Leave()

	var got []string
	m := measure.NewAbsences(func(a measure.Absence) {
		detection, detected := a.Detection()
		away, back := a.Away()
		got = append(got, fmt.Sprintln(a.Node, a.Trigger, detected, max(0, detection).Round(time.Second), back, away.Round(time.Second)))
	})
	observe(t, s.Source(), nil, m.Observe)
	m.Flush()
	if diff := cmp.Diff([]string{"lamp keepalive true 45s true 10s\n", "meter keepalive false 0s false 0s\n"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestAnUncapturedWillMakesNoSplit(t *testing.T) {
	s, n := scene.Fleet(4)
	s.PowerCut(n[0])
	n[1].Send(scene.Message(scene.AnnounceTopic, n[1].Name()))
	n[1].Receive(scene.Message(scene.AnnounceTopic, n[1].Name()))
	n[2].Receive(scene.Message(scene.AnnounceTopic, n[1].Name()))
	s.Unseen(func() { n[3].Receive(scene.Message(scene.AnnounceTopic, n[1].Name())) })
	s.Run(5)
	s.Unseen(func() { s.PowerCut(n[1]) })
	n[2].Announce()
	s.Run(5)
	if got := failovers(t, s.Source()); len(got) != 1 || got[0].Outcome != measure.Resolved {
		t.Errorf("%d failovers, the first %s", len(got), brief(got[0]))
	}
}
