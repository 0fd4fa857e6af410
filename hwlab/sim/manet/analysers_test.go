package manet

import (
	"bytes"
	"testing"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/replay"
)

// observe simulates c, and shows its capture to each observer.
func observe(t *testing.T, c Config, observers ...func(*decode.Event)) *Record {
	t.Helper()
	var file bytes.Buffer
	record, err := Run(t.Context(), c, &file)
	if err != nil {
		t.Fatal(err)
	}
	for e, err := range decode.Events(t.Context(), capture.NewReader("sim", &file), decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		for _, o := range observers {
			o(e)
		}
	}
	return record
}

// Every node runs the reference, so no network and no starting state may get one blamed.
func TestReplayBlamesNobody(t *testing.T) {
	conform := uint64(0)
	for seed := range *seeds {
		c := randomConfig(seed)
		c.Rounds, c.Notes, c.Corrupt = 800, seed/2%2 == 0, seed%5 == 4
		told, untold := replay.NewChecker(replay.Config{Mutex: c.params()}), replay.NewChecker(replay.Config{})
		record := observe(t, c, told.Observe, untold.Observe)
		for _, result := range []replay.Result{told.Finish(), untold.Finish()} {
			if len(result.Violations) > 0 {
				t.Errorf("%+v: %+v", c, result.Violations[0])
			}
			if !c.Corrupt && result.Unstable.Frame != 0 {
				t.Errorf("%+v: frame %d is taken for a sign of corruption", c, result.Unstable.Frame)
			}
			if c.Notes && record.Overlaps > 0 && c.Section > 0 && result.Unstable.Frame == 0 {
				t.Errorf("%+v: %d overlaps go unnoticed", c, record.Overlaps)
			}
			if result.Verdict == replay.Conforms {
				conform++
			}
		}
	}
	if conform < *seeds {
		t.Errorf("only %d of %d checks could tell that the run conforms", conform, 2**seeds)
	}
}
