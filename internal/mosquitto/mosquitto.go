// Package mosquitto runs a private broker as a child process.
package mosquitto

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/willshark/willshark/internal/child"
)

const (
	startLimit = 20 * time.Second
	stopLimit  = 5 * time.Second
)

// ErrMissing says how to install the broker.
var ErrMissing = errors.New("mosquitto is not installed; get it with `sudo apt install mosquitto` " +
	"or `brew install mosquitto`, or from https://mosquitto.org/download/")

// The log says when the listeners are open. A trial connection would show in captures.
var running = regexp.MustCompile(`mosquitto version (\S+) running`)

// Config describes a broker. The zero value lets anyone in, on a free loopback port.
type Config struct {
	Address netip.AddrPort // port 0 picks a free one
	Lines   []string       // of mosquitto.conf; they follow the listener, and override allow_anonymous
	Log     io.Writer      // takes the broker's log, if not nil
	// Prefix is a command that execs the broker, such as ip netns exec NAME.
	Prefix []string
}

// Broker is a running mosquitto.
type Broker struct {
	Address netip.AddrPort
	Version string

	process *os.Process
	exited  chan struct{}
}

// Find returns the program's path. Packages put it in an sbin, which a user's PATH often lacks.
func Find() (string, error) {
	for _, folder := range []string{"", "/usr/sbin", "/usr/local/sbin", "/opt/homebrew/sbin"} {
		if path, err := exec.LookPath(filepath.Join(folder, "mosquitto")); err == nil {
			return path, nil
		}
	}
	return "", ErrMissing
}

// Start returns once the broker listens. The context bounds only that wait.
func Start(ctx context.Context, config Config) (*Broker, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	b := &Broker{exited: make(chan struct{})}
	if b.Address, err = choose(config.Address); err != nil {
		return nil, err
	}
	folder, err := os.MkdirTemp("", "willshark-mosquitto-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(folder)
	file := filepath.Join(folder, "mosquitto.conf")
	if err := os.WriteFile(file, configuration(b.Address, config.Lines), 0o600); err != nil {
		return nil, err
	}
	argv := append(append([]string{}, config.Prefix...), program, "-c", file)
	cmd := exec.Command(argv[0], argv[1:]...)
	log, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	started, version := make(chan error, 2), make(chan string, 1)
	var said string
	go func() {
		defer close(b.exited)
		// Only the first value is read: once it has started, the log says more than the status.
		started <- child.Run(cmd, func() {
			b.process = cmd.Process
			started <- nil
			said = follow(log, cmp.Or(config.Log, io.Discard), version)
		})
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	select {
	case b.Version = <-version:
		return b, nil
	case <-b.exited:
		return nil, fmt.Errorf("mosquitto did not start:\n%s", said)
	case <-ctx.Done():
		b.Kill()
		return nil, fmt.Errorf("waiting for mosquitto: %w\n%s", ctx.Err(), said)
	}
}

func choose(address netip.AddrPort) (netip.AddrPort, error) {
	if address.Port() != 0 {
		return address, nil
	}
	host := cmp.Or(address.Addr(), netip.AddrFrom4([4]byte{127, 0, 0, 1}))
	l, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(host, 0)))
	if err != nil {
		return address, fmt.Errorf("finding a free port: %w", err)
	}
	return netip.AddrPortFrom(host, l.Addr().(*net.TCPAddr).AddrPort().Port()), l.Close()
}

func configuration(address netip.AddrPort, lines []string) []byte {
	// "user root" matters only to root, whose files the broker could otherwise not read.
	return fmt.Appendf(nil, `user root
log_dest stderr
log_type error
log_type warning
log_type notice
log_type information
listener %d %s
allow_anonymous true
%s
`, address.Port(), address.Addr(), strings.Join(lines, "\n"))
}

// follow copies the log to its end, and returns what came before the broker ran.
func follow(log io.Reader, to io.Writer, version chan<- string) string {
	var said strings.Builder
	lines := bufio.NewReader(io.TeeReader(log, to))
	for {
		line, err := lines.ReadString('\n')
		said.WriteString(line)
		if m := running.FindStringSubmatch(line); m != nil {
			version <- m[1]
		} else if err == nil {
			continue
		}
		_, _ = io.Copy(io.Discard, lines) // a failing Log must not block the broker,
		_, _ = io.Copy(io.Discard, log)   // so the rest is read without it
		return strings.TrimSpace(said.String())
	}
}

// Stop shuts the broker down in order, which publishes every will. It may be called again.
func (b *Broker) Stop() {
	if b.process.Signal(syscall.SIGTERM) == nil {
		select {
		case <-b.exited:
		case <-time.After(stopLimit):
		}
	}
	b.Kill()
}

// Kill ends the broker as a crash would.
func (b *Broker) Kill() {
	_ = b.process.Kill() // it may have ended already
	<-b.exited
}
