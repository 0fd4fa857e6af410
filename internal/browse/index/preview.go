package index

import (
	"bytes"
	"context"
	"io"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
)

// A preview ends at whichever comes first.
const previewFrames, previewBytes = 2000, 2 << 20

// Previewing returns src, for the decoder that feeds w. Inference may read a
// whole file before the first event, so meanwhile the Index holds its first
// frames, decoded without roles and without marks.
func (w *Writer) Previewing(src capture.Source) capture.Source { return &previewer{src: src, w: w} }

type previewer struct {
	src    capture.Source
	w      *Writer
	frames replayed
	size   int
	over   bool
}

func (p *previewer) Next(ctx context.Context, f *capture.Frame) error {
	err := p.src.Next(ctx, f)
	if p.over || p.w.begun || err != nil || f.Number != len(p.frames)+1 {
		return err
	}
	kept := *f
	kept.Data = bytes.Clone(f.Data)
	p.frames, p.size = append(p.frames, kept), p.size+len(f.Data)
	if p.over = len(p.frames) == previewFrames || p.size > previewBytes; p.over {
		p.w.index.update(func(s *Status) { s.Preview = true })
		for e, err := range decode.Events(ctx, &p.frames, decode.Config{Profile: &arbiter.Profile{}}) {
			if err == nil && len(p.frames) > 0 { // what the decoder says at this false end is left out
				p.w.rows.Observe(e)
			}
		}
		p.w.rows.Flush()
		p.frames = nil
	}
	return nil
}

// Rewind lets the decoder read a file again, rather than keep a copy.
func (p *previewer) Rewind() bool {
	r, ok := p.src.(interface{ Rewind() bool })
	return ok && r.Rewind()
}

// replayed is a source of the frames that it holds.
type replayed []capture.Frame

func (r *replayed) Next(_ context.Context, f *capture.Frame) error {
	if len(*r) == 0 {
		return io.EOF
	}
	*f, *r = (*r)[0], (*r)[1:]
	return nil
}

// endPreview empties the Index.
func (x *Index) endPreview() {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.dropFiles()
	x.status, x.open, x.openData = Status{}, block{}, x.openData[:0]
}
