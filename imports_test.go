package main

import (
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

const module = "github.com/willshark/willshark/"

// The rules of docs/architecture.md. Paths inside the module start with "./".
var importRules = []struct {
	why, packages, mustNot string
	indirect               bool
}{
	{"codecs and reference machines need only the standard library", `^\./(decode/(mqtt|arbiter|token|internal/template)|replay/(elect|mutex))$`, `^[a-z]+\.[a-z]+/`, true},
	{"codecs and reference machines do no I/O", `^\./(decode/(mqtt|arbiter|token)|replay/(elect|mutex))$`, `^(net|os|sync|context|math/rand.*)$`, false},
	{"data moves one way", `^\./capture`, `^\./(decode|measure|replay|hwlab)`, true},
	{"data moves one way", `^\./decode`, `^\./(measure|replay|hwlab)`, true},
	{"measure and replay stay independent", `^\./measure`, `^\./(replay|hwlab)`, true},
	{"measure and replay stay independent", `^\./replay(/(elect|mutex|broker|internal/.*))?$`, `^\./(measure|hwlab)`, true},
	{"the simulator's record is its own", `^\./internal/sim`, `^\./(measure|replay$|decode$)`, true},
	{"only internal packages format for a screen", `^\./(capture|decode|measure|replay|hwlab|internal/(sim|virtual))`, `tablewriter|cobra|charm\.land|^\./internal/(cli|report|browse)`, true},
	{"scenes are for tests", `.`, `^\./internal/(scene|chromiumtest|transcript|ptytest)$`, false},
}

func TestImportRules(t *testing.T) {
	out, err := exec.Command("go", "list", "-pgo=off", "-f", `{{.ImportPath}}|{{join .Imports " "}}|{{join .Deps " "}}`, "./...").Output()
	if err != nil {
		t.Fatal(err)
	}
	lines := strings.Split(strings.TrimSpace(strings.ReplaceAll(string(out), module, "./")), "\n")
	if !strings.Contains(strings.Join(lines, "\n"), "./decode/mqtt|") {
		t.Fatalf("go list shows no packages of this module:\n%s", out)
	}
	for _, rule := range importRules {
		applies, forbidden := regexp.MustCompile(rule.packages), regexp.MustCompile(rule.mustNot)
		for _, line := range lines {
			parts := strings.Split(line, "|")
			imports := parts[1]
			if rule.indirect {
				imports = parts[2]
			}
			for imported := range strings.FieldsSeq(imports) {
				if applies.MatchString(parts[0]) && forbidden.MatchString(imported) {
					t.Errorf("%s imports %s, but %s", parts[0], imported, rule.why)
				}
			}
		}
	}
}
