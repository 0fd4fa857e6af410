// Package field is the one table of fields, which filters, columns, the detail
// tree and the reference page share. Names and types are Wireshark's.
//
// A protocol is one file: it declares a Protocol and its fields, and in init
// gives it a function that lists an event's values in wire order.
package field

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/willshark/willshark/decode"
)

// Type says how an Item holds its value, and how it is written and compared.
type Type uint8

// The types. Those up to Clock are held in Item.Number, the others in Item.Bytes.
const (
	Number Type = iota
	Flag
	Seconds // held as nanoseconds
	Millis  // held as nanoseconds
	Clock   // held as nanoseconds since the Unix epoch
	Text
	Bytes
	MAC
	IPv4
	IPv6
	Layer // the bytes from its header on
	Label // no value: it is there or not
)

var typeNames = [...]string{
	"number", "flag", "seconds", "milliseconds", "date", "text", "bytes", "MAC address", "IPv4 address", "IPv6 address", "protocol", "label",
}

func (t Type) String() string { return typeNames[t] }

// Numeric reports whether values are held in Item.Number.
func (t Type) Numeric() bool { return t <= Clock }

// Field is one entry of the table.
type Field struct {
	Name, Title string
	Type        Type
	Protocol    *Protocol
	// Names, if not nil, names a number, or returns "".
	Names func(int64) string
	// Synonyms are Wireshark's names for numbers, where ours differ.
	Synonyms map[string]int64
	Hex      bool // people read it in hexadecimal
	Nested   bool // the tree shows it under the field before it
	Extra    bool // it repeats other fields, so it is shown only when asked for
	List     bool // it is an array in JSON even with one value
	Secret   bool // it may hold what HideSecrets covers, which no summary does

	index int
}

// Protocol is a group of fields. Its own Field tests for its presence.
type Protocol struct {
	*Field
	Fields []*Field
	// Message is set if the events that have it are messages. Its ranges are
	// then in Event.Bytes, and otherwise in Event.Frame.Data.
	Message bool

	rank    int // protocols are listed by rising rank, outermost first
	present func(*decode.Event) bool
	dissect func(*Dissector, *decode.Event)
	// summary, if not nil, describes the event. The innermost one is used.
	summary func([]byte, *decode.Event) []byte
}

var (
	protocols []*Protocol
	byName    = map[string]*Field{}
)

func newProtocol(rank int, name, title string, present func(*decode.Event) bool) *Protocol {
	p := &Protocol{rank: rank, present: present}
	p.Field = &Field{Name: name, Title: title, Type: Layer, Protocol: p, index: len(byName)}
	byName[name] = p.Field
	protocols = append(protocols, p)
	slices.SortStableFunc(protocols, func(a, b *Protocol) int { return cmp.Compare(a.rank, b.rank) })
	return p
}

// In reports whether e has the protocol.
func (p *Protocol) In(e *decode.Event) bool { return p.present(e) }

func (p *Protocol) field(name string, t Type, title string, options ...func(*Field)) *Field {
	f := &Field{Name: name, Title: title, Type: t, Protocol: p, index: len(byName)}
	for _, option := range options {
		option(f)
	}
	byName[name], p.Fields = f, append(p.Fields, f)
	return f
}

func inHex(f *Field)  { f.Hex = true }
func nested(f *Field) { f.Nested = true }
func secret(f *Field) { f.Secret = true }
func list(f *Field)   { f.List = true }
func extra(f *Field)  { f.Extra = true }

func named(names func(int64) string) func(*Field) { return func(f *Field) { f.Names = names } }

func listed(names map[int64]string) func(*Field) {
	return named(func(n int64) string { return names[n] })
}

// Protocols returns the table, outermost protocol first.
func Protocols() []*Protocol { return protocols }

// All returns every field, each protocol's own before the others.
func All() (fields []*Field) {
	for _, p := range protocols {
		fields = append(append(fields, p.Field), p.Fields...)
	}
	return fields
}

// Find returns a field, or nil.
func Find(name string) *Field { return byName[name] }

// Lookup is Find with an error that suggests the nearest name.
func Lookup(name string) (*Field, error) {
	if f := byName[name]; f != nil {
		return f, nil
	}
	if near := nearest(strings.ToLower(name)); near != "" {
		return nil, fmt.Errorf("%q is not a field; did you mean %s?", name, near)
	}
	return nil, fmt.Errorf("%.80q is not a field; `willshark fields` lists them", name)
}

// nearest also tries each field's title, since mqtt.keepalive is far from mqtt.kalive.
func nearest(name string) (best string) {
	const longest = 64
	if len(name) > longest {
		return ""
	}
	least := len(name)/3 + 1
	for _, f := range All() {
		_, short, _ := strings.Cut(f.Name, ".")
		titled := f.Protocol.Name + "." + strings.ToLower(strings.ReplaceAll(f.Title, " ", ""))
		if d := min(distance(name, f.Name), distance(name, titled), distance(name, short)+1); d < least {
			best, least = f.Name, d
		}
	}
	return best
}

// distance counts the edits between a and b; swapping neighbours is one.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}

// IsMessage reports whether e is a message, rather than a frame or a problem.
func IsMessage(e *decode.Event) bool {
	for _, p := range slices.Backward(protocols) {
		if p.Message && p.present(e) {
			return true
		}
	}
	return false
}

// AppendSummary appends what e means, in one line. Text from the network is not yet escaped.
func AppendSummary(b []byte, e *decode.Event) []byte {
	for _, p := range slices.Backward(protocols) {
		if p.summary != nil && p.present(e) {
			return p.summary(b, e)
		}
	}
	return b
}
