package replaytest

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/willshark/willshark/replay"
)

const (
	header    = "willshark transcript 1"
	updateEnv = "REPLAYTEST_UPDATE"
)

// transcript is a golden file's lines: frame, node, event and the reference's
// state, for each step that is not routine. Users store it, so it holds no prose.
type transcript []string

func (tr *transcript) add(s replay.Step) {
	if !s.Routine {
		quoted := strconv.Quote(fmt.Sprintf("%d %s %s [%s]", s.At.Frame, s.Node, s.Event, s.State))
		*tr = append(*tr, tidy(quoted[1:len(quoted)-1]))
	}
}

// tidy makes a line the same however an editor has spaced or ended it.
func tidy(line string) string { return strings.Join(strings.Fields(line), " ") }

func (tr transcript) check(t testing.TB, path string) {
	t.Helper()
	got := append([]string{header}, tr...)
	if os.Getenv(updateEnv) == "1" {
		if err := os.WriteFile(path, []byte(strings.Join(got, "\n")+"\n"), 0o666); err != nil {
			t.Fatal(err)
		}
		return
	}
	stored, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("%v; run the test with %s=1 to write it", err, updateEnv)
	}
	number := 0
	for line := range strings.Lines(strings.TrimPrefix(string(stored), "\ufeff")) {
		if number, line = number+1, tidy(line); line == "" || line[0] == '#' {
			continue
		}
		if len(got) == 0 || line != got[0] {
			t.Errorf("%s:%d: the run differs; %s=1 accepts it\n\tstored: %q\n\tnow:    %q", path, number, updateEnv, line, append(got, "(the end)")[0])
			return
		}
		got = got[1:]
	}
	if len(got) > 0 {
		t.Errorf("%s: the run goes on past its end with %q; %s=1 accepts it", path, got[0], updateEnv)
	}
}
