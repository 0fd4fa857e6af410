package capture

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const (
	chunkSize = 64 << 10
	idleEvery = 100 * time.Millisecond

	// Captures compress about 5:1, and 100:1 with zero-filled payloads.
	maxExpansion  = 500
	freeExpansion = 256 << 20
	maxZstdWindow = 128 << 20
)

var (
	errIdle = errors.New("no input yet")

	gzipMagic = []byte{0x1f, 0x8b}
	zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}
	// pzstd starts its files with a skippable frame.
	zstdSkipMagic = []byte{0x50, 0x2a, 0x4d, 0x18}
)

// input lends out a file's bytes without copying them. A record is consumed
// only once it is whole, so a read that found a pipe idle can be repeated.
type input struct {
	read   func(context.Context, []byte) (int, error)
	buf    []byte
	at     int
	offset int64 // of buf[at] in the file
}

// peek returns the next n bytes, or those that remain and an error.
func (in *input) peek(ctx context.Context, n int) ([]byte, error) {
	if len(in.buf)-in.at >= n {
		return in.buf[in.at : in.at+n], nil
	}
	return in.fill(ctx, n)
}

func (in *input) fill(ctx context.Context, n int) ([]byte, error) {
	in.buf, in.at = in.buf[:copy(in.buf, in.buf[in.at:])], 0
	for len(in.buf) < n {
		if err := ctx.Err(); err != nil {
			return in.buf, err
		}
		// Growth follows the bytes that exist, not the length declared.
		if len(in.buf) == cap(in.buf) {
			in.buf = append(make([]byte, 0, max(chunkSize, 2*cap(in.buf))), in.buf...)
		}
		got, err := in.read(ctx, in.buf[len(in.buf):cap(in.buf)])
		in.buf = in.buf[:len(in.buf)+got]
		if err != nil && len(in.buf) < n {
			return in.buf, err
		}
	}
	return in.buf[:n], nil
}

func (in *input) skip(n int) {
	in.at += n
	in.offset += int64(n)
}

// counter counts the bytes taken from a file, for progress and the expansion limit.
type counter struct {
	io.Reader
	n atomic.Int64
}

func (c *counter) Read(b []byte) (int, error) {
	n, err := c.Reader.Read(b)
	c.n.Add(int64(n))
	return n, err
}

func compressed(head []byte) bool {
	return bytes.HasPrefix(head, gzipMagic) || bytes.HasPrefix(head, zstdMagic) || bytes.HasPrefix(head, zstdSkipMagic)
}

func decompress(r io.Reader) (io.ReadCloser, error) {
	buffered := bufio.NewReader(r)
	head, _ := buffered.Peek(len(zstdMagic)) // an error comes back on the first read
	switch {
	case bytes.HasPrefix(head, gzipMagic):
		return gzip.NewReader(buffered)
	case compressed(head):
		z, err := zstd.NewReader(buffered, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return z.IOReadCloser(), nil
	}
	return io.NopCloser(buffered), nil
}

// pump reads and decompresses ahead on a goroutine of its own. That uses a
// second core, and lets a wait on a silent pipe end in a tick or on Ctrl-C.
type pump struct {
	full, free chan []byte
	stop       chan struct{}
	err        error // set before full is closed
	chunk      []byte
	used       int
	idle       *time.Ticker // nil for a file, which is never idle
}

func newPump(src *counter, ticks bool) *pump {
	const depth = 3
	p := &pump{full: make(chan []byte, depth), free: make(chan []byte, depth), stop: make(chan struct{})}
	for range depth {
		p.free <- nil
	}
	if ticks {
		p.idle = time.NewTicker(idleEvery)
	}
	go func() {
		p.err = p.run(src)
		close(p.full)
	}()
	return p
}

func (p *pump) run(src *counter) error {
	r, err := decompress(src)
	if err != nil {
		return err
	}
	defer r.Close()
	for total := int64(0); total <= freeExpansion || total/maxExpansion <= src.n.Load(); {
		var chunk []byte
		select {
		case chunk = <-p.free:
		case <-p.stop:
			return io.ErrClosedPipe
		}
		if chunk == nil {
			chunk = make([]byte, chunkSize)
		}
		n, err := r.Read(chunk[:chunkSize])
		total += int64(n)
		p.full <- chunk[:n]
		if err != nil {
			return err
		}
	}
	return fmt.Errorf("it expands past the limit of %d:1; decompress it first if that is intended", maxExpansion)
}

func (p *pump) read(ctx context.Context, b []byte) (int, error) {
	if p.chunk == nil {
		var idle <-chan time.Time
		if p.idle != nil && len(p.full) == 0 {
			idle = p.idle.C
		}
		select {
		case p.chunk = <-p.full:
			if p.used = 0; p.chunk == nil {
				return 0, p.err
			}
		case <-idle:
			return 0, errIdle
		case <-ctx.Done():
			return 0, ctx.Err()
		}
	}
	n := copy(b, p.chunk[p.used:])
	if p.used += n; p.used == len(p.chunk) {
		p.free <- p.chunk
		p.chunk = nil
	}
	return n, nil
}
