package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/clipperhouse/displaywidth"
	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

// Numeric reports whether a column holds numbers, which align to the right.
func (t *Table) Numeric(column int) bool {
	return slices.ContainsFunc(t.Rows, func(row []Cell) bool { return row[column].Number })
}

// Shown returns a cell as people read it.
func (c Cell) Shown() string {
	if c.Number && c.Text == "" {
		return "unknown"
	}
	return c.Text
}

// manyRows is where tablewriter's cost, some 5 µs a cell, begins to show.
const manyRows = 500

func (p *Printer) table(t Table) {
	if t.Repeated || len(t.Rows) > manyRows {
		p.padded(t)
		return
	}
	align := make([]tw.Align, len(t.Columns))
	for i := range align {
		if align[i] = tw.AlignLeft; t.Numeric(i) {
			align[i] = tw.AlignRight
		}
	}
	var out strings.Builder
	alignment := tw.CellAlignment{PerColumn: align}
	table := tablewriter.NewTable(&out,
		tablewriter.WithRenderer(renderer.NewBlueprint(tw.Rendition{
			Borders:  tw.BorderNone,
			Settings: tw.Settings{Separators: tw.SeparatorsNone, Lines: tw.LinesNone},
		})),
		tablewriter.WithPadding(tw.Padding{Left: " ", Right: " ", Overwrite: true}),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone),
		tablewriter.WithHeaderAlignmentConfig(alignment), tablewriter.WithRowAlignmentConfig(alignment),
	)
	table.Header(t.Columns)
	for _, row := range t.Rows {
		p.err = cmp.Or(p.err, table.Append(shown(row)))
	}
	p.err = cmp.Or(p.err, table.Render())
	for line := range strings.Lines(out.String()) {
		p.print(" " + strings.TrimRight(line, " \n") + "\n")
	}
}

// padded lays a table out as tablewriter does.
func (p *Printer) padded(t Table) {
	lines, widths, numeric := [][]string{t.Columns}, make([]int, len(t.Columns)), make([]bool, len(t.Columns))
	for _, row := range t.Rows {
		lines = append(lines, shown(row))
	}
	for i := range widths {
		numeric[i] = t.Numeric(i)
		for _, line := range lines {
			widths[i] = max(widths[i], displaywidth.String(line[i]))
		}
	}
	for _, line := range lines {
		var b strings.Builder
		for i, cell := range line {
			if pad := strings.Repeat(" ", widths[i]-displaywidth.String(cell)); numeric[i] {
				b.WriteString("  " + pad + cell)
			} else {
				b.WriteString("  " + cell + pad)
			}
		}
		p.print(strings.TrimRight(b.String(), " ") + "\n")
	}
}

func shown(row []Cell) []string {
	cells := make([]string, len(row))
	for i, cell := range row {
		cells[i] = Plain(cell.Shown())
	}
	return cells
}
