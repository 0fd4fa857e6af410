package main

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/scene"
)

func needRoot(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("capturing needs root")
	}
}

// process is a willshark that is still running.
type process struct {
	*exec.Cmd
	out, err *bufio.Reader
}

func launch(t *testing.T, stdin io.Reader, args ...string) *process {
	cmd := exec.Command("willshark", args...)
	cmd.Stdin = stdin
	out, _ := cmd.StdoutPipe()
	errs, _ := cmd.StderrPipe()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	limit := time.AfterFunc(time.Minute, func() { _ = cmd.Process.Kill() })
	t.Cleanup(func() { limit.Stop(); _ = cmd.Process.Kill(); _ = cmd.Wait() })
	return &process{cmd, bufio.NewReader(out), bufio.NewReader(errs)}
}

// await returns the lines up to the first that holds text.
func await(t *testing.T, r *bufio.Reader, text string) (lines string) {
	t.Helper()
	for !strings.Contains(lines, text) {
		line, err := r.ReadString('\n')
		if lines += line; err != nil {
			t.Fatalf("no %q in:\n%s", text, lines)
		}
	}
	return lines
}

// finish returns the rest of the output of a process that must succeed.
func (p *process) finish(t *testing.T) string {
	out, _ := io.ReadAll(p.out)
	errs, _ := io.ReadAll(p.err)
	if err := p.Wait(); err != nil {
		t.Fatalf("%v: %v\n%s", p.Args, err, errs)
	}
	return string(out)
}

func prefixed(s string) string { return string([]byte{0, byte(len(s))}) + s }

// node is just enough of a client for an election at a real broker.
type node struct {
	net.Conn
	name string
}

func (n node) send(kind byte, body string) {
	_, _ = n.Write(append([]byte{kind, byte(len(body))}, body...))
}

func (n node) publish(topic, payload string) { n.send(0x30, prefixed(topic)+payload) }

func (n node) expect(t *testing.T, text string) {
	for got, b := "", make([]byte, 1); !strings.HasSuffix(got, text); got += string(b) {
		if _, err := n.Read(b); err != nil {
			t.Fatalf("%s waits for %q: %v", n.name, text, err)
		}
	}
}

// failOver elects the first of three nodes, hangs it up, and elects the second.
func failOver(t *testing.T, broker string) {
	var nodes []node
	for i := range 3 {
		c, err := net.Dial("tcp", broker)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { c.Close() })
		_ = c.SetDeadline(time.Now().Add(time.Minute))
		n := node{c, fmt.Sprint("192.0.2.1", i)}
		n.send(0x10, prefixed("MQTT")+"\x04\x06\x00\x3c"+prefixed(fmt.Sprint("board-", i))+prefixed(scene.WillTopic)+prefixed(n.name))
		n.send(0x82, "\x00\x01"+prefixed(scene.WillTopic)+"\x00"+prefixed(scene.RegisterTopic)+"\x00"+prefixed(scene.AnnounceTopic)+"\x00")
		n.expect(t, "\x90\x05\x00\x01")
		nodes = append(nodes, n)
	}
	for round := range 4 {
		for i, n := range nodes {
			n.publish(scene.RegisterTopic, fmt.Sprintf("%s,%d.%d0", n.name, i+1, round))
		}
	}
	announce := func(nodes []node) {
		nodes[0].publish(scene.AnnounceTopic, nodes[0].name)
		for _, n := range nodes {
			n.expect(t, scene.AnnounceTopic+nodes[0].name)
		}
	}
	announce(nodes)
	nodes[0].Close()
	nodes[1].expect(t, scene.WillTopic+nodes[0].name)
	announce(nodes[1:])
}

func TestLiveEqualsSaved(t *testing.T) {
	needRoot(t)
	for _, way := range []string{"socket", "pipe", "tcpdump", "dumpcap"} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			broker, file := brokertest.Start(t).Address, filepath.Join(t.TempDir(), "run.pcapng")
			port := fmt.Sprint(broker.Port())
			args := []string{"failover", "--format", "json", "-i", "lo", "--port", port, "-w", file}
			var recorder, analyser *process
			switch way {
			case "pipe":
				recorder = launch(t, nil, "capture", "-i", "lo", "--port", port, "-w", "-")
				saved, err := os.Create(file)
				if err != nil {
					t.Fatal(err)
				}
				defer saved.Close()
				analyser = launch(t, io.TeeReader(recorder.out, saved), "failover", "--format", "json", "-")
			case "tcpdump", "dumpcap":
				brokertest.Need(t, way)
				args = append(args, "--via", way)
			}
			if recorder == nil {
				recorder = launch(t, nil, args...)
				analyser = recorder
			}
			await(t, recorder.err, "capturing")
			failOver(t, broker.String())
			live := await(t, analyser.out, `"outcome": "resolved"`) // while the capture still runs
			_ = recorder.Process.Signal(os.Interrupt)
			live += analyser.finish(t)
			if saved := willshark(t, "failover", "--format", "json", file); live != saved || !strings.Contains(live, `"elected": "192.0.2.11"`) {
				t.Errorf("live:\n%s\nsaved:\n%s", live, saved)
			}
		})
	}
}

