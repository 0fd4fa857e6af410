package mqtt

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func Example() {
	var p Packet
	if err := p.Parse([]byte("\x31\x0a\x00\x07arbiter2"), V311); err != nil {
		fmt.Println(err)
		return
	}
	fmt.Printf("%v %s=%s retain=%v\n", p.Type, p.Topic, p.Payload, p.Retain)
	p.Version = V5
	fmt.Printf("% x\n", p.Append(nil))
	// Output:
	// PUBLISH arbiter=2 retain=true
	// 31 0b 00 07 61 72 62 69 74 65 72 00 32
}

var (
	old, five, every = []Version{V31, V311}, []Version{V5}, []Version{V31, V311, V5}

	alike = cmp.Options{cmpopts.EquateEmpty(), cmpopts.IgnoreFields(Packet{}, "Length")}
)

var samples = []struct {
	versions []Version
	wire     string
	want     Packet
}{
	{old[:1], "\x10\x0f\x00\x06MQIsdp\x83\x02\x00\x3c\x00\x01a",
		Packet{Type: CONNECT, Connect: &Connect{ClientID: []byte("a"), KeepAlive: 60, CleanStart: true, Bridge: true}}},
	{old[1:], "\x10\x19\x00\x04MQTT\x04\xec\x00\x05\x00\x01a\x00\x01t\x00\x01m\x00\x01u\x00\x01p",
		Packet{Type: CONNECT, Connect: &Connect{ClientID: []byte("a"), KeepAlive: 5, Username: []byte("u"), Password: []byte("p"),
			Will: &Will{Topic: []byte("t"), Payload: []byte("m"), QoS: 1, Retain: true}}}},
	{five, "\x10\x1b\x00\x04MQTT\x05\x04\x00\x00\x03\x21\x00\x14\x00\x00\x05\x18\x00\x00\x00\x09\x00\x01t\x00\x00",
		Packet{Type: CONNECT, Properties: Properties("\x21\x00\x14"), Connect: &Connect{
			Will: &Will{Topic: []byte("t"), Properties: Properties("\x18\x00\x00\x00\x09")}}}},
	{old, "\x20\x02\x00\x05", Packet{Type: CONNACK, Reason: 5}},
	{five, "\x20\x06\x01\x00\x03\x13\x00\x0a", Packet{Type: CONNACK, SessionPresent: true, Properties: Properties("\x13\x00\x0a")}},
	{old, "\x30\x03\x00\x01t", Packet{Type: PUBLISH, Topic: []byte("t")}},
	{old, "\x3d\x06\x00\x01t\x01\x02x", Packet{Type: PUBLISH, QoS: 2, Dup: true, Retain: true, ID: 258, Topic: []byte("t"), Payload: []byte("x")}},
	{five, "\x30\x07\x00\x00\x03\x23\x00\x01x", Packet{Type: PUBLISH, Properties: Properties("\x23\x00\x01"), Payload: []byte("x")}},
	{every, "\x40\x02\x00\x07", Packet{Type: PUBACK, ID: 7}},
	{every, "\x50\x02\x00\x07", Packet{Type: PUBREC, ID: 7}},
	{every, "\x62\x02\x00\x07", Packet{Type: PUBREL, ID: 7}},
	{every, "\x70\x02\x00\x07", Packet{Type: PUBCOMP, ID: 7}},
	{old[:1], "\x6a\x02\x00\x07", Packet{Type: PUBREL, ID: 7, Dup: true}},
	{five, "\x40\x03\x00\x07\x10", Packet{Type: PUBACK, ID: 7, Reason: 0x10}},
	{five, "\x50\x08\x00\x07\x80\x04\x1f\x00\x01r", Packet{Type: PUBREC, ID: 7, Reason: 0x80, Properties: Properties("\x1f\x00\x01r")}},
	{old, "\x82\x0a\x00\x07\x00\x01a\x01\x00\x01#\x02", Packet{Type: SUBSCRIBE, ID: 7, Filters: []Filter{{[]byte("a"), 1}, {[]byte("#"), 2}}}},
	{five, "\x82\x07\x00\x07\x00\x00\x01a\x2d", Packet{Type: SUBSCRIBE, ID: 7, Filters: []Filter{{[]byte("a"), 0x2d}}}},
	{old, "\x90\x04\x00\x07\x01\x80", Packet{Type: SUBACK, ID: 7, Payload: []byte{1, 0x80}}},
	{five, "\x90\x04\x00\x07\x00\x02", Packet{Type: SUBACK, ID: 7, Payload: []byte{2}}},
	{old, "\xa2\x05\x00\x07\x00\x01a", Packet{Type: UNSUBSCRIBE, ID: 7, Filters: []Filter{{Topic: []byte("a")}}}},
	{five, "\xa2\x06\x00\x07\x00\x00\x01a", Packet{Type: UNSUBSCRIBE, ID: 7, Filters: []Filter{{Topic: []byte("a")}}}},
	{old, "\xb0\x02\x00\x07", Packet{Type: UNSUBACK, ID: 7}},
	{five, "\xb0\x04\x00\x07\x00\x11", Packet{Type: UNSUBACK, ID: 7, Payload: []byte{0x11}}},
	{every, "\xc0\x00", Packet{Type: PINGREQ}},
	{every, "\xd0\x00", Packet{Type: PINGRESP}},
	{every, "\xe0\x00", Packet{Type: DISCONNECT}},
	{five, "\xe0\x01\x04", Packet{Type: DISCONNECT, Reason: 4}},
	{five, "\xf0\x00", Packet{Type: AUTH}},
	{five, "\xf0\x02\x18\x00", Packet{Type: AUTH, Reason: 0x18}},
}

