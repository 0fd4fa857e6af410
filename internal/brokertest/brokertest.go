// Package brokertest gives tests a real broker, and skips those that lack a program.
package brokertest

import (
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/willshark/willshark/internal/mosquitto"
)

// Start runs mosquitto on a free loopback port until the test ends.
func Start(t testing.TB, configLines ...string) *mosquitto.Broker {
	t.Helper()
	if _, err := mosquitto.Find(); err != nil {
		t.Skip(err)
	}
	b, err := mosquitto.Start(t.Context(), mosquitto.Config{Lines: configLines})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(b.Stop)
	return b
}

// Need returns the path of a program, or skips the test.
func Need(t testing.TB, program string) string {
	t.Helper()
	for _, folder := range []string{"", "/usr/sbin"} {
		if path, err := exec.LookPath(filepath.Join(folder, program)); err == nil {
			return path
		}
	}
	t.Skipf("%s is not installed", program)
	return ""
}
