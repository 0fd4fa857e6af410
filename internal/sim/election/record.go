package election

import (
	"cmp"
	"slices"
	"time"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/replay/elect"
)

// Record is what happened in a run. Times count from the first frame.
type Record struct {
	Simulated bool        `json:"simulated"`
	Seed      uint64      `json:"seed"`
	Rules     elect.Rules `json:"rules"`
	Nodes     []string    `json:"nodes"`
	Broken    string      `json:"broken,omitempty"`
	Frames    int         `json:"frames"`
	Duration  float64     `json:"duration_ms"`
	Faults    []Strike    `json:"faults"`
	Failovers []Failover  `json:"failovers"`
	// Rivals counts announcements made while another announcer was connected and had left no will.
	Rivals int    `json:"rival_announcements"`
	Ending Ending `json:"ending"`
}

// Strike is a fault as it was dealt.
type Strike struct {
	Time  float64  `json:"time_ms"`
	Fault Fault    `json:"fault"`
	Nodes []string `json:"nodes"`
}

// Failover has the keys and meanings of docs/failover.md.
type Failover struct {
	Departed   string   `json:"departed"`
	Trigger    string   `json:"trigger"`
	Detection  float64  `json:"detection_ms"`
	Announcers []string `json:"announcers"`
	Elected    *string  `json:"elected"`
	Outcome    string   `json:"outcome"`
	Nodes      []Row    `json:"nodes"`
}

// Row is one survivor's part in a failover. Its figures are nil unless it was sent both messages.
type Row struct {
	Node          string   `json:"node"`
	Role          string   `json:"role"`
	WillFrame     *int     `json:"will_frame"`
	AnnounceFrame *int     `json:"announce_frame"`
	Latency       *float64 `json:"latency_ms"`
	Packets       *int     `json:"packets"`
	Messages      *int     `json:"mqtt_messages"`
}

const (
	settle = time.Second      // after the last news, a rival still belongs to the failover
	stall  = 30 * time.Second // after the last will, an announcement still does
)

// log keeps the Record. It is told why things happen, and so infers nothing.
type log struct {
	Record
	*clock
	start     time.Duration
	announcer *connection // the last, until its node's will
	announced time.Duration
	wills     int
	open      *failover
}

type failover struct {
	Failover
	died  *connection
	began bool // its will has been sent
	news  time.Duration
	views map[*connection]*view
	order []*connection
}

// view is a failover on one connection.
type view struct {
	will          mark
	announcements []mark
	hasWill       bool
	announced     bool // perhaps without a will, having just connected
	heard         int  // how many of the announcements have reached it
}

// mark is the first transmission of a message, and its connection's counts then.
type mark struct {
	node                    string
	at                      time.Duration
	frame, frames, messages int
}

func millis(d time.Duration) float64 { return float64(d) / 1e6 }

func (l *log) strike(fault Fault, nodes ...*node) {
	s := Strike{Time: millis(l.now - l.start), Fault: fault, Nodes: []string{}}
	for _, n := range nodes {
		s.Nodes = append(s.Nodes, n.name)
	}
	l.Faults = append(l.Faults, s)
}

// will notes that the broker publishes one, and returns the failover that it begins.
func (l *log) will(c *connection, trigger string) *failover {
	l.wills++
	if l.busy() && len(l.open.Announcers) == 0 {
		l.open.news = l.now
	}
	if l.announcer == nil || l.announcer.node != c.node {
		return nil
	}
	l.close()
	l.announcer = nil
	l.open = &failover{died: c, news: l.now, views: map[*connection]*view{}}
	l.open.Failover = Failover{Departed: c.node.name, Trigger: trigger, Announcers: []string{}}
	return l.open
}

// announcement notes that the broker relays one, and returns the failover that it answers.
func (l *log) announcement(c *connection) *failover {
	if last := l.announcer; last != nil && last.node != c.node && last.server.owner != nil && last.client.owner != nil {
		l.Rivals++
	}
	if l.announcer, l.announced = c, l.now; !l.busy() {
		return nil
	}
	f := l.open
	if f.Elected = &c.node.name; !slices.Contains(f.Announcers, c.node.name) {
		f.Announcers, f.news = append(f.Announcers, c.node.name), l.now
		f.view(c).announced = true
	}
	return f
}

func (l *log) frame(c *connection, fromBroker bool, g segment) {
	if l.Frames++; l.Frames == 1 {
		l.start = l.now
	}
	if c.frames++; !fromBroker && g.flags&rst == 0 {
		c.lastFrame = l.now
	}
	if g.chunk == nil || g.chunk.captured {
		return
	}
	g.chunk.captured = true
	c.messages += len(g.chunk.packets)
	for _, p := range g.chunk.packets {
		if p.failover != nil {
			p.failover.sent(c, p, mark{p.message.Node, l.now, l.Frames, c.frames, c.messages})
		}
	}
}

func (f *failover) view(c *connection) *view {
	if f.views[c] == nil {
		f.views[c], f.order = &view{}, append(f.order, c)
	}
	return f.views[c]
}

func (f *failover) sent(c *connection, p *packet, m mark) {
	switch v := f.views[c]; {
	case p.message.Kind == arbiter.Will:
		if !f.began {
			f.began, f.Detection = true, millis(m.at-f.died.lastFrame)
		}
		f.view(c).will = m
	case v != nil:
		if !slices.ContainsFunc(v.announcements, func(a mark) bool { return a.node == m.node }) {
			f.news = m.at
		}
		v.announcements = append(v.announcements, m)
	}
}

func (f *failover) received(c *connection, p *packet) {
	if v := f.views[c]; v != nil && p.message.Kind == arbiter.Will {
		v.hasWill = true
	} else if v != nil {
		v.heard++
	}
}

// busy closes a failover that is over, and reports whether one is still open.
func (l *log) busy() bool {
	f := l.open
	if f == nil {
		return false
	}
	over := len(f.Announcers) > 0 && l.now >= f.news+settle
	for c, v := range f.views {
		over = over && (v.heard > 0 || c.server.owner == nil)
	}
	if over || l.now > f.news+stall {
		l.close()
	}
	return l.open != nil
}

func (l *log) close() {
	f := l.open
	if l.open = nil; f == nil || !f.began { // a will that nobody was sent begins nothing
		return
	}
	f.Outcome, f.Nodes = []string{"stalled", "resolved", "split"}[min(len(f.Announcers), 2)], []Row{}
	for _, c := range f.order {
		if v := f.views[c]; v.announced || v.hasWill && (c.node != f.died.node || slices.Contains(f.Announcers, c.node.name)) {
			f.Nodes = append(f.Nodes, v.row(c.node.name, slices.Contains(f.Announcers, c.node.name)))
		}
	}
	slices.SortStableFunc(f.Nodes, func(a, b Row) int {
		return cmp.Or(cmp.Compare(a.Role, b.Role), arbiter.CompareNames(a.Node, b.Node))
	})
	l.Failovers = append(l.Failovers, f.Failover)
}

func (v *view) row(name string, announcer bool) Row {
	r := Row{Node: name, Role: "follower"}
	if announcer {
		r.Role = "arbiter"
	}
	if v.will.frame != 0 {
		r.WillFrame = &v.will.frame
	}
	i := slices.IndexFunc(v.announcements, func(a mark) bool { return !announcer || a.node == name })
	if i < 0 {
		return r
	}
	a := v.announcements[i]
	if r.AnnounceFrame = &a.frame; r.WillFrame != nil {
		r.Latency, r.Packets, r.Messages = new(millis(a.at-v.will.at)), new(a.frames-v.will.frames), new(a.messages-v.will.messages)
	}
	return r
}
