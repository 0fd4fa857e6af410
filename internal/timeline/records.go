package timeline

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/willshark/willshark/internal/esp8266"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/measure/diagnose"
)

func (t *Timeline) event(e labdir.Event, wireName func(string) string) {
	entry := Entry{Time: e.Time, Node: e.Node, Frame: e.Frame}
	switch e.Kind {
	case labdir.PowerOff:
		entry.Kind, entry.Text = PowerOff, switched(e)
	case labdir.PowerOn:
		entry.Kind, entry.Text = PowerOn, switched(e)
	case labdir.Recovered:
		if entry.Kind = Recovered; e.Detail != "" {
			entry.Text = e.Detail + " leads"
		}
	case labdir.TrialBegan:
		entry.Kind, entry.Text = Trial, fmt.Sprintf("trial %d begins", e.Trial)
	case labdir.TrialEnded:
		entry.Kind, entry.Text = Trial, strings.TrimSuffix(fmt.Sprintf("trial %d ends: %s", e.Trial, e.Detail), ": ")
	default:
		return
	}
	if !t.add(entry) || e.Kind != labdir.PowerOff {
		return
	}
	what := "the run's own power cut"
	if e.Switch == "reset" {
		what = "the run's own hold on the reset pin"
	}
	t.Stops = append(t.Stops, diagnose.Stop{
		Kind: diagnose.PowerCut, Node: wireName(e.Node), What: what, From: cmp.Or(e.Asked, e.Time), To: e.Time, Doubtful: e.Error != "",
		Log: []diagnose.LogLine{{Source: "events", Time: e.Time, Text: fmt.Sprint(e.Kind, " of ", e.Node, " ", entry.Text)}},
	})
}

func switched(e labdir.Event) string {
	if e.Error != "" {
		return fmt.Sprintf("by the %s switch, which failed: %s", e.Switch, e.Error)
	}
	return fmt.Sprintf("by the %s switch", e.Switch)
}

func (t *Timeline) log(run *labdir.Run, node, wire string) error {
	restarts := esp8266.Recogniser{Found: func(r esp8266.Restart) { t.restart(&r, node, wire) }}
	defer restarts.Flush()
	return run.Serial(node, func(l labdir.Line) {
		if restarts.Take(l); t.detail.Serial {
			t.add(Entry{Time: l.Time, Kind: Serial, Node: node, Text: l.Text})
		}
	})
}

func (t *Timeline) restart(r *esp8266.Restart, node, wire string) {
	entry := Entry{Time: r.Lines[0].Time, Kind: Boot, Node: node, Text: r.String()}
	stop := diagnose.Stop{Kind: diagnose.Restart, Node: wire, What: "a " + r.String(), From: r.From, To: entry.Time, Doubtful: r.Doubtful}
	switch {
	case r.Watchdog():
		entry.Kind, stop.Kind = Crash, diagnose.Watchdog
	case r.Crash():
		entry.Kind, stop.Kind = Crash, diagnose.Crash
	case r.Cause != esp8266.Software && r.Cause != esp8266.Unknown:
		stop.What = fmt.Sprintf("a restart (%s)", r.Cause)
	}
	if r.Cause == esp8266.Exception {
		stop.What = "an " + r.String()
	}
	if r.Doubtful {
		entry.Text += ", by the ROM's word alone"
	}
	if r.Flashing {
		entry.Text += "; GPIO0 is low, so it awaits an upload"
	}
	for _, l := range r.Lines {
		stop.Log = append(stop.Log, diagnose.LogLine{Source: "serial log of " + node, Time: l.Time, Text: strings.TrimSpace(l.Text)})
	}
	if t.add(entry) {
		t.Stops = append(t.Stops, stop)
	}
}
