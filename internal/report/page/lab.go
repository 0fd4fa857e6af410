package page

import (
	"maps"
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
	"github.com/willshark/willshark/internal/timeline"
)

// Lab is a lab folder among the captures.
type Lab struct {
	*labdir.Run
	Timeline *timeline.Timeline
}

var (
	poweredOff   = look{label: "off", class: "shade fill", height: 0.9, ground: "shade fill"}
	switchedOff  = look{label: "cut", class: "ink badge", marker: plot.Wedge, height: -0.3}
	switchedOn   = look{label: "switched on", class: "ink hollow", marker: plot.Triangle, height: -0.3}
	switchFailed = look{label: "switch failed", class: "red hollow", marker: plot.Diamond, height: -0.3}
	booted       = look{label: "boot", class: "green badge", marker: plot.Square, height: 0.3}
	crashed      = look{label: "crash", class: "red badge", marker: plot.Star, height: 0.3}
	serialLine   = look{label: "serial line", class: "purple line", marker: plot.Tick, height: 0.38}
	logged       = map[timeline.Kind]*look{timeline.Serial: &serialLine, timeline.Boot: &booted, timeline.Crash: &crashed}
)

// addLab puts a lab run's power and serial events in the lanes of its nodes.
func (t *history) addLab(lab Lab) {
	off := map[string]span{}
	lanes := map[string]*lane{}
	for _, n := range lab.Settings.Nodes {
		lanes[n.Name] = t.lane(lab.WireName(n.Name))
	}
	for _, e := range lab.Events {
		l := lanes[e.Node]
		if l == nil || e.Kind != labdir.PowerOff && e.Kind != labdir.PowerOn {
			continue
		}
		at := t.clock.instant(decode.Mark{Time: e.Time})
		since, wasOff := off[e.Node]
		if delete(off, e.Node); wasOff {
			t.add(l, &poweredOff, span{from: since.from, to: at.to})
		}
		switch {
		case e.Error != "":
			at.text = shorten("switch failed: "+e.Error, tipWidth)
			t.add(l, &switchFailed, at)
		case e.Kind == labdir.PowerOff:
			off[e.Node] = at
			t.add(l, &switchedOff, at)
		default:
			t.add(l, &switchedOn, at)
		}
	}
	for _, n := range lab.Settings.Nodes {
		if since, isOff := off[n.Name]; isOff {
			t.add(lanes[n.Name], &poweredOff, span{from: since.from, to: max(since.from, t.clock.length())})
		}
	}
	for _, e := range lab.Timeline.Entries() {
		if as, l := logged[e.Kind], lanes[e.Node]; as != nil && l != nil {
			at := t.clock.instant(decode.Mark{Time: e.Time})
			at.text = shorten(e.Text, tipWidth)
			t.add(l, as, at)
		}
	}
}

func virtual(lab Lab) bool { return lab.Settings.Other["bench"] == "virtual" }

func labPart(labs []Lab) part {
	p := part{ID: "lab", Title: "Lab"}
	for _, lab := range labs {
		if trials := report.NewTrials(lab.Run, ""); len(trials) > 0 {
			s := report.TrialSection(trials)
			p.fold(s.Title, s, len(trials), len(trials) <= allDrawn)
		}
		t := report.Table{Columns: []string{"setting", "value"}}
		t.Add(report.Text("scenario"), report.Text(lab.Settings.Scenario))
		for _, n := range lab.Settings.Nodes {
			t.Add(report.Text("node "+n.Name), report.Text(lab.WireName(n.Name)+", switch "+n.Power))
		}
		for _, settings := range []map[string]string{lab.Settings.Other, lab.Settings.Versions} {
			for _, key := range slices.Sorted(maps.Keys(settings)) {
				t.Add(report.Text(key), report.Text(settings[key]))
			}
		}
		p.fold("Settings and versions", report.Section{Table: t}, len(t.Rows), false)
	}
	return p
}
