package main

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
)

type tokenRun struct {
	Variant string
	Hops    int `json:"token_hops"`
	Phases  []struct {
		Phase                            int
		Ring, Entered, Removed, Admitted []int
		Timeout                          bool
	}
	Entries    map[string]int `json:"entries_per_node"`
	Delivered  int            `json:"token_hops_delivered"`
	Violations []struct{}
}

func TestTokenRecordings(t *testing.T) {
	truths, _ := filepath.Glob("testdata/token/*/truth.json")
	if len(truths) == 0 {
		t.Fatal("no recordings")
	}
	for _, path := range truths {
		folder := filepath.Dir(path)
		t.Run(filepath.Base(folder), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			out := willshark(t, "tokens", folder, "--format", "json")
			want, got := parse[tokenRun](t, string(text)), parse[tokenRun](t, out)
			// No capture shows who was in the ring before it, or what followed it.
			want.Phases[0].Admitted, want.Phases[len(want.Phases)-1].Removed = nil, nil
			if diff := cmp.Diff(want.Phases, got.Phases); diff != "" {
				t.Error(diff)
			}
			if got.Hops != want.Delivered || got.Variant != "" && got.Variant != want.Variant {
				t.Errorf("%d hops of %q, want %d of %q", got.Hops, got.Variant, want.Delivered, want.Variant)
			}
			for _, n := range parse[struct{ Nodes []struct{ Node, Entries int } }](t, out).Nodes {
				if entries := want.Entries[strconv.Itoa(n.Node)]; n.Entries != entries {
					t.Errorf("%+v, want %d entries", n, entries)
				}
			}
			found := parse[struct{ Summary struct{ Errors int } }](t, willshark(t, "diagnose", folder, "--format", "json"))
			if found.Summary.Errors != len(want.Violations) {
				t.Errorf("%d errors, want %d", found.Summary.Errors, len(want.Violations))
			}
		})
	}
}
