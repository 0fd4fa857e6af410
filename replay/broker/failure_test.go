package broker_test

import (
	"context"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/replay/broker"
)

// hour is a recording that only a failure ends in time.
func hour() *scene.Scene {
	s, a, b := pair(mqtt.V311)
	a.Publish("news", "early")
	s.Wait(time.Hour)
	a.Leave()
	b.Leave()
	return s
}

func fails(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("error %v, want one that says %q", err, part)
	}
}

// mock answers each connection with fixed bytes, and hands over all that it was sent.
func mock(t *testing.T, answer string) (address string, sent chan string) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = l.Close() })
	sent = make(chan string, 8)
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go func() {
				defer conn.Close()
				_, _ = io.WriteString(conn, answer)
				b, _ := io.ReadAll(conn)
				sent <- string(b)
			}()
		}
	}()
	return l.Addr().String(), sent
}

func TestBrokersThatFail(t *testing.T) {
	t.Parallel()
	with := func(answer, want string) func(*testing.T) {
		return func(t *testing.T) {
			address, _ := mock(t, answer)
			_, err := play(t.Context(), t, hour().Source(), broker.Config{URL: address, Timeout: 2 * time.Second})
			fails(t, err, want)
		}
	}
	together(t, map[string]func(*testing.T){
		"mute":          with("", "has not answered a for 2s"),
		"only CONNACK":  with("\x20\x02\x00\x00", "has not answered b for 2s"),
		"a web server":  with("HTTP/1.1 400 Bad Request\r\n\r\n", "not MQTT"),
		"a huge packet": with("\x30\xff\xff\xff\x7f", "limit of 32 MiB"),
		"refuses": func(t *testing.T) {
			b := brokertest.Start(t, "allow_anonymous false")
			_, err := play(t.Context(), t, hour().Source(), broker.Config{URL: b.Address.String()})
			if fails(t, err, "refused a: login failed (not authorized)"); !errors.Is(err, broker.ErrLogin) {
				t.Error("the error is not ErrLogin")
			}
		},
		"vanishes": func(t *testing.T) {
			b := brokertest.Start(t)
			config := broker.Config{URL: b.Address.String(), Starting: func(int, time.Duration) { time.AfterFunc(2*time.Second, b.Kill) }}
			r, err := play(t.Context(), t, hour().Source(), config)
			if fails(t, err, "dropped"); r.Delivered != 1 || r.Missing != 0 {
				t.Errorf("result %+v", r)
			}
		},
	})
}

func TestAWillThatNeverComes(t *testing.T) {
	t.Parallel()
	acl := filepath.Join(t.TempDir(), "acl")
	if err := os.WriteFile(acl, []byte("topic read #\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	s, a, _ := pair(mqtt.V311)
	a.Up(scene.RST, nil)
	a.Expire()
	r, err := play(t.Context(), t, s.Source(), broker.Config{URL: brokertest.Start(t, "acl_file "+acl).Address.String(), Timeout: 2 * time.Second})
	if err != nil || r.Missing != 1 || len(r.Wills) != 1 || r.Wills[0].Came {
		t.Errorf("error %v, result %+v", err, r)
	}
}

func TestRecordedPasswordsStayHomeAndCancellingLeaves(t *testing.T) {
	t.Parallel()
	s := scene.New()
	c := s.Dial(scene.Options{})
	c.Send(&mqtt.Packet{Type: mqtt.CONNECT, Connect: &mqtt.Connect{ClientID: []byte("a"), Username: []byte("board"), Password: []byte("hunter2")}})
	s.Wait(time.Hour)
	c.Leave()
	for _, asked := range []bool{false, true} {
		address, sent := mock(t, "\x20\x02\x00\x00")
		ctx, cancel := context.WithCancel(t.Context())
		_, err := play(ctx, t, s.Source(), broker.Config{URL: address, RecordedPasswords: asked, Starting: func(int, time.Duration) { time.AfterFunc(time.Second, cancel) }})
		if got := <-sent; !errors.Is(err, context.Canceled) || strings.Contains(got, "hunter2") != asked || !strings.HasSuffix(got, "\xe0\x00") {
			t.Errorf("asked %v: error %v, sent %q", asked, err, got)
		}
		cancel()
	}
}

func TestBadURLsAreNotQuoted(t *testing.T) {
	for _, url := range []string{"", "ws://127.0.0.1", "mqtt://me:hunter2%@127.0.0.1", "mqtt://me:hunter2/x@127.0.0.1", "mqtt://me:hunter2", "mqtt://127.0.0.1/topic"} {
		_, err := broker.NewRecording(broker.Config{URL: url})
		fails(t, err, "mqtt://HOST")
	}
}

func TestTooManyClients(t *testing.T) {
	t.Parallel()
	s := scene.New()
	for range 4097 {
		s.Dial(scene.Options{Host: 11, RTT: time.Microsecond}).Connect()
	}
	address, _ := mock(t, "")
	_, err := play(t.Context(), t, s.Source(), broker.Config{URL: address})
	fails(t, err, "more than 4096 clients")
}
