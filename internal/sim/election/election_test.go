package election_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/sim/election"
	"github.com/willshark/willshark/replay/elect"
)

func everything() election.Config {
	c := plain(1, elect.Hardened, election.Faults()...)
	c.Trials, c.Loss, c.Nagle, c.DelayedACK = len(c.Faults), 0.05, true, 200*ms
	return c
}

// The sum holds on every platform. Only a change to the model or the rules may move it.
func TestSameSeedSameBytes(t *testing.T) {
	config := everything()
	file, _ := simulate(t, config)
	if got := fmt.Sprintf("%.8x", sha256.Sum256(file)); got != "01dd13a2fbfc63ac" {
		t.Errorf("the capture's sum begins %s", got)
	}
	config.Seed++
	if other, _ := simulate(t, config); bytes.Equal(file, other) {
		t.Error("another seed gives the same bytes")
	}
}

func TestTsharkReadsItCleanly(t *testing.T) {
	tshark := brokertest.Need(t, "tshark")
	steady := []string{"Simulated by willshark", "Connection establish"}
	troubled := append([]string{
		"Connection finish", "Connection reset", "connection closing", "retransmission", "Duplicate ACK", "out-of-order",
		"Previous segment(s) not captured", // lost on its way to the broker
		"with the same ports",              // a SYN sent again, as the RST that refused it was lost
	}, steady...)
	calm := everything()
	calm.Trials, calm.Loss = 0, 0
	for _, c := range []struct {
		config    election.Config
		explained []string
	}{{calm, steady}, {everything(), troubled}} {
		file, record := simulate(t, c.config)
		cmd := exec.Command(tshark, "-n", "-r", "-", "-o", "ip.check_checksum:TRUE", "-o", "tcp.check_checksum:TRUE",
			"-T", "fields", "-E", "aggregator=|", "-e", "ip.checksum.status", "-e", "tcp.checksum.status", "-e", "mqtt.msgtype", "-e", "_ws.expert.message")
		cmd.Stdin = bytes.NewReader(file)
		out, err := cmd.Output()
		if err != nil {
			t.Fatal(err)
		}
		frames, packets := 0, 0
		for line := range strings.Lines(string(out)) {
			f := strings.Split(strings.TrimRight(line, "\r\n"), "\t")
			if frames++; f[0] != "1" || f[1] != "1" {
				t.Fatalf("frame %d has a bad checksum", frames)
			}
			packets += min(1, len(f[2]))
			for item := range strings.SplitSeq(f[3], "|") {
				if item != "" && !slices.ContainsFunc(c.explained, func(s string) bool { return strings.Contains(item, s) }) {
					t.Errorf("frame %d: %s", frames, item)
				}
			}
		}
		if frames != record.Frames || packets < frames/3 {
			t.Errorf("tshark finds %d frames, %d with MQTT; the record has %d", frames, packets, record.Frames)
		}
	}
}

func TestFaultsDoWhatTheySay(t *testing.T) {
	for _, c := range []struct {
		rules elect.Rules
		fault election.Fault
		want  string
	}{
		{elect.Paper, election.PowerCut, "keepalive resolved 2"},
		{elect.Paper, election.Outage, "keepalive resolved 2"},
		{elect.Paper, election.Tie, "keepalive split 2"},
		{elect.Hardened, election.Tie, "keepalive resolved 2"},
		{elect.Paper, election.DoubleFailure, "keepalive stalled 1"},
		{elect.Hardened, election.DoubleFailure, "keepalive resolved 1"},
		{elect.Paper, election.CleanExit, ""},
		{elect.Hardened, election.CleanExit, "close resolved 2"},
		{elect.Hardened, election.LateJoiner, ""},
		{elect.Hardened, election.BrokerWipe, ""},
	} {
		config := plain(0, c.rules, c.fault)
		config.Trials = 1
		_, record := simulate(t, config)
		got := ""
		for _, f := range record.Failovers {
			got += fmt.Sprint(f.Trigger, " ", f.Outcome, " ", len(f.Nodes))
		}
		if got != c.want || len(record.Faults) != 1 {
			t.Errorf("%s under %s: %q, want %q; faults %v", c.fault, c.rules, got, c.want, record.Faults)
		}
	}
}

func TestHardenedNodesComeToAgree(t *testing.T) {
	const schedules = 400
	all := func(rules elect.Rules) election.Tally {
		tallies, err := election.Study(t.Context(), 1, schedules, rules)
		if err != nil {
			t.Fatal(err)
		}
		return tallies[len(tallies)-1]
	}
	if got := all(elect.Hardened); got.Agreed != schedules {
		t.Errorf("hardened: %+v", got)
	}
	if _, record := schedule(t, 31060, elect.Hardened); record.Ending != election.Agreed {
		t.Errorf("a newcomer follows a deposed arbiter: %s", record.Ending)
	}
	if got := all(elect.Paper); min(got.Agreed, got.NoArbiter, got.DeadArbiter, got.Disagreement, got.TwoAnnounced) == 0 {
		t.Errorf("the schedules no longer find each hole of the paper's rules: %+v", got)
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(b []byte) (int, error) {
	if d.room -= len(b); d.room < 0 {
		return 0, os.ErrClosed
	}
	return len(b), nil
}

func TestRunStopsEarly(t *testing.T) {
	if _, err := election.Run(t.Context(), everything(), &fullDisk{100_000}); !errors.Is(err, os.ErrClosed) {
		t.Errorf("on a failed write: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := election.Run(ctx, everything(), io.Discard); !errors.Is(err, context.Canceled) {
		t.Errorf("when interrupted: %v", err)
	}
}
