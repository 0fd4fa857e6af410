package main

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// With --each, a run is begun on another core before its turn.
func TestEachRunReadsAsItDoesAlone(t *testing.T) {
	paths, err := filepath.Glob("testdata/arbiter/f_*.zst")
	if err != nil || len(paths) < 10 {
		t.Fatal(paths, err)
	}
	// Alone, a capture without a failover lists its departures instead.
	paths = slices.DeleteFunc(paths, func(path string) bool { return strings.Contains(path, "f_follower") })
	rows := func(paths ...string) string {
		_, table, _ := strings.Cut(willshark(t, append([]string{"failover", "--format", "csv", "--each"}, paths...)...), "\n")
		return regexp.MustCompile(`(?m)^\d+,`).ReplaceAllString(table, "") // failovers are numbered across runs
	}
	var want strings.Builder
	for _, path := range paths {
		want.WriteString(rows(path))
	}
	if got := rows(paths...); got != want.String() || strings.Count(got, "\n") < len(paths) {
		t.Errorf("together:\n%s\none by one:\n%s", got, &want)
	}
}
