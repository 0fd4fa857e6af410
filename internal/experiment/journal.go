package experiment

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
)

const (
	// model rises whenever a seed comes to give another result, so that old and new runs never mix.
	model = 1

	maxJournal = 128 << 20
)

// ErrOther marks a journal that cannot be continued.
var ErrOther = errors.New("it is left as it is")

type header struct {
	Model     int  `json:"willshark_experiment"`
	Simulated bool `json:"simulated"`
	Settings
}

// Journal keeps finished runs in a file of JSON lines: the settings, then a line for each run.
type Journal struct {
	file     *os.File
	settings Settings
	results  map[Trial]Result
}

// Open starts the journal at path, or continues it if it has the same settings.
func Open(path string, s Settings) (*Journal, error) {
	f, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	if err != nil {
		return nil, err
	}
	j := &Journal{file: f, settings: s, results: map[Trial]Result{}}
	if err := j.load(); err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), f.Close())
	}
	return j, nil
}

func (j *Journal) load() error {
	all, err := io.ReadAll(io.LimitReader(j.file, maxJournal))
	want := header{model, true, j.settings}
	switch {
	case err != nil:
		return err
	case len(all) == maxJournal:
		return fmt.Errorf("too large for an experiment's runs; %w", ErrOther)
	case len(all) == 0:
		return json.NewEncoder(j.file).Encode(want)
	}
	first, rest, _ := bytes.Cut(bytes.TrimPrefix(all, []byte("\uFEFF")), []byte("\n"))
	var got header
	switch err := json.Unmarshal(first, &got); {
	case err != nil || got.Model == 0:
		return fmt.Errorf("not an experiment's runs; %w", ErrOther)
	case got.Model != model:
		return fmt.Errorf("made by another version of the simulator; %w", ErrOther)
	case !reflect.DeepEqual(got, want):
		return fmt.Errorf("made with other settings (%s); %w", got.Flags(), ErrOther)
	}
	wanted := map[Trial]bool{}
	for _, t := range j.settings.trials() {
		wanted[t] = true
	}
	number := 1
	for line := range bytes.Lines(rest) {
		var r Result
		switch number++; {
		case len(bytes.TrimSpace(line)) == 0:
		case json.Unmarshal(line, &r) == nil && wanted[r.Trial] && r.Mean > 0 && r.Worst > 0:
			j.results[r.Trial] = r
		case bytes.HasSuffix(line, []byte("\n")):
			return fmt.Errorf("line %d is no run of this experiment; %w", number, ErrOther)
		default: // cut short by a kill or a full disk, so that run is done again
			return j.file.Truncate(int64(len(all) - len(line)))
		}
	}
	if !bytes.HasSuffix(all, []byte("\n")) {
		_, err = j.file.WriteString("\n")
	}
	return err
}

func (j *Journal) add(r Result) error {
	if err := json.NewEncoder(j.file).Encode(r); err != nil {
		return err
	}
	j.results[r.Trial] = r
	return nil
}

// Done counts the finished runs.
func (j *Journal) Done() int { return len(j.results) }

// Total counts all runs.
func (j *Journal) Total() int { return j.settings.Runs * len(j.settings.Nodes) * len(variants) }

// Close closes the file.
func (j *Journal) Close() error { return j.file.Close() }

// Flags returns the settings as a command line gives them.
func (s Settings) Flags() string {
	nodes := bytes.ReplaceAll(bytes.Trim(fmt.Append(nil, s.Nodes), "[]"), []byte(" "), []byte(","))
	flags := fmt.Sprintf("--nodes %s --runs %d --rounds %d --seed %d --pause %s", nodes, s.Runs, s.Rounds, s.Seed, s.Pause)
	if s.Field != 0 {
		flags += fmt.Sprintf(" --field %g", s.Field)
	}
	return flags
}
