package page

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"strings"

	"github.com/willshark/willshark/internal/report"
)

// longestText bounds one name or sentence, in letters. A topic may have 65,535.
const longestText = 600

// tone is how good a thing is. Each has a shape as well as a colour.
type tone string

const (
	plain    tone = ""
	good     tone = "good"
	noted    tone = "noted"
	doubtful tone = "doubtful"
	bad      tone = "bad"
)

// document is all that the template is given. Only a figure's SVG is markup.
type document struct {
	Name, Origin, Extent, Headline string
	Cards                          []card
	Cautions, Warnings             []string
	Parts                          []part
}

// card answers one question on the first screen.
type card struct {
	Question, Link, Answer string
	Tone                   tone
	Figures, Entries       []entry
	Lines                  []string
}

type entry struct {
	Link, Value, Text string
	Tone              tone
}

type part struct {
	ID, Title, Lead string
	Items           []item
	Facts           [][2]string
}

// item is a figure and a section, whose title it leaves out. With Fold, it folds away under that text.
type item struct {
	ID, Heading, Fold string
	Open              bool
	Tone              tone
	Figure            *figure
	Section           report.Section
	Evidence          []string // small print after the section's lines
}

// fold adds a table that holds some of total rows.
func (p *part) fold(title string, s report.Section, total int, open bool) {
	p.Items = append(p.Items, item{Fold: title, Open: open, Section: cutRows(s, total, maxRows)})
}

func cutRows(s report.Section, total, most int) report.Section {
	if more := len(s.Notes) - maxNotes; more > 0 {
		s.Notes = append(s.Notes[:maxNotes:maxNotes], fmt.Sprintf("And %s.", report.Count(more, "more note")))
	}
	if s.Table.Rows = s.Table.Rows[:min(len(s.Table.Rows), most)]; total > len(s.Table.Rows) {
		s.Notes = append(s.Notes, fmt.Sprintf("Summarised: %d of %d rows are listed. The command line gives them all.", len(s.Table.Rows), total))
	}
	return s
}

func withUnit(f report.Figure, decimals int, unit string) string {
	if !f.Known() {
		return "unknown"
	}
	return f.Cell(decimals).Text + " " + unit
}

func ms(f report.Figure, decimals int) string { return withUnit(f, decimals, "ms") }

var (
	//go:embed page.html
	markup string
	//go:embed page.css
	pageStyle string
	//go:embed figure.css
	figureStyle string
	//go:embed page.js
	script string
)

// inline returns an asset as a browser will hash it, whatever line ends the checkout gave it.
func inline(asset string) string { return strings.ReplaceAll(asset, "\r\n", "\n") }

func allowed(asset string) string {
	sum := sha256.Sum256([]byte(inline(asset)))
	return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
}

func (d *document) write(w io.Writer) error {
	t, err := template.New("page").Funcs(template.FuncMap{
		"policy": func() string {
			return fmt.Sprintf("default-src 'none'; style-src %s %s; script-src %s; img-src data:; base-uri 'none'; form-action 'none'",
				allowed(figureStyle), allowed(pageStyle), allowed(script))
		},
		"figureStyle": func() template.CSS { return template.CSS(inline(figureStyle)) },
		"pageStyle":   func() template.CSS { return template.CSS(inline(pageStyle)) },
		"script":      func() template.JS { return template.JS(inline(script)) },
		"text":        func(s string) string { return shorten(s, longestText) },
		"pieces":      pieces,
		"numeric":     func(t report.Table, column int) bool { return t.Numeric(column) },
	}).Parse(markup)
	if err != nil {
		return err
	}
	return t.Execute(w, d)
}

// piece is a run of a sentence. Our own sentences put commands between backticks.
type piece struct {
	Text string
	Code bool
}

func pieces(sentence string) (out []piece) {
	runs := strings.Split(shorten(sentence, longestText), "`")
	if len(runs)%2 == 0 {
		return []piece{{Text: strings.Join(runs, "`")}}
	}
	for i, run := range runs {
		out = append(out, piece{run, i%2 == 1})
	}
	return out
}
