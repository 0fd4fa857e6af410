package template

import (
	"maps"
	"strings"
	"testing"
)

func TestMatch(t *testing.T) {
	for _, c := range []struct {
		template, text string
		want           Values // zero for no match
	}{
		{"{node},{any}", "a,b,c", Values{Node: "a"}},
		{"{node}:{any}", "5C:CF:7F:3", Values{Node: "5C:CF:7F"}},
		{"{node}-{rtt}", "esp-01-4.5", Values{"esp-01", "4.5"}},
		{"{node}={node}", "a=a", Values{Node: "a"}},
		{"{node}={node}", "a=b", Values{}},
		{"{{x}{node}", "{x}a", Values{Node: "a"}},
		{"{node},{rtt}", "a,inf", Values{}},
		{strings.Repeat("{any},", 20) + "{node}!", strings.Repeat(",", 2000), Values{}},
	} {
		template, err := Compile(c.template)
		if err != nil {
			t.Fatal(err)
		}
		var got Values
		if ok := template.Match(c.text, &got); got != c.want || ok != (c.want != Values{}) {
			t.Errorf("%s on %.40q gives %v, %v; want %v", c.template, c.text, got, ok, c.want)
		}
	}
}

func TestFields(t *testing.T) {
	for payload, want := range map[string]map[string]string{
		` {"a":{"b":"x\u0021"},"c":[1.50, true]}`: {"a.b": "x!", "c.0": "1.50", "c.1": "true"},
		`{"a":`: nil,
		`12`:    nil,
	} {
		if got := Fields(payload); !maps.Equal(got, want) {
			t.Errorf("%s gives %v, want %v", payload, got, want)
		}
	}
}

func FuzzTemplate(f *testing.F) {
	f.Add("{node}:{rtt} {any}", "a:b:1.5 x")
	f.Add("{{{node}}", `{"a":[{"b":1}]}`)
	f.Fuzz(func(t *testing.T, source, text string) {
		Fields(text)
		if quoted, err := Compile(Quote(text)); err != nil || !quoted.Match(text, &Values{}) {
			t.Errorf("%q does not match itself when quoted: %v", text, err)
		}
		var v Values
		if template, err := Compile(source); err == nil && template.Match(text, &v) {
			if template.Has(Node) != (v.Node != "") || !strings.Contains(text, v.Node) || !strings.Contains(text, v.RTT) {
				t.Errorf("%q finds %v in %q", source, v, text)
			}
		}
	})
}
