package main

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/scene"
)

// madeUpRun writes a lab folder in which n1's power is cut, n2 crashes and n3 hangs. Nothing in it is from a board.
func madeUpRun(t *testing.T) string {
	path := filepath.Join(t.TempDir(), "run")
	w, err := labdir.Create(path, labdir.Settings{Nodes: []labdir.Node{{Name: "n1"}, {Name: "n2"}, {Name: "n3"}}})
	if err != nil {
		t.Fatal(err)
	}
	s, nodes := scene.Fleet(5)
	note := func(e labdir.Event) { e.Time = s.Now; err = errors.Join(err, w.Event(e)) }
	log := func(node string, lines ...string) {
		for _, text := range lines {
			s.Wait(time.Millisecond)
			err = errors.Join(err, w.Serial(node, labdir.Line{Time: s.Now, Text: text}))
		}
	}
	for i, name := range []string{"n1", "n2", "n3"} {
		note(labdir.Event{Kind: labdir.Identified, Node: name, Detail: nodes[i].Name()})
	}
	note(labdir.Event{Kind: labdir.PowerOff, Node: "n1", Switch: "uhubctl"})
	s.PowerCut(nodes[0])
	nodes[1].Announce()
	s.Run(2)
	log("n2", "\x1b[2J\xff", "Exception (28):", "epc1=0x40201111 epc2=0x00000000", "<<<stack<<<", " ets Jan  8 2013,rst cause:2, boot mode:(3,6)")
	s.PowerCut(nodes[1])
	nodes[2].Announce()
	s.Run(2)
	s.PowerCut(nodes[2])
	nodes[3].Announce()
	s.Run(5)
	log("n3", " ets Jan  8 2013,rst cause:4, boot mode:(3,6)", "wdt reset", "Reset reason: Hardware Watchdog")
	if err = errors.Join(err, w.Close(), os.WriteFile(filepath.Join(path, labdir.CaptureFile), s.Pcapng(), 0o666)); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestTimelineMergesPowerLogsAndPackets(t *testing.T) {
	run := madeUpRun(t)
	var got struct{ Timeline []struct{ Kind, Node string } }
	if err := json.Unmarshal([]byte(willshark(t, "lab", "timeline", run, "--format", "json")), &got); err != nil {
		t.Fatal(err)
	}
	var story []string
	for _, e := range got.Timeline {
		if e.Kind != "connect" {
			story = append(story, e.Node+" "+e.Kind)
		}
	}
	want := "n1 announce, n1 power-off, n1 will, n2 announce, n2 crash, n2 will, n3 announce, n3 will, 192.0.2.14 announce, n3 crash"
	if got := strings.Join(story, ", "); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	all := willshark(t, "lab", "timeline", run, "--serial", "--packets")
	if strings.Contains(all, "\x1b") || !strings.Contains(all, "[2J") || !strings.Contains(all, "is sent PUBLISH arbitration/register") {
		t.Errorf("with every line and packet:\n%q", all)
	}
}

func TestDiagnoseTracesWillsInALabFolder(t *testing.T) {
	run := madeUpRun(t)
	for _, args := range [][]string{{"diagnose", run}, {"diagnose", "--each", run}, {"diagnose", "--each", run, madeUpRun(t)}} {
		out := strings.Join(strings.Fields(willshark(t, args...)), " ")
		for _, want := range []string{
			"The will of 192.0.2.11 came from the run's own power cut", "power-off of n1 by the uhubctl switch",
			"The will of 192.0.2.12 came from an exception (28, load from a forbidden address, at 0x40201111)", "s: Exception (28):",
			"The will of 192.0.2.13 probably came from a hardware watchdog reset", "s: Reset reason: Hardware Watchdog",
		} {
			if !strings.Contains(out, want) || strings.Contains(out, "node-lost") {
				t.Errorf("%v does not say %q:\n%s", args, want, out)
			}
		}
	}
	if out := willshark(t, "diagnose", filepath.Join(run, labdir.CaptureFile)); strings.Contains(out, "will-from") {
		t.Errorf("the capture alone cannot show this:\n%s", out)
	}
}
