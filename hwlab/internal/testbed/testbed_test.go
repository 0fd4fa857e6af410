package testbed

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
)

func TestTheTemplateReadsAlikeHoweverItIsSaved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "testbed.toml")
	read := func(text string) *File {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		f, err := Read(path)
		if err != nil {
			t.Fatal(err)
		}
		return f
	}
	want := read(Template)
	if want.Port != 1883 || len(want.Nodes) != 2 || want.Profile == nil {
		t.Fatalf("%+v", want)
	}
	for _, change := range [][2]string{{"\n", "\r\n"}, {"\n", "\r"}, {`"manual"`, `" Manual "`}, {":1883", ""}} {
		if got := read("\uFEFF" + strings.ReplaceAll(Template, change[0], change[1])); !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v", change, got)
		}
	}
}
