package firmware_test

import (
	"os"
	"path/filepath"
	"testing"
)

func TestSketchCompilesForTheBoardAgainstStandIns(t *testing.T) {
	w := newWorkshop(t)
	if err := os.Rename(filepath.Join(w.dir, "arbiter/settings.example.h"), filepath.Join(w.dir, "arbiter/settings.h")); err != nil {
		t.Fatal(err)
	}
	w.run("xtensa-lx106-elf-g++", "-std=c++17 -Os -mlongcalls -ffreestanding -fno-exceptions -fno-rtti -Wstack-usage=1024", warnings, "-Ihost -c -x c++ arbiter/arbiter.ino")
}

// buildSketch returns the sketch as a program for this machine.
func buildSketch(t *testing.T) string {
	w := newWorkshop(t)
	w.run("gcc", "-std=c99 -c", warnings, sanitizers, coreFiles)
	w.run("g++", "-std=c++17", warnings, sanitizers, "-Iarbiter -Ihost -o node host/host.cpp host/PubSubClient.cpp elect.o elect_name.o elect_wire.o")
	return filepath.Join(w.dir, "node")
}

func TestSketchBuildsOnTheHost(t *testing.T) { buildSketch(t) }
