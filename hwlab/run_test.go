package hwlab

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode/arbiter"
	reference "github.com/willshark/willshark/hwlab/node"
	"github.com/willshark/willshark/internal/brokertest"
	"github.com/willshark/willshark/internal/labdir"
	"github.com/willshark/willshark/replay/elect"
)

// board is a reference node whose socket closes, with no DISCONNECT, when it is switched off.
type board struct {
	config reference.Config
	stop   func()
	stuck  bool // Off does nothing
	cut    func()
	late   atomic.Bool // its switch is reached after the others, as on a busy computer
}

func (b *board) Kind() string {
	if b.late.Load() {
		time.Sleep(200 * time.Millisecond)
	}
	return "test"
}

func (b *board) On(context.Context) error {
	if b.stop != nil {
		return nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	var conn atomic.Value
	var running sync.WaitGroup
	config := b.config
	config.Dial = func(context.Context) (net.Conn, error) {
		c, err := net.Dial("tcp", config.Broker)
		if err == nil {
			conn.Store(c)
		}
		return c, err
	}
	running.Go(func() { _ = reference.Run(ctx, config) })
	b.stop = func() {
		if c, ok := conn.Load().(io.Closer); ok {
			c.Close()
		}
		cancel()
		running.Wait()
	}
	return nil
}

func (b *board) Off(context.Context) error {
	if b.stop != nil && !b.stuck {
		b.stop()
		b.stop = nil
	}
	b.cut()
	return nil
}

func newBench(t *testing.T, profile arbiter.Profile) (Bench, []*board) {
	if os.Geteuid() != 0 {
		t.Skip("capturing needs root")
	}
	broker := brokertest.Start(t, "set_tcp_nodelay true")
	bench := Bench{Profile: &profile, Capture: capture.LiveConfig{Interface: "lo", Ports: []uint16{broker.Address.Port()}}}
	var boards []*board
	for i := range 3 {
		name := fmt.Sprint("node", i+1)
		b := &board{cut: func() {}, config: reference.Config{
			Config: elect.Config{Name: name, Rules: elect.Hardened, RegisterEvery: 500 * time.Millisecond},
			Broker: broker.Address.String(), Profile: &profile, Keepalive: 20 * time.Second,
		}}
		t.Cleanup(func() { b.stuck = false; _ = b.Off(context.Background()) })
		boards, bench.Nodes = append(boards, b), append(bench.Nodes, Node{Name: name, Power: b})
	}
	return bench, boards
}

// runOn also checks what holds however a run ends.
func runOn(ctx context.Context, t *testing.T, bench Bench, plan Plan) (*labdir.Run, error) {
	dir, closed := filepath.Join(t.TempDir(), "run"), false
	bench.Close = func() error { closed = true; return nil }
	plan.Settle, plan.Progress = 40*time.Second, func(s string) { t.Log(s) }
	ended := Run(ctx, bench, plan, dir)
	lab, err := labdir.Open(dir)
	if err != nil {
		t.Fatal(ended, err)
	}
	if !closed || !lab.Ended() {
		t.Errorf("closed %v, ended %v", closed, lab.Ended())
	}
	last := map[string]labdir.Kind{}
	for _, e := range lab.Events {
		if e.Switch != "" {
			last[e.Node] = e.Kind
		}
	}
	for _, n := range bench.Nodes {
		if last[n.Name] != labdir.PowerOn || n.Power.(*board).stop == nil {
			t.Errorf("%s was left off", n.Name)
		}
	}
	return lab, ended
}

// together runs subtests that mostly wait at once, however few cores there are.
func together(t *testing.T, tests map[string]func(*testing.T)) {
	var all sync.WaitGroup
	for name, test := range tests {
		all.Go(func() { t.Run(name, test) })
	}
	all.Wait()
}

func TestRun(t *testing.T) {
	tests := map[string]func(*testing.T){"strangers": strangers, "stuck switch": stuckSwitch, "interrupted": interrupted}
	for scenario, cuts := range map[Scenario]int{Arbiter: 1, Follower: 1, Two: 2, Reset: 1} {
		tests[string(scenario)] = func(t *testing.T) {
			bench, boards := newBench(t, arbiter.Default())
			for _, b := range boards {
				// The second victim's will then comes before the arbiter is cut.
				b.config.Log = func(s string) { b.late.Store(scenario == Two && strings.HasSuffix(s, ", arbiter "+b.config.Name)) }
			}
			lab, err := runOn(t.Context(), t, bench, Plan{Scenario: scenario, Trials: 2})
			if err != nil || len(lab.Trials) != 2 {
				t.Fatal(err, lab.Trials)
			}
			for _, trial := range lab.Trials {
				follower := scenario == Follower
				if len(trial.Cut) != cuts || slices.Contains(trial.Cut, trial.Previous) == follower ||
					scenario != Reset && (slices.Contains(trial.Cut, trial.Leader) || (trial.Leader == trial.Previous) != follower) ||
					trial.CutFrom > trial.CutTo || trial.CutTo > trial.Agreed || trial.Frame == 0 {
					t.Errorf("%+v", trial)
				}
			}
		}
	}
	together(t, tests)
}

// strangers ran before the capture, under other names and with topics of their own.
func strangers(t *testing.T) {
	bench, boards := newBench(t, arbiter.Profile{
		Probe:    []arbiter.Pattern{{Topic: "m2m/echo/{node}"}},
		Register: []arbiter.Pattern{{Topic: "m2m/speed", Payload: "{node} {rtt}", Unit: "ms"}},
		Announce: []arbiter.Pattern{{Topic: "m2m/boss", Payload: "{node}"}},
		Will:     []arbiter.Pattern{{Topic: "m2m/gone", Payload: "{node}"}},
	})
	bench.Profile = nil
	var agreed sync.WaitGroup
	for i, b := range boards {
		agreed.Add(1)
		done := sync.OnceFunc(agreed.Done)
		b.config.Log = func(s string) {
			if strings.Contains(s, ", arbiter ") {
				done()
			}
		}
		bench.Nodes[i].Name = fmt.Sprint("shelf", i+1)
		_ = b.On(t.Context())
	}
	agreed.Wait()
	lab, err := runOn(t.Context(), t, bench, Plan{Trials: 1, Listen: time.Second})
	if err != nil {
		t.Fatal(err)
	}
	for i, n := range bench.Nodes {
		if got := lab.WireName(n.Name); got != boards[i].config.Name {
			t.Errorf("%s is taken for %s", n.Name, got)
		}
	}
	if trial := lab.Trials[0]; trial.Cut[0] != trial.Previous || trial.Leader == trial.Previous || !strings.HasPrefix(trial.Leader, "shelf") {
		t.Errorf("%+v", trial)
	}
}

func stuckSwitch(t *testing.T) {
	bench, boards := newBench(t, arbiter.Default())
	for _, b := range boards {
		b.stuck = true
	}
	lab, err := runOn(t.Context(), t, bench, Plan{Recover: time.Second})
	if late, ok := errors.AsType[*Timeout](err); !ok || !strings.Contains(late.Missing, "the will of node") {
		t.Fatal(err)
	}
	if len(lab.Trials) != 1 || lab.Trials[0].Frame != 0 || lab.Trials[0].Error != err.Error() {
		t.Errorf("%+v", lab.Trials)
	}
}

func interrupted(t *testing.T) {
	bench, boards := newBench(t, arbiter.Default())
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	for _, b := range boards {
		b.cut = cancel
	}
	if lab, err := runOn(ctx, t, bench, Plan{}); !errors.Is(err, context.Canceled) || lab.Trials[0].Error != "interrupted" {
		t.Error(err, lab.Trials)
	}
}

func TestFramesNarrowTheCut(t *testing.T) {
	for _, c := range []struct {
		alive, noticed, from, to time.Duration
		outlived                 bool
	}{{0, 90, 10, 20, false}, {5, 90, 10, 20, false}, {14, 90, 14, 20, false}, {0, 17, 10, 17, false}, {30, 90, 30, 90, true}} {
		trial := labdir.Trial{CutFrom: 10, CutTo: 20}
		if narrow(&trial, Recovery{Alive: c.alive, Noticed: c.noticed}); trial.CutFrom != c.from || trial.CutTo != c.to || trial.Outlived != c.outlived {
			t.Errorf("%+v gives %+v", c, trial)
		}
	}
}
