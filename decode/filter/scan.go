package filter

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

type kind uint8

const (
	end    kind = iota
	word        // a field, a keyword or a bare value
	quoted      // text holds the value, without quotes and escapes
	symbol
)

type token struct {
	kind       kind
	text       string
	at, length int
}

func (t token) String() string {
	if t.kind == end {
		return "the end of the filter"
	}
	return fmt.Sprintf("%.40q", t.text)
}

// Longer symbols come before their prefixes.
var symbols = strings.Fields("=== !== == != ~= <= >= && || ^^ .. < > ~ ! & ( ) { } [ ] ,")

// keywords gives the symbol that each word stands for.
var keywords = map[string]string{
	"and": "&&", "or": "||", "xor": "^^", "not": "!", "eq": "==", "any_eq": "==", "all_eq": "===", "ne": "!=",
	"all_ne": "!=", "any_ne": "!==", "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "matches": "~", "bitwise_and": "&",
	"contains": "contains", "in": "in", "any": "any", "all": "all",
}

// operator returns the token's meaning if it is a symbol or a keyword.
func (t token) operator() string {
	switch t.kind {
	case symbol:
		return t.text
	case word:
		return keywords[strings.ToLower(t.text)]
	}
	return ""
}

// advance reads the next token, and returns the one before it.
func (p *parser) advance() token {
	before := p.token
	if p.err != nil {
		return before
	}
	rest := strings.TrimLeftFunc(p.text[before.at+before.length:], func(r rune) bool { return unicode.IsSpace(r) || r == '\ufeff' })
	t, problem := scan(rest)
	t.at = len(p.text) - len(rest)
	if p.token = t; problem != "" {
		p.fail(t, "%s", problem)
	}
	return before
}

func scan(s string) (t token, problem string) {
	if s == "" {
		return token{}, ""
	}
	if s[0] == '"' || strings.HasPrefix(s, `r"`) || strings.HasPrefix(s, `R"`) {
		return scanQuoted(s)
	}
	for _, text := range symbols {
		if strings.HasPrefix(s, text) {
			return token{kind: symbol, text: text, length: len(text)}, ""
		}
	}
	n := 0
	for n < len(s) && inWord(s[n]) && !strings.HasPrefix(s[n:], "..") {
		n++
	}
	if n > 0 {
		return token{kind: word, text: s[:n], length: n}, ""
	}
	r, size := utf8.DecodeRuneInString(s)
	switch t.length = size; r {
	case '=':
		return t, "write == to compare"
	case '\'', '‘', '’', '“', '”':
		return t, `put text in plain double quotes: "like this"`
	case '+', '*', '%':
		return t, "filters have no arithmetic; put text in double quotes"
	}
	return t, fmt.Sprintf("%q is not expected here; put text in double quotes", r)
}

func inWord(c byte) bool {
	return c >= 'a' && c <= 'z' || c >= 'A' && c <= 'Z' || c >= '0' && c <= '9' || strings.IndexByte("_.:/-", c) >= 0
}

func scanQuoted(s string) (t token, problem string) {
	raw := s[0] != '"'
	var text []byte
	for rest := s[strings.IndexByte(s, '"')+1:]; rest != ""; {
		switch {
		case rest[0] == '"':
			return token{kind: quoted, text: string(text), length: len(s) - len(rest) + 1}, ""
		case rest[0] != '\\' || len(rest) == 1:
			text, rest = append(text, rest[0]), rest[1:]
		case rest[1] == '"' || rest[1] == '\'' && !raw:
			text, rest = append(text, rest[1]), rest[2:]
		case raw:
			text, rest = append(text, rest[:2]...), rest[2:]
		default:
			r, multibyte, tail, err := strconv.UnquoteChar(rest, '"')
			if err != nil {
				return token{length: len(s) - len(rest) + 2}, fmt.Sprintf(`%s is not an escape; double the backslash, or write r"..."`, rest[:2])
			}
			if rest = tail; multibyte {
				text = utf8.AppendRune(text, r)
			} else {
				text = append(text, byte(r))
			}
		}
	}
	return token{length: len(s)}, "the closing quote is missing"
}
