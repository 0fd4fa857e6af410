package main

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/scene"
)

const fieldsHead = "# Fields\n\nThese are the names for [filters and `-e`](decode.md). " +
	"`UPDATE=1 go test -run TestFieldsPage .` writes\nthis page from `willshark fields`.\n\n"

func TestFieldsPageIsCurrent(t *testing.T) {
	const path = "docs/fields.md"
	want := fieldsHead + strings.ReplaceAll(willshark(t, "fields", "--format", "markdown"), "### ", "## ")
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := os.ReadFile(path); err != nil || strings.ReplaceAll(string(got), "\r\n", "\n") != want {
		t.Errorf("%s is out of date (%v); run UPDATE=1 go test -run TestFieldsPage .", path, err)
	}
}

// agreeWithTshark compares every value of the fields, frame by frame, and returns the fields that occurred.
func agreeWithTshark(t *testing.T, path, filter string, names []string) map[string]bool {
	t.Helper()
	args := []string{"-Y", filter, "-e", "frame.number"}
	for _, name := range names {
		args = append(args, "-e", name)
	}
	out, err := exec.Command(brokertest.Need(t, "tshark"), append([]string{"-n", "-r", path, "-T", "json"}, args...)...).Output()
	var theirs []struct {
		Source struct{ Layers map[string][]string } `json:"_source"`
	}
	if err != nil || json.Unmarshal(out, &theirs) != nil || len(theirs) == 0 {
		t.Fatalf("tshark: %v\n%.200s", err, out)
	}
	ours := map[string]map[string][]string{}
	for line := range strings.Lines(willshark(t, append([]string{"decode", path, "--show-passwords"}, args...)...)) {
		cells := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if ours[cells[0]] == nil {
			ours[cells[0]] = map[string][]string{}
		}
		for i, name := range names {
			if row := ours[cells[0]]; cells[i+1] != "" && (row[name] == nil || strings.HasPrefix(name, "mqtt.")) {
				row[name] = append(row[name], cells[i+1])
			}
		}
	}
	if len(ours) != len(theirs) {
		t.Errorf("%d frames, tshark has %d", len(ours), len(theirs))
	}
	seen := map[string]bool{}
	for _, frame := range theirs {
		number := frame.Source.Layers["frame.number"][0]
		for _, name := range names {
			var values []string
			for _, v := range frame.Source.Layers[name] {
				values = append(values, asOurs(field.Find(name), v))
			}
			want := strings.Join(slices.DeleteFunc(values, func(v string) bool { return v == "" }), ",")
			if got := strings.Join(ours[number][name], ","); got != want {
				t.Errorf("frame %s: %s is %q, tshark has %q", number, name, got, want)
			}
			seen[name] = seen[name] || want != ""
		}
	}
	return seen
}

// asOurs respells a value of tshark's, whose notation varies by version.
func asOurs(f *field.Field, v string) string {
	var n int64
	switch _, err := fmt.Sscan(v, &n); {
	case f.Type == field.Number && err == nil:
		return fmt.Sprint(n)
	case f.Type == field.Label, f.Type == field.Flag && v == "True":
		return "1"
	case f.Type == field.Flag && v == "False":
		return "0"
	case f.Type == field.Bytes:
		return strings.NewReplacer(":", "", "<MISSING>", "").Replace(v)
	}
	return v
}

func TestLowerFieldsAgreeWithTshark(t *testing.T) {
	var names []string
	for _, f := range field.All() {
		if f.Type != field.Layer && slices.Contains([]string{"eth", "arp", "ip", "tcp"}, f.Protocol.Name) {
			names = append(names, f.Name)
		}
	}
	agreeWithTshark(t, "testdata/arbiter/f_clean_1.pcap.zst", "tcp or arp",
		append(names, "frame.len", "frame.time_epoch", "frame.time_relative", "frame.time_delta"))
}

