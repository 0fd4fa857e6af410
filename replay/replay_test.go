package replay_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/replay"
	"github.com/willshark/willshark/replay/elect"
)

func check(t *testing.T, s *scene.Scene, rules elect.Rules) replay.Result {
	t.Helper()
	profile, checker := arbiter.Default(), replay.NewChecker(replay.Config{Rules: rules})
	for e, err := range decode.Events(t.Context(), s.Source(), decode.Config{Profile: &profile}) {
		if err != nil {
			t.Fatal(err)
		}
		checker.Observe(e)
	}
	return checker.Finish()
}

type nodes = []*scene.Client

// Each case starts from four nodes past their start-up, .11 the arbiter and .12 the next fastest.
// want is the verdict, then each violation's host and rule, then "?" if some stretch is inconclusive.
var cases = []struct {
	name  string
	rules elect.Rules
	play  func(s *scene.Scene, n nodes)
	want  string
}{
	{"the lowest announces", "", func(s *scene.Scene, n nodes) { s.PowerCut(n[0]); n[1].Announce() }, "conforms"},
	{"another announces too", "", func(s *scene.Scene, n nodes) { s.PowerCut(n[0]); n[1].Announce(); n[3].Announce() }, "violates; .14 lowest-announces"},
	{"nobody announces", "", func(s *scene.Scene, n nodes) { s.PowerCut(n[0]) }, "violates; .12 lowest-announces"},
	{"a follower announces", "", func(_ *scene.Scene, n nodes) { n[1].Announce() }, "violates; .12 select-on-will"},
	{"it announces another", "", func(_ *scene.Scene, n nodes) { n[0].Publish(scene.AnnounceTopic, n[2].Name()) }, "violates; .11 lowest-announces"},
	{"the arbiter repeats itself", "", func(_ *scene.Scene, n nodes) { n[0].Announce() }, "conforms"},
	{"the successor is dead too", "", func(s *scene.Scene, n nodes) { s.PowerCut(n[0], n[1]) }, "conforms"},
	{"the successor is dead too, hardened", elect.Hardened, func(s *scene.Scene, n nodes) { s.PowerCut(n[0], n[1]) }, "violates; .13 select-again"},
	{"the successor hangs", "", func(s *scene.Scene, n nodes) { s.PowerCut(n[0]); n[1].Kill() }, "conforms ?"},
	{"the arbiter says DISCONNECT", "", func(_ *scene.Scene, n nodes) { n[0].Leave() }, "conforms"},
	{"the arbiter says DISCONNECT, hardened", elect.Hardened, func(_ *scene.Scene, n nodes) { n[0].Leave() }, "violates; .11 will-before-leaving"},
	{"a better value is on its way to the announcer", "", func(s *scene.Scene, n nodes) {
		s.PowerCut(n[0])
		n[2].Register(time.Millisecond)
		n[1].Announce()
	}, "conforms"},
	{"the announcer goes by a value that has not come back", "", func(s *scene.Scene, n nodes) {
		n[2].Send(scene.Message(scene.RegisterTopic, n[2].Name()+",1"))
		s.Relay(scene.WillTopic, n[0].Name(), false)
		n[1].Announce()
		n[2].Announce()
	}, "conforms"},
	{"a tie", "", tie, "conforms"},
	{"a tie, hardened", elect.Hardened, tie, "violates; .13 lowest-name-wins"},
	{"the will was not captured", "", func(s *scene.Scene, n nodes) {
		s.Unseen(func() { s.PowerCut(n[0]) })
		n[1].Announce()
	}, "conforms ?"},
	{"the announcement was not captured", "", func(s *scene.Scene, n nodes) { s.PowerCut(n[0]); s.Unseen(n[1].Announce) }, "conforms ?"},
	{"a registration was not captured", "", func(s *scene.Scene, n nodes) {
		s.Unseen(func() { n[3].Register(time.Millisecond) })
		s.Relay(scene.WillTopic, n[0].Name(), false)
		n[3].Announce()
	}, "conforms ?"},
	{"a late start, and nothing happens", "", func(s *scene.Scene, _ nodes) { s.StartHere() }, "inconclusive ?"},
	{"a late start, and the lowest announces", "", func(s *scene.Scene, n nodes) { s.StartHere(); s.PowerCut(n[0]); n[1].Announce() }, "conforms ?"},
	{"a late start, and another announces", "", func(s *scene.Scene, n nodes) { s.StartHere(); s.PowerCut(n[0]); n[3].Announce() }, "inconclusive ?"},
	{"a late start, and the second failover is wrong", "", func(s *scene.Scene, n nodes) {
		s.StartHere()
		s.PowerCut(n[0])
		n[1].Announce()
		s.PowerCut(n[1])
		n[3].Announce()
	}, "violates; .14 lowest-announces ?"},
	{"a joiner announces", "", func(s *scene.Scene, _ nodes) { j := s.Join(scene.Node(15)); s.Run(1); j.Announce() }, "conforms"},
	{"a joiner is not greeted, hardened", elect.Hardened, func(s *scene.Scene, _ nodes) { s.Join(scene.Node(15)) }, "violates; .11 greet-newcomer"},
}

func tie(s *scene.Scene, n nodes) {
	n[0].Kill()
	n[1].Register(time.Millisecond)
	n[2].Register(time.Millisecond)
	s.Relay(scene.WillTopic, n[0].Name(), false)
	n[1].Announce()
	n[2].Announce()
}

func TestElection(t *testing.T) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			s, n := scene.Fleet(4)
			s.Run(8)
			c.play(s, n)
			s.Run(6)
			r := check(t, s, c.rules)
			got := string(r.Verdict)
			for _, v := range r.Violations {
				got += fmt.Sprintf("; %s %s", strings.TrimPrefix(v.Node, "192.0.2"), v.Rule)
			}
			if len(r.Stretches) > 0 {
				got += " ?"
			}
			if got != c.want {
				t.Errorf("got %q, want %q\n%+v", got, c.want, r)
			}
		})
	}
}
