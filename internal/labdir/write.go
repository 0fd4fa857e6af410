package labdir

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"time"
)

// Writer fills a new folder. It buffers nothing, so a kill loses at most a line.
// Its methods may be called from several goroutines.
type Writer struct {
	path   string
	mu     sync.Mutex
	files  map[string]*os.File
	trials []Trial
}

// Vacant returns an error unless path is missing or an empty folder.
func Vacant(path string) error {
	entries, err := os.ReadDir(path)
	switch {
	case len(entries) > 0:
		return fmt.Errorf("%s is not empty, and a run is never overwritten; name another folder", path)
	case errors.Is(err, fs.ErrNotExist):
		return nil
	}
	return err
}

// Create makes the folder, which must be Vacant, and stores the settings.
func Create(path string, settings Settings) (*Writer, error) {
	if err := Vacant(path); err != nil {
		return nil, err
	}
	if err := os.MkdirAll(path, 0o777); err != nil {
		return nil, err
	}
	w := &Writer{path: path, files: map[string]*os.File{}}
	settings.Format = Format
	if err := w.append(settingsFile, indented(settings)); err != nil {
		return nil, errors.Join(err, w.Close())
	}
	return w, nil
}

func indented[T Settings | results](v T) []byte {
	text, _ := json.MarshalIndent(v, "", "  ") // strings and integers always encode
	return append(text, '\n')
}

// Event appends e, stamped now unless it has a Time.
func (w *Writer) Event(e Event) error {
	e.Time = cmp.Or(e.Time, Now())
	text, _ := json.Marshal(e) // as above
	return w.append(eventsFile, append(text, '\n'))
}

// Serial appends a line to a node's log: seconds, a space, and the text with Go's escapes.
func (w *Writer) Serial(node string, l Line) error {
	quoted := strconv.Quote(l.Text)
	return w.append(serialFile(node), fmt.Appendf(nil, "%d.%09d %s\n", l.Time/time.Second, l.Time%time.Second, quoted[1:len(quoted)-1]))
}

func serialFile(node string) string { return filepath.Join(serialFolder, url.QueryEscape(node)+".log") }

// Profile stores the profile that the run was given.
func (w *Writer) Profile(toml []byte) error { return w.append(ProfileFile, toml) }

// Trial adds a result. The file is replaced in one step, so it is always whole.
func (w *Writer) Trial(t Trial) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.trials = append(w.trials, t)
	path := filepath.Join(w.path, resultsFile)
	if err := os.WriteFile(path+".new", indented(results{w.trials}), 0o666); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

func (w *Writer) append(name string, text []byte) (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	f := w.files[name]
	if f == nil {
		path := filepath.Join(w.path, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if f, err = os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
		w.files[name] = f
	}
	_, err = f.Write(text)
	return err
}

// Close closes the files.
func (w *Writer) Close() (err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.files {
		err = errors.Join(err, f.Close())
	}
	clear(w.files)
	return err
}
