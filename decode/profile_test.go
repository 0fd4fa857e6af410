package decode_test

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
)

func profileText(t testing.TB, p arbiter.Profile) string {
	t.Helper()
	var b strings.Builder
	if err := decode.WriteProfile(&b, &decode.Reading{Profile: p, Doubts: []string{"two\nlines"}}); err != nil {
		t.Fatal(err)
	}
	return b.String()
}

func TestProfileRoundTrip(t *testing.T) {
	awkward := arbiter.Profile{
		Register: []arbiter.Pattern{{Topic: "it's/居間", JSON: map[string]string{"dev.id": "{node}", "a b": "{rtt}"}, Unit: "us"}},
		Will:     []arbiter.Pattern{{Topic: "w", Payload: "\"{node}\"\t\r\n\x00\\gone"}},
	}
	for _, want := range append(arbiter.Builtins(), awkward) {
		text := profileText(t, want)
		if got, err := decode.ReadProfile(strings.NewReader(text)); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("read %v, %v from\n%s", got, err, text)
		}
	}
}

func TestProfileAsTyped(t *testing.T) {
	for name, text := range map[string]string{
		"single brackets": "[will]\ntopic = 'w'\npayload = '{node}'",
		"Notepad":         "\ufeff[[will]]\r\ntopic = 'w'\r\npayload = '{node}'\r\n",
		"spaces outside":  "  [[ will ]] \n\ttopic='w'  \n payload  = '{node}'",
		"spaces inside":   "[[will]]\ntopic = ' w '\npayload = ' {node} '",
		"capitals":        "[[Will]]\nTopic = 'w'\nPayload = '{node}'",
	} {
		p, err := decode.ReadProfile(strings.NewReader(text))
		if err != nil {
			t.Errorf("%s: %v", name, err)
			continue
		}
		codec, _ := arbiter.NewCodec(p)
		if got := codec.Parse("w", "a"); got != (arbiter.Message{Kind: arbiter.Will, Node: "a"}) {
			t.Errorf("%s: the will is read as %v", name, got)
		}
	}
}

func TestProfileMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"":                           "describes no message",
		"version = 2":                "newer willshark",
		"[[will]]\ntopik = 'w'":      `line 2: unknown key "will.topik"`,
		"[[will]]\ntopic = w/{node}": "line 2, column",
		"[[will]]\ntopic = 'w'":      "will: {node} must stand",
		strings.Repeat("#", 2<<20):   "limit of 1 MiB",
	} {
		if _, err := decode.ReadProfile(strings.NewReader(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want an error with %q", text, err, want)
		}
	}
}

func FuzzReadProfile(f *testing.F) {
	for _, p := range arbiter.Builtins() {
		f.Add(profileText(f, p))
	}
	f.Add("[will]\ntopic = 'w'\njson.id = '{node}'")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := decode.ReadProfile(strings.NewReader(text))
		if err != nil {
			return
		}
		// Printing makes no difference between nil and empty.
		if again, err := decode.ReadProfile(strings.NewReader(profileText(t, p))); err != nil || fmt.Sprint(again) != fmt.Sprint(p) {
			t.Errorf("%v came back as %v, %v", p, again, err)
		}
	})
}
