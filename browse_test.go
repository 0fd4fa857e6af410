//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/willshark/willshark/decode/mqtt"
	"github.com/willshark/willshark/internal/scene"
)

const (
	paperRun = "testdata/arbiter/a_paper_1.pcap.zst"

	up, down, left, right, home, end, esc = "\x1b[A", "\x1b[B", "\x1b[D", "\x1b[C", "\x1b[H", "\x1b[F", "\x1b"
)

func browse(t *testing.T, args ...string) *terminal {
	return startTerminal(t, nil, nil, append([]string{"browse"}, args...)...)
}

func saved(t *testing.T, data []byte) string {
	path := filepath.Join(t.TempDir(), "run.pcapng")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// decoded counts the rows that the decode command prints, as the browser writes the number.
func decoded(t *testing.T, args ...string) string {
	n := strings.Count(willshark(t, append([]string{"decode"}, args...)...), "\n")
	if n >= 1000 {
		return fmt.Sprintf("%d,%03d", n/1000, n%1000)
	}
	return fmt.Sprint(n)
}

func TestBrowseFailoversAndFrames(t *testing.T) {
	t.Parallel()
	x := browse(t, paperRun)
	x.press("", `zst +1 of `+decoded(t, paperRun)+` messages`, `^> +7 .*CONNECT`, `Protocol name: MQTT`, `0000 10 3c 00 04 4d 51 54 54  \.<\.\.MQTT`)
	x.press("n", `^>\*. +419 .*will: 192.0.2.12 is gone`, `^1 of 5: Failover 1 at 10.811 s`, `192.0.2.13, arbiter: 10.682 ms`)
	x.press("nnnn", `^5 of 5: Failover 5`)
	x.press("n", `^No later failover`)
	x.press("N", `^4 of 5: Failover 4`)
	x.press("g420\r", `^> +420 `)
	x.press("t", `Delta`, `^> +420 +0.000153 `)
	x.press("g1\r", `^> +1 `, `Frame 1 would be hidden`)
	x.press("gx", `give a frame's number`)
	x.press("\x1599999\r", `There is no frame 99999`)
	x.press(end, `1,260 of 1,260`)
	x.press(home+"a", ` of `+decoded(t, paperRun, "--all")+` rows`)
	x.press("?", `next or previous failover`)
	x.press("q", `not next or previous failover`)
	x.press("q")
	x.ends(0)
}

func TestBrowseLightsTheSelectedField(t *testing.T) {
	t.Parallel()
	x := browse(t, paperRun)
	lights := func(want string) {
		t.Helper()
		x.until("lit bytes "+want, func() bool { return x.cells(42, 14, reversed) == want })
	}
	x.press("", `1 of 1,260`)
	x.press("g420\r", `^> +420 `)
	x.press("\t"+up, `^mqtt.msg\b`, `30 bytes of the message`)
	lights("31 39 32 2e192." + "30 2e 32 2e 31 320.2.12")
	x.press(home+down+down+down+right+down, `^tcp.srcport`, `Source port: 1883`, `bytes of the frame`)
	lights("07 5b.[")
	x.press("\t\t"+down, `^> +421 `, `Source port: 1883`) // the field stays selected
	lights("07 5b.[")
}

func TestBrowseFilters(t *testing.T) {
	t.Parallel()
	x := browse(t, paperRun)
	x.press("", `1 of 1,260`)
	x.press("/tcp and mqtt.topc == 1", `^Filter: tcp and mqtt.topc == 1\s*\n {16}\^~{8}\s*\n.*did you mean mqtt.topic`)
	x.press("\r\x15arbiter.ki", `^tab arbiter.kind`)
	const wills = `arbiter.kind == "will"`
	x.press("\t == \"will\"\r", `Filter: `+wills+` +1 of `+decoded(t, paperRun, "-Y", wills)+` matches`, `^>.. +419 `, `not register:`)
	x.press("/\x15tcp.port == 1\r", `Nothing matches in \d+ frames`)
	x.press("/"+up+up+"\r", `Filter: arbiter.kind`, `is gone`)
	x.press(esc, `of 1,260 messages`, `^>.. +419 `)
}

func TestBrowseFindingsAndFollowing(t *testing.T) {
	t.Parallel()
	const run = "testdata/arbiter/f_wrong_1.pcap.zst"
	x := browse(t, run)
	x.press("", `1 of 350`)
	x.press("d", `^1\S* of 7: `, `^>\*! +448 `)
	x.press("f", `Following 192.0.2.13 +\d+ of `+decoded(t, run, "-Y", `mqtt and (node.name == "192.0.2.13" or arbiter.kind == "will" and arbiter.node == "192.0.2.13")`))
	x.press("f", `Following 192.0.2.12`, `^>.. +448 `, `not 192.0.2.11 +(broker|will|reg)`)
	x.press("f", `not Following`, `of 350 messages`)
	x.press(end+"D", `7 of 7: `)
}

func TestBrowseTokens(t *testing.T) {
	t.Parallel()
	const run = "testdata/token/mobile-a"
	x := browse(t, run)
	x.press("", `1 of `+decoded(t, run)+` messages`, `Token mutual exclusion`, `n timeout`)
	x.press("f", `Following node 0 +1 of `+decoded(t, run, "-Y", "token.sender == 0 or token.receiver == 0")+" ")
	x.press("n", `^1 of \d+: Timeout of phase`, `Removed: \d`)
}

func TestBrowseKeepsHostileTextHarmless(t *testing.T) {
	t.Parallel()
	s, o := scene.New(), scene.Node(11)
	o.ID, o.Will = "温度センサー\x1b]0;owned\a温度センサー一号", nil
	c := s.Join(o)
	c.Publish("部屋/温度", strings.Repeat("二十三度", 6))
	c.Publish("a\x1b[2Jb\u009b\u202e", "\x1b]52;c;b3duZWQ=\a")
	s.Dial(scene.Node(12)).Send(&mqtt.Packet{Type: mqtt.CONNECT, Connect: &mqtt.Connect{ClientID: []byte("x"), Username: []byte("u"), Password: []byte("hunter2")}})
	x := browse(t, saved(t, s.Pcapng()))
	x.press("", `1 of 13`)
	x.press(end, `…\S*一号 +broker +PUBLISH 部屋/温度`, regexp.QuoteMeta(`a\x1b[2Jb\u009b\u202e`))
	x.press("/mqtt.topic contains \"温度\"\r", `1 of 1 matches`, `Topic: 部屋/温度`)
	x.until("a straight border", func() bool {
		for row := 14; row < 23; row++ {
			if x.screen.CellAt(x.screen.Width()-40, row).Content != "│" {
				return false
			}
		}
		return true
	})
	x.press("f", regexp.QuoteMeta(`Following 温度センサー\x1b]0;owned\x07`))
	x.press("f/\x15\x1b[200~mqtt.passwd\r\n\x1b[201~\r\tz", `Password: "?\*{7}`)
	x.press("q")
	x.ends(0)
	x.until("nothing harmful in all the output", func() bool {
		return !regexp.MustCompile("\x1b]0;o|\x1b]52|\u009b|\u202e|hunter").Match(x.raw.Bytes())
	})
}

func TestBrowseWithoutColour(t *testing.T) {
	t.Parallel()
	for _, plain := range []bool{false, true} {
		var env []string
		if plain {
			env = []string{"NO_COLOR=1"}
		}
		x := startTerminal(t, nil, env, "browse", paperRun)
		x.press("", `1 of 1,260`)
		x.press("n", `^>.. +419 `, `^1 of 5`)
		x.until("the selection reversed, and colour only if wanted", func() bool {
			return strings.Contains(x.cells(0, 0, reversed), " 419 ") && (x.cells(0, 0, coloured) == "") == plain
		})
	}
}

func TestBrowseResizes(t *testing.T) {
	t.Parallel()
	x := browse(t, paperRun)
	x.press("", `1 of 1,260`)
	x.press("n", `^>.. +419 `)
	x.resize(160, 50)
	x.press("", `^>.. +419 `, `│ 0000 (\w\w ){8} (\w\w ){8} `, `\A(.*\n){49}1 of 5`)
	x.resize(40, 8)
	x.press("", `^>.. +419 `, `not Fields`)
	x.press("\t", `Fields`, `Failover 1`)
	x.resize(80, 24)
	x.press("", `^>.. +419 `, `bytes of the message`)
}

func TestBrowseFollowsAPipe(t *testing.T) {
	t.Parallel()
	s, nodes := scene.Fleet(3)
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer r.Close()
	defer w.Close()
	sent := 0
	send := func(payload string) {
		nodes[0].Publish("news", payload)
		n, _ := w.Write(s.Pcapng()[sent:])
		sent += n
	}
	x := startTerminal(t, r, nil, "browse", "-")
	x.press("", `the browser opens at the first frame`)
	send("first")
	x.press("", `live · `, `^>.*"first"`)
	send("second")
	x.press("", `^>.*"second"`)
	x.press(up, `live, End follows`, `not ^>.*"second"`)
	send("third")
	x.press(end, `live · `, `^>.*"third"`)
	x.press("q") // though the pipe is still open
	x.ends(0)
}

func TestBrowseWarnsOfACutFile(t *testing.T) {
	t.Parallel()
	s, _ := scene.Fleet(2)
	data := s.Pcapng()
	x := browse(t, saved(t, data[:len(data)-10]))
	x.press("", `CONNECT`, `^warning: `)
	x.press("q", `not CONNECT`, `^warning: `)
	x.ends(0)
}

func TestBrowseRestoresTheTerminal(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT} {
		x := browse(t, paperRun)
		x.press("", `CONNECT`)
		if err := x.cmd.Process.Signal(signal); err != nil {
			t.Fatal(err)
		}
		x.ends(130)
	}
	x := browse(t, paperRun)
	x.press("", `CONNECT`)
	x.press("/mq\x03")
	x.ends(0)

	text, err := os.Open("go.mod")
	if err != nil {
		t.Fatal(err)
	}
	defer text.Close()
	x = startTerminal(t, text, nil, "browse", "-")
	x.press("", `^willshark: standard input`)
	x.ends(2)
	x = browse(t, "-")
	x.press("", `standard input is the keyboard`)
	x.ends(2)
}
