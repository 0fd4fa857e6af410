package serial

import (
	"context"
	"io"
	"time"
)

// maxLine is the longest line in bytes. A longer one goes on in the next.
const maxLine = 1024

// copyLines cuts what it reads into lines, until ctx ends or a read fails. A read that times out ends a line.
func copyLines(ctx context.Context, device io.Reader, emit func(time.Time, string)) error {
	var line []byte
	var began time.Time
	endLine := func() {
		if len(line) > 0 {
			emit(began, string(line))
			line = line[:0]
		}
	}
	defer endLine()
	for buffer := make([]byte, 4096); ctx.Err() == nil; {
		n, err := device.Read(buffer)
		if err != nil {
			return err
		}
		now := time.Now()
		if n == 0 {
			endLine()
		}
		for _, c := range buffer[:n] {
			if c == '\n' || c == '\r' {
				endLine()
				continue
			}
			if len(line) == 0 {
				began = now
			}
			if line = append(line, c); len(line) == maxLine {
				endLine()
			}
		}
	}
	return nil
}
