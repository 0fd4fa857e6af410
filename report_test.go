package main

import (
	"encoding/xml"
	"fmt"
	"html"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/internal/chromiumtest"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/scene"
)

var (
	svgElement = regexp.MustCompile(`(?s)<svg .*?</svg>`)
	htmlTag    = regexp.MustCompile(`<[^>]*>`)
	badNumber  = regexp.MustCompile(`NaN|[+-]Inf|%!`)
)

// reportOf returns the path of a page and its words, once every figure has proved well formed.
func reportOf(t *testing.T, args ...string) (path, words string) {
	t.Helper()
	path = filepath.Join(t.TempDir(), "run.html")
	willshark(t, append([]string{"report", "-o", path}, args...)...)
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, svg := range svgElement.FindAll(page, -1) {
		if err := xml.Unmarshal(svg, new(struct{})); err != nil {
			t.Errorf("%v: %v", args, err)
		}
	}
	_, body, _ := strings.Cut(string(page), "<body>")
	if bad := badNumber.FindString(body); bad != "" || len(page) > 1_500_000 {
		t.Errorf("%v: %d bytes, with %q", args, len(page), bad)
	}
	body = strings.NewReplacer("<code>", "`", "</code>", "`").Replace(body)
	return path, oneLine(html.UnescapeString(htmlTag.ReplaceAllString(body, " ")))
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

func reportSays(t *testing.T, words string, wanted ...string) {
	t.Helper()
	for _, want := range wanted {
		if !strings.Contains(words, want) {
			t.Errorf("the page lacks %q", want)
		}
	}
}

// reportRepeats checks that the page holds each line of a command's output that fits a pattern.
func reportRepeats(t *testing.T, words, pattern string, args ...string) {
	t.Helper()
	lines := regexp.MustCompile(pattern).FindAllString(willshark(t, args...), -1)
	if len(lines) == 0 {
		t.Errorf("%v prints nothing to compare", args)
	}
	for _, line := range lines {
		reportSays(t, words, oneLine(line))
	}
}

func TestReportEqualsTheCommandLine(t *testing.T) {
	for _, name := range []string{"a_paper_1", "a_midrun_1", "b_json_1", "f_loss_1", "f_tie_1", "f_double_1", "f_wrong_1", "f_follower_1"} {
		path := "testdata/arbiter/" + name + ".pcap.zst"
		_, words := reportOf(t, path, "--rules", "hardened")
		reportRepeats(t, words, `(?m)^(Failover |  ).*`, "failover", path)
		reportRepeats(t, words, `(?m)^(error|warning|note|  [^ ]).*`, "diagnose", path)
		reportRepeats(t, words, `(?m)^(Frame|Verdict).*`, "replay", path, "--rules", "hardened")
	}
	for _, name := range []string{"mobile-a", "faulty-a", "fragmented-b"} {
		path := "testdata/token/" + name
		_, words := reportOf(t, path)
		reportRepeats(t, words, `(?m)^ .*`, "tokens", path)
		reportRepeats(t, words, `(?m)^(Frame|Verdict).*`, "replay", path)
	}
}

// In the first failover of a_paper_1, the announcements come 10.835, 162.362 and 220.215 ms after the first will.
func TestSequenceDiagramIsToScale(t *testing.T) {
	page := willshark(t, "report", "testdata/arbiter/a_paper_1.pcap.zst", "-o", "-")
	_, diagram, _ := strings.Cut(page, `id="failover-1"`)
	var y []float64
	for _, head := range regexp.MustCompile(`d="M[\d.]+ ([\d.]+)l-8`).FindAllStringSubmatch(svgElement.FindString(diagram), -1) {
		y = append(y, 0)
		if _, err := fmt.Sscan(head[1], &y[len(y)-1]); err != nil {
			t.Fatal(err)
		}
	}
	if len(y) != 6 {
		t.Fatalf("arrows to nodes are at %v", y)
	}
	for i, want := range []float64{0, 0.153, 0.251, 10.835, 162.362, 220.215} {
		if got := (y[i] - y[0]) / (y[5] - y[0]) * 220.215; got < want-0.15 || got > want+0.15 {
			t.Errorf("arrow %d is drawn at %.3f ms, not %.3f", i, got, want)
		}
	}
}

func TestReportSummarisesLargeRuns(t *testing.T) {
	for sim, want := range map[string][]string{
		"arbiter --trials 1000 --nodes 3 --fault reboot": {"1000 failovers", "of 1000 failovers are drawn", "The first 8 failovers, close up", "a pale band"},
		"arbiter --trials 1 --nodes 40":                  {"of 40 lanes, the 12", "4 of 39 nodes are drawn", "of 40 nodes, the 5"},
		"token --rounds 8000 --corrupt":                  {"Nodes in the ring", "a column's height is the share"},
	} {
		path := filepath.Join(t.TempDir(), "run.pcapng")
		willshark(t, strings.Fields("sim "+sim+" -o "+path)...)
		_, words := reportOf(t, path)
		reportSays(t, words, append(want, "simulated run, not hardware", "run.pcapng, simulated")...)
	}
}

func TestReportOfLittle(t *testing.T) {
	write := func(b []byte) string {
		path := filepath.Join(t.TempDir(), "run.pcapng")
		if err := os.WriteFile(path, b, 0o666); err != nil {
			t.Fatal(err)
		}
		return path
	}
	s := scene.New()
	_, words := reportOf(t, write(s.Pcapng()))
	reportSays(t, words, "The capture holds no frames.", "What is wrong? Unknown")
	s.Add(make([]byte, 60))
	_, words = reportOf(t, write(s.Pcapng()))
	reportSays(t, words, "No MQTT was found", "How fast? Unknown")

	// The page repeats warnings, as its reader never saw the terminal.
	s, _ = scene.Fleet(3)
	whole := s.Pcapng()
	_, words = reportOf(t, write(whole[:len(whole)-10]))
	reportSays(t, words, "the results cover the frames before it")
}

const hostileName = `</title></svg><img/src=x/onerror=alert(1)>&"'` + "\u202e\uffff"

// hostileLab is a virtual lab run with markup wherever a node or a user can put text.
func hostileLab(t *testing.T) string {
	s := scene.New()
	names := []string{hostileName, "<script>alert(2)</script>", "台所" + strings.Repeat("x", 40)}
	for i, name := range names {
		o := scene.Node(byte(11 + i))
		o.ID, o.Will = name, scene.Will(scene.WillTopic, name)
		s.Join(o)
	}
	run := func(seconds int) {
		for range seconds {
			for i, c := range s.Clients {
				if !c.Dead {
					c.Publish(scene.RegisterTopic, fmt.Sprintf("%s,%d", names[i], 4+i))
				}
			}
			s.Wait(time.Second)
		}
	}
	run(3)
	s.Clients[0].PublishRetained(scene.AnnounceTopic, names[0])
	run(2)
	cut := s.Now
	s.Clients[0].Kill()
	run(3)
	s.Clients[0].Expire()
	s.Clients[1].PublishRetained(scene.AnnounceTopic, names[1])
	run(3)

	path := filepath.Join(t.TempDir(), "lab")
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	w, err := labdir.Create(path, labdir.Settings{
		Started: scene.Start, Nodes: []labdir.Node{{Name: "n1", Power: hostileName}}, Other: map[string]string{"bench": "virtual", hostileName: hostileName},
	})
	must(err)
	for _, e := range []labdir.Event{
		{Kind: labdir.Identified, Time: scene.Start, Node: "n1", Detail: hostileName}, {Kind: labdir.TrialBegan, Time: cut},
		{Kind: labdir.PowerOff, Time: cut, Node: "n1"}, {Kind: labdir.PowerOn, Time: cut + 4*time.Second, Node: "n1"}, {Kind: labdir.RunEnded, Time: s.Now},
	} {
		must(w.Event(e))
	}
	must(w.Serial("n1", labdir.Line{Time: cut - time.Second, Text: "<b>\x00\xff"}))
	must(w.Serial("n1", labdir.Line{Time: cut + 4100*time.Millisecond, Text: " ets Jan  8 2013,rst cause:2, boot mode:(3,6)"}))
	must(w.Close())
	must(os.WriteFile(filepath.Join(path, labdir.CaptureFile), s.Pcapng(), 0o666))
	return path
}

func TestReportOfALabFolder(t *testing.T) {
	lab := hostileLab(t)
	_, words := reportOf(t, lab, "--profile", "default")
	reportSays(t, words, "virtual run, not hardware", "1 failover, resolved", `: <b>\x00\xff, `, ": off, ", "cut switched on boot", "will-from-power-cut")
}

func TestReportInChromium(t *testing.T) {
	b := chromiumtest.Start(t)
	is := func(expression, want string) {
		t.Helper()
		if got := b.Eval(expression); got != want {
			t.Errorf("%s is %q, want %q", expression, got, want)
		}
	}
	for _, c := range []struct{ capture, headline string }{
		{"arbiter/f_double_1.pcap.zst", "1 failover, stalled"},
		{"token/faulty-a", "6 phases of 6 nodes, 0 timeouts, 2 overlaps"},
		{"arbiter/a_paper_1.pcap.zst", "5 failovers, all resolved"},
	} {
		path, _ := reportOf(t, "testdata/"+c.capture)
		b.Open(path, 1100, "light")
		is(`document.querySelector("h1").textContent`, c.headline)
		is(`getComputedStyle(document.body).backgroundColor`, "rgb(255, 255, 255)")
		is(`document.querySelector(".cards").getBoundingClientRect().bottom < innerHeight`, "true")
		is(`[...document.querySelectorAll("a")].filter(a => !document.getElementById(a.hash.slice(1))).map(a => a.hash)`, "")
		b.Open(path, 360, "dark")
		is(`getComputedStyle(document.querySelector(".fig .paper")).fill`, "rgb(20, 24, 29)")
		is(`(dispatchEvent(new Event("beforeprint")), document.querySelectorAll("details:not([open])").length)`, "0")
		is(`document.documentElement.scrollWidth <= innerWidth`, "true")
	}

	// Saved from a dark page, a figure is light, and needs nothing else.
	b.Open(b.Download("#failover-1 button", "failover-1.svg"), 1100, "dark")
	is(`document.documentElement.localName + document.querySelectorAll("parsererror").length`, "svg0")
	is(`getComputedStyle(document.querySelector("svg > .paper")).fill`, "rgb(255, 255, 255)")
	is(`getComputedStyle(document.querySelector(".orange")).fill`, "rgb(230, 159, 0)")
	is(`document.documentElement.textContent.includes("209.539 ms")`, "true")

	path, _ := reportOf(t, hostileLab(t), "--profile", "default")
	b.Open(path, 360, "light")
	is(`document.querySelectorAll("img, script").length`, "1")
	is(`document.querySelector("#failover-1 summary").textContent.includes("<script>alert(2)</script> elected")`, "true")
	is(`document.documentElement.scrollWidth <= innerWidth`, "true")
	b.Open(b.Download("#timeline button", "timeline.svg"), 1100, "light")
	is(`document.documentElement.localName + document.querySelectorAll("parsererror, img, script").length`, "svg0")
	is(`document.documentElement.textContent.includes("</title></svg><img/src=x")`, "true")
}
