package cli

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/labdir"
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
