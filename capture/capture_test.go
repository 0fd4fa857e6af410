package capture

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

func Example() {
	var file bytes.Buffer
	w, err := NewWriter(&file, "example")
	if err != nil {
		panic(err)
	}
	if err := w.Write(&Frame{Time: time.Second, Link: LinkRaw, Data: []byte("hello")}); err != nil {
		panic(err)
	}
	r := NewReader("example", &file)
	defer r.Close()
	for f := new(Frame); r.Next(context.Background(), f) == nil; {
		if !f.Idle {
			fmt.Printf("frame %d at %v: %s\n", f.Number, f.Time, f.Data)
		}
	}
	// Output: frame 1 at 1s: hello
}

// maker spells out files in one byte order, independently of Writer.
type maker struct{ binary.AppendByteOrder }

var little, big = maker{binary.LittleEndian}, maker{binary.BigEndian}

func (m maker) words(values ...uint32) string {
	var b []byte
	for _, v := range values {
		b = m.AppendUint32(b, v)
	}
	return string(b)
}

func (m maker) halves(a, b uint16) string { return string(m.AppendUint16(m.AppendUint16(nil, a), b)) }

func (m maker) pcap(magic uint32) string {
	return m.words(magic) + m.halves(2, 4) + m.words(0, 0, 65535, 1)
}

func (m maker) record(seconds, fraction uint32, data string) string {
	return m.words(seconds, fraction, uint32(len(data)), uint32(len(data))) + data
}

func (m maker) block(kind uint32, body string) string {
	body += strings.Repeat("\x00", -len(body)&3)
	return m.words(kind, uint32(len(body)+12)) + body + m.words(uint32(len(body)+12))
}

func (m maker) section() string {
	return m.block(0x0a0d0d0a, m.words(0x1a2b3c4d)+m.halves(1, 0)+m.words(0, 0))
}

func (m maker) iface(link uint16, options string) string {
	return m.block(1, m.halves(link, 0)+m.words(0)+options)
}

func (m maker) packet(id, ticks uint32, data string) string {
	return m.block(6, m.words(id, 0, ticks, uint32(len(data)), uint32(len(data)))+data)
}

func gzipped(s string) string {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	_, _ = io.WriteString(w, s)
	_ = w.Close()
	return b.String()
}

func zstded(s string) string {
	w, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
	return string(w.EncodeAll([]byte(s), nil))
}

// drain describes each frame as data@time/interface/link.
func drain(r *Reader) (string, error) {
	var words []string
	for f := new(Frame); ; {
		if err := r.Next(context.Background(), f); errors.Is(err, io.EOF) {
			return strings.Join(words, " "), nil
		} else if err != nil {
			return strings.Join(words, " "), err
		}
		if !f.Idle {
			words = append(words, fmt.Sprintf("%.8s@%v/%d/%d", f.Data, f.Time, f.Interface, f.Link))
		}
	}
}

