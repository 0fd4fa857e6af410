package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/willshark/willshark/internal/cli"
	"github.com/willshark/willshark/measure/diagnose"
)

// promised holds lines against testdata/promises/NAME.txt. UPDATE=1 adds new
// lines to it, and never removes one: what a release had must keep working.
func promised(t *testing.T, name string, lines []string) {
	t.Helper()
	path := "testdata/promises/" + name + ".txt"
	stored, err := os.ReadFile(path)
	if err != nil && os.Getenv("UPDATE") == "" {
		t.Fatal(err)
	}
	pinned := strings.FieldsFunc(string(stored), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range pinned {
		if !slices.Contains(lines, line) {
			t.Errorf("%s promises %q, which is gone or changed", path, line)
		}
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(pinned, lines))))
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile(path, []byte(strings.Join(all, "\n")+"\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range all {
		if !slices.Contains(pinned, line) {
			t.Errorf("%q is new; if it is meant for good, UPDATE=1 adds it to %s", line, path)
		}
	}
}

func allCommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for _, sub := range cmd.Commands() {
		if !sub.Hidden {
			all = append(all, allCommands(sub)...)
		}
	}
	return all
}

func TestCommandsAndFlagsAreKept(t *testing.T) {
	var lines []string
	for _, cmd := range allCommands(cli.NewRoot()) {
		lines = append(lines, cmd.CommandPath())
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			name := cmd.CommandPath() + " --" + f.Name
			if f.Shorthand != "" {
				lines = append(lines, name+" -"+f.Shorthand)
			}
			// A flag with choices may gain more.
			for kind := range strings.SplitSeq(f.Value.Type(), "|") {
				lines = append(lines, name+" takes "+kind)
			}
		})
	}
	promised(t, "commands", lines)
}

func TestFieldsAndFindingCodesAreKept(t *testing.T) {
	var fields, codes []string
	for _, f := range parse[struct{ Fields []struct{ Name, Type string } }](t, willshark(t, "fields", "--format", "json")).Fields {
		fields = append(fields, f.Name+" "+f.Type)
	}
	for _, fault := range diagnose.Catalogue() {
		codes = append(codes, fault.Code)
	}
	promised(t, "fields", fields)
	promised(t, "findings", codes)
}

// keys lists the paths in a JSON value with their types. Any value may also be null.
func keys(path string, value any) (lines []string) {
	switch value := value.(type) {
	case nil:
		return []string{path}
	case map[string]any:
		for key, inner := range value {
			lines = append(lines, keys(path+"."+key, inner)...)
		}
	case []any:
		for _, inner := range value {
			lines = append(lines, keys(path+"[]", inner)...)
		}
	default:
		lines = append(lines, fmt.Sprintf("%s %T", path, value))
	}
	return append(lines, path)
}

func TestOutputsAndExitCodesAreKept(t *testing.T) {
	paths := strings.NewReplacer("A/", "testdata/arbiter/", ".z", ".pcap.zst", "T/", "testdata/token/", "LAB", "testdata/lab/loopback")
	var lines []string
	for _, line := range []string{
		"failover A/a_paper_1.z", "failover --each A/f_double_1.z A/f_tie_1.z", "failover A/a_paper_1.z --summary", "failover A/f_follower_1.z",
		"failover A/a_paper_1.z --max-latency 1ms", "failover LAB", "failover missing.pcap", "failover --no-such-flag",
		"diagnose A/a_paper_1.z", "diagnose --each A/f_wrong_1.z A/f_tie_1.z", "diagnose LAB",
		"stats A/a_paper_1.z", "stats A/a_paper_1.z --only sessions", "stats A/a_paper_1.z --only rtt", "stats A/a_paper_1.z --only topics",
		"stats A/a_paper_1.z --only types", "stats A/a_paper_1.z --only times", "stats T/mobile-a --only token-nodes", "stats T/mobile-a --only token-types",
		"replay A/a_midrun_1.z", "replay A/f_wrong_1.z", "replay A/f_wrong_1.z --trace", "replay T/faulty-a", "replay A/a_paper_1.z --profile tasmota",
		"tokens T/mobile-a", "tokens T/faulty-a --only entries", "tokens T/mobile-a --only departures", "tokens T/mobile-a --only nodes", "tokens T/mobile-a --only summary",
		"compare A/a_paper_1.z A/a_paper_nodelay_1.z", "lab timeline LAB", "fields", "sim faults --schedules 3",
	} {
		args := strings.Fields(paths.Replace(line))
		for _, format := range []string{"json", "csv"} {
			cmd := exec.Command("willshark", append(args, "--format", format)...)
			out, _ := cmd.Output() // the exit code is what is pinned
			switch code := cmd.ProcessState.ExitCode(); {
			case format == "json":
				if lines = append(lines, fmt.Sprintf("%s: exit %d", line, code)); code != 2 {
					lines = append(lines, keys(args[0]+" json ", parse[any](t, string(out)))...)
				}
			case code != 2:
				header, _, _ := strings.Cut(string(out), "\n")
				for i, column := range strings.Split(header, ",") {
					lines = append(lines, fmt.Sprintf("%s: csv column %02d is %s", line, i+1, column))
				}
			}
		}
	}
	for i := range lines {
		lines[i] = strings.TrimSpace(lines[i])
	}
	promised(t, "outputs", slices.Compact(slices.Sorted(slices.Values(lines))))
}
