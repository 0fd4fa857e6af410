package power

import (
	"os/exec"
	"syscall"
)

// detach keeps Ctrl-C from a command and what it starts.
func detach(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
