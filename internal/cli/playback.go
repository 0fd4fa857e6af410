package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/willshark/willshark/internal/report"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/broker"
)

const passwordVariable = "WILLSHARK_PASSWORD"

// playback is replay's other mode, which --broker selects.
type playback struct {
	own           *pflag.FlagSet
	config        broker.Config
	late          budget
	passwordFile  string
	ca, cert, key string
}

func (b *playback) flags(cmd *cobra.Command) {
	f, c := pflag.NewFlagSet("broker", pflag.ContinueOnError), &b.config
	f.StringVar(&c.URL, "broker", "", "play the capture to the broker at `URL`: mqtt://HOST[:PORT] or mqtts://HOST[:PORT]")
	f.Float64Var(&c.Speed, "speed", 1, "play this many times as fast")
	f.Var((*seconds)(&c.From), "from", "start this long after the first frame")
	f.Var((*seconds)(&c.To), "to", "stop this long after the first frame")
	f.StringSliceVar(&c.Only, "only", nil, "play only each `NODE`: a name, client id or address")
	f.StringSliceVar(&c.Except, "except", nil, "leave out each `NODE`")
	f.StringVar(&c.Username, "username", "", "log every client in as `NAME`, with the password in $"+passwordVariable)
	f.StringVar(&b.passwordFile, "password-file", "", "take the password from the first line of `FILE`")
	f.BoolVar(&c.RecordedPasswords, "recorded-passwords", false, "send the user names and passwords that the capture holds")
	f.StringVar(&b.ca, "ca-file", "", "trust the certificates in `FILE` instead of the system's")
	f.StringVar(&b.cert, "cert", "", "present the client certificate in `FILE`")
	f.StringVar(&b.key, "key", "", "the private key `FILE` of --cert")
	f.DurationVar(&c.Timeout, "timeout", 10*time.Second, "how long an answer, or a will that is due, may take")
	f.Var(&b.late, "max-late", "fail if a delivery is this much later than recorded")
	f.VisitAll(func(flag *pflag.Flag) {
		if flag.Name != "broker" {
			flag.Usage = "with --broker, " + flag.Usage
		}
	})
	b.own = f
	cmd.Flags().AddFlagSet(f)
}

// chosen reports whether to play to a broker, and refuses the flags of the other mode.
func (b *playback) chosen(cmd *cobra.Command) (playing bool, err error) {
	playing = cmd.Flags().Changed("broker")
	cmd.Flags().Visit(func(f *pflag.Flag) {
		switch own := b.own.Lookup(f.Name) != nil; {
		case own && !playing:
			err = fmt.Errorf("--%s needs --broker", f.Name)
		case !own && playing && !slices.Contains([]string{"format", "profile"}, f.Name):
			err = fmt.Errorf("--%s does not go with --broker", f.Name)
		}
	})
	return playing, err
}

// seconds is a time in a capture. A bare number is in seconds, as Wireshark shows them.
type seconds time.Duration

func (s *seconds) Type() string { return "time" }
func (s *seconds) String() string {
	return strconv.FormatFloat(time.Duration(*s).Seconds(), 'f', -1, 64)
}

func (s *seconds) Set(text string) error {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < 0 {
		return errors.New("give a time such as 12.5 or 1m30s")
	}
	*s = seconds(d)
	return nil
}

func (b *playback) run(cmd *cobra.Command, in *input, format report.Format, args []string) error {
	recording, err := b.recording(cmd)
	if err != nil {
		return err
	}
	runs, err := in.runs(cmd, args)
	if err != nil {
		return err
	}
	r := runs[0]
	if err := r.read(cmd, recording.Observe); err != nil {
		return err
	}
	if cmd.Context().Err() != nil {
		return exitInterrupted
	}
	result, err := recording.Play(cmd.Context())
	played := report.Playback{Result: result, Broker: recording.Address(), Complete: err == nil, LateFails: b.late.set}
	switch {
	case errors.Is(err, context.Canceled):
		r.interrupted, err = true, nil
	case errors.Is(err, broker.ErrNothing):
		played.Complete, played.Notes, err = true, append(played.Notes, r.whyUnplayed()...), nil
	case errors.Is(err, broker.ErrLogin):
		err = fmt.Errorf("%w\ngive --username with --password-file or $%s, or --recorded-passwords", err, passwordVariable)
	}
	if err != nil && result.Connections == 0 {
		return err
	}
	out := report.NewPrinter(stdout{cmd}, format)
	if played.Print(out); format == report.AsCSV {
		say(cmd.ErrOrStderr(), "verdict", played.Summary())
	}
	err = outcome(runs, errors.Join(err, out.Close()), played.Verdict() == replay.Violates)
	if err == nil && played.Verdict() == replay.Inconclusive {
		return exitUnchecked
	}
	return err
}

