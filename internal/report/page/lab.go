package page

import (
	"maps"
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/report/plot"
)

// maxSerial bounds the serial lines of all nodes together.
const maxSerial = 100_000

var (
	poweredOff   = look{label: "switched off", class: "shade fill", height: 0.9}
	switchedOff  = look{label: "cut", class: "ink fill", marker: plot.Wedge, height: -0.3}
	switchedOn   = look{label: "switched on", class: "ink hollow", marker: plot.Triangle, height: -0.3}
	switchFailed = look{label: "switch failed", class: "red hollow", marker: plot.Diamond, height: -0.3}
	serialLine   = look{label: "serial line", class: "purple line", marker: plot.Tick, height: 0.38}
)

// addLab puts a lab run's power and serial events in the lanes of its nodes.
func (t *timeline) addLab(lab *labdir.Run) error {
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
		at := t.clock.span(decode.Mark{Time: e.Time}, decode.Mark{Time: e.Time})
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
		room := maxSerial / len(lab.Settings.Nodes)
		err := lab.Serial(n.Name, func(line labdir.Line) {
			if room--; room >= 0 {
				at := t.clock.span(decode.Mark{Time: line.Time}, decode.Mark{Time: line.Time})
				at.text = shorten(line.Text, tipWidth)
				t.add(lanes[n.Name], &serialLine, at)
			}
		})
		if err != nil {
			return err
		}
		t.serialLeftOut += max(0, -room)
	}
	return nil
}

func virtual(lab *labdir.Run) bool { return lab.Settings.Other["bench"] == "virtual" }

func labPart(labs []*labdir.Run) part {
	p := part{ID: "lab", Title: "Lab"}
	for _, lab := range labs {
		if trials := report.NewTrials(lab, ""); len(trials) > 0 {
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
