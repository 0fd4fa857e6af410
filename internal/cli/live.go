package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/internal/report"
)

// liveFlags choose live traffic, for the capture command and for every analysis.
type liveFlags struct {
	config capture.LiveConfig
	ports  []string
	hosts  []string
	names  []string // of the flags
}

func (l *liveFlags) add(cmd *cobra.Command) {
	c, f := &l.config, pflag.NewFlagSet("live", pflag.ContinueOnError)
	f.StringVarP(&c.Interface, "interface", "i", "", "capture live on the interface `NAME`; on Linux, any takes all")
	f.StringSliceVar(&l.ports, "port", nil, "with -i, keep only these TCP or UDP `PORTS`, with ARP and ICMP")
	f.StringSliceVar(&l.hosts, "host", nil, "with -i, keep only these `HOSTS` or subnets, with ARP and ICMP")
	f.DurationVar(&c.Duration, "duration", 0, "with -i, stop after this long")
	f.StringVarP(&c.Save.Path, "write", "w", "", "with -i, save the frames to a pcapng `FILE`")
	f.BoolVar(&c.Save.Overwrite, "overwrite", false, "let -w replace what is there")
	f.StringVar(&c.Program, "via", "", "with -i, capture through `PROGRAM`: dumpcap or tcpdump")
	f.VisitAll(func(flag *pflag.Flag) { l.names = append(l.names, flag.Name) })
	cmd.Flags().AddFlagSet(f)
	_ = cmd.RegisterFlagCompletionFunc("interface", completeInterface) // the flag exists
}

// stray refuses a flag that would do nothing to a file.
func (l *liveFlags) stray(cmd *cobra.Command) error {
	for _, name := range l.names {
		if cmd.Flags().Changed(name) {
			return fmt.Errorf("--%s applies only to live traffic; name an interface with -i", name)
		}
	}
	return nil
}

func (l *liveFlags) listen(cmd *cobra.Command) (*listening, error) {
	config := l.config
	for _, text := range l.ports {
		port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
		if err != nil || port == 0 {
			return nil, fmt.Errorf("--port %q: give a number from 1 to 65535", text)
		}
		config.Ports = append(config.Ports, uint16(port))
	}
	for _, text := range l.hosts {
		subnets, err := resolve(cmd.Context(), strings.TrimSpace(text))
		if err != nil {
			return nil, fmt.Errorf("--host %q: %w", text, err)
		}
		config.Hosts = append(config.Hosts, subnets...)
	}
	live, err := capture.Listen(cmd.Context(), config)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%w; choose another name, or add --overwrite", err)
	} else if err != nil {
		return nil, err
	}
	until := "until Ctrl-C"
	if config.Duration > 0 {
		until = "for " + config.Duration.String()
	} else if config.Count > 0 {
		until = "for " + report.Count(config.Count, "frame")
	}
	say(cmd.ErrOrStderr(), "capturing", fmt.Sprintf("on %s %s", config.Interface, until))
	return &listening{Live: live, cmd: cmd}, nil
}

func resolve(ctx context.Context, host string) (subnets []netip.Prefix, _ error) {
	if strings.Contains(host, "/") {
		subnet, err := netip.ParsePrefix(host)
		if err != nil {
			return nil, errors.New("give a subnet as in 192.0.2.0/24")
		}
		return []netip.Prefix{subnet}, nil
	}
	addresses, err := net.DefaultResolver.LookupNetIP(ctx, "ip", host)
	for _, a := range addresses {
		subnets = append(subnets, netip.PrefixFrom(a.Unmap(), a.Unmap().BitLen()))
	}
	return subnets, err
}

// listening is a live capture that tells the user how it goes. A failure ends
// it like Ctrl-C, so that the results so far are printed, and comes back from Close.
type listening struct {
	*capture.Live
	cmd     *cobra.Command
	failure error
	warned  bool
}

func (l *listening) Next(ctx context.Context, f *capture.Frame) error {
	err := l.Live.Next(ctx, f)
	if err != nil && !errors.Is(err, io.EOF) {
		l.failure, err = err, io.EOF
	}
	if n, _ := l.Dropped(); n > 0 && !l.warned && err == nil {
		l.warned = true
		warn(l.cmd, "the kernel is dropping frames; narrow the capture with --port or --host")
	}
	return err
}

func (l *listening) Close() error {
	err := l.Live.Close()
	text := report.Count(l.Frames(), "frame")
	if n, known := l.Dropped(); known {
		text += fmt.Sprintf(", %d dropped", n)
	} else {
		text += ", drops unknown"
	}
	switch files := l.Files(); {
	case len(files) > 1:
		text += fmt.Sprintf(", in %s to %s", files[0], files[len(files)-1])
	case len(files) == 1 && files[0] != "-":
		text += ", in " + files[0]
	}
	say(l.cmd.ErrOrStderr(), "captured", text)
	return cmp.Or(l.failure, err)
}
