package browse

import (
	"math"
	"strings"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/view"
)

// action is what some keys do. One without help is described by the one before it.
type action struct {
	key.Binding
	do func(*model)
}

func on(keys string, do func(*model), help ...string) action {
	a := action{key.NewBinding(key.WithKeys(strings.Fields(keys)...)), do}
	if len(help) > 0 {
		a.SetHelp(help[0], help[1])
	}
	return a
}

const far = math.MaxInt32

func newActions() []action {
	return []action{
		on("down j", func(m *model) { m.move(1) }, "↓ ↑ j k", "move; PgDn and PgUp by a page"),
		on("up k", func(m *model) { m.move(-1) }),
		on("pgdown space ctrl+f", func(m *model) { m.move(m.page()) }),
		on("pgup b ctrl+b", func(m *model) { m.move(-m.page()) }),
		on("home", func(m *model) { m.move(-far) }, "Home End", "first or last; End keeps up with a live capture"),
		on("end G", func(m *model) { m.move(far) }),
		on("right l", func(m *model) { m.sideways(true) }, "→ ← l h", "scroll long messages; in the fields, open or close"),
		on("left h", func(m *model) { m.sideways(false) }),
		on("enter", (*model).enter),
		on("tab", func(m *model) { m.focus = (m.focus + 1) % panes }, "Tab", "next pane: messages, fields, bytes"),
		on("shift+tab", func(m *model) { m.focus = (m.focus + panes - 1) % panes }),
		on("z", func(m *model) { m.zoomed = !m.zoomed }, "z", "give this pane the whole screen, or undo that"),
		on("/", (*model).askFilter, "/", `filter, as in: mqtt.topic contains "will"`),
		on("f", (*model).followNode, "f", "follow this row's node; again for its other node, or to stop"),
		on("a", (*model).toggleAll, "a", "all rows: also bare frames, problems and token copies"),
		on("esc", (*model).back, "Esc", "stop zooming, else following, else filtering"),
		on("g :", (*model).askFrame, "g", "go to a frame"),
		on("n", func(m *model) { m.seek(index.Failover, true) }, "n N", "next or previous failover or token timeout, marked *"),
		on("N", func(m *model) { m.seek(index.Failover, false) }),
		on("d", func(m *model) { m.seek(index.Finding, true) }, "d D", "next or previous finding of diagnose, marked ! (a note: i)"),
		on("D", func(m *model) { m.seek(index.Finding, false) }),
		on("t", func(m *model) { m.list.nextTime() }, "t", "time: since the start, since the row above, or by the clock"),
		on("? f1", func(m *model) { m.helping, m.helpTop = !m.helping, 0 }, "?", "this help, and the warnings so far"),
		on("q", func(m *model) { m.then = tea.Quit }, "q", "quit"),
	}
}

// helpLines is the page behind ?.
func (m *model) helpLines() (lines []string) {
	const keyWidth = 11
	entry := func(name, text string) {
		for _, line := range wrap(text, m.width-keyWidth) {
			lines, name = append(lines, " "+paint(bold, fit(name, keyWidth-1))+line), ""
		}
	}
	for _, note := range m.Notes.all() {
		for _, line := range wrap(note, m.width) {
			lines = append(lines, paint(yellow, line))
		}
	}
	for _, a := range m.actions {
		if help := a.Help(); help.Key != "" {
			entry(help.Key, help.Desc)
		}
	}
	lines = append(lines, "")
	name := "Colours"
	for _, c := range view.Legend {
		entry(name, paint(c.Colour, c.Meaning))
		name = ""
	}
	return lines
}

// hints takes keys and what they do, in turn.
func hints(pairs ...string) string {
	var parts []string
	for i := 0; i < len(pairs); i += 2 {
		parts = append(parts, paint(bold, pairs[i])+" "+pairs[i+1])
	}
	return strings.Join(parts, "  ")
}
