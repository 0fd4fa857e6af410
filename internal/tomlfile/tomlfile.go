// Package tomlfile reads the TOML files that people edit, strictly, and points at their mistakes.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"github.com/pelletier/go-toml/v2/unstable"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxSize    = 1 << 20
	maxNesting = 64
)

var (
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	// The library's message names Go's structs, which mean nothing to a user.
	wrongType = regexp.MustCompile(`^cannot decode TOML .* of type (string|int|bool|\[\]string)$`)
	typeNames = map[string]string{
		"string": "text in quotes", "int": "a whole number, without quotes",
		"bool": "true or false, without quotes", "[]string": `a list, as in ["one", "two"]`,
	}
)

// Decode fills v. Unknown keys are errors, since they are usually typing mistakes.
func Decode[T any](r io.Reader, v *T) error {
	_, err := DecodeLines(r, v)
	return err
}

// DecodeLines is Decode for a caller that will find mistakes of its own. It also returns the
// line of each table and key, as in "broker.address" or, in the second [[node]], "node.2.name".
func DecodeLines[T any](r io.Reader, v *T) (map[string]int, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSize+1))
	if err == nil {
		text = []byte(lineEnds.Replace(string(text)))
		err = decode(text, v)
	}
	if err != nil {
		return nil, err
	}
	return locate(text), nil
}

func locate(text []byte) map[string]int {
	lines, count := map[string]int{}, map[string]int{}
	var p unstable.Parser
	table, line, counted := "", 1, uint32(0)
	for p.Reset(text); p.NextExpression(); {
		e := p.Expression()
		var parts []string
		for key := e.Key(); key.Next(); {
			at := key.Node().Raw.Offset
			line, counted = line+bytes.Count(text[counted:at], []byte("\n")), at
			parts = append(parts, strings.ToLower(string(key.Node().Data)))
		}
		name := strings.Join(parts, ".")
		if e.Kind == unstable.ArrayTable {
			count[name]++
			name = fmt.Sprintf("%s.%d", name, count[name])
		}
		if e.Kind == unstable.KeyValue {
			name = table + name
		} else {
			table = name + "."
		}
		lines[name] = line
	}
	return lines
}

func decode[T any](text []byte, v *T) error {
	switch {
	case len(text) > maxSize:
		return fmt.Errorf("larger than the limit of %d MiB", maxSize>>20)
	case bytes.Contains(text, bytes.Repeat([]byte("["), maxNesting)):
		return fmt.Errorf("nested deeper than the limit of %d", maxNesting)
	}
	err := toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(v)
	if unknown, ok := errors.AsType[*toml.StrictMissingError](err); ok {
		first := &unknown.Errors[0]
		line, _ := first.Position()
		return fmt.Errorf("line %d: unknown key %q", line, strings.Join(first.Key(), "."))
	}
	if mistake, ok := errors.AsType[*toml.DecodeError](err); ok {
		line, column := mistake.Position()
		source := ""
		if lines := strings.Split(string(text), "\n"); line >= 1 && line <= len(lines) {
			source = fmt.Sprintf(" in `%.80s`", strings.TrimSpace(lines[line-1]))
		}
		why := strings.TrimPrefix(mistake.Error(), "toml: ")
		if m := wrongType.FindStringSubmatch(why); m != nil {
			why = "the value must be " + typeNames[m[1]]
		} else if strings.Contains(source, "\u00a0") {
			why += "; the line holds a no-break space, so type its spaces again"
		}
		return fmt.Errorf("line %d, column %d%s: %s", line, column, source, why)
	}
	return err
}