func TestWireForms(t *testing.T) {
	for _, s := range samples {
		for _, s.want.Version = range s.versions {
			if got := string(s.want.Append([]byte("before"))); got != "before"+s.wire {
				t.Errorf("Append gave %q, want %q", got, s.wire)
			}
			// Whatever the Packet held before must not show, nor the input in a clone.
			for _, before := range samples {
				var p Packet
				b := []byte(s.wire)
				if err := errors.Join(p.Parse([]byte(before.wire), before.versions[0]), p.Parse(b, s.want.Version)); err != nil {
					t.Fatalf("%q after %q: %v", s.wire, before.wire, err)
				}
				clone := p.Clone()
				clear(b)
				if diff := cmp.Diff(&s.want, clone, alike); diff != "" {
					t.Fatalf("%q after %q (-want +got):\n%s", s.wire, before.wire, diff)
				}
			}
		}
	}
}

func TestLengthEdges(t *testing.T) {
	for length, header := range map[int]string{
		127: "\x30\x7f", 128: "\x30\x80\x01", 16383: "\x30\xff\x7f", 16384: "\x30\x80\x80\x01",
		2097151: "\x30\xff\xff\x7f", 2097152: "\x30\x80\x80\x80\x01",
	} {
		wire := header + "\x00\x01t" + strings.Repeat("x", length-3)
		var p Packet
		if err := p.Parse([]byte(wire), V311); err != nil || p.Length != length || string(p.Append(nil)) != wire {
			t.Errorf("length %d: read as %d, error %v, or not appended alike", length, p.Length, err)
		}
	}
}

func TestMalformed(t *testing.T) {
	for _, test := range []struct {
		wire    string
		version Version
		want    error
	}{
		{"", V311, io.ErrUnexpectedEOF},
		{"\x30\x80", V311, io.ErrUnexpectedEOF},
		{"\x30\xff\xff\xff\x7f", V311, io.ErrUnexpectedEOF},
		{"\x30\x80\x80\x80\x80\x01", V311, errLength},
		{"\x00\x00", V311, errReserved},
		{"\x36\x00", V311, errFlags},
		{"\x80\x00", V311, errFlags},
		{"\xc0\x01x", V311, errSurplus},
		{"\x40\x03\x00\x07\x10", V311, errSurplus},
		{"\x30\x03\x00\x02t", V311, errShort},
		{"\x90\x02\x00\x07", V311, errShort},
		{"\x30\x03\x00\x01\xff", V311, errText},
		{"\x30\x03\x00\x01\x00", V311, errText},
		{"\x30\x03\x00\x00\x00", V5, errTopic},
		{"\x82\x02\x00\x07", V311, errFilters},
		{"\x30\x05\x00\x01t\x01\x7f", V5, errProperty},
	} {
		if err := new(Packet).Parse([]byte(test.wire), test.version); !errors.Is(err, test.want) {
			t.Errorf("%q: got %v, want %v", test.wire, err, test.want)
		}
	}
}

func TestProperties(t *testing.T) {
	const wire = "\x01\x01\x23\x01\x02\x18\x01\x02\x03\x04\x0b\x80\x01\x12\x00\x01a\x16\x00\x01\xff\x26\x00\x01k\x00\x01v"
	want := []Property{
		{ID: 1, Number: 1}, {ID: TopicAlias, Number: 0x102}, {ID: WillDelay, Number: 0x1020304}, {ID: 0x0b, Number: 128},
		{ID: AssignedID, Value: []byte("a")}, {ID: AuthData, Value: []byte{0xff}}, {ID: UserProperty, Key: []byte("k"), Value: []byte("v")},
	}
	var built Properties
	for _, p := range want {
		built = built.Append(p)
	}
	if diff := cmp.Diff(want, slices.Collect(Properties(wire).All())); diff != "" || string(built) != wire {
		t.Errorf("built %q; read (-want +got):\n%s", built, diff)
	}
}

func TestMatch(t *testing.T) {
	for _, test := range []struct {
		filter, topic string
		want          bool
	}{
		{"a/b", "a/b", true}, {"a/b", "a", false}, {"a", "a/b", false}, {"a", "A", false},
		{"a/+", "a/b", true}, {"a/+", "a/", true}, {"a/+", "a", false}, {"+", "/a", false}, {"+/+", "/a", true},
		{"a/#", "a", true}, {"a/#", "a/b/c", true}, {"a/#", "ab", false},
		{"#", "$SYS/a", false}, {"+/a", "$SYS/a", false}, {"$SYS/#", "$SYS/a", true},
		{"$share/group/a/+", "a/b", true}, {"$share/group/#", "$SYS/a", false},
	} {
		if got := Match(test.filter, test.topic); got != test.want {
			t.Errorf("Match(%q, %q) = %v", test.filter, test.topic, got)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	for _, s := range samples {
		f.Add([]byte(s.wire), uint8(s.versions[0]-V31))
	}
	f.Fuzz(func(t *testing.T, b []byte, version uint8) {
		var p, q Packet
		if p.Parse(b, every[version%3]) != nil {
			return
		}
		if err := q.Parse(p.Append(nil), p.Version); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(p, q, alike); diff != "" {
			t.Error(diff)
		}
	})
}
