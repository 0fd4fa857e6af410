package decode

import (
	"fmt"
	"time"
)

const (
	// Two radios hear one hop within sameAir of each other, even if one of them needs a retry.
	sameAir = 5 * time.Millisecond
	// skewSigns is how many hops must show two clocks apart, and none together.
	skewSigns = 5
	// maxPairs bounds the pairs of interfaces that are watched; past it the watch begins anew.
	maxPairs = 1 << 16
)

// sighting is where and when a token message was first captured.
type sighting struct {
	time  time.Duration
	iface int
}

// skew notices captures that were merged though their clocks differ.
type skew struct {
	pairs map[[2]int]clocks
	said  bool
}

// clocks is what the hops that two interfaces share have shown.
type clocks struct {
	agree  bool
	signs  int
	least  time.Duration
	latest time.Duration // the first sighting of the last hop counted, so that retries count once
}

// compare takes two sightings of one hop, and describes the first skew that it is sure enough of.
func (s *skew) compare(first, again sighting) (problem string) {
	if s.said || first.iface == again.iface {
		return ""
	}
	if s.pairs == nil || len(s.pairs) == maxPairs {
		s.pairs = map[[2]int]clocks{}
	}
	key, apart := [2]int{min(first.iface, again.iface), max(first.iface, again.iface)}, (again.time - first.time).Abs()
	c := s.pairs[key]
	if c.agree = c.agree || apart <= sameAir; c.signs == 0 || apart < c.least {
		c.least = apart
	}
	if c.signs == 0 || first.time != c.latest {
		c.signs, c.latest = c.signs+1, first.time
	}
	if s.pairs[key] = c; c.agree || c.signs < skewSigns {
		return ""
	}
	s.said = true
	return fmt.Sprintf("two captures hold the same token hops %v apart, so their clocks probably differ, "+
		"which distorts durations, hop counts and waits; align them with editcap -t", c.least.Round(time.Millisecond))
}
