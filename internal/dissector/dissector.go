// Package dissector writes a Wireshark plug-in for one profile.
package dissector

import (
	"cmp"
	_ "embed"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/field"
)

//go:embed willshark.lua
var plugin string

// stateful are the fields that need the history of a capture, which the plug-in does not keep.
var stateful = []string{"arbiter.trigger", "arbiter.detection_ms", "token.copy"}

// Write writes the plug-in. Wireshark will also read the given TCP ports as MQTT.
func Write(w io.Writer, profile arbiter.Profile, ports []uint16) error {
	var b strings.Builder
	b.WriteString("-- Written by `willshark dissector`. Put it in Wireshark's personal Lua plug-in folder.\n\nlocal profile = {\n")
	for kind, p := range profile.Patterns() {
		fmt.Fprintf(&b, "  { kind = %s, topic = %s, payload = %s, unit = %s, json = {", quote(kind.String()), quote(strings.TrimSpace(p.Topic)),
			quote(p.Payload), quote(cmp.Or(strings.ToLower(strings.TrimSpace(p.Unit)), "ms")))
		for _, path := range slices.Sorted(maps.Keys(p.JSON)) {
			fmt.Fprintf(&b, " [%s] = %s,", quote(path), quote(p.JSON[path]))
		}
		b.WriteString(" } },\n")
	}
	fmt.Fprintf(&b, "}\n\nlocal mqtt_ports = { %s }\n\nlocal declared = {\n", strings.ReplaceAll(strings.Trim(fmt.Sprint(ports), "[]"), " ", ", "))
	for _, f := range Fields() {
		fmt.Fprintf(&b, "  { %s, %s, %s },\n", quote(f.Name), quote(f.Title), quote(f.Type.String()))
	}
	_, err := io.WriteString(w, b.String()+"}\n\n"+plugin)
	return err
}

// Fields returns those of the field table that the plug-in has.
func Fields() (fields []*field.Field) {
	for _, name := range []string{"arbiter", "token"} {
		protocol, _ := field.Lookup(name) // both are in the table
		fields = append(fields, protocol.Protocol.Fields...)
	}
	return slices.DeleteFunc(fields, func(f *field.Field) bool { return slices.Contains(stateful, f.Name) })
}

// quote makes a Lua string of any bytes. An inferred topic comes from the network.
func quote(s string) string {
	b := []byte{'"'}
	for _, c := range []byte(s) {
		if c < ' ' || c > '~' || c == '"' || c == '\\' {
			b = fmt.Appendf(b, `\%03d`, c)
		} else {
			b = append(b, c)
		}
	}
	return string(b) + `"`
}
