package labdir

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

const (
	maxLine = 1 << 20
	maxJSON = 64 << 20
	bom     = "\uFEFF"
)

// Run is a folder as read back.
type Run struct {
	Path     string
	Settings Settings
	Events   []Event // in the order written
	Trials   []Trial
	// Problems lists what was passed over, such as a line that a kill cut short.
	Problems []string
}

// Is reports whether path is a lab run's folder.
func Is(path string) bool {
	_, err := os.Stat(filepath.Join(path, settingsFile))
	return err == nil
}

// Open reads all but the capture and the serial logs. Only the settings must be there.
func Open(path string) (*Run, error) {
	r := &Run{Path: path}
	if err := readJSON(filepath.Join(path, settingsFile), &r.Settings); err != nil {
		return nil, err
	}
	if r.Settings.Format > Format {
		return nil, fmt.Errorf("%s: lab format %d needs a newer willshark", path, r.Settings.Format)
	}
	var stored results
	if err := readJSON(filepath.Join(path, resultsFile), &stored); err == nil {
		r.Trials = stored.Trials
	} else if !errors.Is(err, fs.ErrNotExist) {
		r.Problems = append(r.Problems, err.Error())
	}
	err := r.lines(eventsFile, func(line string) bool {
		var e Event
		ok := json.Unmarshal([]byte(line), &e) == nil && e.Time > 0
		if ok {
			r.Events = append(r.Events, e)
		}
		return ok
	})
	return r, err
}

func readJSON[T Settings | results](path string, v *T) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	defer f.Close()
	text, err := io.ReadAll(io.LimitReader(f, maxJSON))
	if err == nil {
		err = json.Unmarshal(bytes.TrimPrefix(text, []byte(bom)), v)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// Files returns the paths of all that the folder may hold.
func (r *Run) Files() []string {
	names := []string{CaptureFile, ProfileFile, settingsFile, eventsFile, resultsFile}
	for _, n := range r.Settings.Nodes {
		names = append(names, serialFile(n.Name))
	}
	for i, name := range names {
		names[i] = filepath.Join(r.Path, name)
	}
	return names
}

// Ended reports whether the run came to write its last event, which a killed one does not.
func (r *Run) Ended() bool { return len(r.Events) > 0 && r.Events[len(r.Events)-1].Kind == RunEnded }

// WarmingUp reports whether a time lies in the run, but before its first trial.
func (r *Run) WarmingUp(at time.Duration) bool {
	for _, e := range r.Events {
		if e.Kind == TrialBegan || e.Kind == RunEnded {
			return at >= r.Settings.Started && at < e.Time
		}
	}
	return false
}

// WireName returns the name that a node of the testbed has in the capture.
func (r *Run) WireName(node string) string {
	name := node
	for _, e := range r.Events {
		if e.Kind == Identified && e.Node == node {
			name = e.Detail
		}
	}
	return name
}

// Serial passes each line of a node's log, if it has one, to take.
func (r *Run) Serial(node string, take func(Line)) error {
	return r.lines(serialFile(node), func(line string) bool {
		stamp, text, _ := strings.Cut(line, " ")
		at, err := time.ParseDuration(stamp + "s")
		if err != nil {
			return false
		}
		if plain, err := strconv.Unquote(`"` + text + `"`); err == nil {
			text = plain
		}
		take(Line{at, text})
		return true
	})
}

// lines reads a file that may be missing, and notes the lines that parse refuses.
func (r *Run) lines(name string, parse func(string) bool) error {
	path := filepath.Join(r.Path, name)
	f, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer f.Close()
	lines := bufio.NewScanner(f)
	lines.Buffer(nil, maxLine)
	var first, refused int
	for n := 1; lines.Scan(); n++ {
		if line := strings.TrimLeft(lines.Text(), bom+" \t\r"); line != "" && !parse(line) {
			if refused++; first == 0 {
				first = n
			}
		}
	}
	if refused > 0 {
		r.Problems = append(r.Problems, fmt.Sprintf("%s: line %d cannot be read and is passed over (%d in all)", path, first, refused))
	}
	if err := lines.Err(); err != nil {
		r.Problems = append(r.Problems, fmt.Sprintf("%s: only the start was read: %v", path, err))
	}
	return nil
}
