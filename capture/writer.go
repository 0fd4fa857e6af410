package capture

import (
	"encoding/binary"
	"io"
	"math"
	"strings"
	"time"
)

var le = binary.LittleEndian

// Writer writes pcapng with nanosecond times. Each call makes one Write of
// whole blocks, so an unbuffered file is valid between any two calls.
type Writer struct {
	w          io.Writer
	interfaces map[writtenInterface]uint32
	device     string // the interfaces' name, if known
	buf        []byte
}

type writtenInterface struct {
	id   int
	link LinkType
}

// NewWriter writes the file header, which names the application.
func NewWriter(w io.Writer, application string) (*Writer, error) {
	b := le.AppendUint32(beginBlock(nil, blockSection), byteOrderMagic)
	b = le.AppendUint16(le.AppendUint16(b, 1), 0) // version 1.0
	b = le.AppendUint64(b, math.MaxUint64)        // the section's length is not known
	b = appendOption(b, optionUserAppl, application)
	if _, err := w.Write(endBlock(appendOption(b, 0, ""), 0)); err != nil {
		return nil, err
	}
	return &Writer{w: w, interfaces: map[writtenInterface]uint32{}}, nil
}

// Write adds a frame, with comments that Wireshark shows beside it.
func (w *Writer) Write(f *Frame, comments ...string) error {
	b, key := w.buf[:0], writtenInterface{f.Interface, f.Link}
	id, described := w.interfaces[key]
	if !described {
		id, b = uint32(len(w.interfaces)), w.describe(b, key)
	}
	start := len(b)
	b = le.AppendUint32(beginBlock(b, blockEnhanced), id)
	b = le.AppendUint32(le.AppendUint32(b, uint32(f.Time>>32)), uint32(f.Time))
	b = le.AppendUint32(le.AppendUint32(b, uint32(len(f.Data))), uint32(max(f.Length, len(f.Data))))
	b = pad(append(b, f.Data...))
	for _, comment := range comments {
		b = appendOption(b, optionComment, comment)
	}
	if len(comments) > 0 {
		b = appendOption(b, 0, "")
	}
	w.buf = endBlock(b, start)
	_, err := w.w.Write(w.buf)
	return err
}

// describe numbers an interface, and puts its block in the empty b.
func (w *Writer) describe(b []byte, key writtenInterface) []byte {
	w.interfaces[key] = uint32(len(w.interfaces))
	b = le.AppendUint32(beginBlock(b, blockInterface), uint32(key.link))
	b = le.AppendUint32(b, 0) // no snap length
	if w.device != "" {
		b = appendOption(b, optionName, w.device)
	}
	return endBlock(appendOption(appendOption(b, optionResolution, "\x09"), 0, ""), 0)
}

// drops records how many frames the first interface has lost since the file
// began. The option is the one that dumpcap uses for the kernel's count.
func (w *Writer) drops(now time.Duration, n int) error {
	if len(w.interfaces) == 0 {
		return nil
	}
	b := le.AppendUint32(beginBlock(nil, blockStatistics), 0)
	b = le.AppendUint32(le.AppendUint32(b, uint32(now>>32)), uint32(now))
	b = appendOption(b, optionDropped, string(le.AppendUint64(nil, uint64(n))))
	_, err := w.w.Write(endBlock(appendOption(b, 0, ""), 0))
	return err
}

func beginBlock(b []byte, kind uint32) []byte { return le.AppendUint32(le.AppendUint32(b, kind), 0) }

func endBlock(b []byte, start int) []byte {
	size := uint32(len(b) - start + 4)
	le.PutUint32(b[start+4:], size)
	return le.AppendUint32(b, size)
}

func appendOption(b []byte, code uint16, value string) []byte {
	if len(value) > math.MaxUint16 {
		value = strings.ToValidUTF8(value[:math.MaxUint16], "")
	}
	return pad(append(le.AppendUint16(le.AppendUint16(b, code), uint16(len(value))), value...))
}

func pad(b []byte) []byte { return append(b, make([]byte, padded(len(b))-len(b))...) }