func (s *survey) whyUnplayed() []string {
	if s.packets == 0 {
		return s.whyNoFailover()
	}
	return []string{fmt.Sprintf("No client is left to play. The capture lasts %.3f s.", (s.last.Time - s.start).Seconds())}
}

func (b *playback) recording(cmd *cobra.Command) (_ *broker.Recording, err error) {
	c := b.config
	if c.Speed == 0 || c.Timeout == 0 || c.To == 0 && b.own.Changed("to") || b.late.set && b.late.limit == 0 {
		return nil, errors.New("--speed, --to, --timeout and --max-late must be above zero")
	}
	for _, names := range [][]string{c.Only, c.Except} {
		for i := range names {
			names[i] = strings.TrimSpace(names[i])
		}
	}
	if len(c.Only) == 0 && b.own.Changed("only") {
		return nil, errors.New("--only needs a node")
	}
	if c.Password, err = readPassword(b.passwordFile, c.Username != "" || strings.Contains(c.URL, "@")); err != nil {
		return nil, err
	}
	if c.TLS, err = b.tls(); err != nil {
		return nil, err
	}
	c.Late = b.late.limit
	c.Starting = func(connections int, length time.Duration) {
		say(cmd.ErrOrStderr(), "playing", fmt.Sprintf("%s for %v, and any wait for wills; Ctrl-C stops", report.Count(connections, "connection"), length.Round(100*time.Millisecond)))
	}
	c.Waiting = func(node string, atMost time.Duration) {
		say(cmd.ErrOrStderr(), "waiting", fmt.Sprintf("for the will of %s, at most %v", node, atMost.Round(time.Second)))
	}
	return broker.NewRecording(c)
}

// readPassword takes the first line of file or, with no file, the variable if there is a user.
func readPassword(file string, user bool) (string, error) {
	if file == "" {
		if !user {
			return "", nil // the variable may be set for another broker
		}
		return os.Getenv(passwordVariable), nil
	}
	text, err := readSmall(file)
	line, _, _ := strings.Cut(string(text), "\n")
	if line = strings.TrimSpace(line); err == nil && line == "" {
		err = fmt.Errorf("the first line of %s holds no password", file)
	}
	return line, err
}

func (b *playback) tls() (*tls.Config, error) {
	if b.ca+b.cert+b.key == "" {
		return nil, nil
	}
	config := &tls.Config{}
	if b.ca != "" {
		pem, err := readSmall(b.ca)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", b.ca)
		}
	}
	if b.cert+b.key == "" {
		return config, nil
	}
	if b.cert == "" {
		return nil, errors.New("--key needs --cert")
	}
	pair, err := tls.LoadX509KeyPair(b.cert, cmp.Or(b.key, b.cert))
	if err != nil {
		return nil, fmt.Errorf("--cert and --key: %w", err)
	}
	config.Certificates = []tls.Certificate{pair}
	return config, nil
}

// readSmall returns a text file of at most 4 MiB, without its byte order mark.
func readSmall(path string) ([]byte, error) {
	const limit = 4 << 20
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	b, err := io.ReadAll(io.LimitReader(f, limit+1))
	switch text := string(b); {
	case err != nil:
		return nil, err
	case len(b) > limit || strings.Contains(text, "\x00"):
		return nil, fmt.Errorf("%s is not UTF-8 text of at most 4 MiB", path)
	default:
		return []byte(strings.TrimPrefix(text, "\ufeff")), nil
	}
}
