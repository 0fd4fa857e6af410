package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
)

// writeOutput gives write a buffered file at path, or standard output for "-".
// A file is replaced only once all is written, so a failure loses nothing.
func writeOutput(cmd *cobra.Command, path string, write func(io.Writer) error) error {
	buffered := func(w io.Writer) error {
		b := bufio.NewWriterSize(w, 1<<16)
		return cmp.Or(write(b), b.Flush())
	}
	if path == "-" {
		if isTerminal(cmd.OutOrStdout()) {
			return errors.New("standard output is a terminal; pipe it, or name a file with -o")
		}
		return buffered(cmd.OutOrStdout())
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	partial, flags := fmt.Sprintf("%s.%d.partial", path, os.Getpid()), os.O_WRONLY|os.O_CREATE|os.O_EXCL
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		partial, flags = path, os.O_WRONLY // a pipe or a device is written to, never replaced
	}
	f, err := os.OpenFile(partial, flags, 0o666)
	if err != nil {
		return fmt.Errorf("%s: %w", path, errors.Unwrap(err))
	}
	if err = cmp.Or(buffered(f), f.Close()); partial == path {
		return err
	}
	if err != nil {
		return errors.Join(err, os.Remove(partial))
	}
	return os.Rename(partial, path)
}

// checkOutput refuses an output path that would overwrite a capture, the profile, or a file of a lab folder.
func (in *input) checkOutput(path string, args []string, runs []*run) error {
	args = append([]string{in.profile}, args...)
	for _, r := range runs {
		for _, lab := range r.labs {
			args = append(args, lab.Files()...)
		}
	}
	target, err := os.Stat(path)
	if err != nil {
		return nil //nolint:nilerr // nothing is there to lose, and writing will say if it cannot be made
	}
	for _, arg := range args {
		info, err := os.Stat(arg)
		if arg == "-" {
			info, err = os.Stdin.Stat()
		}
		if err != nil {
			continue
		}
		same := os.SameFile(target, info) && info.Mode().IsRegular()
		if info.IsDir() {
			same = folderHolds(arg, target)
		}
		if same {
			return fmt.Errorf("%s is an input; name another file to write", path)
		}
	}
	return nil
}

func folderHolds(folder string, target os.FileInfo) bool {
	captures, err := capture.Open(folder)
	if err != nil {
		return false
	}
	defer captures.Close()
	for _, path := range captures.Files() {
		if info, err := os.Stat(path); err == nil && os.SameFile(target, info) {
			return true
		}
	}
	return false
}
