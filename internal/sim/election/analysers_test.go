package election_test

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/sim/election"
	"github.com/willshark/willshark/measure"
	"github.com/willshark/willshark/measure/diagnose"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/elect"
)

var seeds = flag.Uint64("seeds", 2, "how many seeds each mix of options is tried with")

const ms = time.Millisecond

var ruleSets = []elect.Rules{elect.Paper, elect.Hardened}

func plain(seed uint64, rules elect.Rules, faults ...election.Fault) election.Config {
	return election.Config{
		Seed: seed, Rules: rules, Nodes: 3 + int(seed%4), Trials: 2, Faults: faults, Broken: election.Sound,
		Delay: 2 * ms, Jitter: ms / 2, KeepAlive: 2 * time.Second,
	}
}

var networks = []struct {
	name  string
	apply func(*election.Config)
}{
	{"clean", func(*election.Config) {}},
	{"nagle", func(c *election.Config) { c.Nagle, c.DelayedACK = true, 200*ms }},
	{"lossy", func(c *election.Config) { c.Loss, c.KeepAlive = 0.03, 4*time.Second }},
	{"harsh", func(c *election.Config) {
		c.Loss, c.Nagle, c.DelayedACK, c.Delay, c.Jitter, c.KeepAlive = 0.05, true, 100*ms, 15*ms, 10*ms, 5*time.Second
	}},
}

func eachMix(t *testing.T, faults []election.Fault, check func(*testing.T, election.Config)) {
	for _, rules := range ruleSets {
		for _, fault := range faults {
			for _, network := range networks {
				for seed := range *seeds {
					t.Run(fmt.Sprint(rules, "/", fault, "/", network.name, "/", seed), func(t *testing.T) {
						config := plain(seed, rules, fault)
						network.apply(&config)
						check(t, config)
					})
				}
			}
		}
	}
}

func simulate(t *testing.T, config election.Config) ([]byte, election.Record) {
	t.Helper()
	var b bytes.Buffer
	record, err := election.Run(t.Context(), config, &b)
	if err != nil {
		t.Fatal(err)
	}
	return b.Bytes(), record
}

func observe(t *testing.T, file []byte, config decode.Config, o func(*decode.Event)) {
	t.Helper()
	for e, err := range decode.Events(t.Context(), capture.NewReader("sim", bytes.NewReader(file)), config) {
		if err != nil {
			t.Fatal(err)
		}
		o(e)
	}
}

