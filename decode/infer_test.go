package decode_test

import (
	"bytes"
	"io"
	"reflect"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/scene"
)

// inferred returns a capture's readings, and the nodes that its clients announce.
func inferred(t *testing.T, src capture.Source) (readings []*decode.Reading, announced []string) {
	t.Helper()
	for e, err := range decode.Events(t.Context(), src, decode.Config{}) {
		switch {
		case err != nil:
			t.Fatal(err)
		case e.Kind == decode.Profiled:
			readings = append(readings, e.Reading)
		case e.Kind == decode.MQTT && !e.FromBroker && e.Arbiter.Kind == arbiter.Announce:
			announced = append(announced, e.Arbiter.Node)
		}
	}
	return readings, announced
}

func wantDefaultProfile(t *testing.T, r *decode.Reading) {
	t.Helper()
	want := arbiter.Default()
	if want.Name = r.Profile.Name; !r.Inferred || !r.Confirmed || !reflect.DeepEqual(r.Profile, want) {
		t.Errorf("read as %+v", r)
	}
}

func TestInferenceFromFileAndPipe(t *testing.T) {
	for _, midRun := range []bool{false, true} {
		s, nodes := scene.Fleet(4)
		if midRun {
			s.StartHere()
		}
		s.Run(3)
		s.PowerCut(nodes[0])
		nodes[1].Announce()
		s.Run(1)
		readings, announced := inferred(t, s.Source())
		wantDefaultProfile(t, readings[0])

		pipe := capture.NewReader("pipe", struct{ io.Reader }{bytes.NewReader(s.Pcapng())})
		if r, a := inferred(t, pipe); !reflect.DeepEqual(r, readings) || !reflect.DeepEqual(a, announced) {
			t.Errorf("the pipe gives %+v and %q, the file %+v and %q", r[0], a, readings[0], announced)
		}
	}
}

func TestElectionAfterScouting(t *testing.T) {
	s := scene.New()
	meter := s.Join(scene.Options{ID: "meter", Host: 99})
	burst := make([]*mqtt.Packet, 100)
	for i := range burst {
		burst[i] = scene.Message("m", "1")
	}
	for range 1100 {
		meter.Send(burst...)
	}
	meter.Leave()
	quiet := s.Last()
	a, b, _ := s.Join(scene.Node(11)), s.Join(scene.Node(12)), s.Join(scene.Node(13))
	s.Run(3)
	a.Announce()
	s.PowerCut(a)
	b.Announce()

	readings, _ := inferred(t, s.Source())
	last := readings[len(readings)-1]
	if wantDefaultProfile(t, last); readings[0].Confirmed || last.From <= quiet {
		t.Errorf("the reading applies from frame %d, but the election began after %d", last.From, quiet)
	}
}
