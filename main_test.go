package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) { testscript.Main(m, map[string]func(){"willshark": main}) }

// TestScripts runs the command line as users do. $DATA is testdata.
func TestScripts(t *testing.T) {
	data, err := filepath.Abs("testdata")
	if err != nil {
		t.Fatal(err)
	}
	testscript.Run(t, testscript.Params{
		Dir:   "testdata/script",
		Setup: func(env *testscript.Env) error { env.Setenv("DATA", data); return nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			// exits N ARGS... runs willshark and checks its exit code.
			"exits": func(ts *testscript.TestScript, _ bool, args []string) {
				code := 0
				if err := ts.Exec("willshark", args[1:]...); err != nil {
					exit, ok := errors.AsType[*exec.ExitError](err)
					if !ok {
						ts.Fatalf("%v", err)
					}
					code = exit.ExitCode()
				}
				if strconv.Itoa(code) != args[0] {
					ts.Fatalf("exit %d, want %s", code, args[0])
				}
			},
		},
	})
}

// willshark runs the command, which must exit 0 or 1, and returns its standard output.
func willshark(t *testing.T, args ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := exec.Command("willshark", args...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil && cmd.ProcessState.ExitCode() != 1 {
		t.Fatalf("willshark %v: %v\n%s", args, err, &stderr)
	}
	return string(out)
}

func TestReadmeShowsTheRealDemo(t *testing.T) {
	readme, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	_, rest, _ := strings.Cut(string(readme), "```text\n")
	shown, _, _ := strings.Cut(rest, "```")
	out := willshark(t, "demo")
	for part := range strings.SplitSeq(shown, "...\n") {
		if part == "" || !strings.Contains(out, part) {
			t.Errorf("the demo does not print:\n%s", part)
		}
	}
}
