package cli

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/internal/report"
)

// choice is a flag with a fixed set of values.
type choice[T ~string] struct {
	value   *T
	allowed []string
}

func (c choice[T]) String() string { return string(*c.value) }
func (c choice[T]) Type() string   { return strings.Join(c.allowed, "|") }

func (c choice[T]) Set(s string) error {
	if !slices.Contains(c.allowed, s) {
		return fmt.Errorf("choose one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = T(s)
	return nil
}

// choiceFlag adds a flag whose default is the first of the allowed values.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, allowed ...T) {
	choiceFlagP(cmd, value, name, "", usage, allowed...)
}

// choiceFlagP is choiceFlag with a one-letter form.
func choiceFlagP[T ~string](cmd *cobra.Command, value *T, name, letter, usage string, allowed ...T) {
	c := choice[T]{value: value}
	for _, v := range allowed {
		c.allowed = append(c.allowed, string(v))
	}
	*value = allowed[0]
	cmd.Flags().VarP(c, name, letter, usage)
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.allowed, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
}

func formatFlag(cmd *cobra.Command, format *report.Format) {
	choiceFlag(cmd, format, "format", "output format", report.AsTable, report.AsJSON, report.AsCSV, report.AsMarkdown)
}

// budget is a limit on a time. A bare number is in milliseconds, as the figures are.
type budget struct {
	limit time.Duration
	set   bool
}

func (b *budget) Type() string { return "duration" }

func (b *budget) String() string {
	if !b.set {
		return ""
	}
	return b.limit.String()
}

func (b *budget) Set(s string) (err error) {
	if _, err := strconv.ParseFloat(s, 64); err == nil {
		s += "ms"
	}
	if b.limit, err = time.ParseDuration(s); err != nil || b.limit < 0 {
		return errors.New("give a time such as 50ms or 4s")
	}
	b.set = true
	return nil
}

func (b *budget) exceededBy(ms report.Figure) bool { return b.set && ms > report.Millis(b.limit, true) }
