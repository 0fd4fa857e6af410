package capture

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// tcpdump holds frames for up to a second, and discards them if it is interrupted meanwhile.
	holdBack  = 1300 * time.Millisecond
	exitLimit = 5 * time.Second
	maxSaid   = 4096
)

var (
	readyLine   = regexp.MustCompile(`listening on |^File: `)
	droppedLine = regexp.MustCompile(`^(\d+) packets? dropped by kernel|received/dropped on interface .*: \d+/(\d+)`)
	deniedLine  = regexp.MustCompile(`(?i)permission|not permitted`)
)

// program is a tap that reads from dumpcap or tcpdump.
type program struct {
	cmd    *exec.Cmd
	pipe   *os.File
	frames *Reader
	stopAt atomic.Int64 // nanoseconds since the epoch, or 0

	// The rest is set before exited is closed.
	exited  chan struct{}
	said    string
	drops   int
	counted bool
}

func findProgram(name string) (string, error) {
	names := []string{name}
	switch name {
	case "":
		names = []string{"dumpcap", "tcpdump"}
	case "dumpcap", "tcpdump":
	default:
		return "", fmt.Errorf("cannot capture through %q: only dumpcap and tcpdump are known", name)
	}
	for _, name := range names {
		for _, folder := range []string{"", "/usr/sbin", "/Applications/Wireshark.app/Contents/MacOS", `C:\Program Files\Wireshark`} {
			if path, err := exec.LookPath(filepath.Join(folder, name)); err == nil {
				return path, nil
			}
		}
	}
	return "", fmt.Errorf("%s must be installed to capture this way; dumpcap comes with Wireshark", strings.Join(names, " or "))
}

func (c *LiveConfig) arguments(path string) []string {
	args := []string{"-i", c.Interface, "-w", "-"}
	if !c.Promiscuous {
		args = append(args, "-p")
	}
	if strings.HasPrefix(filepath.Base(path), "dumpcap") {
		return append(args, "-q", "-B", strconv.Itoa(c.Buffer>>20), "-f", c.expression())
	}
	return append(args, "-U", "-n", "-s", "0", "-B", strconv.Itoa(c.Buffer>>10), c.expression())
}

// expression is the filter in libpcap's language.
func (c *LiveConfig) expression() string {
	var hosts, ports, all []string
	for _, host := range c.Hosts {
		hosts = append(hosts, "net "+host.Masked().String())
	}
	for _, port := range c.Ports {
		ports = append(ports, fmt.Sprint("port ", port))
	}
	if len(hosts) > 0 {
		all = append(all, "("+strings.Join(hosts, " or ")+")")
	}
	if len(ports) > 0 {
		const hidden = "ip[6:2] & 0x3fff != 0 or ip6[6] = 0 or ip6[6] = 43 or ip6[6] = 44 or ip6[6] = 60"
		all = append(all, "("+strings.Join(ports, " or ")+" or "+hidden+")")
	}
	if len(all) == 0 {
		return ""
	}
	return "arp or icmp or icmp6 or (" + strings.Join(all, " and ") + ")"
}

func startProgram(ctx context.Context, c *LiveConfig) (tap, error) {
	path, err := findProgram(c.Program)
	if err != nil {
		return nil, err
	}
	// Our own pipe stays readable after Wait.
	pipe, out, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer out.Close()
	p := &program{cmd: exec.Command(path, c.arguments(path)...), pipe: pipe, frames: NewReader(path, pipe), exited: make(chan struct{})}
	p.cmd.Stdout, p.cmd.SysProcAttr = out, ownGroup()
	log, err := p.cmd.StderrPipe()
	if err == nil {
		err = p.cmd.Start()
	}
	if err != nil {
		return nil, errors.Join(err, pipe.Close())
	}
	ready := make(chan struct{}, 1)
	go p.follow(log, ready)
	select {
	case <-ready:
		return p, nil
	case <-p.exited:
		err = p.failure()
	case <-ctx.Done():
		err = ctx.Err()
	}
	p.close()
	return nil, err
}

func (p *program) follow(log io.Reader, ready chan<- struct{}) {
	for lines := bufio.NewScanner(log); lines.Scan(); {
		line := strings.TrimSpace(lines.Text())
		if m := droppedLine.FindStringSubmatch(line); m != nil {
			p.drops, _ = strconv.Atoi(m[1] + m[2]) // only digits match
			p.counted = true
		} else if readyLine.MatchString(line) && ready != nil {
			ready <- struct{}{}
			ready, p.said = nil, ""
		} else if len(p.said) < maxSaid && line != "" {
			p.said += "\n  " + line
		}
	}
	_ = p.cmd.Wait() // the log says more than the status
	close(p.exited)
}

func (p *program) failure() error {
	if !deniedLine.MatchString(p.said) {
		return fmt.Errorf("%s stopped (%v):%s", p.cmd.Path, p.cmd.ProcessState, p.said)
	}
	return denied(p.cmd.Path, "cap_net_raw,cap_net_admin")
}

// denied says how to let a program capture.
func denied(path, capabilities string) error {
	grant := `sudo chown "$USER" /dev/bpf*`
	switch runtime.GOOS {
	case "linux":
		if target, err := filepath.EvalSymlinks(path); err == nil {
			path = target // setcap refuses a link
		}
		grant = fmt.Sprintf("sudo setcap %s+ep %s", capabilities, shellQuote(path))
	case "windows":
		return fmt.Errorf("%w: install Npcap without its restriction to administrators, or run as one", fs.ErrPermission)
	}
	return fmt.Errorf("%w: capturing needs rights that this user lacks; grant them with:\n  %s", fs.ErrPermission, grant)
}

func (p *program) Next(ctx context.Context, f *Frame) error {
	for {
		err := p.frames.Next(ctx, f)
		stopAt := time.Duration(p.stopAt.Load())
		switch {
		case err != nil && stopAt == 0:
			p.close()
			return p.failure()
		case err != nil:
			return io.EOF // where it had to be killed, its last frame may be cut
		case stopAt == 0 || f.Time <= stopAt:
			return nil
		}
	}
}

func (p *program) stop() {
	p.stopAt.Store(time.Now().UnixNano())
	time.AfterFunc(holdBack, p.interrupt)
}

func (p *program) interrupt() {
	if p.cmd.Process.Signal(os.Interrupt) != nil {
		_ = p.cmd.Process.Kill() // Windows has no interrupt to send
	}
}

func (p *program) dropped() (int, bool) {
	select {
	case <-p.exited:
		return p.drops, p.counted
	default:
		return 0, false
	}
}

func (p *program) link() (LinkType, bool) { return 0, false }

func (p *program) close() {
	_ = p.frames.Close()
	go func() { _, _ = io.Copy(io.Discard, p.pipe) }() // it cannot end while its output is blocked
	p.interrupt()
	kill := time.AfterFunc(exitLimit, func() { _ = p.cmd.Process.Kill() })
	<-p.exited
	kill.Stop()
	_ = p.pipe.Close()
}
