package browse

import (
	"fmt"
	"strings"
	"sync"

	"github.com/willshark/willshark/internal/report"
)

const maxNotes = 100

// Notes stands in for standard error while the browser has the screen. Each Write is whole lines.
type Notes struct {
	mu    sync.Mutex
	lines []string
	count int
}

func (n *Notes) Write(b []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for line := range strings.Lines(string(b)) {
		if n.count++; len(n.lines) == maxNotes {
			n.lines = n.lines[:maxNotes-1] // the last place goes to the latest
		}
		n.lines = append(n.lines, report.Plain(strings.TrimSuffix(line, "\n")))
	}
	return len(b), nil
}

// String returns the lines.
func (n *Notes) String() string {
	return strings.Join(append(n.all(), ""), "\n")
}

func (n *Notes) all() []string {
	n.mu.Lock()
	defer n.mu.Unlock()
	lines := append([]string(nil), n.lines...)
	if n.count > maxNotes {
		lines = append(lines, fmt.Sprintf("note: %d more lines were not kept", n.count-maxNotes))
	}
	return lines
}

func (n *Notes) latest() (line string, count int) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.count > 0 {
		line = n.lines[len(n.lines)-1]
	}
	return line, n.count
}
