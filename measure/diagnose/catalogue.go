package diagnose

import (
	"cmp"
	"slices"
)

// Severity is how much a finding matters.
type Severity string

// The severities.
const (
	Error   Severity = "error"   // the frames prove a fault
	Warning Severity = "warning" // it harms the run or its figures, or is only probable
	Note    Severity = "note"    // it happened, and may have been meant to
)

// Compare orders severities, the gravest first.
func (s Severity) Compare(other Severity) int {
	order := []Severity{Error, Warning, Note}
	return cmp.Compare(slices.Index(order, s), slices.Index(order, other))
}

// Fault is an entry of the catalogue.
type Fault struct {
	Code     string // stable, such as "split-election"
	Severity Severity
	Advice   string // what to change
}

var catalogue []Fault

// define adds a fault to the catalogue. Each family defines its own, beside the rule that finds them.
func define(code string, severity Severity, advice string) Fault {
	catalogue = append(catalogue, Fault{code, severity, advice})
	return catalogue[len(catalogue)-1]
}

// Catalogue returns every fault that can be found, the gravest first.
func Catalogue() []Fault {
	return slices.SortedFunc(slices.Values(catalogue), func(a, b Fault) int {
		return cmp.Or(a.Severity.Compare(b.Severity), cmp.Compare(a.Code, b.Code))
	})
}

// as returns the fault with another severity, for a case that is harmless or unproven.
func (f Fault) as(severity Severity) Fault {
	f.Severity = severity
	return f
}