// measured returns the failovers in a capture, by way of the JSON that users get.
func measured(t *testing.T, file []byte) (got []election.Failover) {
	var shown []report.Failover
	m := measure.NewFailovers(measure.Config{}, func(f measure.Failover) { shown = append(shown, report.NewFailover(&f, 0, 0)) })
	observe(t, file, decode.Config{}, m.Observe)
	m.Flush()
	b, err := json.Marshal(shown)
	if err == nil {
		err = json.Unmarshal(b, &got)
	}
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func check(t *testing.T, file []byte, rules elect.Rules) replay.Result {
	checker := replay.NewChecker(replay.Config{Rules: rules})
	// Without a failover, a capture may not show which message is the announcement.
	observe(t, file, decode.Config{Profile: new(arbiter.Default())}, checker.Observe)
	return checker.Finish()
}

func equalFailovers(t *testing.T, file []byte, record election.Record) {
	if diff := cmp.Diff(record.Failovers, measured(t, file), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-record +measured:\n%s", diff)
	}
}

func schedule(t *testing.T, seed uint64, rules elect.Rules) ([]byte, election.Record) {
	var b bytes.Buffer
	record, err := election.RunSchedule(t.Context(), seed, rules, &b)
	if err != nil {
		t.Fatal(err)
	}
	return b.Bytes(), record
}

// agree holds failover and replay against a run, and returns how many failovers it had.
func agree(t *testing.T, config election.Config) int {
	file, record := simulate(t, config)
	equalFailovers(t, file, record)
	if r := check(t, file, config.Rules); r.Verdict != replay.Conforms {
		t.Errorf("%s: %+v %+v", r.Verdict, r.Violations, r.Stretches)
	}
	return len(record.Failovers)
}

func TestAnalysersAgreeWithTheRecord(t *testing.T) {
	failovers := 0
	eachMix(t, election.Faults(), func(t *testing.T, config election.Config) {
		failovers += agree(t, config)
	})
	if failovers == 0 {
		t.Error("no run held a failover")
	}
}

func TestRareRaces(t *testing.T) {
	const clean, nagle, lossy, harsh = 0, 1, 2, 3
	for name, c := range map[string]struct {
		rules   elect.Rules
		fault   election.Fault
		network int
		seed    uint64
	}{
		"the departed returns and announces":   {elect.Hardened, election.RebootNewID, clean, 2},
		"its announcement overtakes its will":  {elect.Hardened, election.RebootNewID, harsh, 7},
		"frames between farewell and will":     {elect.Hardened, election.CleanExit, nagle, 3},
		"a farewell stuck behind a lost frame": {elect.Hardened, election.CleanExit, lossy, 5},
		"DISCONNECT stuck behind a lost frame": {elect.Paper, election.CleanExit, harsh, 6},
		"a FIN stuck behind a lost DISCONNECT": {elect.Paper, election.CleanExit, harsh, 11},
	} {
		t.Run(name, func(t *testing.T) {
			config := plain(c.seed, c.rules, c.fault)
			if networks[c.network].apply(&config); agree(t, config) == 0 {
				t.Error("no failover")
			}
		})
	}
}

func TestFailoversAroundABrokersRestart(t *testing.T) {
	file, record := schedule(t, 121, elect.Paper) // a will soon after it is not of a connection that it closed
	equalFailovers(t, file, record)
	file, record = schedule(t, 135, elect.Hardened) // an announcement to a closed socket elects nobody
	equalFailovers(t, file, record)
}

func TestAnnouncementIsInferredAcrossBrokerRestarts(t *testing.T) {
	config := plain(0, elect.Hardened, election.BrokerWipe)
	config.Loss, config.KeepAlive = 0.03, 4*time.Second
	file, _ := simulate(t, config)
	announcers := map[string]bool{}
	observe(t, file, decode.Config{}, func(e *decode.Event) {
		if e.Kind == decode.MQTT && e.Arbiter.Kind == arbiter.Announce {
			announcers[e.Arbiter.Node] = true
		}
	})
	if len(announcers) != 2 {
		t.Errorf("announcers: %v", announcers)
	}
}

func TestOverlappingFaultsConform(t *testing.T) {
	for _, rules := range ruleSets {
		// In schedule 271 a node that reconnects still holds a rival whose will it missed.
		for seed := uint64(271); seed < 271+25**seeds; seed++ {
			t.Run(fmt.Sprint(rules, "/", seed), func(t *testing.T) {
				file, _ := schedule(t, seed, rules)
				if r := check(t, file, rules); r.Verdict == replay.Violates {
					t.Errorf("%+v", r.Violations)
				}
			})
		}
	}
}

func TestHealthyRunsGiveNoError(t *testing.T) {
	eachMix(t, []election.Fault{election.PowerCut}, func(t *testing.T, config election.Config) {
		file, record := simulate(t, config)
		for _, f := range record.Failovers {
			if f.Outcome != "resolved" {
				return
			}
		}
		if record.Ending != election.Agreed || record.Rivals > 0 || len(record.Faults) > config.Trials {
			return // the paper's rules have failed
		}
		d := diagnose.New(func(f diagnose.Finding) {
			if f.Severity == diagnose.Error {
				t.Errorf("%s: %s %v", f.Code, f.Message, f.Frames)
			}
		})
		observe(t, file, decode.Config{}, d.Observe)
		d.Flush()
	})
}

func TestBrokenNodesAreCaught(t *testing.T) {
	for _, flaw := range []election.Flaw{election.Inverted, election.KeepsDeparted, election.Usurps, election.Mute} {
		t.Run(string(flaw), func(t *testing.T) {
			eachMix(t, []election.Fault{election.PowerCut}, func(t *testing.T, config election.Config) {
				config.Broken, config.Trials = flaw, 3
				file, record := simulate(t, config)
				r := check(t, file, config.Rules)
				// Loss and Nagle change which node is lowest, so the flaw may never come into play.
				if r.Verdict != replay.Violates && config.Loss == 0 && !config.Nagle {
					t.Errorf("%s, though %s is broken", r.Verdict, record.Broken)
				}
				for _, v := range r.Violations {
					if v.Node != record.Broken {
						t.Errorf("%s is broken, not %+v", record.Broken, v)
					}
				}
			})
		})
	}
}
