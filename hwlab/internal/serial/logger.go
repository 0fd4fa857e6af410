package serial

import (
	"io"
	"time"

	"github.com/willshark/willshark/internal/boardlog"
)

// maxLine is the longest line in bytes. A longer one goes on in the next.
const maxLine = 1024

// logger cuts bytes into lines, and stamps each with the arrival of its first.
type logger struct {
	w     io.Writer
	err   error
	line  []byte
	began time.Time
}

func (l *logger) take(now time.Time, data []byte) {
	for _, c := range data {
		if c == '\n' || c == '\r' {
			l.endLine()
			continue
		}
		if len(l.line) == 0 {
			l.began = now
		}
		if l.line = append(l.line, c); len(l.line) == maxLine {
			l.endLine()
		}
	}
}

func (l *logger) endLine() {
	if len(l.line) > 0 {
		l.write(boardlog.Line{Time: l.began, Text: string(l.line)})
		l.line = l.line[:0]
	}
}

func (l *logger) remark(text string) {
	l.write(boardlog.Line{Time: time.Now(), Text: text, Remark: true})
}

func (l *logger) write(line boardlog.Line) {
	if _, err := l.w.Write(line.Append(nil)); l.err == nil {
		l.err = err
	}
}
