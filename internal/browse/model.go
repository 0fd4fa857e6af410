package browse

import (
	"fmt"

	"charm.land/bubbles/v2/key"
	tea "charm.land/bubbletea/v2"

	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/view"
)

type pane int

const (
	inList pane = iota
	inTree
	inDump
	panes
)

// model is the whole screen. Only the program's own goroutine touches it.
type model struct {
	Config
	index   *index.Index
	actions []action

	status  index.Status
	query   query
	scanner *scanner
	judged  int // the rows before it are in the list if they match
	history []string

	list  list
	tree  tree
	dump  dump
	shown struct{ row, marks int } // what the tree was made from
	lit   lighting                 // and the dump

	width, height int
	focus         pane
	zoomed        bool
	helping       bool
	helpTop       int
	prompt        *prompt
	notice        string // on the last line until the next key
	noted         int    // notes that have been a notice

	// goal is a move that waits for the background. It is tried until it reports success, or a key is pressed.
	goal    func() bool
	tailing bool    // the cursor keeps to the last row
	touched bool    // a key has been pressed
	sought  bool    // a mark has been gone to
	anchor  int     // the row selected before the query changed
	then    tea.Cmd // what an action leaves for the program to run
}

type lighting struct {
	row, line, perLine, height int
	on                         bool
}

func newModel(config Config, x *index.Index) *model {
	m := &model{Config: config, index: x, actions: newActions(), tailing: config.Kind == Interface}
	m.list = list{index: x, reader: x.Reader(), time: view.Relative}
	m.tree.toggled, m.shown.row = map[string]bool{}, none
	m.list.clear()
	m.ask(query{filter: config.Filter, all: config.All})
	return m
}

func (m *model) Init() tea.Cmd { return m.scanner.scan }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	m.then = nil
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.width, m.height = msg.Width, msg.Height
	case scanned:
		m.take(msg)
	case tea.PasteMsg:
		if m.prompt != nil {
			m.prompt.insert(msg.Content)
		}
	case tea.KeyPressMsg:
		m.press(msg)
	}
	m.settle()
	return m, m.then
}

// take adds what the scanner found, and sends it on.
func (m *model) take(found scanned) {
	if found.by != m.scanner {
		return
	}
	if found.stale {
		goal := m.goal
		m.list.reader, m.shown.row = m.index.Reader(), none
		if m.ask(m.query); goal != nil {
			m.goal = goal
		}
		return
	}
	for _, row := range found.rows {
		m.list.matches.add(row)
	}
	if found.status.First > 0 {
		m.list.dropBefore(found.status.First)
	}
	// A pipe that pauses is a live capture, rather than a file on its way.
	if found.status.Paused && !m.status.Paused && !m.touched {
		m.tailing = true
	}
	if m.status, m.judged = found.status, found.next; m.busy() {
		m.then = m.scanner.scan
	}
}

func (m *model) busy() bool { return !m.status.Done || m.judged < m.status.End }

func (m *model) press(k tea.KeyPressMsg) {
	switch name := k.String(); {
	case name == "ctrl+c":
		m.then = tea.Quit
	case name == "ctrl+z":
		m.then = tea.Suspend
	case m.prompt != nil && name == "esc":
		m.prompt = nil
	case m.prompt != nil && (name == "enter" || name == "ctrl+j"): // an Enter typed before the screen was up
		if p := m.prompt; p.mistake == nil {
			m.prompt = nil
			p.accept(p.text())
		}
	case m.prompt != nil:
		m.prompt.edit(k)
	case m.helping && (name == "esc" || name == "q" || name == "enter"):
		m.helping = false
	default:
		for _, a := range m.actions {
			if key.Matches(k, a.Binding) {
				m.notice, m.goal, m.touched = "", nil, true
				a.do(m)
			}
		}
	}
}

// settle brings the panes into line with the size, the cursor and each other.
func (m *model) settle() {
	m.layOut()
	if m.goal != nil && m.goal() {
		m.goal = nil
	}
	if note, count := m.Notes.latest(); count > m.noted && m.notice == "" {
		if count > 1 {
			note = fmt.Sprintf("(? shows all %d) %s", count, note)
		}
		m.notice, m.noted = paint(yellow, note), count
	}
	if m.tailing = m.tailing && m.focus == inList; m.tailing {
		m.list.cursor = m.list.last()
	}
	m.list.settle()
	e := m.list.selected()
	if moved := m.shown.row != m.list.cursor; moved || m.shown.marks != m.status.Marks {
		var marks []index.Mark
		if e != nil {
			marks = m.index.MarksAt(e.Frame.Number)
		}
		if moved || len(marks) != m.tree.marks {
			m.tree.show(e, marks)
		}
		m.shown.row, m.shown.marks = m.list.cursor, m.status.Marks
	}
	// Until a field is picked, lighting its whole protocol would only glare.
	lit := lighting{m.list.cursor, m.tree.cursor, m.dump.perLine, m.dump.height, m.focus != inList || m.tree.chosen != nil}
	if lit != m.lit {
		m.lit = lit
		m.dump.show(e, m.tree.selected(), lit.on)
	}
}

func (m *model) page() int {
	if m.helping {
		return max(1, m.height-2)
	}
	return [...]int{m.list.height, m.tree.height, m.dump.height}[m.focus]
}

func (m *model) move(n int) {
	l := &m.list
	switch {
	case m.helping:
		m.helpTop = clamp(m.helpTop+n, 0, len(m.helpLines())-m.page())
	case m.focus == inTree:
		m.tree.move(n)
	case m.focus == inDump:
		m.dump.move(n)
	case n == far:
		m.tailing = true
	case n == -far:
		m.tailing, l.cursor = false, none
	default:
		if m.tailing, l.cursor = false, l.step(l.cursor, n); n < -1 || n > 1 {
			l.top = l.step(l.top, n)
		}
	}
}

func (m *model) sideways(right bool) {
	const step, most = 16, 1024
	switch {
	case m.focus == inTree:
		m.tree.open(right)
	case right:
		m.list.shift = min(most, m.list.shift+step)
	default:
		m.list.shift = max(0, m.list.shift-step)
	}
}

func (m *model) enter() {
	if b := m.tree.selected(); m.focus == inTree && b != nil {
		m.tree.open(!m.tree.isOpen(b))
	}
	m.focus = inTree
}
