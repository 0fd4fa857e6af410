package labdir

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"reflect"
	"testing"
)

func TestAKilledRunIsReadBackThroughCRLF(t *testing.T) {
	dir := t.TempDir()
	w, err := Create(dir, Settings{Started: 10})
	if err != nil {
		t.Fatal(err)
	}
	events := []Event{{Time: 20, Kind: Identified, Node: "../a", Detail: "esp"}, {Time: 1798232400123456789, Kind: TrialBegan, Trial: 1}}
	line, trial := Line{1798232400000000007, " \"boot\"\xff\r\n\\"}, Trial{Number: 1, Cut: []string{"../a"}}
	if err := errors.Join(w.Event(events[0]), w.Event(events[1]), w.Serial("../a", line), w.Trial(trial), w.append(eventsFile, []byte(`{"time_`)), w.Close()); err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{settingsFile, eventsFile, resultsFile, serialFile("../a")} {
		text, err := os.ReadFile(filepath.Join(dir, name))
		text = append([]byte(bom), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...)
		if err := errors.Join(err, os.WriteFile(filepath.Join(dir, name), text, 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	r, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	var got Line
	if err := r.Serial("../a", func(l Line) { got = l }); err != nil || got != line {
		t.Errorf("%q, %v", got, err)
	}
	if !reflect.DeepEqual(r.Events, events) || !reflect.DeepEqual(r.Trials, []Trial{trial}) || len(r.Problems) != 1 || r.Ended() || r.WireName("../a") != "esp" {
		t.Errorf("%+v", r)
	}
	if r.WarmingUp(9) || !r.WarmingUp(30) || r.WarmingUp(events[1].Time) {
		t.Error("the warm-up has the wrong bounds")
	}
	if _, err := Create(dir, Settings{}); err == nil {
		t.Error("it was overwritten")
	}
}
