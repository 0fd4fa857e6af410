package capture

import (
	"cmp"
	"container/heap"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"
)

// pipeLag keeps ticks behind the frames that a recorder still holds: tcpdump does for a second, even with -U.
const pipeLag = 2 * time.Second

// Reader is a Source of one or more captures, merged by time and numbered in that order.
type Reader struct {
	files   []*file // by the time of their first frame
	opened  int     // a file is opened only when its time comes
	active  byTime
	lent    bool // active[0].frame has been handed out
	number  int
	damage  []error
	streams bool

	last       time.Duration
	quietSince time.Time
}

// Open reads files, the captures in folders, and "-" for standard input.
// Formats and compression are recognised by content.
func Open(paths ...string) (*Reader, error) {
	r := &Reader{}
	for _, path := range paths {
		if err := r.add(path); err != nil {
			return nil, errors.Join(err, r.Close())
		}
	}
	slices.SortStableFunc(r.files, func(a, b *file) int {
		return cmp.Or(cmp.Compare(a.first, b.first), cmp.Compare(a.name, b.name))
	})
	for i, f := range r.files {
		f.index = i
	}
	return r, nil
}

// NewReader reads one capture from a stream. The name appears in errors.
func NewReader(name string, stream io.Reader) *Reader {
	return &Reader{files: []*file{{name: name, stream: stream}}, streams: true}
}

func (r *Reader) add(path string) error {
	if path == "-" {
		r.files, r.streams = append(r.files, &file{name: "standard input", stream: os.Stdin}), true
		return nil
	}
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return named(path, err)
	case info.IsDir():
		return r.addFolder(path)
	case !info.Mode().IsRegular():
		pipe, err := os.Open(path)
		if err != nil {
			return named(path, err)
		}
		r.files, r.streams = append(r.files, &file{name: path, stream: pipe, closer: pipe}), true
		return nil
	}
	f := &file{name: path, size: info.Size()}
	if err := f.probe(); err != nil {
		return err
	}
	r.files = append(r.files, f)
	return nil
}

func (r *Reader) addFolder(folder string) error {
	entries, err := os.ReadDir(folder)
	if err != nil {
		return named(folder, err)
	}
	before := len(r.files)
	for _, entry := range entries {
		path := filepath.Join(folder, entry.Name())
		if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
			continue
		}
		if err := r.add(path); err != nil && !errors.Is(err, errNotCapture) {
			return err
		}
	}
	if len(r.files) == before {
		return fmt.Errorf("%s: the folder holds no pcap or pcapng capture", folder)
	}
	return nil
}

// Files names the captures, earliest first.
func (r *Reader) Files() []string {
	names := make([]string, len(r.files))
	for i, f := range r.files {
		names[i] = f.name
	}
	return names
}

// Progress returns the bytes read so far, and their total: 0 with a stream.
func (r *Reader) Progress() (done, total int64) {
	for i, f := range r.files {
		if total += f.size; i < r.opened && f.source != nil {
			done += f.source.n.Load()
		}
	}
	if r.streams {
		total = 0
	}
	return done, total
}

// Dropped counts the frames that the recorder lost, as far as the files read so far say.
func (r *Reader) Dropped() (n int) {
	for _, f := range r.files[:r.opened] {
		if p, ok := f.format.(*pcapng); ok {
			n += p.dropped
		}
	}
	return n
}

// Application returns the program that the first file names as its writer, or "".
// Our simulators say here that a capture is simulated. A stream must have been read from.
func (r *Reader) Application() string {
	if len(r.files) > 0 {
		if p, ok := r.files[0].format.(*pcapng); ok {
			return p.application
		}
	}
	return ""
}

// Rewind starts again at the first frame. With a stream it does nothing and returns false.
func (r *Reader) Rewind() bool {
	if r.streams {
		return false
	}
	_ = r.Close()
	*r = Reader{files: r.files}
	return true
}

// Close releases the files.
func (r *Reader) Close() error {
	for _, f := range r.files {
		f.close()
	}
	return nil
}

// Next implements Source. Damage ends only the file that has it.
func (r *Reader) Next(ctx context.Context, frame *Frame) error {
	var err error
	if r.opened == len(r.files) && len(r.active) == 1 && r.lent {
		// One file is left, so there is nothing to merge.
		if err = r.active[0].next(ctx, frame); err != nil {
			if err = r.retire(err); err == nil {
				err = r.merge(ctx, frame)
			}
		}
	} else {
		err = r.merge(ctx, frame)
	}
	switch {
	case err == nil:
		r.number++
		frame.Number, frame.Idle = r.number, false
		r.last, r.quietSince = frame.Time, time.Time{}
	case errors.Is(err, errIdle):
		if r.quietSince.IsZero() {
			r.quietSince = time.Now()
		}
		*frame = Frame{Idle: true, Time: r.last + max(0, time.Since(r.quietSince)-pipeLag)}
		return nil
	}
	return err
}

func (r *Reader) merge(ctx context.Context, frame *Frame) error {
	for {
		if r.lent {
			f := r.active[0]
			if err := f.next(ctx, &f.frame); err == nil {
				heap.Fix(&r.active, 0)
			} else if err = r.retire(err); err != nil {
				return err
			}
			r.lent = false
		}
		if r.opened == len(r.files) || len(r.active) > 0 && r.active[0].frame.Time < r.files[r.opened].first {
			break
		}
		f := r.files[r.opened]
		if err := f.open(); err != nil {
			return err
		}
		// It enters at the top, as if its last frame had just been handed out.
		f.frame = Frame{Time: -1}
		heap.Push(&r.active, f)
		r.opened, r.lent = r.opened+1, true
	}
	if len(r.active) == 0 {
		return cmp.Or(errors.Join(r.damage...), io.EOF)
	}
	*frame, r.lent = r.active[0].frame, true
	return nil
}

// retire drops the file at the top if err is its end, and otherwise returns err.
func (r *Reader) retire(err error) error {
	if !ended(err) {
		return err
	}
	if !errors.Is(err, io.EOF) {
		r.damage = append(r.damage, err)
	}
	r.active[0].close()
	heap.Pop(&r.active)
	r.lent = false
	return nil
}

type byTime []*file

func (h byTime) Len() int      { return len(h) }
func (h byTime) Swap(i, j int) { h[i], h[j] = h[j], h[i] }
func (h byTime) Less(i, j int) bool {
	a, b := h[i], h[j]
	return a.frame.Time < b.frame.Time || a.frame.Time == b.frame.Time && a.index < b.index
}
func (h *byTime) Push(f any) { *h = append(*h, f.(*file)) }
func (h *byTime) Pop() any {
	f := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return f
}
