package report

import (
	"encoding/csv"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const hostile = "=1+1|\x1b[2J\n\u009b\u202e<b>\",\xff"

func render(t *testing.T, format Format, text string) string {
	t.Helper()
	var out strings.Builder
	p := NewPrinter(&out, format)
	table := Table{Columns: []string{"name", "ms"}}
	table.Add(Text(text), Figure(-1234.5).Cell(3))
	table.Add(Text("b"), Unknown.Cell(3))
	p.Show(Section{Table: table})
	p.Data(table)
	Item(p, "names", text)
	Value(p, "ms", []Figure{10, 0.25, Unknown})
	if err := p.Close(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestTableAlignsWideText(t *testing.T) {
	got := render(t, AsTable, "調停役")
	if diff := cmp.Diff("  name           ms\n  調停役  -1234.500\n  b         unknown\n", got); diff != "" {
		t.Error(diff)
	}
}

func TestNetworkTextStaysText(t *testing.T) {
	for _, format := range []Format{AsTable, AsMarkdown, AsCSV, AsJSON} {
		if out := render(t, format, hostile); strings.ContainsAny(out, "\x1b\u009b\u202e") {
			t.Errorf("%s lets a control character through: %q", format, out)
		}
	}
	rows, err := csv.NewReader(strings.NewReader(render(t, AsCSV, hostile))).ReadAll()
	want := [][]string{{"name", "ms"}, {`'=1+1|\x1b[2J\n\u009b\u202e<b>",\xff`, "-1234.500"}, {"b", ""}}
	if diff := cmp.Diff(want, rows); err != nil || diff != "" {
		t.Error(err, diff)
	}
	line := strings.Split(render(t, AsMarkdown, hostile), "\n")[2]
	if strings.Count(line, "|")-strings.Count(line, `\|`) != 3 || strings.Contains(line, "<") {
		t.Errorf("the Markdown row is broken: %s", line)
	}
	var got struct {
		Names []string
		MS    []*float64
	}
	if err := json.Unmarshal([]byte(render(t, AsJSON, hostile)), &got); err != nil {
		t.Fatal(err)
	}
	if got.Names[0] != strings.ToValidUTF8(hostile, "\ufffd") || *got.MS[0] != 10 || *got.MS[1] != 0.25 || got.MS[2] != nil {
		t.Errorf("JSON reads back as %+v", got)
	}
}

func TestBothLayoutsAgree(t *testing.T) {
	var out [2]strings.Builder
	for i := range out {
		table := Table{Columns: []string{"name", "latency ms", "note"}, Repeated: i == 1}
		table.Add(Text("温度/居間"), Figure(-1234.5).Cell(3), Text(""))
		table.Add(Text(hostile), Unknown.Cell(3), Text("a b"))
		NewPrinter(&out[i], AsTable).Show(Section{Table: table})
	}
	if diff := cmp.Diff(out[0].String(), out[1].String()); diff != "" {
		t.Error(diff)
	}
}
