package power

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

const maxOutput = 1000

// Command runs argument lists in a folder, with no shell.
func Command(folder string, off, on []string) *Switch {
	return &Switch{"command", func(ctx context.Context, state bool) error { return execute(ctx, folder, choose(state, on, off)) }}
}

// Hub switches one port of a USB hub with uhubctl.
func Hub(hub string, port int) *Switch {
	return &Switch{"uhubctl", func(ctx context.Context, on bool) error {
		program := "uhubctl"
		if _, err := exec.LookPath(program); err != nil {
			if program, err = exec.LookPath("/usr/sbin/uhubctl"); err != nil { // a user's PATH often lacks sbin
				return errors.New("uhubctl is not installed; get it with `sudo apt install uhubctl` or `brew install uhubctl`")
			}
		}
		if err := execute(ctx, "", []string{program, "-l", hub, "-p", strconv.Itoa(port), "-a", choose(on, "on", "off")}); err != nil {
			return fmt.Errorf("%w; run uhubctl alone to list the hubs that can switch, and see its manual for the udev rule", err)
		}
		return nil
	}}
}

// execute names only the program in its error, since an argument may be a password.
func execute(ctx context.Context, folder string, argv []string) error {
	// A pipe would keep us waiting for whatever the command leaves running.
	output, err := os.CreateTemp("", "willshark-switch-")
	if err != nil {
		return err
	}
	defer os.Remove(output.Name())
	defer output.Close()
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = folder, output, output
	detach(cmd)
	if err = cmd.Run(); err == nil {
		return nil
	}
	said, _ := io.ReadAll(io.NewSectionReader(output, 0, maxOutput)) // err matters more
	if text := strings.Join(strings.Fields(string(said)), " "); text != "" {
		return fmt.Errorf("%s: %w: %s", argv[0], err, text)
	}
	return fmt.Errorf("%s: %w", argv[0], err)
}
