package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/craft"
)

// wire is a namespace with a silent cable from interface a to b.
type wire struct {
	*testing.T
	name    string
	fd      int
	indexes map[string]int
}

var wires atomic.Int32

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func newWire(t *testing.T) *wire {
	ip := brokertest.Need(t, "ip")
	w := &wire{T: t, name: fmt.Sprintf("willshark-test-%d-%d", os.Getpid(), wires.Add(1)), indexes: map[string]int{}}
	if out, err := exec.Command(ip, "netns", "add", w.name).CombinedOutput(); err != nil {
		t.Skipf("a network namespace needs root: %s", out)
	}
	t.Cleanup(func() { _ = exec.Command(ip, "netns", "delete", w.name).Run() })
	w.ip("link add name a type veth peer name b")
	for _, device := range []string{"a", "b", "lo"} {
		w.ip("link set dev " + device + " addrgenmode none")
		w.ip("link set dev " + device + " up")
	}
	done := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := enter("/run/netns/" + w.name)
		if err == nil {
			for _, device := range must(net.Interfaces()) {
				w.indexes[device.Name] = device.Index
			}
			w.fd, err = unix.Socket(unix.AF_PACKET, unix.SOCK_RAW|unix.SOCK_CLOEXEC, 0)
		}
		done <- err
	}()
	if err := <-done; err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { unix.Close(w.fd) })
	return w
}

func (w *wire) ip(command string) {
	if out, err := exec.Command(brokertest.Need(w, "ip"), strings.Fields("-n "+w.name+" "+command)...).CombinedOutput(); err != nil {
		w.Fatalf("ip %s: %s", command, out)
	}
}

func (w *wire) send(device string, frame []byte, times int) {
	for range times {
		if err := unix.Sendto(w.fd, frame, 0, &unix.SockaddrLinklayer{Ifindex: w.indexes[device]}); err != nil {
			w.Fatal(err)
		}
	}
}

// capture reads nothing until traffic has returned, so the kernel's buffer must hold it all.
func (w *wire) capture(c LiveConfig, traffic func()) (frames []Frame, l *Live) {
	ctx, stop := context.WithCancel(w.Context())
	defer stop()
	c.Namespace = "/run/netns/" + w.name
	l, err := Listen(ctx, c)
	if err != nil {
		w.Fatal(err)
	}
	traffic()
	stop()
	frames = collect(w.T, l)
	if err := l.Close(); err != nil {
		w.Fatal(err)
	}
	return frames, l
}

func collect(t *testing.T, src Source) (frames []Frame) {
	for {
		var f Frame
		if err := src.Next(t.Context(), &f); errors.Is(err, io.EOF) {
			return frames
		} else if err != nil {
			t.Fatal(err)
		}
		if f.Data = bytes.Clone(f.Data); !f.Idle {
			frames = append(frames, f)
		}
	}
}

func udp(src, dst, payload string) []byte {
	return craft.Datagram(netip.MustParseAddrPort(src), netip.MustParseAddrPort(dst), 1, []byte(payload))
}

func patched(frame []byte, at int, with ...byte) []byte {
	copy(frame[at:], with)
	return frame
}

func tagged(frame []byte, tag string) []byte { return slices.Insert(frame, macsSize, []byte(tag)...) }

func v6(src string, next byte, port uint16, payload string) []byte {
	b := append(udp("192.0.2.1:1", "192.0.2.2:1", "")[:macsSize], 0x86, 0xdd, 0x60, 0, 0, 0, 0, byte(8+len(payload)), next, 64)
	b = append(append(b, net.ParseIP(src)...), net.ParseIP("2001:db8:f::1")...)
	return append(append(be.AppendUint16(append(b, 0, 9), port), 0, 0, 0, 0), payload...)
}

func TestFilter(t *testing.T) {
	const node, broker, stranger, web = "192.0.2.11:5000", "198.51.100.1:1883", "203.0.113.9:5000", "198.51.100.1:80"
	const tag, outer = "\x81\x00\x20\x07", "\x88\xa8\x00\x09"
	// A frame's name says which filters keep it: p for the port, h for the hosts, b for both.
	frames := [][]byte{
		udp(node, broker, "<phb up>"), udp(broker, node, "<phb down>"), udp(stranger, broker, "<p stranger>"),
		udp(node, web, "<h web>"), udp(stranger, web, "< neither>"),
		patched(udp(stranger, web, "<phb arp>"), 12, 0x08, 0x06),
		patched(udp(stranger, web, "< lldp>"), 12, 0x88, 0xcc),
		patched(udp(stranger, web, "<phb icmp>"), 23, 1),
		patched(udp(node, broker, "<h gre>"), 23, 47),
		patched(udp(node, web, "<phb fragment>"), 20, 0, 10),
		patched(slices.Insert(udp(node, broker, "<phb options>"), 34, 1, 1, 1, 1), 14, 0x46, 0, 0, 45),
		tagged(udp(node, broker, "<phb vlan>"), tag), tagged(udp(stranger, web, "< vlan>"), tag),
		v6("2001:db8::b", 17, 1883, "<phb six>"), v6("2001:db8::c", 17, 1883, "<p six>"), v6("2001:db8::b", 17, 80, "<h six>"),
		v6("2001:db8::c", 58, 80, "<phb icmp6>"), v6("2001:db8::b", 44, 80, "<phb fragment6>"),
	}
	ports, hosts := []uint16{8883, 1883}, []netip.Prefix{netip.MustParsePrefix("192.0.2.9/29"), netip.MustParsePrefix("2001:db8::b/128")}
	for _, c := range []struct{ letter, device, program string }{
		{"p", "b", ""}, {"h", "b", ""}, {"b", "b", ""}, {"b", "a", ""}, {"b", "lo", ""}, {"b", "any", ""},
		{"b", "b", "tcpdump"}, {"b", "b", "dumpcap"},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			t.Parallel()
			config, from, sent := LiveConfig{Interface: c.device, Program: c.program, Buffer: 4 << 20}, "a", frames
			if c.program != "" {
				brokertest.Need(t, c.program)
			} else if c.device != "any" {
				sent = append(slices.Clip(sent), tagged(udp(node, broker, "<phb two>"), outer+tag), tagged(udp(stranger, web, "< two>"), outer+tag))
			}
			if c.letter != "h" {
				config.Ports = ports
			}
			if c.letter != "p" {
				config.Hosts = hosts
			}
			if c.device == "lo" || c.device == "any" {
				from = "lo"
			}
			w, began := newWire(t), time.Duration(time.Now().UnixNano())
			got, live := w.capture(config, func() {
				for _, frame := range sent {
					w.send(from, frame, 1)
				}
			})
			var want, have []string
			for _, frame := range sent {
				if letters, _, _ := bytes.Cut(frame[bytes.LastIndexByte(frame, '<'):], []byte(" ")); bytes.Contains(letters, []byte(c.letter)) {
					want = append(want, string(frame[macsSize:]))
				}
			}
			for _, f := range got {
				if f.Time < began || f.Time > time.Duration(time.Now().UnixNano()) || f.Length != len(f.Data) || (f.Link == LinkSLL2) != (c.device == "any") {
					t.Errorf("frame %+v", f)
				}
				if f.Link == LinkSLL2 {
					have = append(have, string(f.Data[:2])+string(f.Data[20:]))
				} else {
					have = append(have, string(f.Data[macsSize:]))
				}
			}
			slices.Sort(have)
			if slices.Sort(want); !slices.Equal(have, want) {
				t.Errorf("kept\n%q, want\n%q", have, want)
			}
			if n, known := live.Dropped(); n != 0 || !known {
				t.Errorf("dropped %d, known %v", n, known)
			}
		})
	}
}