func save(t *testing.T, folder, name, content string) string {
	t.Helper()
	path := filepath.Join(folder, name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func readFile(t *testing.T, content string) (string, error) {
	r, err := Open(save(t, t.TempDir(), "in", content))
	if err != nil {
		return "", err
	}
	defer r.Close()
	return drain(r)
}

func forms(m maker) map[string]string {
	ng := m.section() + m.iface(1, "")
	resolution := func(r string) string { return m.section() + m.iface(1, m.halves(9, 1)+r+"\x00\x00\x00") }
	return map[string]string{
		"":                                   m.pcap(0xa1b2c3d4),
		"micros@1.000005s/0/1":               m.pcap(0xa1b2c3d4) + m.record(1, 5, "micros"),
		"nanos@1.000000005s/0/1":             m.pcap(0xa1b23c4d) + m.record(1, 5, "nanos"),
		"xxxxxxxx@1s/0/1 after@2s/0/1":       m.pcap(0xa1b2c3d4) + m.record(1, 0, strings.Repeat("x", 70000)) + m.record(2, 0, "after"),
		"default@5µs/0/1":                    ng + m.block(0xbad, "unknown") + m.packet(0, 5, "default"),
		"decimal@5ms/0/1":                    resolution("\x03") + m.packet(0, 5, "decimal"),
		"picos@5ns/0/1":                      resolution("\x0c") + m.packet(0, 5000, "picos"),
		"binary@1.5s/0/1":                    resolution("\x8a") + m.packet(0, 1536, "binary"),
		"offset@7s/0/1":                      m.section() + m.iface(1, m.halves(14, 8)+string(m.AppendUint64(nil, 7))) + m.packet(0, 0, "offset"),
		"obsolete@5µs/0/1 simple@5µs/0/1":    ng + m.block(2, m.halves(0, 9)+m.words(0, 5, 8, 8)+"obsolete") + m.block(3, m.words(6)+"simple"),
		"second@1µs/1/113 section@2µs/2/101": ng + m.iface(113, "") + m.packet(1, 1, "second") + big.section() + big.iface(101, "") + big.packet(0, 2, "section"),
	}
}

func TestForms(t *testing.T) {
	for _, m := range []maker{little, big} {
		for want, plain := range forms(m) {
			for i, content := range []string{plain, gzipped(plain), zstded(plain), gzipped(plain[:9]) + gzipped(plain[9:])} {
				if got, err := readFile(t, content); got != want || err != nil {
					t.Errorf("%v file %d: got %q, %v; want %q", m, i, got, err, want)
				}
				r := NewReader("in", iotest.OneByteReader(strings.NewReader(content)))
				if got, err := drain(r); got != want || err != nil {
					t.Errorf("%v stream %d: got %q, %v; want %q", m, i, got, err, want)
				}
				r.Close()
			}
		}
	}
}

func TestDamage(t *testing.T) {
	m := little
	classic, ng := m.pcap(0xa1b2c3d4)+m.record(1, 0, "good"), m.section()+m.iface(1, "")+m.packet(0, 1e6, "good")
	for _, test := range []struct{ good, bad, cause string }{
		{classic, "\x01", "cut short"},
		{classic, m.record(2, 0, "lost")[:18], "cut short"},
		{classic, m.words(2, 0, 1<<31, 1<<31), "limit"},
		{classic, m.words(0, 0, 0, 0), "zeros"},
		{ng, m.packet(0, 2, "lost")[:30], "cut short"},
		{ng, m.words(6, 1<<31, 0), "limit"},
		{ng, m.words(6, 13, 0), "impossible length"},
		{ng, m.words(6, 12, 16), "lengths differ"},
		{ng, m.words(0, 0, 0), "zeros"},
		{ng, m.packet(1, 2, "lost"), "not described"},
		{ng, m.block(6, m.words(0, 0, 0, 99, 99)), "too short"},
		{ng, m.iface(1, m.halves(9, 1)+"\xc0"), "resolution"},
	} {
		for _, content := range []string{test.good + test.bad, gzipped(test.good + test.bad)} {
			got, err := readFile(t, content)
			damage, ok := errors.AsType[*Damage](err)
			if got != "good@1s/0/1" || !ok || damage.Offset != int64(len(test.good)) || !strings.Contains(damage.Cause, test.cause) {
				t.Errorf("got %q, %v; want one frame and %q at byte %d", got, err, test.cause, len(test.good))
			}
		}
	}
	packed := gzipped(classic)
	if got, err := readFile(t, packed[:len(packed)-4]); got != "good@1s/0/1" || !strings.Contains(fmt.Sprint(err), "cut short") {
		t.Errorf("cut gzip: got %q, %v", got, err)
	}
}

func TestRefusals(t *testing.T) {
	for content, want := range map[string]string{
		"": "empty", "ab": "only 2 bytes", "hello, world": "not a pcap", "snoop\x00\x00\x00": "editcap -F pcapng",
		"\xfd7zXZ\x00": "xz", "\xff\xfea\x00": "PowerShell", little.pcap(0xa1b2c3d4)[:10]: "file header", gzipped("hello"): "not a pcap",
	} {
		if _, err := readFile(t, content); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "in: ") {
			t.Errorf("%q: got %v, want the name and %q", content, err, want)
		}
	}
	if _, err := Open(t.TempDir()); !strings.Contains(fmt.Sprint(err), "holds no") {
		t.Errorf("empty folder: got %v", err)
	}
}

func TestExpansionLimit(t *testing.T) {
	frame := zstded(little.record(1, 0, strings.Repeat("\x00", 1<<20)))
	if _, err := readFile(t, zstded(little.pcap(0xa1b2c3d4))+strings.Repeat(frame, 300)); !strings.Contains(fmt.Sprint(err), "expands past") {
		t.Errorf("got %v", err)
	}
}

func TestFolderIsMergedByTime(t *testing.T) {
	m, folder := little, t.TempDir()
	header := m.pcap(0xa1b2c3d4)
	save(t, folder, "a", gzipped(header+m.record(2, 0, "b")+m.record(3, 0, "d")+"cut"))
	save(t, folder, "b", header+m.record(1, 0, "a")+m.record(3, 0, "c")+m.record(4, 0, "e"))
	save(t, folder, "c", header+m.record(9, 0, "f"))
	save(t, folder, "notes", "not a capture")
	r, err := Open(folder)
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	const want = "a@1s/0/1 b@2s/8192/1 c@3s/0/1 d@3s/8192/1 e@4s/0/1 f@9s/16384/1"
	for range 2 {
		got, err := drain(r)
		if _, damaged := errors.AsType[*Damage](err); got != want || !damaged {
			t.Errorf("got %q, %v; want %q and the damage", got, err, want)
		}
		if done, total := r.Progress(); done != total || total == 0 {
			t.Errorf("progress is %d of %d at the end", done, total)
		}
		if !r.Rewind() {
			t.Fatal("files did not rewind")
		}
	}
}

func TestSilentStreamTicks(t *testing.T) {
	out, in := io.Pipe()
	defer in.Close()
	r := NewReader("pipe", out)
	defer r.Close()
	content := little.pcap(0xa1b2c3d4) + little.record(1, 0, "late")
	var f Frame
	// Silence falls inside the file's header, and then inside a record.
	for _, part := range []string{content[:10], content[10:30]} {
		written := make(chan struct{})
		go func() { _, _ = io.WriteString(in, part); close(written) }()
		if err := r.Next(t.Context(), &f); err != nil || !f.Idle {
			t.Fatalf("got %+v, %v; want a tick", f, err)
		}
		<-written
	}
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	if err := r.Next(cancelled, &f); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v after cancelling", err)
	}
	go func() { _, _ = io.WriteString(in, content[30:]); in.Close() }()
	if got, err := drain(r); got != "late@1s/0/1" || err != nil || r.Rewind() {
		t.Errorf("got %q, %v, or a stream rewound", got, err)
	}
}

