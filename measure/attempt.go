package measure

import (
	"cmp"
	"slices"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
)

const (
	// maxLogged bounds the frames kept for one failover. Rows that end later have unknown counts.
	maxLogged   = 1 << 17
	maxMessages = 4 * maxLogged
	// maxDeliveries bounds the rivals' announcements kept of one row. Its answer is always kept.
	maxDeliveries = 16
)

// attempt is a failover under way.
type attempt struct {
	Failover
	rows     map[*decode.Connection]*row
	order    []*row
	lastNews time.Duration   // of the latest will or announcement
	claims   map[string]*row // by announcer; nil if its publication was not captured
	awaited  int             // the row that last kept it from ending
	limits   *limits

	logged, messages int
	gappy            bool
	gaps             map[*decode.Connection]bool // in what the client sent
	stepped          []int                       // frames at which the clock cannot be trusted
}

// delivery is an announcement as one node was sent it.
type delivery struct {
	node string
	decode.Mark
	end uint32
}

// row follows one connection from its will on.
type row struct {
	conn       *decode.Connection
	will       delivery
	deliveries []delivery
	claim      *Announcement // its own announcement
	claimFrame int           // the frame that carried it; claim has the one that let the broker read it
	frames     []Frame
	fullAt     int    // the first frame that was not logged
	held       []Wait // what beforeClaim found
}

func newAttempt(f Failover, l *limits) *attempt {
	return &attempt{
		Failover: f, lastNews: f.Will.Time, limits: l,
		rows: map[*decode.Connection]*row{}, claims: map[string]*row{}, gaps: map[*decode.Connection]bool{},
	}
}

func (a *attempt) row(c *decode.Connection) *row {
	if a.rows[c] == nil {
		a.rows[c] = &row{conn: c}
		a.order = append(a.order, a.rows[c])
	}
	return a.rows[c]
}

func (a *attempt) will(e *decode.Event) {
	c := e.Conn
	// A node's own announcement may overtake a will that Nagle holds.
	if r := a.rows[c]; r != nil && (r.will.Frame != 0 || len(r.deliveries) > 0) {
		return
	}
	if c != a.Conn && (a.Conn != nil || c.Name() != a.Node) && c.First.Frame < a.Will.Frame {
		r := a.row(c)
		r.will, r.frames = delivery{Mark: e.Mark(), end: e.End}, nil
		a.segment(e)
		a.count(e)
	}
}

func (a *attempt) segment(e *decode.Event) {
	switch r := a.rows[e.Conn]; {
	case r == nil:
	case a.logged < maxLogged:
		a.logged++
		r.frames = append(r.frames, Frame{Mark: e.Mark(), FromBroker: e.FromBroker, TCP: e.TCP, Size: e.IP.Size})
	case r.fullAt == 0:
		r.fullAt = e.Frame.Number
		a.limits.reach(maxLogged, "frames in one failover; rows that end later have unknown counts")
	}
}

// count notes an MQTT packet under the frame that carried it.
func (a *attempt) count(e *decode.Event) {
	r := a.rows[e.Conn]
	if r == nil || r.fullAt != 0 {
		return
	}
	if a.messages++; a.messages > maxMessages {
		r.fullAt = e.Frame.Number
		a.limits.reach(maxMessages, "MQTT packets in one failover; rows that end later have unknown counts")
		return
	}
	for i := len(r.frames) - 1; i >= 0 && r.frames[i].Frame >= e.Frame.Number; i-- {
		if f := &r.frames[i]; f.Frame == e.Frame.Number {
			what := e.Packet.Type.String()
			if e.Arbiter.Kind != arbiter.None {
				what = e.Arbiter.Kind.String()
			}
			f.Messages = append(f.Messages, what)
			return
		}
	}
}

func (a *attempt) trouble(e *decode.Event) {
	switch {
	case e.Problem.Cause == decode.Clock && len(a.stepped) < maxNodes:
		a.stepped = append(a.stepped, e.Now.Frame)
	case e.Problem.Cause == decode.Gap && e.Conn != nil:
		if a.gappy = true; !e.FromBroker && e.Conn.First.Frame < a.Will.Frame {
			a.gaps[e.Conn] = true
		}
	}
}

