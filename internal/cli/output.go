package cli

import (
	"fmt"
	"os"

	"github.com/willshark/willshark/capture"
)

// checkOutput refuses an output path that would overwrite one of the captures in args.
func checkOutput(path string, args []string) error {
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
