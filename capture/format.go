package capture

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
)

var (
	errNotCapture = errors.New("not a pcap or pcapng capture")
	errZeros      = errors.New("zeros stand where a frame should, as after a power cut")
)

type format interface {
	header(context.Context, *input) error
	next(context.Context, *input, *Frame) error
}

// Formats that Wireshark reads and we do not, by their first bytes.
var foreign = []struct{ magic, name string }{
	{"\x34\xcd\xb2\xa1", "modified pcap"},
	{"\xa1\xb2\xcd\x34", "modified pcap"},
	{"snoo", "Sun snoop"},
	{"GMBU", "Network Monitor"},
	{"RTSS", "Network Monitor"},
	{"XCP\x00", "NetXRay"},
	{"TRSN", "Sniffer"},
	{"\x7fver", "OmniPeek"},
	{"btsn", "btsnoop"},
	{"\x04\x22\x4d\x18", "LZ4"},
}

var archives = []struct{ magic, name string }{
	{"\xfd7zX", "xz"},
	{"BZh", "bzip2"},
	{"PK\x03\x04", "zip"},
	{"7z\xbc\xaf", "7-Zip"},
}

// recognise finds the format by content and reads its header.
func recognise(ctx context.Context, in *input, name string) (format, error) {
	magic, err := in.peek(ctx, 4)
	switch {
	case errors.Is(err, io.EOF) && len(magic) == 0:
		return nil, fmt.Errorf("%w: it is empty", errNotCapture)
	case errors.Is(err, io.EOF):
		return nil, fmt.Errorf("%w: it has only %d bytes", errNotCapture, len(magic))
	case err != nil:
		return nil, err
	}
	var f format
	if p := pcapByMagic(magic); p != nil {
		f = p
	} else if bigEndian.u32(magic) == blockSection {
		f = &pcapng{}
	} else {
		return nil, refusal(magic, name)
	}
	if err = f.header(ctx, in); errors.Is(err, io.EOF) {
		err = errors.New("cut short inside the file header")
	}
	if err != nil {
		return nil, err
	}
	return f, nil
}

func refusal(magic []byte, name string) error {
	convert := fmt.Sprintf("editcap -F pcapng %s converted.pcapng", shellQuote(name))
	for _, f := range foreign {
		if bytes.HasPrefix(magic, []byte(f.magic)) {
			return fmt.Errorf("the %s format is not read; convert it with: %s", f.name, convert)
		}
	}
	for _, a := range archives {
		if bytes.HasPrefix(magic, []byte(a.magic)) {
			return fmt.Errorf("%w: it is packed with %s; unpack it first (gzip and zstd are read as they are)", errNotCapture, a.name)
		}
	}
	if bytes.HasPrefix(magic, []byte{0xff, 0xfe}) {
		return fmt.Errorf("%w: it is UTF-16 text, which is what PowerShell's > makes of a capture; record with -w FILE", errNotCapture)
	}
	return fmt.Errorf("%w: it starts with %q; if Wireshark opens it, convert it with: %s", errNotCapture, magic, convert)
}

// shellQuote keeps a file's name one word when the advice is pasted into a shell.
func shellQuote(s string) string {
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
