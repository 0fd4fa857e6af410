package index

import (
	"cmp"
	"slices"
	"sort"

	"github.com/willshark/willshark/measure/diagnose"
)

// MarkKind is a series of marks that one steps through.
type MarkKind uint8

// The kinds.
const (
	Failover MarkKind = iota // or a token timeout
	Finding
	markKinds
)

// maxMarks bounds the marks of each code, so that a flood of one hides no other.
const maxMarks = 10_000

// Mark is what an analysis says of a frame. Its text may hold any bytes that the network sent.
type Mark struct {
	Kind     MarkKind
	Frame    int
	Severity diagnose.Severity // of a Finding
	Title    string
	Lines    []string

	code string
}

// mark adds m, unless there is no room for its code.
func (x *Index) mark(m Mark) (full bool) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.marked[m.code] >= maxMarks {
		return true
	}
	if m.Frame >= x.status.FirstFrame {
		marks := x.marks[m.Kind]
		at := sort.Search(len(marks), func(i int) bool {
			return cmp.Or(cmp.Compare(marks[i].Frame, m.Frame), marks[i].Severity.Compare(m.Severity)) > 0
		})
		x.marks[m.Kind] = slices.Insert(marks, at, m)
		x.marked[m.code]++
		x.status.Marks++
	}
	return false
}

func (x *Index) dropMarks(before int) {
	for kind, marks := range x.marks {
		n := from(marks, before)
		for _, m := range marks[:n] {
			x.marked[m.code]--
		}
		x.marks[kind] = slices.Delete(marks, 0, n)
	}
}

// from returns the place of the first mark at or after a frame.
func from(marks []Mark, frame int) int {
	return sort.Search(len(marks), func(i int) bool { return marks[i].Frame >= frame })
}

// MarksAt returns a frame's marks.
func (x *Index) MarksAt(frame int) (found []Mark) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, marks := range x.marks {
		found = append(found, marks[from(marks, frame):from(marks, frame+1)]...)
	}
	return found
}

// Nearest returns the marks of the nearest marked frame after a frame, or before
// it, with the count of the marks before them and of all.
func (x *Index) Nearest(kind MarkKind, frame int, after bool) (found []Mark, earlier, total int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	marks := x.marks[kind]
	i := from(marks, frame) - 1
	if after {
		i = from(marks, frame+1)
	}
	if i < 0 || i == len(marks) {
		return nil, 0, len(marks)
	}
	earlier = from(marks, marks[i].Frame)
	return slices.Clone(marks[earlier:from(marks, marks[i].Frame+1)]), earlier, len(marks)
}
