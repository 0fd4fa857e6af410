package report

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// AppendPlain appends s with nothing that a terminal would act on: control
// characters, direction overrides and broken UTF-8 become escapes.
func AppendPlain[T string | []byte](b []byte, s T) []byte {
	clean := 0
	for clean < len(s) && s[clean] >= ' ' && s[clean] < 0x7f {
		clean++
	}
	b = append(b, s[:clean]...)
	for rest := string(s[clean:]); rest != ""; {
		r, size := utf8.DecodeRuneInString(rest)
		switch {
		case r == '\n':
			b = append(b, `\n`...)
		case r == '\r':
			b = append(b, `\r`...)
		case r == '\t':
			b = append(b, `\t`...)
		case size == 1 && (r < ' ' || r >= 0x7f):
			b = fmt.Appendf(b, `\x%02x`, rest[0])
		case unsafeRune(r):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = append(b, rest[:size]...)
		}
		rest = rest[size:]
	}
	return b
}

func unsafeRune(r rune) bool {
	return unicode.IsControl(r) || unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Plain is AppendPlain for a string.
func Plain(s string) string { return string(AppendPlain(nil, s)) }

// AppendCSVText appends a CSV field of text. A leading apostrophe keeps a
// spreadsheet from running it as a formula.
func AppendCSVText[T string | []byte](b []byte, s T) []byte {
	start, first := len(b), 0
	for first < len(s) && s[first] == ' ' {
		first++
	}
	if first < len(s) && (s[first] == '=' || s[first] == '+' || s[first] == '-' || s[first] == '@') {
		b = append(b, '\'')
	}
	b = AppendPlain(b, s)
	for _, c := range b[start:] {
		// Spreadsheets in some countries split at semicolons.
		if c == ',' || c == '"' || c == ';' {
			quoted := `"` + strings.ReplaceAll(string(b[start:]), `"`, `""`) + `"`
			return append(b[:start], quoted...)
		}
	}
	return b
}

// AppendJSONText appends a JSON string that is also safe on a terminal.
func AppendJSONText[T string | []byte](b []byte, s T) []byte {
	b = append(b, '"')
	for _, r := range string(s) {
		switch {
		case r == '"' || r == '\\':
			b = append(b, '\\', byte(r))
		case r >= ' ' && r < 0x7f:
			b = append(b, byte(r))
		case unsafeRune(r):
			b = fmt.Appendf(b, `\u%04x`, r)
		default:
			b = utf8.AppendRune(b, r)
		}
	}
	return append(b, '"')
}

// safeJSON escapes the control characters that encoding/json lets through.
func safeJSON(encoded []byte) []byte {
	out := make([]byte, 0, len(encoded))
	for _, r := range string(encoded) {
		if r >= 0x7f && unsafeRune(r) {
			out = fmt.Appendf(out, `\u%04x`, r)
		} else {
			out = utf8.AppendRune(out, r)
		}
	}
	return out
}

var markdownEscaper = strings.NewReplacer(
	`\`, `\\`, "|", `\|`, "`", "\\`", "*", `\*`, "_", `\_`, "[", `\[`, "]", `\]`,
	"<", "&lt;", ">", "&gt;", "&", "&amp;", "~", `\~`, "$", `\$`, "#", `\#`,
)

func markdown(s string) string { return markdownEscaper.Replace(Plain(s)) }
