package manet

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math"
	"os/exec"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/replay/mutex"
)

func busy() Config {
	return Config{
		Variant: mutex.Nishikawa, Nodes: 12, Rounds: 4000, Seed: 7, Field: 500, Speed: 1, Pause: PerRound, Connected: true,
		Joins: 2, Departures: 1, DepartureRate: 1e-4, Loss: 0.01, Section: 4 * time.Millisecond, Corrupt: true, Notes: true,
	}
}

// A new hash means that published seeds give other runs.
func TestASeedGivesTheSameBytesEverywhere(t *testing.T) {
	hash := sha256.New()
	record, err := Run(t.Context(), busy(), hash)
	if got, want := fmt.Sprintf("%.8x", hash.Sum(nil)), "f2b0a3bc5e38e12a"; err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
	if counts, err := Count(t.Context(), busy()); err != nil || !slices.Equal(counts.Entries, record.Entries) {
		t.Errorf("Count gives entries %v, %v, and Run %v", counts.Entries, err, record.Entries)
	}
}

func TestTsharkReadsFragmentedTokens(t *testing.T) {
	if _, err := exec.LookPath("tshark"); err != nil {
		t.Skip("needs tshark")
	}
	var file bytes.Buffer
	record, err := Run(t.Context(), Config{Variant: mutex.Nishikawa, Nodes: 310, Rounds: 320, Field: 100, Pause: PerRound}, &file)
	if err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("tshark", "-r", "-", "-o", "ip.check_checksum:TRUE", "-o", "udp.check_checksum:TRUE", "-T", "fields",
		"-e", "ip.len", "-e", "ip.checksum.status", "-e", "udp.checksum.status", "-e", "ip.fragment.count", "-e", "_ws.expert.message")
	cmd.Stdin = &file
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	datagrams, inThree := 0, 0
	for line := range strings.Lines(string(out)) {
		f := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		if len(f[0]) == 4 && f[0] > "1500" || f[1] != "1" || f[2] != "1" && f[0] != "1500" || f[4] != "" && f[4] != disclaimer {
			t.Fatalf("tshark shows %q", line)
		}
		if f[2] == "1" {
			datagrams++
		}
		if f[3] == "3" {
			inThree++
		}
	}
	if datagrams != record.TokenHops || inThree == 0 {
		t.Errorf("tshark finds %d of %d hops, %d of them in three fragments", datagrams, record.TokenHops, inThree)
	}
}

type fullDisk struct{ room int }

func (d *fullDisk) Write(b []byte) (int, error) {
	if d.room -= len(b); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(b), nil
}

func TestARunStopsWithItsCause(t *testing.T) {
	if _, err := Run(t.Context(), busy(), &fullDisk{10_000}); !errors.Is(err, io.ErrShortWrite) {
		t.Errorf("on a full disk: %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := Count(ctx, busy()); !errors.Is(err, context.Canceled) {
		t.Errorf("when cancelled: %v", err)
	}
}

// Each setting at an end of its range either runs, or is refused by name.
func TestExtremeSettings(t *testing.T) {
	for i, c := range []struct {
		refusal string
		set     func(*Config)
	}{
		{"", func(c *Config) { c.Rounds = 1 }},
		{"", func(c *Config) { c.Joins, c.Departures = 11, 0 }},
		{"", func(c *Config) { c.Joins, c.Departures = 0, 11 }},
		{"", func(c *Config) { c.Loss, c.DepartureRate = 1, 1 }},
		{"", func(c *Config) { c.Field, c.Speed = 1, radius }},
		{"", func(c *Config) { c.Field, c.Speed = maxField, math.SmallestNonzeroFloat64 }},
		{"", func(c *Config) { c.Section = round - 1 }},
		{"nodes", func(c *Config) { c.Nodes = 1 }},
		{"rounds", func(c *Config) { c.Rounds = maxRounds + 1 }},
		{"field", func(c *Config) { c.Field = math.NaN() }},
		{"speed", func(c *Config) { c.Speed = math.Inf(1) }},
		{"joins", func(c *Config) { c.Joins, c.Departures = math.MaxInt, math.MaxInt }},
		{"loss", func(c *Config) { c.Loss = -0.1 }},
		{"critical section", func(c *Config) { c.Section = round }},
		{"variant", func(c *Config) { c.Variant = "" }},
	} {
		config := busy()
		config.Rounds = 1500
		c.set(&config)
		if _, err := Run(t.Context(), config, io.Discard); (err == nil) != (c.refusal == "") || !strings.Contains(fmt.Sprint(err), c.refusal) {
			t.Errorf("case %d: got %v, want %q", i, err, c.refusal)
		}
	}
}
