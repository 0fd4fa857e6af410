package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/scene"
)

// throughBroker publishes each token message of a recording at its time, and returns the capture at the broker.
func throughBroker(t *testing.T, recording string) string {
	src, err := capture.Open(recording)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	s := scene.New()
	var nodes []*scene.Client
	for id := range 8 {
		nodes = append(nodes, s.Join(scene.Options{ID: fmt.Sprint("p", id), Filters: []string{fmt.Sprint("token/", id)}}))
	}
	start := s.Now
	for e, err := range decode.Events(t.Context(), src, decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		if m := e.Token; m != nil && !e.Repeat {
			s.Wait(max(0, start+e.Now.Time-e.Start-s.Now))
			p := scene.Message(fmt.Sprint("token/", m.Receiver), string(e.Bytes))
			if nodes[m.Sender].Send(p); m.Type == token.Token {
				nodes[m.Receiver].Receive(p)
			}
		}
	}
	return save(t, "broker.pcapng", s.Pcapng())
}

func TestATokenRunReadsTheSameOverMQTT(t *testing.T) {
	timesAndFrames := regexp.MustCompile(`(?m)^.*(_ms|frame|frames)": (\[[^]]*\])?.*\n`)
	for _, udp := range []string{"testdata/token/fig1-nishikawa-a", "testdata/token/fig1-chen-welch-a"} {
		overMQTT := throughBroker(t, udp)
		for _, command := range []string{"tokens", "replay"} {
			want := timesAndFrames.ReplaceAllString(willshark(t, command, udp, "--format", "json"), "")
			got := timesAndFrames.ReplaceAllString(willshark(t, command, overMQTT, "--format", "json"), "")
			if got != want || !strings.Contains(got, `"phase": 5`) && !strings.Contains(got, `"conforms"`) {
				t.Errorf("%s of %s over MQTT:\n%s\nover UDP:\n%s", command, udp, got, want)
			}
		}
	}
}
