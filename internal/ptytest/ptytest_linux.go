package ptytest

import (
	"fmt"
	"os"
	"testing"

	"golang.org/x/sys/unix"
)

// Board is the far end of a port.
type Board struct {
	t      *testing.T
	path   string
	master *os.File
}

// Plug makes a port appear at path.
func Plug(t *testing.T, path string) *Board {
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|unix.O_NOCTTY, 0)
	if err != nil {
		t.Skip("no pseudo-terminals:", err)
	}
	t.Cleanup(func() { master.Close() })
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err == nil {
		err = unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0)
	}
	if err == nil {
		err = os.Symlink(fmt.Sprint("/dev/pts/", number), path)
	}
	if err != nil {
		t.Fatal(err)
	}
	return &Board{t, path, master}
}

// Print sends text to the host.
func (b *Board) Print(text string) {
	if _, err := b.master.WriteString(text); err != nil {
		b.t.Error(err)
	}
}

// Unplug takes the port away, as a power cut does.
func (b *Board) Unplug() {
	if err := os.Remove(b.path); err != nil {
		b.t.Error(err)
	}
	b.master.Close()
}
