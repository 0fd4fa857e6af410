package report

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strings"
)

// Format is an output format.
type Format string

// The formats.
const (
	AsTable    Format = "table"
	AsJSON     Format = "json"
	AsCSV      Format = "csv"
	AsMarkdown Format = "markdown"
)

const wrapAt = 100

// Printer writes one report, part by part, so that results show as they come.
// A command offers each part in all its forms, and the format picks one: JSON
// takes values, CSV takes Data, and the others take sections.
type Printer struct {
	format  Format
	w       *bufio.Writer
	err     error
	started bool
	list    string // the JSON array that is open
	items   int
}

// NewPrinter returns a Printer. Its first write error comes back from Close.
func NewPrinter(w io.Writer, format Format) *Printer {
	return &Printer{format: format, w: bufio.NewWriter(w)}
}

// ForPeople reports whether sections are shown.
func (p *Printer) ForPeople() bool { return p.format == AsTable || p.format == AsMarkdown }

// Show writes sections.
func (p *Printer) Show(sections ...Section) {
	for _, s := range sections {
		if !p.ForPeople() || s.Title == "" && len(s.Lines)+len(s.Table.Rows)+len(s.Notes) == 0 {
			continue
		}
		if p.started {
			p.print("\n")
		}
		if p.started = true; p.format == AsMarkdown {
			p.markdown(s)
		} else {
			p.text(s)
		}
	}
	p.flush()
}

// Line writes one line of a long listing for people.
func (p *Printer) Line(text string) {
	switch p.format {
	case AsTable:
		p.print(Plain(text) + "\n")
	case AsMarkdown:
		p.print("- " + markdown(strings.TrimSpace(text)) + "\n")
	default:
		return
	}
	p.started = true
	p.flush()
}

// Data writes CSV rows, after the header if they are the first.
func (p *Printer) Data(t Table) {
	if p.format != AsCSV {
		return
	}
	if !p.started {
		p.started = true
		p.print(strings.Join(t.Columns, ",") + "\n")
	}
	for _, row := range t.Rows {
		var line []byte
		for _, cell := range row {
			if cell.Number {
				line = append(line, cell.Text...)
			} else {
				line = AppendCSVText(line, cell.Text)
			}
			line = append(line, ',')
		}
		p.print(string(line[:len(line)-1]) + "\n")
	}
	p.flush()
}

// List opens a JSON array under key, unless it is the one open.
func (p *Printer) List(key string) {
	if p.format == AsJSON && p.list != key {
		p.key(key)
		p.print("[")
		p.list, p.items = key, 0
	}
}

// Item adds v to the JSON array under key.
func Item[T any](p *Printer, key string, v T) {
	if p.List(key); p.format == AsJSON {
		if p.items++; p.items > 1 {
			p.print(",")
		}
		p.print("\n    ")
		encode(p, v, "    ")
	}
}

// Value writes v under a JSON key.
func Value[T any](p *Printer, key string, v T) {
	if p.format == AsJSON {
		p.key(key)
		encode(p, v, "  ")
	}
}

func encode[T any](p *Printer, v T, indent string) {
	var b bytes.Buffer
	e := json.NewEncoder(&b)
	e.SetEscapeHTML(false)
	e.SetIndent(indent, "  ")
	p.err = cmp.Or(p.err, e.Encode(v))
	p.print(string(safeJSON(bytes.TrimSpace(b.Bytes()))))
	p.flush()
}

func (p *Printer) key(key string) {
	p.endList()
	opening := "{"
	if p.started {
		opening = ","
	}
	p.started = true
	p.print(fmt.Sprintf("%s\n  %q: ", opening, key))
}

func (p *Printer) endList() {
	if p.list != "" && p.items > 0 {
		p.print("\n  ")
	}
	if p.list != "" {
		p.print("]")
	}
	p.list = ""
}

// Close ends the report.
func (p *Printer) Close() error {
	if p.format == AsJSON && p.started {
		p.endList()
		p.print("\n}\n")
	}
	p.flush()
	return p.err
}

func (p *Printer) print(s string) { _, _ = p.w.WriteString(s) } // flush reports the error

func (p *Printer) flush() { p.err = cmp.Or(p.err, p.w.Flush()) }

func (p *Printer) text(s Section) {
	if s.Title != "" {
		p.print(Plain(s.Title) + "\n")
	}
	for _, line := range s.Lines {
		p.print(Wrap(Plain(line), "  ") + "\n")
	}
	if len(s.Table.Rows) > 0 {
		p.table(s.Table)
	}
	for _, note := range s.Notes {
		p.print(Wrap(Plain(note), "  ") + "\n")
	}
}

// Wrap breaks text into indented lines that fit a terminal.
func Wrap(text, indent string) string {
	var b strings.Builder
	width := 0
	for word := range strings.SplitSeq(text, " ") {
		switch {
		case b.Len() == 0:
			b.WriteString(indent)
		case len(indent)+width+len(word) > wrapAt:
			b.WriteString("\n" + indent)
			width = 0
		default:
			b.WriteByte(' ')
		}
		b.WriteString(word)
		width += len(word) + 1
	}
	return b.String()
}

func (p *Printer) markdown(s Section) {
	var blocks []string
	if s.Title != "" {
		blocks = append(blocks, "### "+markdown(s.Title))
	}
	for _, line := range s.Lines {
		blocks = append(blocks, markdown(line))
	}
	if t := s.Table; len(t.Rows) > 0 {
		var b strings.Builder
		b.WriteString("| " + strings.Join(t.Columns, " | ") + " |\n|")
		for i := range t.Columns {
			if t.Numeric(i) {
				b.WriteString(" --: |")
			} else {
				b.WriteString(" --- |")
			}
		}
		for _, row := range t.Rows {
			b.WriteString("\n|")
			for _, cell := range row {
				b.WriteString(" " + markdown(cell.Shown()) + " |")
			}
		}
		blocks = append(blocks, b.String())
	}
	for _, note := range s.Notes {
		blocks = append(blocks, markdown(note))
	}
	p.print(strings.Join(blocks, "\n\n") + "\n")
}
