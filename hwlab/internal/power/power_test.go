package power

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	paho "github.com/eclipse/paho.mqtt.golang"

	"github.com/willshark/willshark/internal/brokertest"
)

func cycle(t *testing.T, s *Switch) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	if err := errors.Join(s.On(ctx), s.Off(ctx), s.On(ctx)); err != nil {
		t.Fatal(err)
	}
}

func briefly(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func TestPlugIsConfirmedOnlyByAFreshReply(t *testing.T) {
	address := brokertest.Start(t).Address.String()
	dial := func() *Broker {
		b, err := Dial(t.Context(), address, "", "")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(b.Close)
		return b
	}
	plug, ours := dial().client, dial()
	commands := make(chan string, 100)
	plug.Subscribe("cmnd/desk/+", 0, func(c paho.Client, m paho.Message) {
		commands <- m.Topic() + " " + string(m.Payload())
		c.Publish(strings.Replace(m.Topic(), "cmnd", "stat", 1), 0, false, m.Payload())
	}).Wait()
	for relay, want := range map[int]string{0: "cmnd/desk/POWER OFF", 2: "cmnd/desk/POWER2 OFF"} {
		cycle(t, ours.Plug("desk", relay))
		var got []string
		for len(commands) > 0 {
			got = append(got, <-commands)
		}
		if !strings.Contains(strings.Join(got, ","), want) {
			t.Errorf("no %s in %q", want, got)
		}
	}
	plug.Publish("stat/dead/POWER", 1, true, "OFF").Wait()
	if err := ours.Plug("dead", 0).Off(briefly(t)); err == nil || !strings.Contains(err.Error(), "no OFF came on stat/dead/POWER") {
		t.Error(err)
	}
}

func TestHub(t *testing.T) {
	brokertest.Need(t, "sh")
	dir := t.TempDir()
	script := "#!/bin/sh\n[ $2 = 9 ] && echo No compatible devices >&2 && exit 1\necho \"$@\" >>\"$0.log\"\n"
	if err := os.WriteFile(filepath.Join(dir, "uhubctl"), []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", dir)
	cycle(t, Hub("1-1", 2))
	if log, _ := os.ReadFile(filepath.Join(dir, "uhubctl.log")); string(log) != "-l 1-1 -p 2 -a on\n-l 1-1 -p 2 -a off\n-l 1-1 -p 2 -a on\n" {
		t.Errorf("%q", log)
	}
	if err := Hub("9", 1).Off(t.Context()); err == nil || !strings.Contains(err.Error(), "No compatible devices") {
		t.Error(err)
	}
}

func TestCommandHasNoShellAndALimit(t *testing.T) {
	dir := t.TempDir()
	s := Command(dir, []string{brokertest.Need(t, "touch"), "a; $b *"}, []string{brokertest.Need(t, "sleep"), "600"})
	if err := s.Off(t.Context()); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(filepath.Join(dir, "a; $b *")); err != nil {
		t.Error(err)
	}
	if err := s.On(briefly(t)); err == nil || strings.Contains(err.Error(), "600") {
		t.Error(err)
	}
}

func TestResetAndManual(t *testing.T) {
	var got []string
	cycle(t, Reset(func(rts, dtr bool) error { got = append(got, fmt.Sprint(rts, dtr)); return nil }))
	cycle(t, Manual("n1", func(_ context.Context, request string) error { got = append(got, request); return nil }))
	if strings.Join(got, ",") != "false false,true false,false false,pull the plug of n1,plug n1 back in" {
		t.Errorf("%q", got)
	}
}
