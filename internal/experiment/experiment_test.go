package experiment

import (
	"bytes"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/sim/manet"
)

var small = Settings{Nodes: []int{10, 40}, Runs: 4, Rounds: 3000, Seed: 1, Pause: manet.PerRound, Field: 600}

// finish runs the experiment at path to its end, and returns how many runs that took.
func finish(t *testing.T, path string, s Settings) (_ Summary, runs int) {
	t.Helper()
	j, err := Open(path, s)
	if err != nil {
		t.Fatal(err)
	}
	defer j.Close()
	if err := j.Finish(t.Context(), func() { runs++ }); err != nil {
		t.Fatal(err)
	}
	return j.Summary(), runs
}

func journal(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "runs.jsonl")
	if err := os.WriteFile(path, content, 0o666); err != nil {
		t.Fatal(err)
	}
	return path
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	b, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

func TestWaitsAreThePapers(t *testing.T) {
	c := manet.Counts{Rounds: []int{900, 500, 1000}, Entries: []int{3, 1, 0}} // one left early, one never entered
	for range 19 {
		c.Rounds, c.Entries = append(c.Rounds, 1000), append(c.Entries, 10)
	}
	if r := result(Trial{Nodes: 22}, c); r.Mean != (300+500+1900)/21.0 || r.Worst != 400 || r.LeftOut != 1 {
		t.Errorf("%+v", r)
	}
}

func TestPairsCompareSeedBySeed(t *testing.T) {
	j := Journal{settings: Settings{Nodes: []int{5}, Runs: 3}, results: map[Trial]Result{}}
	for seed, waits := range [][2]float64{{10, 11}, {100, 97}, {1000, 996}} {
		for i, v := range variants {
			j.results[Trial{5, v, uint64(seed)}] = Result{Mean: waits[i], Worst: 2 * waits[i], Timeouts: seed, Removed: 4}
		}
	}
	s := j.Summary()
	// The savings are -1, 3 and 4: a mean of 2, with a standard error of √(7/3). Student's t is 4.3027.
	if w := s.Pairs[0].Wait; w.Mean != 2 || w.Median != 3 || w.Wins != 2 || math.Abs(float64(w.High)-2-4.3027*math.Sqrt(7.0/3)) > 1e-3 {
		t.Errorf("%+v", w)
	}
	if c := s.Cells[0]; c.Wait.Mean != 370 || c.Worst.Mean != 740 || c.Gap.Median != 100 || c.RemovedPerTimeout != 4 {
		t.Errorf("%+v", c)
	}
}

func TestAnInterruptedExperimentEndsTheSame(t *testing.T) {
	path := journal(t, nil)
	want, total := finish(t, path, small)
	whole := read(t, path)
	resume := func(name, path string, missing int) {
		t.Helper()
		for _, missing := range []int{missing, 0} {
			if got, runs := finish(t, path, small); runs != missing || !reflect.DeepEqual(got, want) {
				t.Errorf("%s: %d runs, want %d; got %+v", name, runs, missing, got)
			}
		}
	}
	lines := bytes.SplitAfter(whole, []byte("\n"))
	five := bytes.Join(lines[:6], nil)
	resume("killed between lines", journal(t, five), total-5)
	resume("killed within a line", journal(t, five[:len(five)-20]), total-4)
	resume("killed before a line's end", journal(t, five[:len(five)-1]), total-5)
	resume("saved by an editor", journal(t, []byte("\uFEFF"+strings.ReplaceAll(string(five), "\n", " \r\n")+"\r\n")), total-5)

	path = journal(t, nil)
	j, err := Open(path, small)
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	if err := errors.Join(j.Finish(ctx, cancel), j.Close()); !errors.Is(err, context.Canceled) {
		t.Fatalf("after Ctrl-C: %v", err)
	}
	resume("Ctrl-C", path, total-j.Done())
}

func TestOtherFilesAreRefusedAndKept(t *testing.T) {
	path := journal(t, nil)
	finish(t, path, small)
	whole := string(read(t, path))
	for want, content := range map[string]string{
		"--rounds 3001 ":    strings.Replace(whole, "3000", "3001", 1),
		"another version":   strings.Replace(whole, `experiment":`, `experiment":9`, 1),
		"not an experiment": "my notes",
		"line 18 ":          whole + `{"nodes":10,"variant":"nishikawa","seed":99,"mean_wait":1,"worst_wait":1}` + "\n",
	} {
		path := journal(t, []byte(content))
		if _, err := Open(path, small); !errors.Is(err, ErrOther) || !strings.Contains(err.Error(), want) || string(read(t, path)) != content {
			t.Errorf("got %v, want %q and the file unchanged", err, want)
		}
	}
}

func TestTheFigureStaysOnItsPaper(t *testing.T) {
	lone := Settings{Nodes: []int{2}, Runs: 1, Rounds: 1, Pause: manet.PerPause}
	for _, settings := range []Settings{small, lone} {
		s, _ := finish(t, journal(t, nil), settings)
		var svg, tables strings.Builder
		if err := errors.Join(s.Figure(&svg), s.Print(report.NewPrinter(&tables, report.AsJSON))); err != nil {
			t.Fatal(err)
		}
		var parsed struct {
			Paths []struct {
				Class string `xml:"class,attr"`
				D     string `xml:"d,attr"`
			} `xml:"g>path"`
		}
		if err := xml.Unmarshal([]byte(svg.String()), &parsed); err != nil {
			t.Fatal(err)
		}
		dots := 0
		for _, p := range parsed.Paths[2*len(variants):] { // after the key
			var x, y float64
			if _, err := fmt.Sscanf(p.D, "M%f %f", &x, &y); err != nil || !(x > 0 && x < width && y >= top && y <= bottom) {
				t.Errorf("%s is off the panels", p.D)
			}
			if p.Class == "dot" {
				dots++
			}
		}
		if dots != 2*len(s.Cells) {
			t.Errorf("%d points for %d cells", dots, len(s.Cells))
		}
	}
}

// If this changes, raise model and make the tables in docs/experiment.md again.
func TestThePublishedRunsStillComeOut(t *testing.T) {
	s := Paper()
	s.Nodes, s.Runs = s.Nodes[:1], 1
	summary, _ := finish(t, journal(t, nil), s)
	var got []string
	for _, c := range summary.Cells {
		got = append(got, fmt.Sprintf("%s %.6f %.6f", c.Variant, c.Wait.Mean, c.Worst.Mean))
	}
	if want := []string{"chen-welch 118.506873 391.389908", "nishikawa 95.242688 328.020433"}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
