package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/measure"
)

// openLabs reads the lab folders among the arguments.
func openLabs(cmd *cobra.Command, args []string) (labs []*labdir.Run, _ error) {
	for _, path := range args {
		if !labdir.Is(path) {
			continue
		}
		lab, err := labdir.Open(path)
		if err != nil {
			return nil, err
		}
		for _, problem := range lab.Problems {
			warn(cmd, problem)
		}
		if !lab.Ended() {
			warn(cmd, path+": the run was killed or is still going, so a trial may be missing")
		}
		labs = append(labs, lab)
	}
	return labs, nil
}

// adopt takes the profile that the lab runs were given, if they all had the same and --profile names none.
func (r *run) adopt(labs []*labdir.Run) error {
	if r.labs = labs; r.config.Profile != nil {
		return nil
	}
	var shared *arbiter.Profile
	for _, lab := range labs {
		path := filepath.Join(lab.Path, labdir.ProfileFile)
		if _, err := os.Stat(path); os.IsNotExist(err) {
			return nil
		}
		p, err := loadProfile(path)
		if err != nil || shared != nil && !reflect.DeepEqual(p, shared) {
			return err
		}
		shared = p
	}
	r.config.Profile = shared
	return nil
}

func (r *run) warmingUp(at time.Duration) bool {
	return slices.ContainsFunc(r.labs, func(lab *labdir.Run) bool { return lab.WarmingUp(at) })
}

// skipWarmUp returns a test for failovers that are not the experiment's, which tells of each.
func (r *run) skipWarmUp(cmd *cobra.Command) func(*measure.Failover) bool {
	return func(f *measure.Failover) bool {
		skip := r.warmingUp(f.Will.Time)
		if skip {
			say(cmd.ErrOrStderr(), "note", r.label(fmt.Sprintf("the failover at frame %d came before the first trial, and is left out", f.Will.Frame)))
		}
		return skip
	}
}

// labName tells a lab folder from the others, if there are any.
func (r *run) labName(lab *labdir.Run) string {
	if len(r.labs) > 1 {
		return lab.Path
	}
	return r.name
}
