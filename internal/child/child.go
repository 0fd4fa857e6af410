// Package child runs programs that must end with us, and not before.
package child

import (
	"os/exec"
	"runtime"
)

// Run is cmd.Run in a process group of its own, which keeps Ctrl-C from it and is ended after it.
// On Linux the program is killed if this process is. Between its start and the wait, Run calls started.
func Run(cmd *exec.Cmd, started func()) error {
	runtime.LockOSThread() // Linux ties a child to the thread that made it
	defer runtime.UnlockOSThread()
	cmd.SysProcAttr = attributes()
	if err := cmd.Start(); err != nil {
		return err
	}
	defer killGroup(cmd.Process.Pid)
	started()
	return cmd.Wait()
}
