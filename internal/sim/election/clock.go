package election

import (
	"math/rand/v2"
	"slices"
	"time"
)

// clock is simulated time and what is due. Events of one instant run in the order they were set.
type clock struct {
	now  time.Duration
	set  uint64
	heap []event // by hand: container/heap would allocate for each event
}

type event struct {
	at    time.Duration
	order uint64
	do    func()
}

func (e *event) before(other *event) bool {
	return e.at < other.at || e.at == other.at && e.order < other.order
}

func (c *clock) after(d time.Duration, do func()) {
	c.set++
	e, i := event{c.now + d, c.set, do}, len(c.heap)
	for c.heap = append(c.heap, e); i > 0 && e.before(&c.heap[(i-1)/2]); i = (i - 1) / 2 {
		c.heap[i] = c.heap[(i-1)/2]
	}
	c.heap[i] = e
}

func (c *clock) pop() event {
	first, n := c.heap[0], len(c.heap)-1
	last, i := c.heap[n], 0
	for child := 1; child < n; child = 2*i + 1 {
		if child+1 < n && c.heap[child+1].before(&c.heap[child]) {
			child++
		}
		if last.before(&c.heap[child]) {
			break
		}
		c.heap[i], i = c.heap[child], child
	}
	c.heap[i] = last
	c.heap = c.heap[:n]
	return first
}

// advance runs all that is due within d.
func (c *clock) advance(d time.Duration) {
	end := c.now + d
	for len(c.heap) > 0 && c.heap[0].at <= end {
		e := c.pop()
		c.now = e.at
		e.do()
	}
	c.now = end
}

// dice uses only PCG's specified output and integers, so that every platform and Go release agrees.
type dice struct{ pcg *rand.PCG }

func newDice(seed, stream uint64) dice { return dice{rand.NewPCG(seed, stream)} }

func (d dice) below(n int) int { return int(d.pcg.Uint64() % uint64(n)) }

// upTo returns whole microseconds from 0 to limit.
func (d dice) upTo(limit time.Duration) time.Duration {
	return time.Duration(d.pcg.Uint64()%uint64(limit/time.Microsecond+1)) * time.Microsecond
}

func pick[T any](d dice, from ...T) T { return from[d.below(len(from))] }

// order returns 0 to n-1, shuffled.
func (d dice) order(n int) (shuffled []int) {
	for i := range n {
		shuffled = slices.Insert(shuffled, d.below(i+1), i)
	}
	return shuffled
}
