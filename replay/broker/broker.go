// Package broker plays a recording to a live MQTT broker, with a connection for
// each recorded one, and compares what is delivered with what was recorded.
//
// Make a Recording, give it every event of a capture, and call Play.
package broker

import (
	"crypto/tls"
	"time"
)

// Config says where to play, and what. Only URL is required.
type Config struct {
	// URL is mqtt://HOST[:PORT] or mqtts://HOST[:PORT]. Nothing else is contacted.
	URL string
	// TLS adjusts an mqtts connection.
	TLS *tls.Config
	// Username and Password serve every client. Each overrides the URL's.
	Username, Password string
	// RecordedPasswords sends a client's recorded user name and password instead, if it has any.
	RecordedPasswords bool

	// Speed divides the recorded times. The default is 1.
	Speed float64
	// From and To count from the capture's first frame. A zero To is its end.
	From, To time.Duration
	// Only and Except choose clients by node name, client id or IP address.
	Only, Except []string

	// Timeout is how long the broker may take to answer, and to publish a will
	// once it is due. The default is 10 s.
	Timeout time.Duration
	// Late is how far behind the recording a delivery is listed as late. The default is 100 ms.
	Late time.Duration

	// Starting, if not nil, is told the plan before anything is sent.
	Starting func(connections int, length time.Duration)
	// Waiting, if not nil, is told when a will holds the schedule up for more than a second.
	Waiting func(node string, atMost time.Duration)
}

// Kind is how a delivery differs from the recording.
type Kind string

// The kinds.
const (
	Missing Kind = "missing"
	Extra   Kind = "extra"
	Late    Kind = "late"
)

// Excuse is why an extra delivery is no fault of the broker.
type Excuse string

// The excuses.
const (
	Retained Excuse = "retained" // the broker held it as a retained message
	Outside  Excuse = "outside"  // no client of the replay published it
	Resumed  Excuse = "resumed"  // the broker had kept a session that the recorded one had not
	Gap      Excuse = "gap"      // the recording lacks bytes of this connection
)

// Difference is one delivery that is not as recorded.
type Difference struct {
	Kind           Kind
	Node           string // the receiver
	Topic, Payload string // their first 128 bytes
	// Frame is the recorded delivery. For an extra one it is the publication, or 0.
	Frame  int
	By     time.Duration // how late
	Excuse Excuse
}

// Will is a will that the replay provoked and waited for.
type Will struct {
	Node  string
	Frame int    // its first recorded delivery; 0 if there is none
	After string // "silence", "takeover", "close" or "reset"
	Came  bool
	// Recorded and Live run from the client's last act to the will. Recorded needs Frame, and Live needs Came.
	Recorded, Live time.Duration
}

// Result is what happened.
type Result struct {
	Connections int
	Packets     int // recorded packets that were sent
	Pings       int // PINGREQs that were added to keep clients alive
	Elapsed     time.Duration
	Held        time.Duration // how long wills held the schedule up

	// TimingMedian, TimingP99 and TimingMax say how long after its time a packet had been written.
	TimingMedian, TimingP99, TimingMax time.Duration

	// Expected recorded deliveries are either Delivered or Missing. Late ones are among the Delivered.
	Expected, Delivered, Missing, Late int
	// Extra deliveries have no excuse, and Excused ones do.
	Extra   int
	Excused map[Excuse]int
	// Unplayed recorded deliveries are not expected, as no client of the replay causes them.
	Unplayed int

	Differences []Difference // at most 1,000 of each kind and excuse
	Wills       []Will
	// Notes say what was made up or left out, and what the broker declined.
	Notes []string
}

const (
	maxRecording   = 256 << 20 // bytes held in memory
	maxSessions    = 50_000
	maxConnections = 4096 // at once
	maxFilters     = 1024 // known of one client
	maxPacket      = 32 << 20
	maxListed      = 1000
	maxShown       = 128

	slowest, fastest = 0.001, 10_000
)
