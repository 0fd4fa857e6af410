package capture

import "syscall"

// ownGroup keeps Ctrl-C from a program, so that it ends only after handing over its frames.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: syscall.CREATE_NEW_PROCESS_GROUP}
}
