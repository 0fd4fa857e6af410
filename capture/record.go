package capture

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"
)

const minFileSize = 1000

// Recording says where a live capture is saved, as pcapng.
type Recording struct {
	Path string // "-" is standard output
	// Overwrite allows replacing what is there. Without it, the error is fs.ErrExist.
	Overwrite bool
	// FileSize, if not 0, begins another file once one has this many bytes.
	// For the Path run.pcapng they are run_00001.pcapng and so on.
	FileSize int64
	Files    int // how many of the newest are kept; 0 keeps all
	// Application is named in each file's header. The default is "willshark".
	Application string
}

func (r Recording) check() error {
	switch {
	case r.FileSize == 0 && r.Files == 0:
		return nil
	case r.Path == "" || r.Path == "-":
		return errors.New("ring files need the name of a file")
	case r.FileSize < minFileSize:
		return fmt.Errorf("ring files need a file size of at least %d bytes", minFileSize)
	case r.Files < 0:
		return errors.New("the number of files cannot be negative")
	}
	return nil
}

// recorder saves a tap's frames. It buffers nothing, so a kill leaves whole blocks.
type recorder struct {
	Recording
	device string
	tap    tap

	file    *os.File // nil between files
	size    int64
	writer  *Writer
	serial  int
	files   []string
	earlier int // drops counted in earlier files
	noted   int // drops counted in any file
}

func newRecorder(to Recording, device string, t tap) (*recorder, error) {
	r := &recorder{Recording: to, device: device, tap: t}
	if r.FileSize > 0 {
		if err := r.clearRing(); err != nil {
			return nil, err
		}
	}
	if err := r.begin(); err != nil {
		if r.file != nil {
			_ = r.closeFile() // err says more
		}
		return nil, err
	}
	return r, nil
}

func (r *recorder) ringName() (stem, extension string) {
	extension = filepath.Ext(r.Path)
	return strings.TrimSuffix(r.Path, extension), extension
}

// clearRing deals with an earlier ring's files, which would be read as part of this run.
func (r *recorder) clearRing() error {
	stem, extension := r.ringName()
	folder, prefix := filepath.Split(stem)
	entries, err := os.ReadDir(cmp.Or(folder, "."))
	if err != nil {
		return named(r.Path, err)
	}
	for _, entry := range entries {
		serial, before := strings.CutPrefix(entry.Name(), prefix)
		serial, after := strings.CutSuffix(serial, extension)
		if !before || !after || !ringSerial.MatchString(serial) {
			continue
		}
		if !r.Overwrite {
			return named(folder+entry.Name(), fs.ErrExist)
		}
		if err := os.Remove(folder + entry.Name()); err != nil {
			return err
		}
	}
	return nil
}

// A date, as in run_20260101.pcapng, is too long to match.
var ringSerial = regexp.MustCompile(`^_[0-9]{5}$`)

func (r *recorder) begin() (err error) {
	path := r.Path
	if r.serial++; r.FileSize > 0 {
		stem, extension := r.ringName()
		path = fmt.Sprintf("%s_%05d%s", stem, r.serial, extension)
	}
	// The oldest goes first, to make room.
	if r.Files > 0 && len(r.files) == r.Files {
		if err := os.Remove(r.files[0]); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		r.files = r.files[1:]
	}
	if r.file, err = create(path, r.Overwrite); err != nil {
		return named(path, err)
	}
	r.files, r.size, r.earlier = append(r.files, path), 0, r.noted
	if r.writer, err = NewWriter(r, cmp.Or(r.Application, "willshark")); err != nil {
		_ = r.closeFile()
		if info, statErr := os.Lstat(path); statErr == nil && info.Mode().IsRegular() && info.Size() == 0 {
			_ = os.Remove(path) // an empty file is not a capture
		}
		r.files = r.files[:len(r.files)-1]
		return err
	}
	r.writer.device = r.device
	if link, known := r.tap.link(); known {
		_, err = r.Write(r.writer.describe(nil, writtenInterface{link: link}))
	}
	return err
}

func create(path string, overwrite bool) (*os.File, error) {
	if path == "-" {
		return os.Stdout, nil
	}
	mode := os.O_EXCL
	// A pipe, a device or an empty file has nothing to lose.
	if info, err := os.Stat(path); overwrite || err == nil && (!info.Mode().IsRegular() || info.Size() == 0) {
		mode = os.O_TRUNC
	}
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, 0o666)
}

// Write takes whole blocks, and takes back the part that a full disk let through.
func (r *recorder) Write(b []byte) (int, error) {
	n, err := r.file.Write(b)
	if err == nil {
		r.size += int64(n)
		return n, nil
	}
	if r.file != os.Stdout {
		_ = r.file.Truncate(r.size) // a pipe or a device refuses both
		_, _ = r.file.Seek(r.size, 0)
	}
	return 0, named(r.file.Name(), err)
}

func (r *recorder) add(f *Frame) error {
	// Drops are written as they happen, because a kill would leave no time.
	if n, _ := r.tap.dropped(); n > r.noted {
		if err := r.noteDrops(); err != nil {
			return err
		}
	}
	if f.Idle {
		return nil
	}
	if r.FileSize > 0 && r.size >= r.FileSize {
		if err := r.finish(); err != nil {
			return err
		}
		if err := r.begin(); err != nil {
			return err
		}
	}
	return r.writer.Write(f)
}

func (r *recorder) noteDrops() error {
	n, known := r.tap.dropped()
	if !known {
		return nil
	}
	r.noted = n
	return r.writer.drops(time.Duration(time.Now().UnixNano()), n-r.earlier)
}

func (r *recorder) finish() error {
	if r.file == nil {
		return nil
	}
	return cmp.Or(r.noteDrops(), r.closeFile())
}

func (r *recorder) closeFile() error {
	file := r.file
	if r.file = nil; file == os.Stdout {
		return nil
	}
	return file.Close()
}
