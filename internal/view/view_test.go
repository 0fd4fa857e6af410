package view

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/scene"
)

func eachRow(t testing.TB, s *scene.Scene, emit func(*decode.Event)) {
	rows := Rows{Keep: func(*decode.Event) bool { return true }, Emit: emit}
	for e, err := range decode.Events(context.Background(), s.Source(), decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		rows.Observe(e)
	}
	rows.Flush()
}

// resend repeats the last frame, too late to be a copy of it.
func resend(s *scene.Scene) {
	s.Wait(2 * time.Second)
	s.Add(s.Frames[s.Last()-1].Data)
}

func everyView(e *decode.Event) []byte {
	all := NewColumns(field.All()...)
	b := new(Trees).Append(new(Lines).AppendCSV(new(Lines).Append(nil, e), e), e)
	return AppendHex(all.AppendJSON(all.AppendCSV(all.AppendText(b, e), e), e), field.BytesOf(e))
}

func TestFramesThatCompleteMessagesAreShownAsThem(t *testing.T) {
	s := scene.New()
	c := s.Join(scene.Options{ID: "a"})
	first := s.Last()
	c.Up(scene.ACK, []byte{0xc0})
	c.Up(scene.ACK, []byte{0, 0xc0, 0})
	resend(s)
	var got []string
	eachRow(t, s, func(e *decode.Event) {
		if e.Frame.Number > first && !e.FromBroker {
			words := strings.Fields(string(field.AppendSummary(nil, e)))
			got = append(got, words[len(words)-1])
		}
	})
	if want := []string{"len=1", "PINGREQ", "PINGREQ", "[Retransmission]"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestPasswordIsHiddenHoweverItIsSent(t *testing.T) {
	secret := []byte("~~~~~~")
	connect := &mqtt.Packet{
		Type: mqtt.CONNECT, Version: mqtt.V5, Properties: mqtt.Properties{}.Append(mqtt.Property{ID: mqtt.AuthData, Value: secret}),
		Connect: &mqtt.Connect{ClientID: []byte("a"), Username: []byte("u"), Password: secret},
	}
	wire := append(connect.Append(nil), 0xc0, 0)
	shows := func(b []byte) bool { return bytes.Contains(b, []byte("~~")) || bytes.Contains(b, []byte("7e7e")) }
	for cut := 1; cut <= len(wire); cut++ {
		s := scene.New()
		c := s.Dial(scene.Options{Version: mqtt.V5})
		c.Up(scene.ACK, wire[:cut])
		resend(s)
		c.Up(scene.ACK, wire[cut:])
		resend(s)
		exposed := false
		eachRow(t, s, func(e *decode.Event) {
			if hidden := everyView(field.HideSecrets(e)); shows(hidden) {
				t.Fatalf("cut at %d:\n%s", cut, hidden)
			}
			exposed = exposed || shows(everyView(e))
		})
		if !exposed {
			t.Fatalf("cut at %d: the password does not show even when asked for", cut)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	s := scene.New()
	s.Join(scene.Options{ID: "=\x1b[2J"}).Publish("@a\x1b,\u202e", "\x1b]0;\xff\r")
	columns := NewColumns(field.Find("node.src"), field.Find("mqtt.topic"))
	var csv []string
	eachRow(t, s, func(e *decode.Event) {
		if b := everyView(e); bytes.ContainsAny(b, "\x1b\r\u202e") {
			t.Errorf("a control character gets through: %q", b)
		}
		if b := NewColumns(field.All()...).AppendJSON(nil, e); !json.Valid(b) {
			t.Errorf("not JSON: %s", b)
		}
		csv = append(csv, string(columns.AppendCSV(nil, e)))
	})
	if want := `'=\x1b[2J,"'@a\x1b,\u202e"`; !slices.Contains(csv, want) {
		t.Errorf("no row %s in %q", want, csv)
	}
}

func TestBranchesPointAtTheirBytes(t *testing.T) {
	s := scene.New()
	s.Join(scene.Options{ID: "a", Version: mqtt.V5}).Send(&mqtt.Packet{
		Type: mqtt.PUBLISH, QoS: 1, ID: 7, Topic: []byte("t/1"), Payload: []byte("on"),
		Properties: mqtt.Properties{}.Append(mqtt.Property{ID: 0x02, Number: 9}),
	})
	got := map[string]string{}
	eachRow(t, s, func(e *decode.Event) {
		if e.Kind != decode.MQTT || e.Packet.ID != 7 || e.FromBroker {
			return
		}
		for _, b := range new(Trees).Of(e) {
			data := e.Frame.Data
			if b.Field.Protocol.Message {
				data = e.Bytes
			}
			got[b.Field.Name] = fmt.Sprintf("%x", data[b.At:b.At+b.Size])
		}
	})
	for name, want := range map[string]string{
		"ip.src": "c000020b", "tcp.dstport": "075b", "mqtt.topic": "742f31", "mqtt.msgid": "0007", "mqtt.prop_number": "00000009", "mqtt.msg": "6f6e",
	} {
		if got[name] != want {
			t.Errorf("%s covers %q, want %q", name, got[name], want)
		}
	}
}

// FuzzViews shows whatever a client's first bytes become, in every form.
func FuzzViews(f *testing.F) {
	properties := mqtt.Properties{}.Append(mqtt.Property{ID: mqtt.UserProperty, Key: []byte("k"), Value: []byte("v")})
	f.Add((&mqtt.Packet{Type: mqtt.PUBLISH, Version: mqtt.V5, Topic: []byte("t"), Properties: properties}).Append(nil), true)
	f.Add([]byte("\x82\x06\x00\x01\x00\x01t\x01\xb0\x02\x00\x01\x20\x02\x00\x00"), false)
	f.Fuzz(func(t *testing.T, sent []byte, v5 bool) {
		s, version := scene.New(), mqtt.V31
		if v5 {
			version = mqtt.V5
		}
		s.Join(scene.Options{ID: "a", Version: version}).Up(scene.ACK, sent[:min(len(sent), 1400)])
		eachRow(t, s, func(e *decode.Event) {
			if b := everyView(field.HideSecrets(e)); bytes.ContainsAny(b, "\x1b\r\x00") {
				t.Errorf("a control character gets through: %q", b)
			}
		})
	})
}

func BenchmarkCSV(b *testing.B) {
	s, _ := scene.Fleet(4)
	var e *decode.Event
	eachRow(b, s, func(row *decode.Event) {
		if row.Kind == decode.MQTT && row.Packet.Type == mqtt.PUBLISH {
			e = row.Clone()
		}
	})
	var fields []*field.Field
	for name := range strings.FieldsSeq("frame.number frame.time_epoch ip.src ip.dst mqtt.msgtype mqtt.topic mqtt.msg") {
		fields = append(fields, field.Find(name))
	}
	var row []byte
	for columns := NewColumns(fields...); b.Loop(); {
		row = columns.AppendCSV(row[:0], field.HideSecrets(e))
	}
}