func TestWriterRoundTrip(t *testing.T) {
	frames := []Frame{
		{Number: 1, Time: 1_700_000_000_123_456_789, Data: []byte("odd"), Length: 3, Link: LinkEthernet},
		{Number: 2, Time: 1_700_000_001_000_000_000, Data: []byte("snap"), Length: 1500, Link: LinkSLL2, Interface: 1},
	}
	var b bytes.Buffer
	w, err := NewWriter(&b, "test")
	if err = errors.Join(err, w.Write(&frames[0], "a comment", strings.Repeat("é", 40000)), w.Write(&frames[1])); err != nil {
		t.Fatal(err)
	}
	r, err := Open(save(t, t.TempDir(), "out", b.String()))
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	for _, want := range frames {
		var got Frame
		if err := r.Next(t.Context(), &got); err != nil || !cmp.Equal(want, got) {
			t.Errorf("got %+v, %v; want %+v", got, err, want)
		}
	}
}

func FuzzReader(f *testing.F) {
	for _, m := range []maker{little, big} {
		for _, content := range forms(m) {
			f.Add([]byte(content[:min(len(content), 400)]))
		}
	}
	f.Add([]byte(gzipped(little.pcap(0xa1b2c3d4) + little.record(1, 0, "packed"))))
	f.Add([]byte(zstded(little.pcap(0xa1b2c3d4) + little.record(1, 0, "packed"))))
	f.Fuzz(func(t *testing.T, b []byte) {
		r := NewReader("in", bytes.NewReader(b))
		defer r.Close()
		for frame := new(Frame); r.Next(t.Context(), frame) == nil; {
			if frame.Length < len(frame.Data) || frame.Time < 0 {
				t.Fatalf("impossible frame %+v", frame)
			}
		}
	})
}
