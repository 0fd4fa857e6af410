//go:build unix

package child

import "syscall"

func killGroup(leader int) { _ = syscall.Kill(-leader, syscall.SIGKILL) } // it is usually empty
