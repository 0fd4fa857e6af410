// Package index keeps a run's rows for a browser: compressed in temporary
// files, so that any row can be read again while later ones still arrive.
package index

import (
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"sort"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/willshark/willshark/decode"
)

const (
	blockSize = 32 << 10 // before compression; reading one row costs one block
	// A limit is spread over this many files, and kept by dropping the oldest.
	limitFiles = 8
	lengthSize = 4
)

// Index holds rows, numbered from 0, and marks. One Writer fills it while any number of Readers read.
type Index struct {
	mu     sync.Mutex
	status Status
	blocks []block
	files  []*os.File
	used   int64 // of the last file
	limit  int64

	open     block // the rows that are not yet in a file
	openData []byte
	packed   []byte

	marks  [markKinds][]Mark // by frame, and then the gravest first
	marked map[string]int    // how many of each code
}

// Status is how far an Index has come.
type Status struct {
	First, End int     // the rows that it holds
	FirstFrame int     // of row First, once rows have been dropped
	Frames     int     // read so far
	Share      float64 // of the input, if its size is known
	Marks      int     // ever added
	Tokens     bool    // there are token messages
	Paused     bool    // the source has had to wait for traffic
	Preview    bool    // the rows will be replaced, and Readers must be too
	Done       bool
	Err        error // why it ended early
}

type block struct {
	first, rows int
	low, high   int // frames; a message that waited behind a gap is out of order
	file        *os.File
	at          int64
	size        int
}

// New returns an Index that drops its oldest rows to stay within limit bytes of files. 0 is no limit.
func New(limit int64) *Index { return &Index{limit: limit, marked: map[string]int{}} }

// Status returns the state at this moment.
func (x *Index) Status() Status {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.status
}

func (x *Index) update(change func(*Status)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	change(&x.status)
}

// Close removes the files.
func (x *Index) Close() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.dropFiles()
}

func (x *Index) dropFiles() {
	for len(x.files) > 0 {
		x.dropFile()
	}
}

func (x *Index) add(r *record, e *decode.Event) error {
	x.mu.Lock()
	defer x.mu.Unlock()
	at := len(x.openData)
	x.openData = r.append(append(x.openData, 0, 0, 0, 0), e)
	binary.BigEndian.PutUint32(x.openData[at:], uint32(len(x.openData)-at-lengthSize))
	b, frame := &x.open, e.Frame.Number
	if b.rows++; b.rows == 1 {
		b.low = frame
	}
	b.low, b.high = min(b.low, frame), max(b.high, frame)
	x.status.End, x.status.Frames = x.status.End+1, max(x.status.Frames, frame)
	if x.status.Tokens = x.status.Tokens || e.Token != nil; len(x.openData) < blockSize {
		return nil
	}
	if err := x.seal(); err != nil {
		return fmt.Errorf("keeping the rows after frame %d (TMPDIR says where): %w", frame, err)
	}
	return nil
}

// seal moves the open block to a file.
func (x *Index) seal() error {
	x.packed = s2.Encode(x.packed[:cap(x.packed)], x.openData)
	if len(x.files) == 0 || x.limit > 0 && x.used+int64(len(x.packed)) > x.limit/limitFiles {
		f, err := os.CreateTemp("", "willshark-rows-")
		if err != nil {
			return err
		}
		_ = os.Remove(f.Name()) // so that a kill leaves nothing; Windows refuses, and dropFile tries again
		if x.files, x.used = append(x.files, f), 0; len(x.files) > limitFiles {
			x.dropFile()
		}
	}
	b := &x.open
	b.file, b.at, b.size = x.files[len(x.files)-1], x.used, len(x.packed)
	if _, err := b.file.Write(x.packed); err != nil {
		return err
	}
	x.blocks, x.used = append(x.blocks, *b), x.used+int64(b.size)
	x.open, x.openData = block{first: x.status.End}, x.openData[:0]
	return nil
}

func (x *Index) dropFile() {
	f := x.files[0]
	_ = f.Close()
	_ = os.Remove(f.Name())
	x.files = x.files[1:]
	x.blocks = slices.DeleteFunc(x.blocks, func(b block) bool { return b.file == f })
	oldest := x.block(0)
	x.status.First, x.status.FirstFrame = oldest.first, oldest.low
	x.dropMarks(oldest.low)
}

// block counts the open one last.
func (x *Index) block(i int) *block {
	if i == len(x.blocks) {
		return &x.open
	}
	return &x.blocks[i]
}

// Reader reads rows of an Index. It is not safe for concurrent use.
type Reader struct {
	index *Index

	first        int      // of the block at hand
	rows         [][]byte // in data
	data, packed []byte
	record       record
	event        decode.Event
}

// Reader returns a new Reader.
func (x *Index) Reader() *Reader { return &Reader{index: x} }

// Row returns a row's event, valid until the next call, or nil if the row is not held.
func (r *Reader) Row(row int) *decode.Event {
	if (row < r.first || row >= r.first+len(r.rows)) && !r.load(row) {
		return nil
	}
	r.record.read(r.rows[row-r.first], &r.event)
	return &r.event
}

func (r *Reader) load(row int) bool {
	x := r.index
	x.mu.Lock()
	defer x.mu.Unlock()
	if row < x.status.First || row >= x.status.End {
		return false
	}
	b := x.block(sort.Search(len(x.blocks), func(i int) bool { return row < x.blocks[i].first+x.blocks[i].rows }))
	if r.first, r.rows = b.first, r.rows[:0]; b == &x.open {
		r.data = append(r.data[:0], x.openData...)
	} else if err := r.unpack(b); err != nil {
		x.status.Err = fmt.Errorf("reading the rows of frame %d back: %w", b.low, err)
		return false
	}
	for rest := r.data; len(rest) > 0; {
		end := lengthSize + binary.BigEndian.Uint32(rest)
		r.rows, rest = append(r.rows, rest[lengthSize:end]), rest[end:]
	}
	return true
}

func (r *Reader) unpack(b *block) (err error) {
	r.packed = slices.Grow(r.packed[:0], b.size)[:b.size]
	if _, err = b.file.ReadAt(r.packed, b.at); err == nil {
		r.data, err = s2.Decode(r.data[:cap(r.data)], r.packed)
	}
	return err
}

// Find returns the first row of a frame that prefer accepts, or else the frame's first row.
func (r *Reader) Find(frame int, prefer func(*decode.Event) bool) (row int, found bool) {
	for _, b := range r.index.around(frame) {
		for at := b.first; at < b.first+b.rows; at++ {
			switch e := r.Row(at); {
			case e == nil || e.Frame.Number != frame:
			case prefer(e):
				return at, true
			case !found:
				row, found = at, true
			}
		}
	}
	return row, found
}

func (x *Index) around(frame int) (blocks []block) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i := range len(x.blocks) + 1 {
		if b := x.block(i); b.low <= frame && frame <= b.high {
			blocks = append(blocks, *b)
		}
	}
	return blocks
}
