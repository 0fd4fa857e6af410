package main

import (
	"io"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/willshark/willshark/internal/cli"
)

func floodFile(t testing.TB, name string, n int) string {
	f := newFlood()
	floods[name](f, n)
	return save(t, "flood.pcapng", f.Pcapng())
}

func TestFloodsNameTheirLimit(t *testing.T) {
	for _, c := range []struct {
		flood         string
		n             int
		command, want string
	}{
		{"declared-length", 10, "failover", "a packet is above"},
		{"gaps", 80_000, "failover", "24 MiB of unfinished packets and gaps"},
		{"aliases", 13_000, "failover", "16 MiB of topic aliases"},
		{"long-names", 4400, "failover", "16 MiB of topic aliases and of long client ids"},
		{"shared-will", 1100, "failover", "1024 connections share a name or a will"},
		{"orphan-wills", 1100, "failover", "1024 wills in one failover"},
		{"announcers", 1100, "diagnose", "1024 announcers in one failover"},
		{"election", 1100, "failover", "1024 registered nodes"},
		{"election", 600, "replay", "only 512 nodes are checked at once"},
		{"pings", 800, "failover", "524288 MQTT packets in one failover"},
		{"wide-strays", 800, "tokens", "131072 nodes and entries of stray tokens"},
	} {
		t.Run(c.flood, func(t *testing.T) {
			t.Parallel()
			out, _ := exec.Command("willshark", c.command, "--profile", "default", floodFile(t, c.flood, c.n)).CombinedOutput()
			if !strings.Contains(string(out), c.want) {
				t.Errorf("%s does not say %q:\n%.2000s", c.command, c.want, out)
			}
		})
	}
}

func TestALargeElectionIsMeasuredWhole(t *testing.T) {
	const nodes = 2000
	out := willshark(t, "failover", floodFile(t, "election", nodes), "--profile", "default", "--format", "json")
	timed := 0
	for _, n := range parse[record](t, out).Failovers[0].Nodes {
		if n.Latency != nil {
			timed++
		}
	}
	// One of the crowd is never told, and two of the fleet survive.
	if timed != nodes-1+2 {
		t.Errorf("%d latencies among %d nodes", timed, nodes)
	}
}

func TestEveryFloodGivesAReport(t *testing.T) {
	for name := range floods {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if page := willshark(t, "report", floodFile(t, name, 100), "-o", "-"); !strings.Contains(page, "</html>") {
				t.Error("the page is not whole")
			}
		})
	}
}

// BenchmarkFloods runs report, which holds nearly every analyser. Its time should be linear in n.
func BenchmarkFloods(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(floods)) {
		b.Run(name, func(b *testing.B) {
			for path := floodFile(b, name, 5000); b.Loop(); {
				root := cli.NewRoot()
				root.SetArgs([]string{"report", path, "-o", "-"})
				root.SetOut(io.Discard)
				if root.SetErr(io.Discard); root.Execute() != nil {
					b.Fatal("no report")
				}
			}
		})
	}
}
