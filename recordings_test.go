package main

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

type row struct {
	Node, Role    string
	WillFrame     int      `json:"will_frame"`
	AnnounceFrame *int     `json:"announce_frame"`
	Latency       *float64 `json:"latency_ms"`
	Packets       *int
	Messages      *int `json:"mqtt_messages"`
}

type record struct {
	Failovers []struct {
		Departed, Trigger string
		Detection         *float64 `json:"detection_ms"`
		Announcers        []string
		Nodes             []row
	}
	Expect struct {
		Findings   []string
		NoFindings []string `json:"no_findings"`
		Healthy    bool
		Verdict    string
	}
}

func parse[T any](t *testing.T, text string) (v T) {
	t.Helper()
	if err := json.Unmarshal([]byte(text), &v); err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return v
}

func eachRecording(t *testing.T, check func(t *testing.T, capture string, truth record)) {
	captures, _ := filepath.Glob("testdata/arbiter/*.pcap.zst")
	if len(captures) == 0 {
		t.Fatal("no recordings")
	}
	for _, capture := range captures {
		t.Run(filepath.Base(capture), func(t *testing.T) {
			t.Parallel()
			truth, err := os.ReadFile(strings.TrimSuffix(capture, ".pcap.zst") + ".truth.json")
			if err != nil {
				t.Fatal(err)
			}
			check(t, capture, parse[record](t, string(truth)))
		})
	}
}

func TestFailoversEqualGroundTruth(t *testing.T) {
	eachRecording(t, func(t *testing.T, capture string, truth record) {
		got := parse[record](t, willshark(t, "failover", capture, "--format", "json"))
		byName := cmpopts.SortSlices(func(a, b row) bool { return a.Node < b.Node })
		if diff := cmp.Diff(truth.Failovers, got.Failovers, byName, cmpopts.EquateApprox(0, 0.0005)); diff != "" {
			t.Error(diff)
		}
	})
}

func TestDiagnosisNamesTheInjectedFault(t *testing.T) {
	eachRecording(t, func(t *testing.T, capture string, truth record) {
		got := parse[struct {
			Findings []struct{ Code, Severity string }
		}](t, willshark(t, "diagnose", capture, "--format", "json"))
		missing := slices.Clone(truth.Expect.Findings)
		for _, f := range got.Findings {
			missing = slices.DeleteFunc(missing, func(code string) bool { return code == f.Code })
			if slices.Contains(truth.Expect.NoFindings, f.Code) || f.Severity == "error" && !slices.Contains(truth.Expect.Findings, f.Code) {
				t.Errorf("false alarm: %s", f.Code)
			}
		}
		if len(missing) > 0 {
			t.Errorf("missed %v", missing)
		}
	})
}
