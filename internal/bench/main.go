//go:build unix

// Bench measures willshark's CPU time and memory beside tshark's, and prints a
// Markdown table. Run it from the project's root; docs/performance.md gives the method.
package main

import (
	"cmp"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

var columns = strings.Fields("-e frame.number -e frame.time_epoch -e ip.src -e ip.dst -e mqtt.msgtype -e mqtt.topic -e mqtt.msg")

// commands are the table's columns. The first two do tshark's job, and are compared with it.
var commands = [][]string{{"failover"}, slices.Concat(strings.Fields("decode -Y mqtt --format csv"), columns), {"stats"}, {"diagnose"}, {"replay"}}

type bench struct {
	willshark, folder string
	frames, runs      int
}

func check(err error) {
	if err != nil {
		log.Panic(err) // so that the deferred clean-up runs
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func main() {
	if len(os.Args) > 2 && os.Args[1] == meterArg {
		meter(os.Args[2:])
		return
	}
	b := &bench{}
	flag.IntVar(&b.frames, "frames", 1_000_000, "frames in each load")
	flag.IntVar(&b.runs, "runs", 5, "runs of each willshark command; tshark runs once")
	only := flag.String("only", "", "a regular expression for the loads to run")
	alone := flag.Bool("alone", false, "leave tshark out")
	flag.StringVar(&b.folder, "keep", "", "a folder in which to leave the binary and the last load")
	pgo := flag.String("pgo", "", "measure nothing, and write a CPU profile for the compiler to this file")
	flag.Parse()
	if b.folder == "" {
		b.folder = must(os.MkdirTemp("", "willshark-bench"))
		defer os.RemoveAll(b.folder)
	}
	b.willshark = filepath.Join(b.folder, "willshark")
	build := exec.Command("go", "build", "-o", b.willshark, ".")
	build.Stderr = os.Stderr
	check(build.Run())

	pattern := must(regexp.Compile(*only))
	loads := slices.DeleteFunc(b.loads(), func(r recipe) bool { return !pattern.MatchString(r.name) })
	if *pgo != "" {
		b.profile(*pgo, loads)
		return
	}
	fmt.Println("| Load | tshark | `failover` | `decode` | `stats` | `diagnose` | `replay` | Peak MB |\n|---|--:|--:|--:|--:|--:|--:|--:|")
	for _, l := range loads {
		fmt.Printf("| %s | %s |\n", l.name, strings.Join(b.row(l.make(), *alone), " | "))
	}
}

type recipe struct {
	name string
	make func() load
}

func (b *bench) loads() []recipe {
	return []recipe{
		{"election, pcap", func() load { return b.election("pcap") }},
		{"election, pcapng", func() load { return b.election("pcapng") }},
		{"election, zstd", func() load { return b.election("pcapng.zst") }},
		{"10,000 connections", func() load { return b.madeUp(shape{clients: 10_000, perSegment: 1}, false) }},
		{"5% loss, reordered", func() load { return b.madeUp(shape{clients: 20, perSegment: 1, loss: 0.05}, false) }},
		{"10 messages a segment", func() load { return b.madeUp(shape{clients: 20, perSegment: 10}, false) }},
		{"90% other traffic", func() load { return b.madeUp(shape{clients: 20, perSegment: 1, other: 9}, false) }},
		{"200 per-node files", func() load { return b.madeUp(shape{clients: 200, perSegment: 1}, true) }},
	}
}

func (b *bench) row(l load, alone bool) []string {
	var counted struct {
		Packets int `json:"mqtt_packets"`
	}
	check(json.Unmarshal(must(exec.Command(b.willshark, "stats", l.path, "--format", "json").Output()), &counted))
	if counted.Packets == 0 || l.packets != 0 && counted.Packets != l.packets {
		log.Panicf("%s: %d MQTT packets were read of %d", l.path, counted.Packets, l.packets)
	}
	cells, peer := []string{"-"}, usage{}
	if !alone {
		peer = run(b.tshark(l.whole))
		cells[0] = fmt.Sprintf("%.1f s, %d MB", peer.cpu.Seconds(), peer.megabytes)
	}
	peak := 0
	for i, args := range commands {
		var runs []usage
		for range max(1, b.runs) {
			runs = append(runs, run(exec.Command(b.willshark, slices.Concat(args, []string{l.path})...)))
			peak = max(peak, runs[len(runs)-1].megabytes)
		}
		slices.SortFunc(runs, func(x, y usage) int { return cmp.Compare(x.cpu, y.cpu) })
		median := runs[len(runs)/2].cpu
		if cells = append(cells, fmt.Sprintf("%.2f s", median.Seconds())); i < 2 && !alone {
			cells[i+1] += fmt.Sprintf(", 1/%.0f", float64(peer.cpu)/float64(median))
		}
	}
	return append(cells, fmt.Sprint(peak))
}

// tshark is set up as an expert would for this job: no protocol or analysis that it does not need.
func (b *bench) tshark(path string) *exec.Cmd {
	var unneeded strings.Builder
	for line := range strings.Lines(string(must(exec.Command("tshark", "-G", "protocols").Output()))) {
		if name := strings.TrimSpace(strings.Split(line, "\t")[2]); !slices.Contains(strings.Fields("frame eth ethertype ip tcp mqtt data"), name) {
			unneeded.WriteString(name + "\n")
		}
	}
	check(os.WriteFile(filepath.Join(b.folder, "disabled_protos"), []byte(unneeded.String()), 0o600))
	cmd := exec.Command("tshark", append([]string{"-n", "-r", path, "-Y", "mqtt", "-T", "fields"}, columns...)...)
	for option := range strings.FieldsSeq("tcp.analyze_sequence_numbers tcp.calculate_timestamps tcp.track_bytes_in_flight tcp.relative_sequence_numbers ip.defragment ip.use_geoip") {
		cmd.Args = append(cmd.Args, "-o", option+":FALSE")
	}
	cmd.Env = append(os.Environ(), "WIRESHARK_CONFIG_DIR="+b.folder)
	return cmd
}

type usage struct {
	cpu       time.Duration
	megabytes int
}

// run has a fresh copy of this program start the command, since Linux counts a parent's memory into its child's peak.
func run(cmd *exec.Cmd) (u usage) {
	meter := exec.Command(must(os.Executable()), append([]string{meterArg}, cmd.Args...)...)
	meter.Env, meter.Stderr = cmd.Env, os.Stderr
	must(fmt.Sscan(string(must(meter.Output())), &u.cpu, &u.megabytes))
	return u
}

const meterArg = "meter"

// meter discards a command's output and prints its usage. Exit codes 1 and 3 are verdicts, not failures.
func meter(args []string) {
	cmd := exec.Command(args[0], args[1:]...)
	err := cmd.Run()
	state := cmd.ProcessState
	if state == nil || !slices.Contains([]int{0, 1, 3}, state.ExitCode()) {
		log.Fatalf("%v: %v", args, err)
	}
	peak := int(state.SysUsage().(*syscall.Rusage).Maxrss) >> 10
	if runtime.GOOS == "darwin" {
		peak >>= 10 // it counts bytes, not kilobytes
	}
	fmt.Println(int64(state.UserTime()+state.SystemTime()), peak)
}
