package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/internal/report"
)

// input is the flags and arguments that every analysis takes.
type input struct {
	profile string
	each    bool
	eager   bool
	patient bool
	quiet   bool // say nothing of the profile
	traffic liveFlags
}

func (in *input) flags(cmd *cobra.Command) {
	in.profileFlag(cmd)
	in.traffic.add(cmd)
}

func (in *input) profileFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&in.profile, "profile", "", "a profile `FILE`, or one of "+strings.Join(builtinNames(), ", ")+"; inferred if not given")
}

func (in *input) eachFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&in.each, "each", false, "treat each capture as a run of its own, instead of merging them by time")
}

func builtinNames() (names []string) {
	for _, p := range arbiter.Builtins() {
		names = append(names, p.Name)
	}
	return names
}

func loadProfile(name string) (*arbiter.Profile, error) {
	for _, p := range arbiter.Builtins() {
		if p.Name == name {
			return &p, nil
		}
	}
	f, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("profile: %w; the built-in ones are %s", err, strings.Join(builtinNames(), ", "))
	}
	defer f.Close()
	p, err := decode.ReadProfile(f)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &p, nil
}

// source is a capture.Source that must be closed.
type source interface {
	capture.Source
	io.Closer
}

// run is one capture, or several merged, ready to be read once.
type run struct {
	name   string // set with --each
	open   func() (source, error)
	wrap   func(capture.Source) capture.Source // if set, it stands between the source and the decoder
	config decode.Config
	quiet  bool
	labs   []*labdir.Run // the lab folders among its captures

	survey
	live    bool // frames come as they happen
	delayed bool
	failure error // what ended a live capture; it is told after the results
}

// runs checks the arguments, so that a mistake in the last shows before any output.
func (in *input) runs(cmd *cobra.Command, args []string) ([]*run, error) {
	config := decode.Config{Eager: in.eager, Patient: in.patient}
	if in.profile != "" {
		var err error
		if config.Profile, err = loadProfile(in.profile); err != nil {
			return nil, err
		}
	}
	if live := &in.traffic; live.config.Interface != "" {
		if len(args) > 0 {
			return nil, errors.New("give captures or -i, not both")
		}
		if live.config.Save.Path == "-" {
			return nil, errors.New("standard output holds the results, so -w needs a file")
		}
		return []*run{{open: func() (source, error) { return live.listen(cmd) }, config: config, quiet: in.quiet}}, nil
	}
	if err := in.traffic.stray(cmd); err != nil {
		return nil, err
	}
	if len(args) == 0 {
		return nil, fmt.Errorf("name a capture file, a folder, - for standard input, or an interface with -i; see `%s --help`", cmd.CommandPath())
	}
	all, err := capture.Open(args...)
	if err != nil {
		return nil, err
	}
	labs, err := openLabs(cmd, args)
	if err != nil {
		return nil, errors.Join(err, all.Close())
	}
	if !in.each {
		if n := len(all.Files()); n > 1 && cmd.Flags().Lookup("each") != nil {
			say(cmd.ErrOrStderr(), "note", fmt.Sprintf("%d captures are merged by time into one run, so they need one clock; if they are separate runs, use --each", n))
		}
		r := &run{open: func() (source, error) { return all, nil }, config: config, quiet: in.quiet}
		return []*run{r}, r.adopt(labs)
	}
	if len(args) == 1 && args[0] != "-" && len(labs) == 0 {
		args = all.Files()
	}
	var runs []*run
	for _, path := range args {
		r := &run{name: path, open: func() (source, error) { return capture.Open(path) }, config: config, quiet: in.quiet}
		if err := r.adopt(slices.DeleteFunc(slices.Clone(labs), func(lab *labdir.Run) bool { return lab.Path != path })); err != nil {
			return nil, errors.Join(err, all.Close())
		}
		runs = append(runs, r)
	}
	return runs, all.Close()
}

// read feeds every event to observe, until it returns false. Damage and Ctrl-C
// end it with a warning and no error, so that the results so far are printed.
func (r *run) read(cmd *cobra.Command, observe func(*decode.Event) bool) error {
	src, err := r.open()
	if err != nil {
		return err
	}
	defer func() {
		r.failure = src.Close()
		r.warnOfDrops(cmd, src)
	}()
	var shown capture.Source
	var tick time.Duration
	if shown, r.live = withProgress(cmd, src); r.wrap != nil {
		shown = r.wrap(shown)
	}
	for e, err := range decode.Events(cmd.Context(), shown, r.config) {
		if err != nil {
			return r.stopped(cmd, err)
		}
		if e.Kind != decode.Segment {
			r.note(cmd, e)
		}
		if e.Kind == decode.Tick {
			tick = e.Frame.Time
		} else if tick != 0 && e.Now.Frame > r.last.Frame {
			r.checkDelay(cmd, e.Now, tick)
			tick = 0
		}
		if r.last, r.start = e.Now, e.Start; !observe(e) {
			break
		}
	}
	r.warnings(cmd)
	return nil
}

// checkDelay warns once of a frame from a time that a tick had declared over.
func (r *run) checkDelay(cmd *cobra.Command, frame decode.Mark, tick time.Duration) {
	if tick > max(frame.Time, r.last.Time) && !r.delayed {
		r.delayed = true
		warn(cmd, fmt.Sprintf("frame %d arrived late, so a result printed just before it may differ from the saved file's; "+
			"if tcpdump feeds the pipe, give it -U", frame.Frame))
	}
}

func (r *run) warnOfDrops(cmd *cobra.Command, src source) {
	var n int
	switch src := src.(type) {
	case *capture.Reader:
		n = src.Dropped()
	case *listening:
		n, _ = src.Dropped()
	}
	if n > 0 {
		warn(cmd, r.label(fmt.Sprintf("the recorder dropped %s, so counts may be low and messages missing", report.Count(n, "frame"))))
	}
}

func (r *run) stopped(cmd *cobra.Command, err error) error {
	r.warnings(cmd)
	if _, damaged := errors.AsType[*capture.Damage](err); damaged {
		for line := range strings.Lines(err.Error()) {
			warn(cmd, strings.TrimSpace(line)+"; the results cover the frames before it")
		}
		return nil
	}
	if !errors.Is(err, context.Canceled) {
		return err
	}
	if r.interrupted = !r.live; r.interrupted {
		warn(cmd, fmt.Sprintf("interrupted after frame %d; the results cover only the frames so far", r.last.Frame))
	}
	return nil
}

// limitMemory has the collector work harder once the analysers' tables are full, instead of letting the heap double.
func limitMemory() {
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(224 << 20)
	}
}

// readAll reads the runs in turn. begin returns a run's observer, and what to call at its end.
func readAll(cmd *cobra.Command, runs []*run, begin func(*run) (observe func(*decode.Event), end func())) error {
	limitMemory()
	for _, r := range runs {
		observe, end := begin(r)
		if err := r.read(cmd, func(e *decode.Event) bool { observe(e); return true }); err != nil {
			return err
		}
		if end(); r.interrupted {
			break
		}
	}
	return nil
}

// outcome is a command's result once its report is written.
func outcome(runs []*run, written error, fault bool) error {
	switch {
	case written != nil:
		return written
	case len(runs) > 0 && runs[0].failure != nil:
		return runs[0].failure
	case fault:
		return exitFault
	}
	for _, r := range runs {
		if r.interrupted {
			return exitInterrupted
		}
	}
	return nil
}
