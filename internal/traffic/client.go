package traffic

import (
	"net/netip"
	"time"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/decode/mqtt"
)

// Client is the connections that go by one name. Its frames and bytes are
// those of TCP, both ways.
type Client struct {
	Name string
	Volume
	Published, Delivered, Retransmissions, Connections int
	Sessions                                           []Session

	Registered Mean // the RTTs that it registered
	Echo       Mean // from its probes to their echoes, at the capture point
	Wire       Mean // the same, plus the way from there to the client and back
}

// Mean is a running mean of times.
type Mean struct {
	Count int
	Sum   time.Duration
}

func (m *Mean) add(count int, sum time.Duration) { m.Count, m.Sum = m.Count+count, m.Sum+sum }

// Value returns the mean, if there is one.
func (m Mean) Value() (time.Duration, bool) {
	return m.Sum / time.Duration(max(1, m.Count)), m.Count > 0
}

// Session is one MQTT connection.
type Session struct {
	ClientID         string
	Address          netip.AddrPort
	Version          mqtt.Version
	KeepAlive        time.Duration
	Will             *mqtt.Will
	First, Connected decode.Mark // without a CONNECT, keepalive and will are unknown
	Ended            decode.Mark
	Ending           string
}

// session is what is counted while a connection lives. Its client's name is known only at the end.
type session struct {
	Client
	synAck     time.Duration
	handshake  time.Duration // from the last SYN-ACK to its ACK
	subscribed int           // the frame of its last SUBSCRIBE
	delivered  int           // the serial of the last publication that it was sent
	probeHash  uint64
}

func (t *Traffic) session(c *decode.Connection) *session {
	s := t.open[c]
	if s == nil {
		s = &session{}
		t.open[c] = s
	}
	return s
}

func (s *session) segment(e *decode.Event) {
	switch flags := e.TCP.Flags; {
	case e.TCP.Retransmission:
		s.Retransmissions++
	case e.FromBroker && flags&decode.SYN != 0:
		s.synAck = e.Now.Time
	case !e.FromBroker && s.synAck != 0 && flags&(decode.SYN|decode.RST) == 0:
		s.handshake, s.synAck = e.Now.Time-s.synAck, 0
	}
}

func (s *session) packet(e *decode.Event) {
	s.Packets++
	switch {
	case e.Packet.Type == mqtt.SUBSCRIBE:
		s.subscribed = e.Frame.Number
	case e.Packet.Type != mqtt.PUBLISH:
	case e.FromBroker:
		s.Delivered++
	default:
		if s.Published++; e.Arbiter.Kind == arbiter.Register {
			s.Registered.add(1, e.Arbiter.RTT)
		}
	}
}

// close adds a connection to its client.
func (t *Traffic) close(c *decode.Connection) {
	s := t.open[c]
	if delete(t.open, c); s == nil || s.Packets == 0 {
		return
	}
	name := c.Name()
	if t.clients[name] == nil && (len(t.clients) >= MaxClients || len(name) > maxName) {
		name, t.Overflowed = Others, true
	}
	client := t.clients[name]
	if client == nil {
		client = &Client{Name: name}
		t.clients[name] = client
	}
	client.Frames += c.Frames
	client.Bytes += c.Octets
	client.Packets += s.Packets
	client.Published += s.Published
	client.Delivered += s.Delivered
	client.Retransmissions += s.Retransmissions
	client.Connections++
	client.Registered.add(s.Registered.Count, s.Registered.Sum)
	client.Echo.add(s.Echo.Count, s.Echo.Sum)
	// Only the shortest time to an ACK is the link's: the others include delayed ACKs.
	link := c.RTT
	if s.handshake > 0 && (link == 0 || s.handshake < link) {
		link = s.handshake
	}
	if link > 0 {
		client.Wire.add(s.Echo.Count, s.Echo.Sum+link*time.Duration(s.Echo.Count))
	}
	if t.listed == MaxSessions || name == Others {
		t.Unlisted++
		return
	}
	t.listed++
	client.Sessions = append(client.Sessions, Session{
		c.ClientID, c.Client, c.Version, c.KeepAlive, keptWill(c.Will), c.First, c.Connected, c.Ended(), ending(c),
	})
}

// keptWill cuts a will to what a listing can show.
func keptWill(w *mqtt.Will) *mqtt.Will {
	if w == nil {
		return nil
	}
	cut := func(b []byte) []byte { return append([]byte(nil), b[:min(len(b), maxName)]...) }
	return &mqtt.Will{QoS: w.QoS, Retain: w.Retain, Topic: cut(w.Topic), Payload: cut(w.Payload)}
}

// ending names the first sign that a session was over.
func ending(c *decode.Connection) string {
	switch c.Ended() {
	case decode.Mark{}:
		return "open"
	case c.Refused:
		return "refused"
	case c.Disconnected:
		return "disconnect"
	}
	if trigger := c.Trigger(); trigger != decode.ByUnknown || c.BrokerClosed.Frame == 0 {
		return string(trigger)
	}
	return "broker"
}
