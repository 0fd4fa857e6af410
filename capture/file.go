package capture

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"
)

// file is one capture: a regular file, which can be opened again, or a stream.
type file struct {
	name   string
	stream io.Reader // nil for a regular file
	size   int64
	first  time.Duration // of its first frame
	index  int

	closer io.Closer
	source *counter
	pump   *pump
	in     input
	format format
	frame  Frame // the next one due, while merging
}

func (f *file) open() error {
	f.format, f.in = nil, input{}
	if f.stream != nil {
		f.source = &counter{Reader: f.stream}
		f.pump = newPump(f.source, true)
		f.in.read = f.pump.read
		return nil
	}
	handle, err := os.Open(f.name)
	if err != nil {
		return named(f.name, err)
	}
	f.closer, f.source = handle, &counter{Reader: handle}
	head := make([]byte, len(zstdMagic))
	_, _ = handle.ReadAt(head, 0) // an error comes back on the first read
	if compressed(head) {
		f.pump = newPump(f.source, false)
		f.in.read = f.pump.read
	} else {
		f.in.read = func(_ context.Context, b []byte) (int, error) { return f.source.Read(b) }
	}
	return nil
}

func (f *file) close() {
	if f.pump != nil {
		close(f.pump.stop)
	}
	if f.closer != nil {
		_ = f.closer.Close() // it was only read
	}
	f.pump, f.closer, f.in = nil, nil, input{}
}

// next returns io.EOF, errIdle, a *Damage, or an error that makes the whole file unreadable.
func (f *file) next(ctx context.Context, frame *Frame) (err error) {
	if f.format == nil {
		if f.format, err = recognise(ctx, &f.in, f.name); err != nil {
			return named(f.name, err)
		}
	}
	if err = f.format.next(ctx, &f.in, frame); err == nil {
		frame.Interface += f.index * 2 * maxInterfaces
		return nil
	}
	switch {
	case errors.Is(err, errIdle), ctx.Err() != nil:
		return err
	case errors.Is(err, io.EOF) && len(f.in.buf) == f.in.at:
		return io.EOF
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return &Damage{File: f.name, Offset: f.in.offset, Cause: "cut short"}
	}
	return &Damage{File: f.name, Offset: f.in.offset, Cause: fmt.Sprintf("damaged (%v)", err)}
}

// probe checks that a regular file is a capture, and notes when it starts.
func (f *file) probe() error {
	if err := f.open(); err != nil {
		return err
	}
	defer f.close()
	var frame Frame
	if err := f.next(context.Background(), &frame); err != nil && !ended(err) {
		return err
	}
	f.first = frame.Time
	return nil
}

// ended reports whether err closes a file whose earlier frames are good.
func ended(err error) bool {
	_, damaged := errors.AsType[*Damage](err)
	return damaged || errors.Is(err, io.EOF)
}

// named puts the file's name before the cause, once.
func named(name string, err error) error {
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		err = path.Err
	}
	return fmt.Errorf("%s: %w", name, err)
}
