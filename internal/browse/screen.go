package browse

import (
	"fmt"
	"strings"

	tea "charm.land/bubbletea/v2"
	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/report"
)

const (
	// Below these sizes, one pane is shown at a time.
	splitWidth, splitHeight = 64, 12
	// From this width, 16 bytes a line fit beside the fields.
	wideScreen = 130
	// chrome is the lines around a pane: the bar, its heading and the last line.
	chrome = 3
)

func (m *model) alone() bool { return m.zoomed || m.width < splitWidth || m.height < splitHeight }

func (m *model) layOut() {
	body := max(1, m.height-chrome)
	upper, lower, treeWidth := body, body, m.width
	if m.dump.perLine = 8; m.width >= wideScreen || m.alone() && m.width >= dumpWidth(16) {
		m.dump.perLine = 16
	}
	if !m.alone() {
		lower = (body - 1) * 9 / 20
		upper, treeWidth = body-1-lower, m.width-1-dumpWidth(m.dump.perLine)
	}
	m.list.height, m.dump.height = upper, lower
	m.tree.resize(treeWidth, lower)
}

func (m *model) View() tea.View {
	v := tea.View{AltScreen: true}
	if m.width < 1 || m.height < 1 {
		return v
	}
	lines := append([]string{m.bar()}, padded(m.body(), m.height-2)...)
	if m.prompt != nil {
		line, under, cursor := m.prompt.view(m.width)
		lines[0], v.Cursor = line, tea.NewCursor(clamp(cursor, 0, m.width-1), 0)
		copy(lines[1:], under)
	}
	lines = window(append(lines, m.lastLine()), 0, m.height)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, m.width, "…")
	}
	v.Content = strings.Join(lines, "\n")
	return v
}

func padded(lines []string, height int) []string {
	return window(append(lines, make([]string, max(0, height))...), 0, height)
}

func (m *model) body() []string {
	switch {
	case m.helping:
		return window(m.helpLines(), m.helpTop, m.height)
	case m.alone() && m.focus == inTree:
		return append([]string{m.rule(inTree, "Fields", m.width)}, m.tree.view(true)...)
	case m.alone() && m.focus == inDump:
		return append([]string{m.rule(inDump, m.dump.title(), m.width)}, m.dump.view()...)
	}
	heading, rows := m.list.view(m.width)
	if len(rows) == 0 {
		rows = append([]string{""}, wrap("   "+m.whyEmpty(), m.width)...)
	}
	style := underline + faint
	if m.focus == inList {
		style = underline + bold
	}
	lines := append([]string{paint(style, fit(heading, m.width))}, padded(rows, m.list.height)...)
	if m.alone() {
		return lines
	}
	lines = append(lines, m.rule(inTree, "Fields", m.tree.width)+paint(faint, "┬")+m.rule(inDump, m.dump.title(), dumpWidth(m.dump.perLine)))
	fields := lipgloss.PlaceHorizontal(m.tree.width, lipgloss.Left, strings.Join(m.tree.view(m.focus == inTree), "\n"))
	border := strings.Repeat("\n"+paint(faint, "│"), m.tree.height)[1:]
	return append(lines, strings.Split(lipgloss.JoinHorizontal(lipgloss.Top, fields, border, strings.Join(m.dump.view(), "\n")), "\n")...)
}

// rule heads a lower pane, and says if it holds more than it shows.
func (m *model) rule(p pane, title string, width int) string {
	style, more := "", ""
	if m.focus == p {
		style = bold + reverse
	}
	top, total := m.tree.top, len(m.tree.lines)
	if p == inDump {
		top, total = m.dump.top, m.dump.lines()
	}
	if top > 0 {
		more = "↑"
	}
	if top+m.tree.height < total {
		more += "↓"
	}
	rest := width - 4 - ansi.StringWidth(title+more)
	return paint(faint, "─") + paint(style, " "+title+" ") + paint(faint, strings.Repeat("─", max(0, rest))) + more + paint(faint, "─")
}

func (m *model) whyEmpty() string {
	switch q := m.query; {
	case m.busy() && m.status.End == 0 && m.Kind != File:
		return "Waiting for traffic…"
	case m.busy() && m.status.End == 0:
		return "Reading…"
	case m.status.End == 0:
		return "The capture holds no frames."
	case q.filter != "" || q.node.name != "":
		return "Nothing matches" + m.soFar() + ". Esc shows more."
	}
	return "No messages" + m.soFar() + ". The key a shows every frame."
}

func (m *model) soFar() string {
	if m.busy() {
		return " so far"
	}
	return " in " + report.Count(m.status.Frames, "frame")
}

// bar is the first line: what is shown, and how far the work has come.
func (m *model) bar() string {
	var parts []string
	if q := m.query; q.node.name != "" {
		parts = append(parts, paint(bold, "Following ")+paint(cyan, report.Plain(q.node.name)))
	}
	if m.query.filter != "" {
		parts = append(parts, paint(bold, "Filter: ")+paint(green, report.Plain(m.query.filter)))
	}
	if len(parts) == 0 {
		parts = append(parts, paint(bold, report.Plain(m.Name)))
	}
	l, noun := &m.list, "messages"
	if m.query.all {
		noun = "rows (all)"
	} else if m.query.filter != "" {
		noun = "matches"
	}
	place := "-"
	if l.matches.has(l.cursor) {
		place = grouped(l.matches.rank(l.cursor) + 1)
	}
	return apart(strings.Join(parts, "  "), fmt.Sprintf("%s%s of %s %s", m.progress(), place, grouped(l.matches.count), noun), m.width)
}

func (m *model) progress() (text string) {
	s := m.status
	switch behind := s.End - m.judged; {
	case s.Err != nil:
		text = paint(red+bold, "stopped early")
	case s.Preview:
		text = "inferring roles"
	case !s.Done && m.Kind == File:
		text = fmt.Sprintf("reading %.0f%%", 100*s.Share)
	case behind > 0 && (s.Done || behind > 10_000):
		text = fmt.Sprintf("filtering %d%%", 100*max(0, m.judged-s.First)/max(1, s.End-s.First))
	case !s.Done && m.tailing:
		text = paint(green, "live")
	case !s.Done:
		text = "live, End follows"
	case m.Kind == Interface || s.Paused:
		text = "ended"
	}
	if s.First > 0 {
		text = strings.TrimSuffix(fmt.Sprintf("kept from frame %d, %s", s.FirstFrame, text), ", ")
	}
	if text != "" {
		text += " · "
	}
	return text
}

func (m *model) lastLine() string {
	switch b := m.tree.selected(); {
	case m.prompt != nil:
		return m.prompt.hint()
	case m.helping:
		return hints("↓ ↑", "scroll", "esc", "back")
	case m.notice != "":
		return m.notice
	case m.status.Err != nil:
		return paint(red, report.Plain(m.status.Err.Error()))
	case m.focus != inList && b != nil && b.Field != nil:
		return apart(paint(cyan, b.Field.Name), hints("←→", "close, open", "tab", "pane", "z", "zoom", "?", "help"), m.width)
	case m.width < splitWidth:
		return hints("?", "help", "tab", "pane", "q", "quit")
	}
	return hints("?", "help", "/", "filter", "g", "frame", "n", m.markName(index.Failover), "d", "finding", "f", "follow", "tab", "pane", "q", "quit")
}