func TestBurst(t *testing.T) {
	const burst = 50_000
	for _, buffer := range []int{0, minBuffer} {
		w, path := newWire(t), filepath.Join(t.TempDir(), "run.pcapng")
		got, live := w.capture(LiveConfig{Interface: "lo", Buffer: buffer, Save: Recording{Path: path}}, func() {
			w.send("lo", udp("192.0.2.1:1", "192.0.2.2:2", "x"), burst)
		})
		dropped, _ := live.Dropped()
		if len(got)+dropped != burst || (dropped > 0) != (buffer == minBuffer) {
			t.Errorf("buffer %d: %d frames, %d dropped", buffer, len(got), dropped)
		}
		saved := must(Open(path))
		if n := len(collect(t, saved)); n != len(got) || saved.Dropped() != dropped {
			t.Errorf("the file has %d frames and %d drops, want %d and %d", n, saved.Dropped(), len(got), dropped)
		}
	}
}

func TestRingFiles(t *testing.T) {
	w, folder := newWire(t), t.TempDir()
	config := LiveConfig{Interface: "b", Count: 45, Save: Recording{Path: filepath.Join(folder, "run.pcapng"), FileSize: 10_000, Files: 2}}
	traffic := func() { w.send("a", udp("192.0.2.1:1", "192.0.2.2:2", strings.Repeat("x", 950)), 50) }
	got, live := w.capture(config, traffic)
	saved := must(Open(folder))
	if kept := collect(t, saved); len(kept) != 15 || kept[0].Time != got[30].Time || !slices.Equal(saved.Files(), live.Files()) {
		t.Errorf("%d frames in %v", len(kept), saved.Files())
	}
	if _, err := Listen(t.Context(), LiveConfig{Interface: "lo", Namespace: "/run/netns/" + w.name, Save: config.Save}); !errors.Is(err, fs.ErrExist) {
		t.Errorf("a second ring of that name: %v", err)
	}
	config.Count, config.Save.Overwrite = 1, true
	w.capture(config, traffic)
	if files := must(Open(folder)).Files(); len(files) != 1 {
		t.Errorf("the old ring is mixed with the new: %v", files)
	}
}

func TestFullDiskLeavesWholeFrames(t *testing.T) {
	w, folder := newWire(t), t.TempDir()
	if err := unix.Mount("tmpfs", folder, "tmpfs", 0, "size=16k"); err != nil {
		t.Skip("a small disk needs root:", err)
	}
	t.Cleanup(func() { _ = unix.Unmount(folder, unix.MNT_DETACH) })
	live := must(Listen(t.Context(), LiveConfig{Interface: "b", Namespace: "/run/netns/" + w.name, Count: 50, Save: Recording{Path: folder + "/run.pcapng"}}))
	w.send("a", udp("192.0.2.1:1", "192.0.2.2:2", strings.Repeat("x", 1000)), 50)
	if err := live.Wait(); !errors.Is(err, unix.ENOSPC) {
		t.Errorf("got %v", err)
	}
	live.Close()
	if n := len(collect(t, must(Open(folder)))); n == 0 || n != live.Frames() {
		t.Errorf("the file has %d of %d frames", n, live.Frames())
	}
}

func TestInterfaceGoesAway(t *testing.T) {
	w := newWire(t)
	live := must(Listen(t.Context(), LiveConfig{Interface: "b", Namespace: "/run/netns/" + w.name, Duration: time.Minute}))
	defer live.Close()
	w.send("a", udp("192.0.2.1:1", "192.0.2.2:2", "x"), 1)
	w.ip("link delete dev b")
	if err := live.Wait(); err == nil || !strings.Contains(err.Error(), "b is gone") || live.Frames() != 1 {
		t.Errorf("%d frames, %v", live.Frames(), err)
	}
}
