package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestBrowseAnInterface(t *testing.T) {
	needRoot(t)
	t.Parallel()
	socket, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	port, file := fmt.Sprint(socket.LocalAddr().(*net.UDPAddr).Port), filepath.Join(t.TempDir(), "live.pcapng")
	x := browse(t, "-i", "lo", "--port", port, "-w", file, "-Y", "udp")
	x.press("", `Filter: udp +live`)
	for _, payload := range []string{"one", "three"} {
		if _, err := socket.WriteTo([]byte(payload), socket.LocalAddr()); err != nil {
			t.Fatal(err)
		}
		x.press("", fmt.Sprintf(`^>.*UDP %s > %[1]s len=%d`, port, len(payload)))
	}
	x.press("q", `^captured: `)
	if x.ends(0); decoded(t, file, "-Y", "udp") != "2" {
		t.Error("the saved capture lacks the two datagrams")
	}
}

// BenchmarkBrowse gives the figures of docs/browse.md.
func BenchmarkBrowse(b *testing.B) {
	for _, run := range []struct{ name, sim, filter string }{
		{"mqtt", "arbiter --nodes 20 --trials 10 --duration 19m", `mqtt.topic contains "will"`},
		{"token", "token --nodes 30 --rounds 330000 --speed 0.01 --departures 0", "token.ring == 7"},
	} {
		file := filepath.Join(b.TempDir(), "run.pcapng")
		if out, err := exec.Command("willshark", strings.Fields("sim "+run.sim+" -o "+file)...).CombinedOutput(); err != nil {
			b.Fatalf("%v: %s", err, out)
		}
		b.Run(run.name+"/file", func(b *testing.B) { timeBrowsing(b, file, false, run.filter) })
		b.Run(run.name+"/stdin", func(b *testing.B) { timeBrowsing(b, file, true, run.filter) })
	}
}

func timeBrowsing(b *testing.B, file string, piped bool, filter string) {
	for b.Loop() {
		stdin, err := os.Open(file)
		if err != nil {
			b.Fatal(err)
		}
		defer stdin.Close()
		name := file
		if piped {
			name = "-" // read as a stream, whatever is behind it
		}
		began := time.Now()
		x := startTerminal(b, stdin, nil, "browse", name)
		x.press("", `^> `)
		b.ReportMetric(float64(time.Since(began).Milliseconds()), "first-screen-ms")
		x.press("", `\A\S+( input)? +(ended · )?[\d,]+ of [\d,]+ messages`)
		x.press("/"+filter+"\r", `\AFilter: [^·]+(ended · )?[\d,]+ of [\d,]+ matches`, `not filtering`)
		x.press("q")
		x.ends(0)
		state := x.cmd.ProcessState
		b.ReportMetric((state.UserTime() + state.SystemTime()).Seconds(), "cpu-s")
		b.ReportMetric(float64(state.SysUsage().(*syscall.Rusage).Maxrss)/1024, "peak-MiB")
	}
}
