//go:build !linux

package lan

import (
	"context"
	"errors"
	"time"
)

var errNotLinux = errors.New("only Linux has network namespaces")

// Isolated is false: see the Linux version.
func Isolated() bool { return false }

// Isolate fails: see the Linux version.
func Isolate(context.Context) (code int, err error) { return 0, errNotLinux }

// Star fails: see the Linux version.
func Star(int) (Network, error) { return nil, errNotLinux }

func sleepUntil(t time.Time) { time.Sleep(time.Until(t)) }
