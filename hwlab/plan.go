package hwlab

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/willshark/willshark/hwlab/internal/testbed"
)

// Scenario is what happens in each trial.
type Scenario string

// The scenarios.
const (
	Arbiter  Scenario = "arbiter"  // the arbiter loses power until the others have recovered
	Follower Scenario = "follower" // each follower in turn does
	Two      Scenario = "two"      // the arbiter and its likely successor do, at once
	Reset    Scenario = "reset"    // the arbiter is stopped for a moment, and boots again
)

const maxTrials = 100_000

// Plan is an experiment. A field left zero takes the value of DefaultPlan.
type Plan struct {
	Scenario Scenario
	Trials   int
	// The limits on waits: until all nodes agree, from a cut to recovery, and for a switch.
	Settle, Recover, Switch time.Duration
	// Listen is how long connected nodes may take to show who they are and who leads,
	// before the run finds out by switching them off and on in turn.
	Listen time.Duration
	// Progress, if not nil, is told of each step.
	Progress func(string)
}

// DefaultPlan returns the paper's experiment, with limits that suit a keepalive of up to a minute.
func DefaultPlan() Plan {
	return Plan{Scenario: Arbiter, Trials: 5, Settle: 2 * time.Minute, Recover: 2 * time.Minute, Switch: time.Minute, Listen: 15 * time.Second}
}

func (p *Plan) complete(b *Bench) error {
	d := DefaultPlan()
	p.Scenario, p.Trials = cmp.Or(p.Scenario, d.Scenario), cmp.Or(p.Trials, d.Trials)
	p.Settle, p.Recover = cmp.Or(p.Settle, d.Settle), cmp.Or(p.Recover, d.Recover)
	p.Switch, p.Listen = cmp.Or(p.Switch, d.Switch), cmp.Or(p.Listen, d.Listen)
	if p.Progress == nil {
		p.Progress = func(string) {}
	}
	needs := map[Scenario]int{Arbiter: 2, Follower: 2, Two: 3, Reset: 2}[p.Scenario]
	switch {
	case needs == 0:
		return fmt.Errorf("there is no scenario %q", p.Scenario)
	case len(b.Nodes) < needs || len(b.Nodes) > testbed.MaxNodes:
		return fmt.Errorf("the scenario %s needs from %d to %d nodes, and the bench has %d", p.Scenario, needs, testbed.MaxNodes, len(b.Nodes))
	case p.Trials < 1 || p.Trials > maxTrials:
		return fmt.Errorf("the number of trials must be from 1 to %d", maxTrials)
	case min(p.Settle, p.Recover, p.Switch, p.Listen) < 0:
		return errors.New("a limit cannot be negative")
	}
	named := map[string]bool{"": true}
	for _, n := range b.Nodes {
		if named[n.Name] || n.Power == nil {
			return fmt.Errorf("node %q needs a name of its own and a switch", n.Name)
		}
		named[n.Name] = true
	}
	return nil
}

// victims picks from the order that a Judge gave.
func (p *Plan) victims(order []string, trial int) []string {
	switch p.Scenario {
	case Follower:
		followers := slices.Sorted(slices.Values(order[1:]))
		return []string{followers[(trial-1)%len(followers)]}
	case Two:
		return order[:2]
	}
	return order[:1]
}

// Timeout is the error of a wait that reached its limit.
type Timeout struct {
	Limit   time.Duration
	For     string
	Missing string // what the capture lacked at the end
}

func (t *Timeout) Error() string {
	return fmt.Sprintf("waited %v for %s: %s", t.Limit, t.For, t.Missing)
}
