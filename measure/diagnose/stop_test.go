package diagnose_test

import (
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/measure/diagnose"
)

// records holds what is known beside each scene's capture.
var records = map[*scene.Scene][]diagnose.Stop{}

const victim, bystander = "192.0.2.13", "192.0.2.12"

// stopped has the victim fall silent, and its will come 3 s later. The stops' times count from its last frame.
func stopped(stops ...diagnose.Stop) *scene.Scene {
	s, nodes := scene.Fleet(3)
	nodes[2].Ack()
	for _, stop := range stops {
		stop.From, stop.To, stop.What = s.Now+stop.From, s.Now+stop.To, "that"
		stop.Log = []diagnose.LogLine{{Text: "made up"}}
		records[s] = append(records[s], stop)
	}
	s.PowerCut(nodes[2])
	s.Run(12)
	return s
}

func stopAt(kind diagnose.StopKind, node string, at time.Duration) diagnose.Stop {
	return diagnose.Stop{Kind: kind, Node: node, From: at, To: at}
}

func init() {
	for code, kind := range map[string]diagnose.StopKind{"will-from-power-cut": diagnose.PowerCut, "will-from-restart": diagnose.Restart} {
		faults[code] = func(fault bool) *scene.Scene { return stopped(stopAt(kind, pick(fault, victim, bystander), 100*ms)) }
	}
	// In the near miss the run cut the power first, so a doubtful crash after that is not the cause.
	for code, kind := range map[string]diagnose.StopKind{"will-from-watchdog": diagnose.Watchdog, "will-from-exception": diagnose.Crash} {
		faults[code] = func(fault bool) *scene.Scene {
			crash := stopAt(kind, victim, 500*ms)
			crash.Doubtful = !fault
			return stopped(crash, stopAt(diagnose.PowerCut, victim, pick(fault, 900*ms, 100*ms)))
		}
	}
	faults["board-crashed"] = func(fault bool) *scene.Scene {
		return stopped(stopAt(pick(fault, diagnose.Crash, diagnose.Restart), victim, 8*time.Second))
	}
}

func TestWillsAreTracedNoFurtherThanTheEvidence(t *testing.T) {
	const s = time.Second
	for story, tc := range map[string]struct {
		stop diagnose.Stop
		want string
	}{
		"a dump before the will":       {stopAt(diagnose.Crash, victim, s), "error will-from-exception"},
		"a watchdog that bites late":   {diagnose.Stop{Kind: diagnose.Watchdog, Node: victim, From: -2 * s, To: 8 * s}, "warning will-from-watchdog probably"},
		"a hang that began after it":   {diagnose.Stop{Kind: diagnose.Watchdog, Node: victim, From: 4 * s, To: 14 * s}, "error board-crashed, note node-lost"},
		"frames after the crash":       {stopAt(diagnose.Crash, victim, -s), "error board-crashed, note node-lost"},
		"another board crashes":        {stopAt(diagnose.Crash, bystander, s), "error board-crashed, note node-lost"},
		"a cut":                        {stopAt(diagnose.PowerCut, victim, s), "note will-from-power-cut"},
		"a supply that runs down":      {stopAt(diagnose.PowerCut, victim, -s), "note will-from-power-cut probably"},
		"a cut that cut nothing":       {stopAt(diagnose.PowerCut, victim, -2500*ms), "note node-lost"},
		"a cut of a silent node":       {stopAt(diagnose.PowerCut, victim, 2*s), "note will-from-power-cut probably"},
		"a cut after the will":         {stopAt(diagnose.PowerCut, victim, 4*s), "note node-lost"},
		"a switch that did not answer": {diagnose.Stop{Kind: diagnose.PowerCut, Node: victim, Doubtful: true}, "note will-from-power-cut probably"},
	} {
		var got []string
		for _, g := range diagnosed(t, stopped(tc.stop), new(arbiter.Default())) {
			got = append(got, string(g.Severity)+" "+g.Code+pick(strings.Contains(g.Message, "probably"), " probably", ""))
			if strings.HasPrefix(g.Code, "will-from") && (len(g.Frames) != 2 || len(g.Log) != 1 || g.Node != victim) {
				t.Errorf("%s: the proof is %+v", story, g)
			}
		}
		if strings.Join(got, ", ") != tc.want {
			t.Errorf("%s: got %q, want %s", story, got, tc.want)
		}
	}
}
