package page

import "github.com/willshark/willshark/internal/report/plot"

var (
	poweredOff   = look{label: "switched off", class: "shade fill", height: 0.9}
	switchedOff  = look{label: "off", class: "ink fill", marker: plot.Wedge, height: -0.3}
	switchedOn   = look{label: "on", class: "ink hollow", marker: plot.Triangle, height: -0.3}
	switchFailed = look{label: "switch failed", class: "red hollow", marker: plot.Diamond, height: -0.3}
	serialLine   = look{label: "serial line", class: "purple line", marker: plot.Tick, height: 0.38}
)
