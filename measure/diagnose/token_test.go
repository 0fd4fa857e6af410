package diagnose_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/scene"
	"github.com/willshark/willshark/measure/diagnose"
)

// ring plays one sound phase before the test's lines, and one after.
func ring(play func(r *scene.Ring), after ...token.ID) *scene.Scene {
	r := scene.NewRing()
	r.Phase(0, 1, 2, 3)
	play(r)
	r.Phase(pick(after == nil, []token.ID{0, 1, 2, 3}, after)...)
	return r.Scene
}

func init() {
	faults["mutex-overlap"] = func(fault bool) *scene.Scene {
		return ring(func(r *scene.Ring) {
			r.Begin(0, 1, 2, 3)
			r.Hop(1)
			r.Note(token.Enter, 1)
			r.Wait(ms)
			r.Hop(2) // before it has left
			r.Note(pick(fault, token.Enter, token.Leave), pick[token.ID](fault, 2, 1))
			r.Wait(pick(fault, ms, 0))
			r.Note(pick(fault, token.Leave, token.Enter), pick[token.ID](fault, 1, 2))
			r.Note(token.Leave, 2)
			r.Serve(3)
			r.Hop(0)
		})
	}
	faults["out-of-turn"] = func(fault bool) *scene.Scene {
		return ring(func(r *scene.Ring) {
			r.Begin(0, 1, 2, 3)
			if r.Hop(3); fault {
				r.Section(3)
			}
			r.Serve(1, 2, 3)
			r.Hop(0)
		})
	}
	faults["token-lost"] = func(fault bool) *scene.Scene {
		return ring(func(r *scene.Ring) {
			r.Begin(0, 1, 2, 3)
			r.Serve(1)
			if r.Hop(2); fault {
				r.Wait(40 * ms)
				r.Mint()
				r.Pass(1, 2)
			}
			r.Section(2)
			r.Unseen(func() { r.Serve(pick(fault, nil, []token.ID{3})...) })
			r.Serve(pick(fault, []token.ID{3}, nil)...)
			r.Hop(0)
		})
	}
	faults["live-node-removed"] = func(fault bool) *scene.Scene {
		return ring(func(r *scene.Ring) {
			r.Begin(0, 1, 2, 3)
			r.Serve(1)
			r.Pass(3, 0)
			r.Wait(40 * ms)
			r.Mint()
			r.Pass(1, 3, 0)
			r.Wait(200 * ms)
		}, pick(fault, []token.ID{0, 1}, []token.ID{0, 1, 3})...)
	}
	faults["node-starved"] = func(fault bool) *scene.Scene {
		return ring(func(r *scene.Ring) {
			for range pick(fault, 3, 2) {
				r.Ask(4)
				r.Phase(0, 1, 2, 3)
			}
		})
	}
}

func TestTokenCircumstances(t *testing.T) {
	intrude := func(r *scene.Ring) {
		r.Begin(0, 1, 2, 3)
		r.Hop(1)
		r.Note(token.Enter, 1)
		r.Wait(ms)
		r.Section(9)
		r.Note(token.Leave, 1)
		r.Serve(2, 3)
		r.Hop(0)
	}
	for story, tc := range map[string]struct {
		want string
		play func(*scene.Ring)
	}{
		"an outsider enters": {"mutex-overlap error, out-of-turn error", intrude},
		"and has a clock of its own": {"mutex-overlap warning, out-of-turn error", func(r *scene.Ring) {
			r.Offset[9] = time.Minute
			intrude(r)
		}},
		"an outsider's clock is behind": {"out-of-turn error", func(r *scene.Ring) {
			r.Offset[9] = -ms
			r.Phase(0, 1, 2, 3)
			r.Section(9)
		}},
		"clocks differ by about a stay": {"", func(r *scene.Ring) {
			r.Offset[1], r.Offset[2], r.Offset[3] = 3*ms, -ms, -7*ms
			r.Phase(0, 1, 2, 3)
		}},
		"a LEAVE is captured late": {"", func(r *scene.Ring) {
			r.Phase(0, 1, 2, 3)
			late := len(r.Frames) - 8 // node 1's, and then the hop to 2 and its ENTER
			f := r.Frames[late:]
			f[0].Data, f[1].Data, f[2].Data = f[1].Data, f[2].Data, f[0].Data
			f[0].Length, f[1].Length, f[2].Length = f[1].Length, f[2].Length, f[0].Length
		}},
		"a node enters before its turn instead of in it": {"out-of-turn error", func(r *scene.Ring) {
			r.Begin(0, 1, 2, 3)
			r.Serve(3, 1, 2)
			r.Pass(3, 0)
		}},
		"a member marks tokens and never enters": {"node-starved warning", func(r *scene.Ring) {
			for range 3 {
				r.Begin(0, 1, 2, 3)
				r.Serve(1, 2)
				r.Pass(3, 0)
			}
		}},
	} {
		var got []string
		for _, g := range diagnosed(t, ring(tc.play), nil) {
			got = append(got, g.Code+" "+string(g.Severity))
		}
		if slices.Sort(got); strings.Join(got, ", ") != tc.want {
			t.Errorf("%s: %q, want %q", story, got, tc.want)
		}
	}
}

func TestMalformedTokenMessage(t *testing.T) {
	var frame int
	groups := diagnosed(t, ring(func(r *scene.Ring) {
		r.SayBytes(2, r.Token.Append(nil)[:20])
		frame = r.Last()
	}), nil)
	if g := find(groups, "malformed-packet"); g == nil || g.Severity != diagnose.Error || g.At.Frame != frame || !strings.Contains(g.Advice, "token wire format") {
		t.Errorf("got %+v", groups)
	}
}
