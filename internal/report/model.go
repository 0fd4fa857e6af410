// Package report is the one model behind every output format. Analysers return
// values; the files here describe them as sections, and a Printer renders those.
package report

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/willshark/willshark/decode"
)

// Section is a heading, a table and notes; any may be missing. All its text is plain, not yet escaped.
type Section struct {
	Title string
	Lines []string
	Table Table
	Notes []string
}

// Table is a grid under named columns.
type Table struct {
	Columns []string
	Rows    [][]Cell
	// Repeated marks a table that a report may hold thousands of.
	Repeated bool
}

// Add appends a row.
func (t *Table) Add(cells ...Cell) { t.Rows = append(t.Rows, cells) }

// Cell is one value. A number with no Text is unknown.
type Cell struct {
	Text   string
	Number bool
}

// Text makes a cell of text.
func Text[T ~string](s T) Cell { return Cell{Text: string(s)} }

// Int makes a cell of a count.
func Int(n int) Cell { return Cell{strconv.Itoa(n), true} }

// Figure is a number that may be unknown, which is NaN here and null in JSON.
type Figure float64

// Unknown is the Figure that a capture cannot give.
var Unknown = Figure(math.NaN())

// Known reports whether the figure has a value.
func (f Figure) Known() bool { return !math.IsNaN(float64(f)) && !math.IsInf(float64(f), 0) }

// MarshalJSON writes at most six decimals: a nanosecond, in milliseconds.
func (f Figure) MarshalJSON() ([]byte, error) {
	if !f.Known() {
		return []byte("null"), nil
	}
	return []byte(strings.TrimSuffix(strings.TrimRight(f.Cell(6).Text, "0"), ".")), nil
}

// Cell makes a cell with the given decimals.
func (f Figure) Cell(decimals int) Cell {
	if !f.Known() {
		return Cell{Number: true}
	}
	return Cell{strconv.FormatFloat(float64(f), 'f', decimals, 64), true}
}

// If returns v if it is known.
func If[T int | float64](v T, known bool) Figure {
	if !known {
		return Unknown
	}
	return Figure(v)
}

// Millis returns a duration in milliseconds, if it is known.
func Millis(d time.Duration, known bool) Figure { return If(float64(d)/1e6, known) }

// FrameOf returns a mark's frame number, if it has one.
func FrameOf(m decode.Mark) Figure { return If(m.Frame, m.Frame != 0) }

// Name is text that may be unknown, which is "" here and null in JSON.
func Name(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// Count writes "1 frame" or "2 frames".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Numbers joins numbers with spaces.
func Numbers[T int | ~uint16](ns []T) string { return strings.Trim(fmt.Sprint(ns), "[]") }
