package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/cli"
)

// notHere are the commands that .ci/run runs itself, and those that need a board.
var notHere = regexp.MustCompile(`^(go (run \. demo|test \./\.\.\.|install \.)|\.ci/|pio )`)

// rewrites keep an example on loopback, and short. BROKER and PORT are those of a private mosquitto.
var rewrites = [][2]string{
	{`(mqtt://|--broker )(localhost(:1883)?|192\.168\.4\.1)`, "${1}BROKER"},
	{`-i (wlan0|eth0|any)( --port 1883)?`, "-i lo --port PORT --duration 1s --overwrite"},
	{`-w run\.pcap`, "-w idle.pcap"}, // the examples after it need a run with failovers
	{`^sudo `, ""},
	{`ssh router tcpdump [^|]*\|`, "cat run.pcap |"},
	{`^willshark lab node`, "timeout --foreground --preserve-status -s INT 3 $0"},
	{`(?s)^willshark lab run .*`, "$0 --trials 1"},
	{`^willshark lab init testbed.toml`, "willshark lab init template.toml"},
	{`\./mynode \{host\} \{port\} \{name\}`, "willshark lab node --broker {host}:{port} --name {name}"},
	{`^willshark replay .*--broker .*`, "$0 --speed 20"},
	{`^willshark sim faults.*`, "$0 --schedules 20"},
	{`^willshark sim experiment.*`, "$0 --runs 2 --rounds 2000"},
	{`--duration 1m`, "--duration 1s"},
	{`^go (run|test) `, "go -C ROOT $1 "},
	{`-pgo default\.pgo`, `-pgo "$$PWD/default.pgo"`}, // not over the real one
	{`\./internal/bench.*`, "$0 -frames 5000 -runs 1 -only 'zstd|loss|files'"},
}

var shellBlock = regexp.MustCompile("(?s)```sh\n(.*?)```")

// examples returns the commands of each page, and of each --help.
func examples(t *testing.T) map[string]string {
	scripts := map[string]string{}
	pages, _ := filepath.Glob("docs/*.md")
	for _, page := range append(pages, "README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range shellBlock.FindAllStringSubmatch(string(text), -1) {
			scripts[filepath.Base(page)] += block[1]
		}
	}
	for _, cmd := range allCommands(cli.NewRoot()) {
		scripts[cmd.CommandPath()] = cmd.Example
	}
	return scripts
}

func TestEveryHelpHasAnExample(t *testing.T) {
	for _, cmd := range allCommands(cli.NewRoot()) {
		if !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%s has none", cmd.CommandPath())
		}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob("docs/*.md")
	readme, _ := os.ReadFile("README.md")
	for _, page := range append(pages, "README.md", "testdata/README.md") {
		text, _ := os.ReadFile(page)
		for _, link := range regexp.MustCompile(`\]\(([^)#:]+)[)#]`).FindAllSubmatch(text, -1) {
			if _, err := os.Stat(filepath.Join(filepath.Dir(page), string(link[1]))); err != nil {
				t.Errorf("%s: %v", page, err)
			}
		}
		if strings.HasPrefix(page, "docs/") && !strings.Contains(string(readme), page) {
			t.Errorf("the README does not list %s", page)
		}
	}
}

func TestEveryExampleRuns(t *testing.T) {
	// Most of the time goes to waiting for brokers, so these run at once whatever -parallel says.
	var all sync.WaitGroup
	busy := make(chan struct{}, 3)
	for name, script := range examples(t) {
		all.Go(func() {
			t.Run(name, func(t *testing.T) {
				if !strings.Contains(script, "lab run") {
					busy <- struct{}{}
					defer func() { <-busy }()
				}
				runExamples(t, name, script)
			})
		})
	}
	all.Wait()
}

func runExamples(t *testing.T, name, script string) {
	for _, program := range strings.Fields("bash cat cp ln mkdir timeout") {
		brokertest.Need(t, program)
	}
	root, _ := os.Getwd()
	dir, broker := t.TempDir(), ""
	if strings.Contains(script, "testbed.toml") {
		dir, _ = copyTestbed(t)
	}
	if strings.Contains(script, " -i ") || strings.Contains(script, "--virtual") {
		needRoot(t)
	}
	if regexp.MustCompile(` -i |--broker|--virtual`).MatchString(script) {
		broker = brokertest.Start(t).Address.String()
	}
	for word, program := range map[string]string{"tshark": "tshark", "internal/bench": "tshark", "g++": "g++"} {
		if strings.Contains(script, word) {
			brokertest.Need(t, program)
		}
	}
	furnish(t, dir, name, script)
	places := strings.NewReplacer("BROKER", broker, "PORT", broker[strings.LastIndex(broker, ":")+1:], "ROOT", root)
	for line := range strings.Lines(strings.ReplaceAll(script, "\\\n", "")) {
		line, _, _ = strings.Cut(line, "  #")
		if line = strings.TrimSpace(line); notHere.MatchString(line) {
			continue
		}
		for _, r := range rewrites {
			line = regexp.MustCompile(r[0]).ReplaceAllString(line, r[1])
		}
		if target := regexp.MustCompile(`(--broker|-i) (\S+)|\bssh `).FindStringSubmatch(line); target != nil && !regexp.MustCompile(`BROKER$|^lo$|^\{`).MatchString(target[2]) {
			t.Fatalf("%s would leave loopback; give it a rewrite", line)
		}
		runExample(t, dir, places.Replace(line))
	}
}

// furnish puts in dir the files that examples take for granted.
func furnish(t *testing.T, dir, name, script string) {
	root, _ := os.Getwd()
	setup := `ln -s "$1/testdata" testdata
		a=testdata/arbiter
		willshark annotate $a/a_paper_1.pcap.zst -o run.pcap
		cp run.pcap before.pcap; cp $a/a_paper_nodelay_1.pcap.zst after.pcap
		for folder in trials traces old-firmware new-firmware; do mkdir $folder; cp before.pcap after.pcap $folder; done
		cp -r testdata/token/mobile-a nodes; cp nodes/node-0-0.pcap.zst run.pcapng
		willshark profile --profile default >fleet.toml`
	if !strings.Contains(script, "--out run1") {
		setup += "\ncp -r testdata/lab/loopback run1"
	}
	if name == "firmware.md" {
		setup += "\n" + `cp -r "$1"/hwlab/firmware/* .`
	}
	cmd := exec.Command("bash", "-ec", setup, "furnish", root)
	cmd.Dir = dir
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func runExample(t *testing.T, dir, line string) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	var said strings.Builder
	cmd := exec.CommandContext(ctx, "bash", "-o", "pipefail", "-c", line)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &said, time.Second
	if strings.Contains(line, "willshark browse") {
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 24, Cols: 80})
		if err != nil {
			t.Fatal(err)
		}
		defer terminal.Close()
		go func() {
			_, _ = terminal.Read(make([]byte, 1)) // it has taken the terminal once it writes
			_, _ = fmt.Fprint(terminal, "q")
			_, _ = io.Copy(io.Discard, terminal)
		}()
		_ = cmd.Wait()
	} else {
		_ = cmd.Run()
	}
	// Exit 1 is a verdict on the capture from the commands that give one.
	verdict := regexp.MustCompile(`willshark (diagnose|replay|failover.*--max)`).MatchString(line)
	if code := cmd.ProcessState.ExitCode(); code != 0 && (code != 1 || !verdict) {
		t.Errorf("%s: exit %d\n%s", line, code, &said)
	}
}
