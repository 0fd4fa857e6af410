package browse

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/filter"
	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
)

// ask starts a query. The cursor comes back to its row, or to the nearest that matches.
func (m *model) ask(q query) {
	l := &m.list
	anchor := l.cursor
	if anchor == none {
		anchor = m.anchor
	}
	l.clear()
	m.query, m.scanner, m.judged, m.anchor = q, newScanner(m.index, q), 0, anchor
	m.then = m.scanner.scan
	m.goal = func() bool {
		row := l.after(anchor - 1)
		if row == none && m.judged >= m.status.End && !m.status.Preview {
			row = l.last()
		}
		if row != none {
			l.jump(row)
		}
		return row != none
	}
}

func (m *model) askFilter() {
	m.prompt = &prompt{label: "Filter:", isFilter: true, history: m.history, check: func(text string) error {
		_, err := filter.Compile(text)
		return err
	}, accept: func(text string) {
		q := m.query
		if q.filter = strings.TrimSpace(text); q.filter != "" {
			m.history = append(slices.DeleteFunc(m.history, func(old string) bool { return old == q.filter }), q.filter)
		}
		m.ask(q)
	}}
	m.helping = false
	m.prompt.set(m.query.filter, "")
}

func (m *model) toggleAll() {
	q := m.query
	q.all = !q.all
	m.ask(q)
}

func (m *model) followNode() {
	var nodes []node
	if e := m.list.selected(); e != nil {
		nodes = nodesOf(e)
	}
	q := m.query
	switch at := slices.Index(nodes, q.node); {
	case q.node.name == "" && len(nodes) == 0:
		m.notice = "This row names no node to follow."
		return
	case (q.node.name == "" || at >= 0) && at+1 < len(nodes):
		q.node = nodes[at+1]
	default:
		q.node = node{}
	}
	m.ask(q)
}

// back undoes one thing that narrows the view.
func (m *model) back() {
	switch q := m.query; {
	case m.zoomed:
		m.zoomed = false
	case q.node.name != "":
		m.ask(query{filter: q.filter, all: q.all})
	case q.filter != "":
		m.ask(query{all: q.all})
	default:
		m.focus = inList
	}
}

func (m *model) askFrame() {
	parse := func(text string) (int, error) {
		n, err := strconv.Atoi(strings.ReplaceAll(strings.TrimSpace(text), ",", ""))
		if text != "" && (err != nil || n < 1) {
			return 0, errors.New("give a frame's number, from 1")
		}
		return n, nil
	}
	m.helping = false
	m.prompt = &prompt{label: "Go to frame:", check: func(text string) error {
		_, err := parse(text)
		return err
	}, accept: func(text string) {
		if frame, _ := parse(text); frame > 0 {
			m.goal = func() bool { return m.reach(frame, field.IsMessage, "") }
		}
	}}
}

// reach selects a row of a frame and gives notice, and reports false while that has to wait.
func (m *model) reach(frame int, prefer func(*decode.Event) bool, notice string) bool {
	row, found := m.list.reader.Find(frame, prefer)
	switch {
	case found && row < m.judged:
		m.tailing, m.notice, m.tree.chosen, m.shown.row = false, notice, nil, none
		if m.list.jump(row); m.list.guest != none && notice == "" {
			m.notice = fmt.Sprintf("Frame %d would be hidden here, and is shown until the next jump.", frame)
		}
	case !found && frame < m.status.FirstFrame:
		m.notice = fmt.Sprintf("Frame %d is no longer kept; the oldest is %d.", frame, m.status.FirstFrame)
	case !found && m.status.Done:
		m.notice = fmt.Sprintf("There is no frame %d in %s.", frame, report.Count(m.status.Frames, "frame"))
	default:
		m.notice = fmt.Sprintf("Waiting for frame %d…", frame)
		return false
	}
	return true
}

func (m *model) markName(kind index.MarkKind) string {
	switch {
	case kind == index.Finding:
		return "finding"
	case m.status.Tokens:
		return "timeout"
	}
	return "failover"
}

// seek goes to the next or the previous mark.
func (m *model) seek(kind index.MarkKind, forward bool) {
	from := 0
	if e := m.list.selected(); e != nil {
		from = e.Frame.Number
	}
	// Before any move, a mark on a hidden frame above the first row is still ahead.
	if forward && !m.sought && m.list.before(m.list.cursor) == none {
		from = 0
	}
	prefer := func(e *decode.Event) bool { return e.Departure != nil || e.Token != nil || e.Kind == decode.Trouble }
	m.helping = false
	m.goal = func() bool {
		marks, earlier, total := m.index.Nearest(kind, from, forward)
		switch name := m.markName(kind); {
		case len(marks) > 0:
			m.sought, m.tree.first = true, kind
			return m.reach(marks[0].Frame, prefer, m.describe(marks, earlier, total))
		case forward && !m.status.Done:
			m.notice = fmt.Sprintf("Waiting for the next %s…", name)
			return false
		case total == 0:
			m.notice = fmt.Sprintf("No %s was found.", name)
		case forward:
			m.notice = fmt.Sprintf("No later %s.", name)
		default:
			m.notice = fmt.Sprintf("No earlier %s.", name)
		}
		return true
	}
}

func (m *model) describe(marks []index.Mark, earlier, total int) string {
	place := strconv.Itoa(earlier + 1)
	if len(marks) > 1 {
		place += "-" + strconv.Itoa(earlier+len(marks))
	}
	if place += " of " + strconv.Itoa(total); !m.status.Done {
		place += " so far"
	}
	var titles []string
	for _, mark := range marks {
		titles = append(titles, report.Plain(mark.Title))
	}
	return paint(bold, place+":") + " " + strings.Join(slices.Compact(titles), ", ")
}
