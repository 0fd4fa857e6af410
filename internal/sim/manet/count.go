package manet

import "context"

// Counts are the totals of a run.
type Counts struct {
	Rounds, Entries   []int // by node: how long it ran, and how often it entered
	Timeouts, Removed int
	Overlaps          int // rounds in which several nodes were in the critical section
}

// Count simulates c as Run does, but keeps only the totals, which is much faster.
func Count(ctx context.Context, c Config) (Counts, error) {
	if err := c.Check(); err != nil {
		return Counts{}, err
	}
	w := newWorld(c)
	w.run(ctx)
	return w.Counts, context.Cause(ctx)
}
