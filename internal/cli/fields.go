package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/internal/field"
	"github.com/willshark/willshark/internal/report"
)

func init() { register(newFields) }

func newFields() *cobra.Command {
	var format report.Format
	cmd := &cobra.Command{
		Use:   "fields [WORD...]",
		Short: "List the fields that filters and -e know",
		Long: `Lists each field's name, type and meaning, by protocol. With words, only the
fields whose name or meaning holds one of them.`,
		Example: `  willshark fields
  willshark fields will keepalive
  willshark fields --format json`,
		ValidArgsFunction: completeFields,
		RunE:              func(cmd *cobra.Command, words []string) error { return listFields(cmd, format, words) },
	}
	formatFlag(cmd, &format)
	return cmd
}

func listFields(cmd *cobra.Command, format report.Format, words []string) error {
	type entry struct {
		Name    string `json:"name"`
		Type    string `json:"type"`
		Meaning string `json:"meaning"`
	}
	out, found := report.NewPrinter(stdout{cmd}, format), false
	for _, p := range field.Protocols() {
		table := report.Table{Columns: []string{"name", "type", "meaning"}}
		for _, f := range append([]*field.Field{p.Field}, p.Fields...) {
			text := strings.ToLower(f.Name + " " + f.Title)
			if len(words) == 0 || slices.ContainsFunc(words, func(w string) bool { return strings.Contains(text, strings.ToLower(w)) }) {
				table.Rows = append(table.Rows, []report.Cell{{Text: f.Name}, {Text: f.Type.String()}, {Text: f.Title}})
				report.Item(out, "fields", entry{f.Name, f.Type.String(), f.Title})
			}
		}
		if len(table.Rows) > 0 {
			found = true
			out.Show(report.Section{Title: p.Title, Table: table})
			out.Data(table)
		}
	}
	if !found {
		return fmt.Errorf("no field's name or meaning holds %s", strings.Join(words, " or "))
	}
	return out.Close()
}

func completeFields(_ *cobra.Command, _ []string, prefix string) (names []cobra.Completion, _ cobra.ShellCompDirective) {
	for _, f := range field.All() {
		if strings.HasPrefix(f.Name, prefix) {
			names = append(names, cobra.CompletionWithDesc(f.Name, f.Title))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
