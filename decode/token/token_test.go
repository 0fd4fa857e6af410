package token

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func unhex(s string) []byte {
	b, err := hex.DecodeString(strings.ReplaceAll(s, " ", ""))
	if err != nil {
		panic(err)
	}
	return b
}

const sample = "544b 01 01 0005 0002 0007 00000009 0002  0003 0000 0005 0002  0002 0000 0005  0001 0000  0002 0000 0001 0005 0002"

var samples = map[string]Message{
	sample: {
		Type: Token, Sender: 5, Receiver: 2, Phase: 7, Serial: 9, Hop: 2,
		Ring: []ID{0, 5, 2}, Visit: []ID{0, 5}, Route: []ID{0}, Stamps: []Stamp{{0, 1}, {5, 2}},
	},
	"544b 01 02 0003 0001 0003 00000001 0001 0001 0003 0001": {Type: Join, Sender: 3, Receiver: 1, Origin: 3, Serial: 1, Hop: 1, Stamps: []Stamp{{3, 1}}},
	"544b 01 03 0004 ffff ffff 00000002 0000000005f5e100":    {Type: Enter, Sender: 4, Receiver: Everyone, Phase: 65535, Serial: 2, Clock: 1e8},
}

func TestParseAndAppend(t *testing.T) {
	var got Message // reused, so that nothing may leak from one to the next
	for wire, want := range samples {
		b := unhex(wire)
		if err := got.Parse(b); err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()) + cmp.Diff(b, want.Append(nil)); diff != "" {
			t.Error(diff)
		}
		for n := range len(b) {
			if got.Parse(b[:n]) == nil {
				t.Errorf("%v cut to %d bytes is accepted", want.Type, n)
			}
		}
	}
}

func TestMalformed(t *testing.T) {
	for _, c := range [][3]string{
		{"0005 0002  0002", "0005 0005  0002", "ring holds node 5 twice"},
		{"0002 0000 0005  ", "0002 0000 0000  ", "visit list holds node 0 twice"},
		{"0001 0005 0002", "0001 0000 0002", "stamps hold node 0 twice"},
		{"00000009 0002", "00000009 0000", "hop count is 0"},
		{"544b 01 01", "544b 02 01", "version 2"},
		{"544b 01 01", "544b 01 05", "type 5"},
		{"0001 0005 0002", "0001 0005 0002 00", "1 bytes follow"},
	} {
		if err := new(Message).Parse(unhex(strings.Replace(sample, c[0], c[1], 1))); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("got %v, want %q", err, c[2])
		}
	}
}

func FuzzParse(f *testing.F) {
	for wire := range samples {
		f.Add(unhex(wire))
	}
	f.Fuzz(func(t *testing.T, b []byte) {
		var m, again Message
		if m.Parse(b) != nil {
			return
		}
		if err := again.Parse(m.Append(nil)); err != nil || !cmp.Equal(m, again, cmpopts.EquateEmpty()) || len(m.Append(nil)) != len(b) {
			t.Errorf("%+v comes back as %+v, %v", m, again, err)
		}
	})
}

func Example() {
	var m Message
	if err := m.Parse(unhex(sample)); err == nil {
		fmt.Println(m.Type, "of phase", m.Phase, "with ring", m.Ring)
	}
	// Output: TOKEN of phase 7 with ring [0 5 2]
}
