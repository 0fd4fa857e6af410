//go:build unix

package power

import (
	"os/exec"
	"syscall"
)

// detach keeps Ctrl-C from a command and what it starts, and ends them all if it is given up.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
}
