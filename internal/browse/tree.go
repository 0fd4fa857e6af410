package browse

import (
	"cmp"
	"slices"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/internal/view"
	"github.com/willshark/willshark/measure/diagnose"
)

// tree is the pane of the selected row's fields, and after them its frame's marks.
type tree struct {
	trees    view.Trees
	branches []branch
	lines    []treeLine // of the open branches, wrapped
	toggled  map[string]bool
	marks    int // how many it shows

	cursor, top   int // in lines
	width, height int
	chosen        *field.Field   // it stays selected from row to row
	first         index.MarkKind // the kind that was last sought leads the marks
}

// branch is a field, or a line of a mark if Field is nil.
type branch struct {
	view.Branch
	group  string // the protocol or mark that it opens and closes with
	closed bool   // unless toggled
	colour string
}

type treeLine struct {
	branch int
	text   string
}

// envelopes start closed, as do all the layers under a message.
var envelopes = map[string]bool{"frame": true, "eth": true, "ip": true, "ipv6": true, "node": true}

var severityColours = map[diagnose.Severity]string{diagnose.Error: red, diagnose.Warning: yellow}

// show takes a row's event, or nil.
func (t *tree) show(e *decode.Event, marks []index.Mark) {
	if t.branches, t.marks = nil, len(marks); e != nil {
		isMessage := field.IsMessage(e)
		for _, b := range t.trees.Of(e) {
			p := b.Field.Protocol
			t.branches = append(t.branches, branch{Branch: b, group: p.Name, closed: isMessage && !p.Message || envelopes[p.Name]})
		}
	}
	if t.first == index.Finding {
		slices.SortStableFunc(marks, func(a, b index.Mark) int { return cmp.Compare(b.Kind, a.Kind) })
	}
	for _, m := range marks {
		colour, known := severityColours[m.Severity]
		if !known {
			colour = cyan
		}
		t.branches = append(t.branches, branch{Branch: view.Branch{Text: report.Plain(m.Title)}, group: "mark", colour: colour})
		for _, line := range m.Lines {
			t.branches = append(t.branches, branch{Branch: view.Branch{Text: report.Plain(line), Depth: 1}, group: "mark"})
		}
	}
	t.arrange(t.usual())
}

// usual returns the branch to select in a new row: the chosen field, else the first mark, else the innermost protocol.
func (t *tree) usual() (at int) {
	if i := slices.IndexFunc(t.branches, func(b branch) bool { return b.Field == t.chosen }); i >= 0 && t.chosen != nil {
		return i
	}
	for i, b := range t.branches {
		if b.Field == nil {
			return i
		}
		if b.Depth == 0 && t.isOpen(&b) {
			at = i
		}
	}
	return at
}

func (t *tree) isOpen(b *branch) bool {
	if open, toggled := t.toggled[b.group]; toggled {
		return open
	}
	return !b.closed
}

// arrange lays the branches out, selects one, and shows as much after it as fits.
func (t *tree) arrange(selected int) {
	t.lines, t.cursor = t.lines[:0], 0
	for i := range t.branches {
		b := &t.branches[i]
		lead := spaces(2 + 2*b.Depth)
		switch open := t.isOpen(b); {
		case b.Depth == 0 && open:
			lead = "▾ "
		case b.Depth == 0:
			lead = "▸ "
		case !open:
			continue
		}
		if i <= selected {
			t.cursor = len(t.lines)
		}
		hanging := spaces(2 + 3*b.Depth)
		for _, text := range wrap(b.Text, t.width-len(hanging)) {
			t.lines, lead = append(t.lines, treeLine{i, lead + text}), hanging
		}
	}
	t.top = clamp(len(t.lines)-t.height, 0, t.cursor)
}

func (t *tree) resize(width, height int) {
	if width != t.width || height != t.height {
		t.width, t.height = width, height
		if t.selected() != nil {
			t.arrange(t.lines[t.cursor].branch)
		}
	}
}

func (t *tree) selected() *branch {
	if len(t.lines) == 0 {
		return nil
	}
	return &t.branches[t.lines[t.cursor].branch]
}

func (t *tree) move(n int) {
	t.cursor = clamp(t.cursor+n, 0, len(t.lines)-1)
	if t.top = clamp(t.top, t.cursor-t.height+1, t.cursor); t.selected() != nil {
		t.chosen = t.selected().Field
	}
}

// open opens or closes the selected branch's group, here and in later rows.
func (t *tree) open(open bool) {
	if b := t.selected(); b != nil {
		t.toggled[b.group] = open
		top := t.top
		t.arrange(t.lines[t.cursor].branch)
		t.top = max(min(top, t.top), min(t.top, t.cursor-t.height/2))
		t.move(0)
	}
}

func (t *tree) view(focused bool) (lines []string) {
	for i, line := range window(t.lines, t.top, t.height) {
		b := &t.branches[line.branch]
		style := b.colour
		if b.Depth == 0 {
			style += bold
		}
		if focused && t.top+i == t.cursor {
			style += reverse
		} else if b == t.selected() && t.chosen != nil && b.Field == t.chosen {
			style += underline
		}
		lines = append(lines, paint(style, fit(line.text, t.width)))
	}
	return lines
}
