package main

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
)

// exportedAPI lists what other modules can use, one declaration, field or method a line.
func exportedAPI(t *testing.T) (lines []string) {
	out, err := exec.Command("go", "list", "-pgo=off", "-export", "-deps", "-f", "{{.ImportPath}} {{.Name}} {{.Export}}", ".", "./replay/replaytest").Output()
	if err != nil {
		t.Fatal(err)
	}
	files, public := map[string]string{}, []string{}
	for line := range strings.Lines(string(out)) {
		words := strings.SplitN(strings.TrimSuffix(line, "\n"), " ", 3)
		if files[words[0]] = words[2]; strings.HasPrefix(words[0], module) && !strings.Contains(words[0], "/internal/") {
			public = append(public, words[0])
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(files[path]) })
	for _, path := range public {
		pkg, err := imports.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, declaration(strings.TrimPrefix(path, module)+"."+name, object)...)
			}
		}
	}
	return lines
}

var parameterName = regexp.MustCompile(`(\(|, )\w+ `)

func typeText(t types.Type) string {
	text := types.TypeString(t, func(p *types.Package) string { return strings.TrimPrefix(p.Path(), module) })
	return parameterName.ReplaceAllString(text, "$1")
}

func declaration(name string, object types.Object) (lines []string) {
	if c, ok := object.(*types.Const); ok {
		return []string{fmt.Sprintf("%s %s = %v", name, typeText(c.Type()), c.Val())}
	}
	if _, ok := object.(*types.TypeName); !ok {
		return []string{name + " " + typeText(object.Type())}
	}
	if fields, ok := object.Type().Underlying().(*types.Struct); ok {
		lines = append(lines, name+" struct")
		for f := range fields.Fields() {
			if f.Exported() {
				lines = append(lines, name+"."+f.Name()+" "+typeText(f.Type()))
			}
		}
	} else {
		lines = append(lines, name+" "+typeText(object.Type().Underlying()))
	}
	for m := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
		if m.Obj().Exported() && len(m.Index()) == 1 {
			lines = append(lines, name+"."+m.Obj().Name()+" "+typeText(m.Type()))
		}
	}
	return lines
}

func TestGoAPIIsKept(t *testing.T) {
	lines := exportedAPI(t)
	foreign := regexp.MustCompile(`internal/|\w\.\w+/`)
	for _, line := range lines {
		if declared, _, _ := strings.Cut(line, " = "); foreign.MatchString(declared) {
			t.Errorf("%s exposes a type that is internal, or a third party's", line)
		}
	}
	promised(t, "go-api", lines)
}
