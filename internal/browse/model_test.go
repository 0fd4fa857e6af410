package browse

import (
	"context"
	"math/rand/v2"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/scene"
)

func loaded(t *testing.T, src capture.Source, limit int64) *model {
	x := index.New(limit)
	t.Cleanup(x.Close)
	config := Config{Name: "run", Notes: &Notes{}, Read: func(ctx context.Context, w *index.Writer) error {
		for e, err := range decode.Events(ctx, src, decode.Config{}) {
			if err != nil {
				return err
			}
			w.Observe(e)
		}
		return nil
	}}
	fill(t.Context(), x, config)
	m := newModel(config, x)
	send(m, tea.WindowSizeMsg{Width: 80, Height: 24})
	send(m, m.Init()())
	return m
}

// send delivers a message, and what its commands lead to.
func send(m *model, msg tea.Msg) {
	for _, cmd := m.Update(msg); cmd != nil; {
		_, cmd = m.Update(cmd())
	}
}

func typed(m *model, text string) string {
	for _, r := range text {
		k := tea.KeyPressMsg{Code: r, Text: string(r)}
		if r < ' ' {
			k.Text = ""
		}
		send(m, k)
	}
	return ansi.Strip(m.View().Content)
}

func TestAnyKeysAtAnySizeFitTheScreen(t *testing.T) {
	s, nodes := scene.Fleet(3)
	nodes[1].Publish("部屋/\x1b[2J", strings.Repeat("温度", 300))
	s.PowerCut(nodes[0])
	nodes[1].Announce()
	s.Run(2)
	keys := []rune("jjjkkGlh\t\t\r\r\x1bz/fagnNdDt?b 12温\"=")
	random := rand.New(rand.NewPCG(3, 4))
	for _, src := range []capture.Source{s.Source(), scene.New().Source()} {
		m := loaded(t, src, 0)
		for i := range 1000 {
			if i%10 == 0 {
				send(m, tea.WindowSizeMsg{Width: 1 + random.IntN(1<<random.IntN(9)), Height: 1 + random.IntN(1<<random.IntN(7))})
			}
			lines := strings.Split(typed(m, string(keys[random.IntN(len(keys))])), "\n")
			for _, line := range lines {
				if len(lines) != m.height || ansi.StringWidth(line) > m.width {
					t.Fatalf("at %dx%d:\n%s", m.width, m.height, strings.Join(lines, "\n"))
				}
			}
		}
	}
}

// held pauses the decoder at a frame, to look at the screen meanwhile.
type held struct {
	capture.Source
	frame  int
	during func()
}

func (h held) Next(ctx context.Context, f *capture.Frame) error {
	err := h.Source.Next(ctx, f)
	if err == nil && f.Number == h.frame {
		h.during()
	}
	return err
}

func TestRowsShowWhileRolesAreInferred(t *testing.T) {
	s, nodes := scene.Fleet(3)
	for range 3000 {
		nodes[2].Publish("count", "1")
	}
	s.PowerCut(nodes[0])
	nodes[1].Announce()
	s.Run(2)
	x := index.New(0)
	defer x.Close()
	m := newModel(Config{Notes: &Notes{}, Filter: "mqtt.topic contains \"register\" and mqtt.msgtype == 3"}, x)
	m.Update(tea.WindowSizeMsg{Width: 80, Height: 24})
	var scan tea.Cmd
	var early string
	w := x.Writer(false, nil)
	src := held{s.Source(), 2500, func() {
		for m.judged == 0 || m.judged < m.status.End {
			_, scan = m.Update(m.scanner.scan())
		}
		early = typed(m, "j")
	}}
	for e, err := range decode.Events(t.Context(), w.Previewing(src), decode.Config{}) {
		if err != nil {
			t.Fatal(err)
		}
		w.Observe(e)
	}
	w.Flush()
	w.End(nil)
	if !strings.Contains(early, "inferring roles · 2 of") || !strings.Contains(early, "PUBLISH arbitration/register") {
		t.Fatal(early)
	}
	send(m, scan())
	if late := typed(m, ""); !strings.Contains(late, "  2 of") || !strings.Contains(late, "register: ") || strings.Contains(late, "PUBLISH arb") {
		t.Error(late)
	}
}

func TestDroppedRowsAreAccountedFor(t *testing.T) {
	s, nodes := scene.Fleet(2)
	for range 5000 {
		nodes[0].Publish("count", "1")
	}
	m := loaded(t, s.Source(), 64<<10)
	if screen := typed(m, "g5\r"); !strings.Contains(screen, "kept from frame") || !strings.Contains(screen, "Frame 5 is no longer kept") {
		t.Error(screen)
	}
}
