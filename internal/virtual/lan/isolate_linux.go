package lan

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// marker tells the second process what it is. Its value is the descriptor for a refusal.
const marker = "WILLSHARK_ISOLATED"

// Isolated reports whether Isolate started this process.
func Isolated() bool { return os.Getenv(marker) != "" && os.Getpid() == 1 }

// Isolate runs this program again, with the same arguments, in namespaces of its own, and returns
// that process's exit code. An error means that the kernel refuses, and that nothing has run.
// In the second process, which is Isolated, the same call returns at once.
//
// A second process is needed because one with threads cannot enter a user namespace. It is also the
// first of a PID namespace: however it ends, the kernel ends all that it started.
func Isolate(ctx context.Context) (code int, err error) {
	if Isolated() {
		vouch()
		return 0, nil
	}
	const flags = unix.CLONE_NEWNET | unix.CLONE_NEWPID
	if os.Geteuid() == 0 {
		// In a user namespace root would lose its right to other users' folders.
		if code, err = rerun(ctx, &syscall.SysProcAttr{Cloneflags: flags}); err == nil {
			return code, nil
		}
	}
	return rerun(ctx, &syscall.SysProcAttr{
		Cloneflags:  flags | unix.CLONE_NEWUSER,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	})
}

func rerun(ctx context.Context, attributes *syscall.SysProcAttr) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	refusal, w, err := os.Pipe()
	if err != nil {
		return 0, err
	}
	defer refusal.Close()
	cmd := exec.CommandContext(ctx, self)
	cmd.Args, cmd.Env = os.Args, append(os.Environ(), marker+"=3")
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.ExtraFiles = os.Stdin, os.Stdout, os.Stderr, []*os.File{w}
	// In a session of its own it gets one Ctrl-C, from us, and its broker none.
	attributes.Setsid, attributes.Pdeathsig = true, unix.SIGKILL
	cmd.SysProcAttr, cmd.Cancel = attributes, func() error { return cmd.Process.Signal(os.Interrupt) }
	runtime.LockOSThread() // Pdeathsig goes by the thread
	defer runtime.UnlockOSThread()
	err = cmd.Start()
	if w.Close(); err != nil {
		if cause := errors.Unwrap(err); cause != nil {
			err = cause
		}
		return 0, fmt.Errorf("making namespaces: %w", err)
	}
	why, _ := io.ReadAll(refusal)
	if _ = cmd.Wait(); len(why) > 0 { // the status is read below
		return 0, errors.New(strings.TrimSpace(string(why)))
	}
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), nil
	}
	return cmd.ProcessState.ExitCode(), nil
}

// vouch builds a host on trial: some systems grant a user namespace, but no rights in it.
func vouch() {
	fd, _ := strconv.Atoi(os.Getenv(marker)) // rerun wrote it
	parent := os.NewFile(uintptr(fd), "refusal")
	defer parent.Close()
	h, err := newHost(1, 1)
	if err != nil {
		fmt.Fprintln(parent, err)
		os.Exit(1)
	}
	h.wire.Close()
	h.namespace.Close()
}
