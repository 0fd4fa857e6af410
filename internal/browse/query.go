package browse

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/filter"
	"github.com/willshark/willshark/decode/token"
	"github.com/willshark/willshark/internal/browse/index"
	"github.com/willshark/willshark/internal/field"
)

// query says which rows the list shows. Filter and all mean what they do to the decode command.
type query struct {
	filter string // it compiles
	all    bool
	node   node
}

// node is one to follow: by its id in token messages, and otherwise by name. The zero value is nobody.
type node struct {
	name    string
	id      token.ID
	isToken bool
}

func tokenNode(id token.ID) node {
	if id == token.Everyone {
		return node{"all", id, true}
	}
	return node{fmt.Sprint("node ", id), id, true}
}

// nodesOf lists the nodes that one might follow from e.
func nodesOf(e *decode.Event) (nodes []node) {
	add := func(n node) {
		if n.name != "" && n != tokenNode(token.Everyone) && !slices.Contains(nodes, n) {
			nodes = append(nodes, n)
		}
	}
	if t := e.Token; t != nil {
		if t.Type == token.Join {
			add(tokenNode(t.Origin))
		}
		add(tokenNode(t.Sender))
		add(tokenNode(t.Receiver))
		return nodes
	}
	if e.Departure != nil {
		add(node{name: e.Departure.Node})
	}
	if e.Conn != nil && e.Conn.MQTT {
		add(node{name: e.Conn.Name()})
		return nodes
	}
	add(node{name: string(field.AppendParty(nil, e, true))})
	add(node{name: string(field.AppendParty(nil, e, false))})
	return nodes
}

// in reports whether the node sent or received e, or e is its will or its request to join.
func (n node) in(e *decode.Event) bool {
	if t := e.Token; n.isToken {
		return t != nil && (t.Sender == n.id || t.Receiver == n.id || t.Type == token.Join && t.Origin == n.id)
	}
	var b [64]byte
	return e.Departure != nil && e.Departure.Node == n.name ||
		string(field.AppendParty(b[:0], e, true)) == n.name || string(field.AppendParty(b[:0], e, false)) == n.name
}

func (q query) compile() func(*decode.Event) bool {
	keep := field.IsMessage
	if q.all || q.filter != "" {
		f, _ := filter.Compile(q.filter) // only a filter that compiles gets here
		keep = f.Match
	}
	copies := q.all || strings.Contains(q.filter, "token.copy")
	return func(e *decode.Event) bool {
		return (copies || !e.Repeat) && (q.node.name == "" || q.node.in(e)) && keep(e)
	}
}

// beat is how often the screen hears of the work in the background.
const beat = 40 * time.Millisecond

// scanner runs a query over an index, one beat at a time.
type scanner struct {
	index   *index.Index
	reader  *index.Reader
	keep    func(*decode.Event) bool
	next    int
	preview bool // it has seen one
}

// scanned is what one beat found.
type scanned struct {
	by     *scanner
	rows   []int
	next   int // the first row not yet judged
	status index.Status
	stale  bool // all that it found was of a preview that is over
}

func newScanner(x *index.Index, q query) *scanner {
	return &scanner{index: x, reader: x.Reader(), keep: q.compile()}
}

// scan is a tea.Cmd, and so runs in the background.
func (s *scanner) scan() tea.Msg {
	found := scanned{by: s}
	for deadline := time.Now().Add(beat); ; time.Sleep(beat / 4) {
		if found.status = s.index.Status(); s.preview && !found.status.Preview {
			return scanned{by: s, stale: true}
		}
		s.preview = found.status.Preview
		for s.next = max(s.next, found.status.First); s.next < found.status.End; s.next++ {
			if s.next%64 == 0 && time.Now().After(deadline) {
				break
			}
			if e := s.reader.Row(s.next); e != nil && s.keep(e) {
				found.rows = append(found.rows, s.next)
			}
		}
		if found.next = s.next; found.status.Done || time.Now().After(deadline) {
			return found
		}
	}
}
