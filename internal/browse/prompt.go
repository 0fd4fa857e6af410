package browse

import (
	"errors"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/willshark/willshark/decode/filter"
	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
)

// maxTyped is past the longest filter, so that the filter's own limit is what is reported.
const maxTyped = 32 << 10

// prompt is a line being typed. The textinput bubble cannot mark a part of its
// text, and importing it makes every command search PATH for a clipboard program.
type prompt struct {
	label         string
	before, after string // the cursor
	check         func(string) error
	accept        func(string)
	mistake       error

	isFilter bool
	history  []string
	recalled int // steps back in history
}

func (p *prompt) text() string { return p.before + p.after }

func (p *prompt) set(before, after string) {
	p.before, p.after = before, after
	p.mistake = p.check(p.text())
}

func (p *prompt) insert(s string) {
	s = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) {
			return ' '
		}
		return r
	}, s)
	if len(p.text())+len(s) <= maxTyped {
		p.set(p.before+report.Plain(s), p.after)
	}
}

func (p *prompt) edit(k tea.KeyPressMsg) {
	_, last := utf8.DecodeLastRuneInString(p.before)
	_, next := utf8.DecodeRuneInString(p.after)
	left, right := p.before[:len(p.before)-last], p.after[next:]
	switch k.String() {
	case "left", "ctrl+b":
		p.set(left, p.text()[len(left):])
	case "right", "ctrl+f":
		p.set(p.before+p.after[:next], right)
	case "home", "ctrl+a":
		p.set("", p.text())
	case "end", "ctrl+e":
		p.set(p.text(), "")
	case "backspace", "ctrl+h":
		p.set(left, p.after)
	case "delete", "ctrl+d":
		p.set(p.before, right)
	case "ctrl+u":
		p.set("", p.after)
	case "ctrl+k":
		p.set(p.before, "")
	case "ctrl+w", "alt+backspace":
		p.set(p.before[:strings.LastIndexByte(strings.TrimRight(p.before, " "), ' ')+1], p.after)
	case "up":
		p.recall(1)
	case "down":
		p.recall(-1)
	case "tab":
		p.complete()
	default:
		p.insert(k.Text)
	}
}

func (p *prompt) recall(steps int) {
	if p.recalled = clamp(p.recalled+steps, 0, len(p.history)); p.recalled > 0 {
		p.set(p.history[len(p.history)-p.recalled], "")
	} else {
		p.set("", "")
	}
}

// candidates returns the word before the cursor, and the fields that begin with it.
func (p *prompt) candidates() (word string, names []string) {
	word = p.before[strings.LastIndexAny(p.before, " (!&|{=<>")+1:]
	for _, f := range field.All() {
		if p.isFilter && word != "" && strings.HasPrefix(f.Name, word) {
			names = append(names, f.Name)
		}
	}
	return word, names
}

func (p *prompt) complete() {
	if word, names := p.candidates(); len(names) > 0 {
		common := slices.Min(names)
		for !strings.HasPrefix(slices.Max(names), common) {
			common = common[:len(common)-1]
		}
		p.insert(common[len(word):])
	}
}

// view returns the line, the lines under it that explain a mistake, and the cursor's column.
func (p *prompt) view(width int) (line string, under []string, cursor int) {
	text, style := p.text(), green
	from, to := 0, len(text)
	if mistake, ok := errors.AsType[*filter.Error](p.mistake); ok {
		from = min(mistake.Offset, len(text))
		to = min(from+mistake.Length, len(text))
	}
	lead := len(p.label) + 1
	hidden := max(0, lead+ansi.StringWidth(p.before)+1-width)
	if line = paint(style, text); p.mistake != nil {
		line = text[:from] + paint(red+underline, text[from:to]) + text[to:]
		at := clamp(lead+ansi.StringWidth(text[:from])-hidden, 0, width-1)
		caret := spaces(at) + "^" + strings.Repeat("~", clamp(ansi.StringWidth(text[from:to])-1, 0, width-at-1))
		under = append([]string{caret}, wrap(report.Plain(p.mistake.Error()), width)...)
		for i := range under {
			under[i] = paint(red, under[i])
		}
	}
	return paint(bold, p.label) + " " + ansi.TruncateLeft(line, hidden, ""), under, lead + ansi.StringWidth(p.before) - hidden
}

func (p *prompt) hint() string {
	switch _, names := p.candidates(); {
	case len(names) > 0:
		return paint(bold, "tab ") + strings.Join(names, "  ")
	case p.isFilter:
		return hints("enter", "apply", "esc", "cancel", "tab", "complete a field", "↑↓", "earlier filters", "ctrl+u", "clear")
	}
	return hints("enter", "go", "esc", "cancel")
}
