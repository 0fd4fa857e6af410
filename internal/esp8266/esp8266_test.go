package esp8266

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/internal/labdir"
)

// These logs are made up, after the formats in the Arduino core. None is from a board.
const (
	stack     = ">>>stack>>>\nctx: cont\n3ffffde0:  00000001 00000002 00000003 00000004\n<<<stack<<<\n"
	registers = "epc1=0x40201111 epc2=0x00000000 epc3=0x00000000 excvaddr=0x00000000 depc=0x00000000\n"
	pause     = "(6 s pass)\n"
)

func boot(cause int) string {
	return fmt.Sprintf(" ets Jan  8 2013,rst cause:%d, boot mode:(3,6)\nload 0x4010f000, len 1000, room 16\n", cause)
}

func TestRestarts(t *testing.T) {
	for log, want := range map[string]string{
		boot(1):                       "power-on? -3s",
		"\xff\x00half a li" + boot(2): "reset pin? -3s",
		"rst cause 4, boot mode:(3,7)\nwdt reset":    "hardware watchdog reset? -10s",
		"rst cause:2, boot mode:(1,7)":               "reset pin? -3s flashing",
		boot(0):                                      "restart of unknown cause -3s",
		boot(1) + boot(1):                            "power-on? -3s; power-on? -3s",
		boot(4) + "Reset reason: Hardware Watchdog ": "hardware watchdog reset -10s",
		boot(2) + "Reset reason: Deep-Sleep Wake":    "wake from deep sleep -3s",
		"\x8c\xe2\nreset reason: Software Watchdog":  "software watchdog reset -7s",

		// The ROM repeats its last cause after a restart by software.
		boot(4) + "wdt reset\nReset reason: Software/System restart": "software restart -3s",
		"Soft WDT reset\n" + stack + boot(4):                         "software watchdog reset -4s",
		"Soft WDT reset\n" + stack + pause + boot(4):                 "software watchdog reset -4s; hardware watchdog reset? -10s",

		"Soft WDT reset\nException (4):\n" + registers + stack + boot(2):                                "software watchdog reset (at 0x40201111) -4s",
		"Exception (28):\n" + registers + stack + boot(2) + "Reset reason: Exception":                   "exception (28, load from a forbidden address, at 0x40201111) 0s",
		"Fatal exception 9(LoadStoreAlignmentCause):\n" + registers + "Exception (9):\n" + registers:    "exception (9, unaligned access, at 0x40201111) 0s",
		"Fatal exception (17):\n" + stack + "\xfe\xfe\nException (0):":                                  "exception (17) 0s; exception (0, illegal instruction) 0s",
		"PANIC: Stack overrun\nStack overflow detected.\nException (5):\n" + stack:                      "stack overflow 0s",
		"Stack smashing detected at 0x40201111":                                                         "stack overflow 0s",
		"User exception (panic/abort/assert)\nPanic a.ino:7 loop: Assertion 'x' failed.\n" + stack:      "panic (a.ino:7 loop: Assertion 'x' failed.) 0s",
		"Abort called\n" + stack + boot(1) + "Reset reason: Software/System restart":                    "panic (Abort called) 0s",
		"Unhandled C++ exception: OOM":                                                                  "panic (Unhandled C++ exception: OOM) 0s",
		"Fatal exception:4 flag:3 (Software Watchdog) epc1:0x40201111":                                  "software watchdog reset -7s",
		"got: Soft WDT reset\nPanic button pressed\nException (none):\nReset reason: tea\n" + registers: "",
	} {
		var got []string
		g := Recogniser{Found: func(r Restart) {
			text := r.String()
			if r.Doubtful {
				text += "?"
			}
			if text += fmt.Sprint(" ", r.From-r.Lines[0].Time); r.Flashing {
				text += " flashing"
			}
			got = append(got, text)
		}}
		var now time.Duration
		for line := range strings.Lines(log) {
			if now += time.Millisecond; line == pause {
				now += 6 * time.Second
			}
			g.Take(labdir.Line{Time: now, Text: line})
		}
		if g.Flush(); strings.Join(got, "; ") != want {
			t.Errorf("%q\n got %q\nwant %s", log, got, want)
		}
	}
}

func TestAFloodOfCrashLinesIsBounded(t *testing.T) {
	var got Restart
	g := Recogniser{Found: func(r Restart) { got = r }}
	for i := range 1000 {
		g.Take(labdir.Line{Text: "Exception (0):"})
		g.Take(labdir.Line{Text: fmt.Sprintf("epc1=0x%08x", i)})
	}
	if g.Flush(); len(got.Lines) != maxLines || got.Detail != "0, illegal instruction, at 0x00000000" {
		t.Errorf("got %d lines and %.100q", len(got.Lines), got.Detail)
	}
}

// FuzzRecogniser reads any log. An empty line stands for a pause.
func FuzzRecogniser(f *testing.F) {
	f.Add("Soft WDT reset\nException (4):\n" + registers + stack + boot(2) + "Reset reason: Exception\n\n\n" + boot(4))
	f.Add("PANIC: Stack overrun\nPanic a.ino:7 loop\nAbort called\nFatal exception:4 flag:3 (Software Watchdog)")
	f.Fuzz(func(t *testing.T, log string) {
		var now, last time.Duration
		g := Recogniser{Found: func(r Restart) {
			if len(r.Lines) == 0 || len(r.Lines) > maxLines || r.From > r.Lines[0].Time || r.Lines[0].Time <= last {
				t.Fatalf("impossible restart %+v", r)
			}
			last = r.Lines[len(r.Lines)-1].Time
		}}
		for line := range strings.Lines(log) {
			if now += time.Millisecond; line == "\n" {
				now += 3 * time.Second
			}
			g.Take(labdir.Line{Time: now, Text: line})
		}
		g.Flush()
	})
}
