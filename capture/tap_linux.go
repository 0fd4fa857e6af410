package capture

import (
	"context"
	"fmt"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

func openTap(ctx context.Context, c *LiveConfig) (t tap, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if c.Namespace != "" {
			runtime.LockOSThread() // for good: the thread ends with the goroutine
			if err = enter(c.Namespace); err != nil {
				return
			}
		}
		if c.Program != "" {
			t, err = startProgram(ctx, c)
		} else {
			t, err = openSocket(c)
		}
	}()
	<-done
	return t, err
}

// enter moves the thread into a network namespace. Sockets and children made on it stay there.
func enter(namespace string) error {
	f, err := os.Open(namespace)
	if err != nil {
		return err
	}
	defer f.Close()
	if err := unix.Setns(int(f.Fd()), unix.CLONE_NEWNET); err != nil {
		return fmt.Errorf("entering the network namespace %s: %w", namespace, err)
	}
	return nil
}