// steps reports whether the clock may have stepped after one frame and up to another.
func (a *attempt) steps(after, upTo int) bool {
	i, _ := slices.BinarySearch(a.stepped, after+1)
	return i == maxNodes || i < len(a.stepped) && a.stepped[i] <= upTo
}

func (a *attempt) announced(node string) bool {
	_, found := a.claims[node]
	return found
}

// admit adds an announcer, and reports whether there was room.
func (a *attempt) admit(an Announcement, now time.Duration) bool {
	if len(a.Announcements) == maxParties {
		a.limits.reach(maxParties, "announcers in one failover; later ones count as followers")
		return false
	}
	a.Announcements, a.lastNews, a.claims[an.Node] = append(a.Announcements, an), now, nil
	return true
}

func (a *attempt) announce(e *decode.Event) {
	r, node := a.rows[e.Conn], e.Arbiter.Node
	// Where no arbiter was known, only a node that was told of the will shows that it began a failover.
	if r == nil && a.Assumed && len(a.Announcements) == 0 {
		return
	}
	if a.last = node; a.announced(node) || !a.admit(Announcement{node, e.Now}, e.Now.Time) {
		return
	}
	if r = a.row(e.Conn); r.claim != nil {
		a.claims[r.claim.Node] = nil
	}
	r.claim, r.claimFrame, a.claims[node] = &Announcement{node, e.Now}, e.Frame.Number, r
}

// deliver notes an announcement on its way to a node, and reports whether its publication was missed.
func (a *attempt) deliver(e *decode.Event) (unseen bool) {
	r, node := a.rows[e.Conn], e.Arbiter.Node
	if r == nil && e.Conn.First.Frame < a.Will.Frame && e.Conn.LastGap.Frame > a.Will.Frame {
		r = a.row(e.Conn) // its will is among the bytes that the capture lacks
	}
	if r == nil {
		return false
	}
	if unseen = !a.announced(node) && (len(a.Announcements) == 0 || len(r.deliveries) == 0); unseen {
		a.admit(Announcement{Node: node}, e.Now.Time)
		a.last = node
	}
	wanted := len(r.deliveries) < maxDeliveries || node == r.conn.Name() || a.claims[node] == r
	if wanted && !slices.ContainsFunc(r.deliveries, func(d delivery) bool { return d.node == node }) {
		r.deliveries, a.lastNews = append(r.deliveries, delivery{node, e.Mark(), e.End}), max(a.lastNews, e.Frame.Time)
	}
	return unseen
}

// answer returns the delivery that ends a row: an announcer's own echo, a follower's first.
func (a *attempt) answer(r *row) (d delivery, role Role) {
	name := r.conn.Name()
	if r.claim != nil {
		name = r.claim.Node
	}
	role = Follower
	if a.announced(name) {
		role = Arbiter
	}
	for _, d := range r.deliveries {
		if role == Follower || d.node == name {
			return d, role
		}
	}
	return delivery{}, role
}

// settled reports whether every node has had its answer for a while, or is gone.
func (a *attempt) settled(now time.Duration) bool {
	if len(a.Announcements) == 0 || now < a.lastNews+settle {
		return false
	}
	return !a.awaits(func(r *row) bool {
		d, _ := a.answer(r)
		return r.conn.Node != "" && r.conn.Ended().Frame == 0 && (d.Frame == 0 || !r.conn.Received(d.end))
	})
}

// awaits reports whether any row is pending. It is asked at every frame, so it starts at the row that last was.
func (a *attempt) awaits(pending func(*row) bool) bool {
	for range a.order {
		if pending(a.order[a.awaited]) {
			return true
		}
		a.awaited = (a.awaited + 1) % len(a.order)
	}
	return false
}