func TestKilledCaptureIsValid(t *testing.T) {
	needRoot(t)
	t.Parallel()
	tshark, broker, file := brokertest.Need(t, "tshark"), brokertest.Start(t).Address, filepath.Join(t.TempDir(), "run.pcapng")
	port := fmt.Sprint(broker.Port())
	p := launch(t, nil, "failover", "-i", "lo", "--port", port, "-w", file)
	await(t, p.err, "capturing")
	failOver(t, broker.String())
	await(t, p.out, "192.0.2.11")
	_ = p.Process.Kill()
	_ = p.Wait()
	out, err := exec.Command(tshark, "-r", file, "-d", "tcp.port=="+port+",mqtt", "-Y", "mqtt.msgtype==1", "-Tfields", "-e", "frame.interface_name").Output()
	if err != nil || string(out) != "lo\nlo\nlo\n" {
		t.Errorf("tshark: %v\n%s", err, out)
	}
	before, _ := os.ReadFile(file)
	out, _ = exec.Command("willshark", "capture", "-i", "lo", "--port", port, "--duration", "1ms", "-w", file).CombinedOutput()
	if after, _ := os.ReadFile(file); string(after) != string(before) || !strings.Contains(string(out), "add --overwrite") {
		t.Errorf("recording over it: %s", out)
	}
	willshark(t, "capture", "-i", "lo", "--port", port, "--duration", "1ms", "-w", file, "--overwrite")
	if out := willshark(t, "failover", file); !strings.Contains(out, "No failover found") {
		t.Errorf("after --overwrite:\n%s", out)
	}
}

func TestWithoutRights(t *testing.T) {
	needRoot(t)
	for via, grant := range map[string]string{"": `cap_net_raw+ep '/`, "tcpdump": "+ep '/usr/", "dumpcap": "+ep '/usr/"} {
		if via != "" {
			brokertest.Need(t, via)
		}
		file := filepath.Join(t.TempDir(), "run.pcapng")
		cmd := exec.Command(brokertest.Need(t, "setpriv"), "--bounding-set=-net_raw", "willshark", "capture", "-i", "lo", "--duration", "1ms", "-w", file, "--via", via)
		out, _ := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != 2 || !strings.Contains(string(out), "sudo setcap") || !strings.Contains(string(out), grant) {
			t.Errorf("via %q: %s", via, out)
		}
		if _, err := os.Stat(file); err == nil {
			t.Errorf("via %q: a file is left", via)
		}
	}
}

func TestLiveDecodeEqualsSaved(t *testing.T) {
	needRoot(t)
	t.Parallel()
	broker, file := brokertest.Start(t).Address, filepath.Join(t.TempDir(), "run.pcapng")
	decode := []string{"decode", "--profile", "default", "--format", "jsonl"}
	p := launch(t, nil, append(decode, "-i", "lo", "--port", fmt.Sprint(broker.Port()), "-w", file)...)
	await(t, p.err, "capturing")
	failOver(t, broker.String())
	live := await(t, p.out, scene.AnnounceTopic)
	_ = p.Process.Signal(os.Interrupt)
	if live += p.finish(t); live != willshark(t, append(decode, file)...) {
		t.Errorf("the saved file differs from:\n%s", live)
	}
}

func TestLiveReportsEqualSaved(t *testing.T) {
	needRoot(t)
	for command, proof := range map[string]string{"stats": scene.AnnounceTopic, "diagnose": `"findings"`, "replay": `"verdict"`, "tokens": `"phase": 3`} {
		t.Run(command, func(t *testing.T) {
			t.Parallel()
			broker, file := brokertest.Start(t).Address, filepath.Join(t.TempDir(), "run.pcapng")
			p := launch(t, nil, command, "--format", "json", "-i", "lo", "--port", fmt.Sprint(broker.Port()), "-w", file, "--duration", "5s")
			await(t, p.err, "capturing")
			if command == "tokens" {
				sendRing(t, broker.String())
			} else {
				failOver(t, broker.String())
			}
			live, _ := io.ReadAll(p.out)
			if saved := willshark(t, command, "--format", "json", file); string(live) != saved || !strings.Contains(saved, proof) {
				t.Errorf("live:\n%s\nsaved:\n%s", live, saved)
			}
		})
	}
}

// sendRing sends the datagrams of three phases to one address.
func sendRing(t *testing.T, address string) {
	c, err := net.ListenPacket("udp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	ring := scene.NewRing()
	for range 3 {
		ring.Phase(0, 1, 2)
	}
	const headers = 14 + 20 + 8
	for _, f := range ring.Frames {
		if _, err := c.WriteTo(f.Data[headers:], c.LocalAddr()); err != nil {
			t.Fatal(err)
		}
	}
}
