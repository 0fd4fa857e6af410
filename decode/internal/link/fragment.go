package link

import (
	"bytes"
	"cmp"
	"net/netip"
	"slices"
	"time"
)

// MaxDatagrams is how many fragmented datagrams may be unfinished at once.
const MaxDatagrams = 256

const (
	maxDatagram  = 1 << 16
	maxPieces    = 1024
	fragmentLife = 30 * time.Second
	// A finished datagram is kept this long, so that retried and overheard fragments start no new one.
	copyLife = time.Second
)

type datagramKey struct {
	src, dst netip.Addr
	id       uint32
	protocol uint8
}

type piece struct {
	at   int
	data []byte
}

type datagram struct {
	key    datagramKey
	since  time.Duration
	pieces []piece
	stored int
	whole  []byte // once it is finished
	size   int    // 0 until the last fragment is seen
}

// defragmenter holds unfinished datagrams, oldest first.
type defragmenter []*datagram

// reassemble returns the datagram that this fragment completes, or nil.
func (p *Parser) reassemble(out *Packet, id uint32, protocol uint8, at int, more bool, data []byte) []byte {
	if out.Missing > 0 || at+len(data) > maxDatagram {
		return nil
	}
	key := datagramKey{out.Src, out.Dst, id, protocol}
	p.fragments = slices.DeleteFunc(p.fragments, func(d *datagram) bool {
		age := (p.now - d.since).Abs()
		return age > fragmentLife || d.whole != nil && (age > copyLife || d.key == key && !d.holds(at, data))
	})
	i := slices.IndexFunc(p.fragments, func(d *datagram) bool { return d.key == key })
	if i < 0 {
		if len(p.fragments) == MaxDatagrams {
			oldest := slices.IndexFunc(p.fragments, func(d *datagram) bool { return d.whole != nil })
			if oldest < 0 {
				oldest, out.Fault = 0, Fragments
			}
			p.fragments = slices.Delete(p.fragments, oldest, oldest+1)
		}
		i, p.fragments = len(p.fragments), append(p.fragments, &datagram{key: key, since: p.now})
	}
	d := p.fragments[i]
	if d.whole != nil {
		return nil
	}
	if !more {
		d.size = at + len(data)
	}
	d.add(at, data)
	if d.whole = d.join(); d.whole != nil {
		d.since, d.pieces = p.now, nil
		p.frame, out.NetworkAt = nil, -1
	}
	return d.whole
}

func (d *datagram) holds(at int, data []byte) bool {
	return at <= len(d.whole) && bytes.HasPrefix(d.whole[at:], data)
}

func (d *datagram) add(at int, data []byte) {
	i, found := slices.BinarySearchFunc(d.pieces, at, func(p piece, at int) int { return cmp.Compare(p.at, at) })
	switch {
	case found && len(d.pieces[i].data) == len(data):
		// A copy, or a leftover from an earlier use of the same id.
		copy(d.pieces[i].data, data)
	case len(d.pieces) < maxPieces && d.stored < maxDatagram:
		d.pieces = slices.Insert(d.pieces, i, piece{at, bytes.Clone(data)})
		d.stored += len(data)
	}
}

func (d *datagram) join() []byte {
	covered := 0
	for _, p := range d.pieces {
		if p.at > covered {
			return nil
		}
		covered = max(covered, p.at+len(p.data))
	}
	if d.size == 0 || covered < d.size {
		return nil
	}
	whole := make([]byte, covered)
	for _, p := range d.pieces {
		copy(whole[p.at:], p.data)
	}
	return whole[:d.size]
}