// brokerLeft reports whether the will was one of those that a broker sends as it shuts down.
func (a *attempt) brokerLeft(now time.Duration) bool {
	if now < a.Will.Time+shutdown || len(a.Announcements) > 0 || len(a.order) == 0 || a.Trigger != decode.ByUnknown {
		return false
	}
	return !a.awaits(func(r *row) bool {
		end := r.conn.Ended()
		return end.Frame == 0 || end.Time > a.Will.Time+shutdown
	})
}

// survived reports whether a row is a node that lived to receive the will.
func (a *attempt) survived(r *row, now time.Duration, atEnd bool) bool {
	c := r.conn
	switch {
	case c.Node == "" && r.claim == nil:
		return false // a monitor, which neither registers nor has a will
	case c.Name() == a.Node && !a.announced(a.Node):
		return false // the departed, back before its will
	case r.will.Frame == 0 || c.Received(r.will.end):
		return true
	}
	// The capture may end before an ACK was due.
	return atEnd && c.Ended().Frame == 0 && now-r.will.Time < settle && r.will.Time-c.LastFrame.Time < shortestSilence
}

// shortestSilence is longer than a live node stays quiet, as it probes every second.
const shortestSilence = 1400 * time.Millisecond

func (a *attempt) result(now decode.Mark, atEnd bool) Failover {
	f := a.Failover
	f.End = now
	for _, r := range a.claims {
		if r != nil {
			r.held = r.beforeClaim()
		}
	}
	unanswered := false
	for _, r := range a.order {
		if a.survived(r, now.Time, atEnd) {
			n := a.node(r)
			f.Nodes = append(f.Nodes, n)
			unanswered = unanswered || n.Announce.Frame == 0 && r.conn.Ended().Frame == 0
		}
	}
	slices.SortStableFunc(f.Nodes, func(a, b Node) int { return cmp.Or(cmp.Compare(a.Role, b.Role), arbiter.CompareNames(a.Name, b.Name)) })
	early := atEnd && now.Time < a.lastNews+overdue
	switch n := len(f.Announcements); {
	case n > 1:
		f.Outcome = Split
	case n == 1 && (!unanswered || !early):
		f.Outcome = Resolved
	case early || a.gappy:
		f.Outcome = Incomplete
	default:
		f.Outcome = Stalled
	}
	return f
}

func (a *attempt) node(r *row) Node {
	answer, role := a.answer(r)
	n := Node{Name: r.conn.Name(), Role: role, Will: r.will.Mark, Announce: answer.Mark}
	if r.claim != nil {
		n.Name = r.claim.Node
	}
	if n.Will.Frame == 0 || n.Announce.Frame == 0 {
		return n
	}
	n.Timed = n.Announce.Time >= n.Will.Time && n.Announce.Time != 0 && !a.steps(n.Will.Frame, n.Announce.Frame)
	n.Counted = r.fullAt == 0 || r.fullAt > n.Announce.Frame
	for _, f := range r.frames {
		if f.Frame > n.Announce.Frame {
			break
		}
		if n.Frames = append(n.Frames, f); f.Frame > n.Will.Frame {
			n.Packets, n.Messages = n.Packets+1, n.Messages+len(f.Messages)
		}
		// At the broker, its own data out of order means that the first transmission was missed.
		if f.FromBroker && f.TCP.Filling && (f.Frame == n.Will.Frame || f.Frame == n.Announce.Frame) {
			n.Timed, n.Counted = false, false
		}
	}
	if a.lacksFrames(r, n.Frames) {
		n.Counted = false
	}
	if n.Timed {
		n.Latency, n.WillHeld, n.Waits = n.Announce.Time-n.Will.Time, a.willHeld(r), a.waits(r, answer)
	}
	return n
}

// lacksFrames reports whether the capture missed a frame among those counted.
func (a *attempt) lacksFrames(r *row, counted []Frame) bool {
	return slices.ContainsFunc(counted[min(1, len(counted)):], func(f Frame) bool { return f.FromBroker && f.TCP.Early }) || a.gaps[r.conn]
}
