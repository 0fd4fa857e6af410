// Package replaytest turns recorded traces into Go tests.
//
//	func TestBench(t *testing.T) {
//		replaytest.Dir(t, "testdata/traces", replaytest.Options{MaxLatency: 50 * time.Millisecond})
//	}
//
// To check an implementation of your own against the recorded inputs, set Options.Elector.
package replaytest

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/replay"
)

// Options adjusts a test. The zero value asks that the trace conform to the paper.
type Options struct {
	replay.Config
	// Profile, if not nil, is used instead of inference.
	Profile *arbiter.Profile
	// Want is the verdict that passes. The default is replay.Conforms, so a trace that shows nothing fails.
	Want replay.Verdict

	// With a budget, the trace must hold a failover, each must resolve, and
	// no figure may be above its budget or unknown.
	MaxLatency, MaxDetection time.Duration

	// Golden compares the run's steps with the file TRACE.golden.
	// REPLAYTEST_UPDATE=1 in the environment writes that file instead.
	Golden bool
}

// Trace checks one trace: a capture file, or a folder of captures that are one run.
func Trace(t testing.TB, path string, options Options) replay.Result {
	t.Helper()
	src, err := capture.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer src.Close()
	var steps transcript
	config := options.Config
	if options.Golden {
		config.Trace = func(s replay.Step) {
			if steps.add(s); options.Trace != nil {
				options.Trace(s)
			}
		}
	}
	checker := replay.NewChecker(config)
	var measured []measure.Failover
	failovers := measure.NewFailovers(measure.Config{}, func(f measure.Failover) { measured = append(measured, f) })
	for e, err := range decode.Events(t.Context(), src, decode.Config{Profile: options.Profile}) {
		if err != nil {
			t.Fatal(err) // a damaged trace is not the one that was meant
		}
		checker.Observe(e)
		failovers.Observe(e)
	}
	failovers.Flush()
	result := checker.Finish()
	checkVerdict(t, path, &result, cmp.Or(options.Want, replay.Conforms))
	if options.MaxLatency > 0 || options.MaxDetection > 0 {
		checkBudgets(t, path, measured, &options)
	}
	if options.Golden {
		steps.check(t, filepath.Clean(path)+".golden")
	}
	return result
}

// Dir runs Trace as a subtest for each capture in a folder, and for each folder of captures in it.
func Dir(t *testing.T, folder string, options Options) {
	t.Helper()
	entries, err := os.ReadDir(folder)
	if err != nil {
		t.Fatal(err)
	}
	var traces []string
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		src, err := capture.Open(path)
		if err == nil {
			_ = src.Close() // nothing was read
		}
		// One that only has the name of a capture must fail, not be passed over.
		if err == nil || strings.Contains(entry.Name(), ".pcap") && !strings.HasSuffix(path, ".golden") {
			traces = append(traces, path)
		}
	}
	if len(traces) == 0 {
		t.Fatalf("%s holds no trace", folder)
	}
	for _, path := range traces {
		t.Run(filepath.Base(path), func(t *testing.T) { Trace(t, path, options) })
	}
}

func checkVerdict(t testing.TB, path string, r *replay.Result, want replay.Verdict) {
	t.Helper()
	if r.Verdict == want {
		return
	}
	t.Errorf("%s: the verdict is %q after %d steps, want %q", path, r.Verdict, r.Steps, want)
	for _, v := range r.Violations {
		t.Errorf("frame %d: %q violates %s\n\texpected: %q\n\tobserved: %q\n\treference: %q", v.At.Frame, v.Node, v.Rule, v.Expected, v.Observed, v.State)
	}
	for _, s := range r.Stretches {
		t.Logf("frames %d to %d: %q is not checked: %s", s.From.Frame, s.To.Frame, s.Node, s.Reason)
	}
}

func checkBudgets(t testing.TB, path string, failovers []measure.Failover, o *Options) {
	t.Helper()
	if len(failovers) == 0 {
		t.Errorf("%s: there is no failover to hold against the budget", path)
	}
	for _, f := range failovers {
		check := func(what, node string, got time.Duration, known bool, budget time.Duration) {
			t.Helper()
			if budget > 0 && !known {
				t.Errorf("%s: failover at frame %d: the %s of %q is unknown", path, f.Will.Frame, what, node)
			} else if budget > 0 && got > budget {
				t.Errorf("%s: failover at frame %d: the %s of %q is %v, above %v", path, f.Will.Frame, what, node, got, budget)
			}
		}
		if f.Outcome != measure.Resolved {
			t.Errorf("%s: the failover at frame %d is %s", path, f.Will.Frame, f.Outcome)
			continue
		}
		detection, known := f.Detection()
		check("detection", f.Node, detection, known, o.MaxDetection)
		for _, n := range f.Nodes {
			check("latency", n.Name, n.Latency, n.Timed, o.MaxLatency)
		}
	}
}
