package virtual

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/willshark/willshark/internal/virtual/lan"
)

// maxUnread bounds the lines that wait for the serial log. Past it the node waits.
const maxUnread = 1024

// firmware starts one life of a node. That life, run, must last until ctx ends.
type firmware func(ctx context.Context, host lan.Host, print func(string)) (run func() error, _ error)

// board is a virtual node and its power switch.
type board struct {
	boot    firmware
	plug    func() (lan.Host, error)
	lines   chan line
	crashed chan error

	mu  sync.Mutex
	off func() // nil while it is off
}

type line struct {
	at   time.Time
	text string
}

func newBoard(boot firmware, plug func() (lan.Host, error)) *board {
	return &board{boot: boot, plug: plug, lines: make(chan line, maxUnread), crashed: make(chan error, 1)}
}

func (*board) Kind() string { return "virtual" }

// On gives the node a new host, so that no socket of its last life says goodbye.
func (b *board) On(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.off != nil {
		return nil
	}
	host, err := b.plug()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	run, err := b.boot(ctx, host, func(text string) {
		if ctx.Err() == nil {
			select {
			case b.lines <- line{time.Now(), text}:
			case <-ctx.Done():
			}
		}
	})
	if err != nil {
		host.Cut()
		cancel()
		return err
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		if err := run(); ctx.Err() == nil {
			select {
			case b.crashed <- fmt.Errorf("the node has ended by itself (%w); see its serial log", cmp.Or(err, errors.New("exit status 0"))):
			default:
			}
		}
	}()
	b.off = func() {
		host.Cut()
		cancel()
		<-ended
	}
	return nil
}

// Off cuts the link, and only then stops the node.
func (b *board) Off(context.Context) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.off != nil {
		b.off()
		b.off = nil
	}
	return nil
}

func (b *board) serial(ctx context.Context, record func(time.Time, string)) (err error) {
	for err == nil {
		select {
		case l := <-b.lines:
			record(l.at, l.text)
		case err = <-b.crashed:
		case <-ctx.Done():
			err = ctx.Err()
		}
	}
	for range len(b.lines) {
		l := <-b.lines
		record(l.at, l.text)
	}
	return err
}
