package virtual

import (
	"bufio"
	"context"
	"errors"
	"io"
	"net/netip"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/willshark/willshark/internal/child"
	"github.com/willshark/willshark/internal/virtual/lan"
	"github.com/willshark/willshark/replay/elect"
)

// lastWords is how long the output of a program may outlast it.
const lastWords = time.Second

func checkProgram(template []string) error {
	if len(template) == 0 {
		return errors.New("it is empty")
	}
	if _, err := exec.LookPath(template[0]); err != nil {
		return err
	}
	if all := strings.Join(template, " "); !strings.Contains(all, "{broker}") && !strings.Contains(all, "{port}") {
		return errors.New("it is not told where the broker is; put {broker}, or {host} and {port}, among its arguments")
	}
	return nil
}

// program is a node that is somebody else's executable. What it prints is its serial log.
func program(template []string, config elect.Config, broker netip.AddrPort) firmware {
	return func(ctx context.Context, host lan.Host, print func(string)) (func() error, error) {
		route, err := host.Route(broker)
		fill := strings.NewReplacer("{broker}", route.String(), "{host}", route.Addr().String(),
			"{port}", strconv.Itoa(int(route.Port())), "{name}", config.Name, "{rules}", string(config.Rules))
		cmd := exec.CommandContext(ctx, template[0])
		for _, argument := range template[1:] {
			cmd.Args = append(cmd.Args, fill.Replace(argument))
		}
		return func() error { return host.Do(func() error { return execute(cmd, print) }) }, err
	}
}

func execute(cmd *exec.Cmd, print func(string)) error {
	output, w := io.Pipe()
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = w, w, lastWords
	var reading sync.WaitGroup
	defer reading.Wait()
	defer w.Close()
	return child.Run(cmd, func() {
		reading.Go(func() {
			for lines := bufio.NewReader(output); ; {
				text, _, err := lines.ReadLine() // a very long line comes in pieces
				if err != nil {
					return
				}
				print(string(text))
			}
		})
	})
}
