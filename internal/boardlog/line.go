// Package boardlog writes and reads the serial log of a board, and recognises
// the boots and crashes of an ESP8266 in it. docs/serial.md gives the format.
package boardlog

import (
	"strconv"
	"time"
	"unicode/utf8"
)

const (
	stampLayout = "2006-01-02T15:04:05.000000Z07:00"
	// The mark after the stamp keeps a board from forging the logger's remarks.
	printedMark, remarkMark = '|', '*'
)

// Line is one line of a log.
type Line struct {
	Time   time.Time // when the host read its first byte
	Text   string
	Remark bool // the logger says it, not the board
}

// Append adds the line to b as a log holds it. A byte that is not printable text becomes \xNN.
func (l Line) Append(b []byte) []byte {
	mark := byte(printedMark)
	if l.Remark {
		mark = remarkMark
	}
	b = append(l.Time.UTC().AppendFormat(b, stampLayout), ' ', mark, ' ')
	return append(appendEscaped(b, l.Text), '\n')
}

func appendEscaped(b []byte, text string) []byte {
	const hex = "0123456789abcdef"
	for text != "" {
		r, size := utf8.DecodeRuneInString(text)
		if r != utf8.RuneError && strconv.IsPrint(r) {
			b = append(b, text[:size]...)
		} else {
			for _, c := range []byte(text[:size]) {
				b = append(b, '\\', 'x', hex[c>>4], hex[c&0xf])
			}
		}
		text = text[size:]
	}
	return b
}
