package measure

import (
	"fmt"
	"slices"
	"strings"
)

// limits describes each bound that was reached, once.
type limits []string

func (l *limits) reach(limit int, what string) {
	if !slices.ContainsFunc(*l, func(text string) bool { return strings.HasSuffix(text, what) }) {
		*l = append(*l, fmt.Sprintf("more than %d %s", limit, what))
	}
}
