// Package tomlfile reads the TOML files that people edit, strictly, and points at their mistakes.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pelletier/go-toml/v2"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	maxSize    = 1 << 20
	maxNesting = 64
)

// Decode fills v. Unknown keys are errors, since they are usually typing mistakes.
func Decode[T any](r io.Reader, v *T) error {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxSize+1))
	switch {
	case err != nil:
		return err
	case len(text) > maxSize:
		return fmt.Errorf("larger than the limit of %d MiB", maxSize>>20)
	case bytes.Contains(text, bytes.Repeat([]byte("["), maxNesting)):
		return fmt.Errorf("nested deeper than the limit of %d", maxNesting)
	}
	err = toml.NewDecoder(bytes.NewReader(text)).DisallowUnknownFields().Decode(v)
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
		return fmt.Errorf("line %d, column %d%s: %s", line, column, source, strings.TrimPrefix(mistake.Error(), "toml: "))
	}
	return err
}
