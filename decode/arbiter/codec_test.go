package arbiter

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func mustCodec(t testing.TB, p Profile) *Codec {
	t.Helper()
	c, err := NewCodec(p)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestParse(t *testing.T) {
	c := mustCodec(t, Default())
	for _, tc := range []struct {
		topic, payload string
		want           Message
	}{
		{"arbitration/register", "a,4.5", Message{Register, "a", 4500 * time.Microsecond}},
		{"arbitration/register", "a,   4.5\r\n\x00", Message{Register, "a", 4500 * time.Microsecond}},
		{"arbitration/register", "a,1e38", Message{Register, "a", 1 << 62}},
		{"arbitration/register", "a,nan", Message{}},
		{"arbitration/register", ",4", Message{}},
		{"arbitration/register", "", Message{}},
		{"arbitration/arbiter", "居間", Message{Kind: Announce, Node: "居間"}},
		{"arbitration/arbiter", "", Message{Kind: Clear}},
		{"arbitration/will", "a\x1b[2J", Message{}},
		{"arbitration/rtt/a", "7", Message{Kind: Probe, Node: "a"}},
		{"arbitration/rtt/a/b", "7", Message{}},
	} {
		if got := c.Parse(tc.topic, tc.payload); got != tc.want {
			t.Errorf("%s %q is %v, want %v", tc.topic, tc.payload, got, tc.want)
		}
	}
}

func TestRoundTrip(t *testing.T) {
	profiles := Builtins()
	for _, p := range []Pattern{
		{Topic: "r/{node}", Payload: "{rtt}s", Unit: "s"},
		{Topic: "r", Payload: "{any};{rtt};{node}", Unit: "us"},
		{Topic: "r", Payload: "{node}:{rtt}"},
		{Topic: "r", JSON: map[string]string{"dev.id": "{node}", "dev.link.v": "{rtt}", "type": "reg", "up": "true"}},
		{Topic: "r", JSON: map[string]string{"0": "{node}", "1": "{rtt} ms"}},
	} {
		profiles = append(profiles, Profile{Register: []Pattern{p}})
	}
	for _, p := range profiles {
		c := mustCodec(t, p)
		for kind := range p.Patterns() {
			for _, node := range []string{"10.0.0.7", "5C:CF:7F:00:11:22", "7", "居間", `a"b`} {
				want := Message{Kind: kind, Node: node}
				if kind == Register {
					want.RTT = 4321 * time.Microsecond
				}
				topic, payload := c.Append(nil, want, "1")
				if got := c.Parse(topic, string(payload)); got != want {
					t.Errorf("%v went as %s %s and came back as %v", want, topic, payload, got)
				}
			}
		}
	}
}

func TestBadPatterns(t *testing.T) {
	for want, p := range map[string]Pattern{
		"topic is missing":       {Payload: "{node},{rtt}"},
		"MQTT wildcard":          {Topic: "r/+", Payload: "{node},{rtt}"},
		"payload: {name} is not": {Topic: "r", Payload: "{name},{rtt}"},
		"json.v: {ms} is not":    {Topic: "{node}", JSON: map[string]string{"v": "{ms}"}},
		"need a separator":       {Topic: "r", Payload: "{node}{rtt}"},
		"not both":               {Topic: "r", Payload: "{node}", JSON: map[string]string{"v": "{rtt}"}},
		`unit "min"`:             {Topic: "r", Payload: "{node},{rtt}", Unit: "min"},
		"{node} must stand":      {Topic: "r", Payload: "{rtt}"},
		"{rtt} must stand":       {Topic: "r", Payload: "{node}"},
		"longer than the limit":  {Topic: strings.Repeat("r", maxTemplate+1)},
	} {
		_, err := NewCodec(Profile{Register: []Pattern{p}})
		if err == nil || !strings.HasPrefix(err.Error(), "register: ") || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
}

func TestCompareNames(t *testing.T) {
	want := []string{"10.0.0.9", "10.0.0.10", "::1", "1", "a"}
	got := slices.Clone(want)
	slices.Reverse(got)
	if slices.SortFunc(got, CompareNames); !slices.Equal(got, want) {
		t.Errorf("sorted to %q", got)
	}
}

func FuzzParse(f *testing.F) {
	p := Default()
	p.Will = append(p.Will, Pattern{Topic: "w", JSON: map[string]string{"dev.id": "{node}"}})
	c := mustCodec(f, p)
	f.Add("arbitration/register", "a,4.5")
	f.Add("w", `{"dev":{"id":"a"},"x":[1,null]}`)
	f.Fuzz(func(t *testing.T, topic, payload string) {
		m := c.Parse(topic, payload)
		if m.Kind == None || m.Kind == Clear {
			return
		}
		topic, again := c.Append(nil, m, "1")
		if got := c.Parse(topic, string(again)); got.Kind != m.Kind || got.Node != m.Node {
			t.Errorf("%v came back as %v", m, got)
		}
	})
}