func TestPasswordsShowOnlyWhenAskedFor(t *testing.T) {
	s := scene.New()
	s.Dial(scene.Options{}).Send(&mqtt.Packet{Type: mqtt.CONNECT, Version: mqtt.V311, Connect: &mqtt.Connect{Username: []byte("u"), Password: []byte("~~~~")}})
	path := save(t, "login.pcapng", s.Pcapng())
	shows := func(flags string) bool {
		out := willshark(t, append([]string{"decode", path}, strings.Fields(flags)...)...)
		return strings.Contains(out, "~~") || strings.Contains(out, "7e7e")
	}
	for _, flags := range []string{"-V", "-x", "--format jsonl", "-e mqtt.passwd", "-e tcp.payload --format csv"} {
		if shows(flags) || !shows(flags+" --show-passwords") {
			t.Errorf("%s does not follow --show-passwords", flags)
		}
	}
	others := "--all"
	for _, f := range field.All() {
		if !f.Secret {
			others += " -e " + f.Name
		}
	}
	if shows(others) || shows("--all") {
		t.Error("the line, or a field that is not marked secret, shows the password")
	}
}

// tap passes one client's connection on to a broker, and writes both ways into a scene.
type tap struct {
	sync.Mutex
	scene *scene.Scene
}

func (p *tap) relay(client, broker net.Conn) {
	p.Lock()
	c := p.scene.Dial(scene.Options{})
	p.Unlock()
	pass := func(to, from net.Conn, record func(uint8, []byte)) {
		defer func() { _ = to.(*net.TCPConn).CloseWrite() }()
		for b := make([]byte, 1400); ; {
			n, err := from.Read(b)
			if err != nil {
				return
			}
			p.Lock()
			record(scene.ACK, b[:n])
			p.Unlock()
			_, _ = to.Write(b[:n])
		}
	}
	go pass(broker, client, c.Up)
	go pass(client, broker, c.Down)
}

func TestMQTTFieldsAgreeWithTshark(t *testing.T) {
	broker := brokertest.Start(t)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	p := &tap{scene: scene.New()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			t.Cleanup(func() { client.Close() })
			if upstream, err := net.Dial("tcp", broker.Address.String()); err == nil {
				t.Cleanup(func() { upstream.Close() })
				p.relay(client, upstream)
			}
		}
	}()
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	run := func(program, args string) {
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		cmd := exec.CommandContext(ctx, brokertest.Need(t, program), strings.Fields("-h 127.0.0.1 -p "+port+" "+args)...)
		if cmd.Run() != nil {
			t.Fatalf("%s %s failed", program, args)
		}
	}
	for _, version := range []string{"31", "311", "5"} {
		common := "-V " + version + " -i c" + version + " -k 9 -u ann -P sesame --will-topic gone --will-payload bye --will-qos 1 --will-retain "
		publish, subscribe := "", ""
		if version == "5" {
			common += "-D connect session-expiry-interval 5 -D will will-delay-interval 1 -D will content-type text -D disconnect reason-string done "
			publish = " -D publish user-property k v -D publish topic-alias 2 -D publish response-topic r -D publish correlation-data id -D publish payload-format-indicator 1"
			subscribe = " -D subscribe subscription-identifier 300 --retain-as-published"
		}
		for qos := range 3 {
			run("mosquitto_pub", fmt.Sprintf("%s-r -q %d -t t/%s -m %s%s", common, qos, version, strings.Repeat("x", 1+1000*qos), publish))
		}
		run("mosquitto_sub", common+"-q 2 -C 1 -U old -t other -t t/"+version+subscribe)
	}
	p.Lock()
	path := filepath.Join(t.TempDir(), "clients.pcapng")
	err = os.WriteFile(path, p.scene.Pcapng(), 0o644)
	if p.Unlock(); err != nil {
		t.Fatal(err)
	}
	var names []string
	for _, f := range field.Find("mqtt").Protocol.Fields {
		if !strings.HasSuffix(f.Name, "_text") { // tshark has these only in place of the bytes
			names = append(names, f.Name)
		}
	}
	seen := agreeWithTshark(t, path, "mqtt", names)
	for _, name := range []string{"mqtt.passwd", "mqtt.willmsg", "mqtt.msg", "mqtt.suback.qos", "mqtt.prop_key", "mqtt.subscription_options_rap", "mqtt.disconnect.reason_code"} {
		if !seen[name] {
			t.Errorf("the traffic has no %s", name)
		}
	}
}
