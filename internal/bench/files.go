//go:build unix

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/google/gopacket"
	"github.com/google/gopacket/layers"
	"github.com/google/gopacket/pcapgo"
	"github.com/klauspost/compress/zstd"

	"github.com/willshark/willshark/capture"
)

// load is one input. tshark reads whole, which holds the same frames in one file.
type load struct {
	path, whole string
	packets     int // of MQTT, if known
}

// pcapFile returns a function that adds a frame to a new pcap file, and one that closes it.
func pcapFile(path string) (add func(time.Duration, []byte), done func()) {
	f := must(os.Create(path))
	buffered := bufio.NewWriter(f)
	w := pcapgo.NewWriter(buffered)
	check(w.WriteFileHeader(65535, layers.LinkTypeEthernet))
	add = func(at time.Duration, b []byte) {
		check(w.WritePacket(gopacket.CaptureInfo{Timestamp: time.Unix(0, int64(at)), CaptureLength: len(b), Length: len(b)}, b))
	}
	return add, func() { check(errors.Join(buffered.Flush(), f.Close())) }
}

func (b *bench) madeUp(s shape, perClient bool) load {
	l := load{whole: filepath.Join(b.folder, "made-up.pcap")}
	add, done := pcapFile(l.whole)
	defer done()
	var parts []func(time.Duration, []byte)
	if l.path = l.whole; perClient {
		l.path = must(os.MkdirTemp(b.folder, "nodes"))
		for i := range s.clients {
			part, done := pcapFile(filepath.Join(l.path, fmt.Sprint(i, ".pcap")))
			defer done()
			parts = append(parts, part)
		}
	}
	l.packets = s.generate(b.frames, func(client int, at time.Duration, frame []byte) {
		if add(at, frame); perClient {
			parts[client](at, frame)
		}
	})
	return l
}

// election simulates 20 nodes, whose arbiter loses power again and again, and keeps the first frames.
func (b *bench) election(format string) load {
	const framesPerTrial = 9000 // at the least
	path := filepath.Join(b.folder, "election."+format)
	sim := exec.Command(b.willshark, "sim", "arbiter", "--nodes", "20", "--trials", fmt.Sprint(b.frames/framesPerTrial+1), "-o", "-")
	src := capture.NewReader("sim", must(sim.StdoutPipe()))
	check(sim.Start())
	defer func() { _, _ = sim.Process.Kill(), sim.Wait() }() // it has more than is needed
	var add func(time.Duration, []byte)
	var done func()
	if format == "pcap" {
		add, done = pcapFile(path)
	} else {
		add, done = pcapngFile(path, format == "pcapng.zst")
	}
	defer done()
	for f := (capture.Frame{}); f.Number < b.frames; {
		if check(src.Next(context.Background(), &f)); !f.Idle {
			add(f.Time, f.Data)
		}
	}
	return load{path: path, whole: path}
}

func pcapngFile(path string, compress bool) (add func(time.Duration, []byte), done func()) {
	f := must(os.Create(path))
	var inner io.WriteCloser = f
	if compress {
		inner = must(zstd.NewWriter(f, zstd.WithWindowSize(1<<20), zstd.WithEncoderConcurrency(1)))
	}
	buffered := bufio.NewWriter(inner)
	w := must(capture.NewWriter(buffered, "willshark's benchmark: simulated"))
	add = func(at time.Duration, b []byte) {
		check(w.Write(&capture.Frame{Time: at, Data: b, Link: capture.LinkEthernet}))
	}
	return add, func() {
		if check(errors.Join(buffered.Flush(), inner.Close())); compress {
			check(f.Close())
		}
	}
}
