package scene

import (
	"fmt"
	"time"
)

// The topics of the default profile.
const (
	WillTopic     = "arbitration/will"
	RegisterTopic = "arbitration/register"
	AnnounceTopic = "arbitration/arbiter"
	probeTopic    = "arbitration/rtt/"
)

// Node describes the node at 192.0.2.host, which speaks the default profile with keepalive 2.
// The higher the host, the slower its link.
func Node(host byte) Options {
	name := fmt.Sprintf("192.0.2.%d", host)
	return Options{
		ID: fmt.Sprintf("board-%d", host), Host: host, RTT: time.Duration(host-10) * 4 * time.Millisecond, KeepAlive: 2,
		Will: Will(WillTopic, name), Filters: []string{WillTopic, RegisterTopic, AnnounceTopic, probeTopic + name},
	}
}

// Fleet returns a scene in which nodes 192.0.2.11 and up have run for a while, the first as arbiter.
func Fleet(nodes int) (*Scene, []*Client) {
	s := New()
	for i := range nodes {
		s.Join(Node(byte(11 + i)))
	}
	s.Run(3)
	s.Clients[0].Announce()
	s.Run(2)
	return s, s.Clients
}

// Name returns the client's address, which is its name as a node.
func (c *Client) Name() string { return c.Address.Addr().String() }

// Run has every live node probe and register once a second.
func (s *Scene) Run(seconds int) {
	for range seconds {
		next := s.Now + time.Second
		for _, c := range s.Live() {
			if c.Will != nil && string(c.Will.Topic) == WillTopic {
				c.Publish(probeTopic+c.Name(), fmt.Sprint(next/time.Second%1000))
				c.Register(c.RTT + next/time.Second%3*100*time.Microsecond)
			}
		}
		s.Now = max(s.Now, next)
	}
}

// Register publishes the node's RTT.
func (c *Client) Register(rtt time.Duration) {
	c.Publish(RegisterTopic, fmt.Sprintf("%s,%.2f", c.Name(), rtt.Seconds()*1000))
}

// Announce publishes the node's claim to be the arbiter.
func (c *Client) Announce() { c.PublishRetained(AnnounceTopic, c.Name()) }

// PowerCut kills the clients, lets their keepalive run out, and has the broker publish their wills.
func (s *Scene) PowerCut(clients ...*Client) {
	for _, c := range clients {
		c.Kill()
	}
	s.Run(3)
	for _, c := range clients {
		c.Expire()
	}
}
