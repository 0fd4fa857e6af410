package report

import (
	"fmt"
	"strings"
	"time"

	"github.com/willshark/willshark/measure"
)

// Stats is a measure.Stats as it is reported.
type Stats struct {
	Count  int    `json:"count"`
	Mean   Figure `json:"mean"`
	Median Figure `json:"median"`
	P95    Figure `json:"p95"`
	Min    Figure `json:"min"`
	Max    Figure `json:"max"`
	StdDev Figure `json:"stddev"`
	Low    Figure `json:"ci95_low"`
	High   Figure `json:"ci95_high"`
}

// NewStats describes a sample.
func NewStats(sample measure.Sample) Stats {
	s := sample.Stats()
	return Stats{s.Count, Figure(s.Mean), Figure(s.Median), Figure(s.P95), Figure(s.Min), Figure(s.Max), Figure(s.StdDev), Figure(s.Low), Figure(s.High)}
}

var statsColumns = []string{"figure", "count", "mean", "median", "p95", "min", "max", "std dev", "95% CI of mean"}

func (s Stats) row(name string, decimals int) []Cell {
	return []Cell{
		Text(name), Int(s.Count), s.Mean.Cell(decimals), s.Median.Cell(decimals), s.P95.Cell(decimals),
		s.Min.Cell(decimals), s.Max.Cell(decimals), s.StdDev.Cell(decimals), Interval(s.Low, s.High, decimals),
	}
}

// Interval makes a cell of a confidence interval.
func Interval(low, high Figure, decimals int) Cell {
	if !low.Known() {
		return Cell{Number: true}
	}
	return Cell{low.Cell(decimals).Text + " to " + high.Cell(decimals).Text, true}
}

// Summary is a measure.Summary as it is reported.
type Summary struct {
	Arbiter   RoleSummary             `json:"arbiter"`
	Follower  RoleSummary             `json:"follower"`
	Detection Stats                   `json:"detection_ms"`
	Outcomes  map[measure.Outcome]int `json:"outcomes"`
	// Cautions say why the figures should not be taken for the protocol's.
	Cautions []string `json:"cautions"`
}

// RoleSummary is one role's figures. The three parts of the latency are means.
type RoleSummary struct {
	Count          int    `json:"count"`
	Latency        Stats  `json:"latency_ms"`
	Packets        Stats  `json:"packets"`
	Waiting        Figure `json:"mean_waiting_ms"`
	Nagle          Figure `json:"mean_nagle_ms"`
	Retransmission Figure `json:"mean_retransmission_ms"`
	SameSegment    int    `json:"same_segment"`
}

// NewSummary describes pooled failovers.
func NewSummary(s *measure.Summary) Summary {
	out := Summary{Detection: NewStats(s.Detection), Outcomes: map[measure.Outcome]int{}, Cautions: []string{}}
	for _, o := range outcomes {
		out.Outcomes[o] = s.Outcomes[o]
	}
	var brokerNagle, nodeNagle, resent []string
	for _, role := range []measure.Role{measure.Arbiter, measure.Follower} {
		pooled := s.Role(role)
		r := RoleSummary{Latency: NewStats(pooled.Latency), Packets: NewStats(pooled.Packets), SameSegment: pooled.SameSegment}
		r.Count = r.Latency.Count
		mean := func(causes ...measure.Cause) Figure {
			var total time.Duration
			for _, cause := range causes {
				total += pooled.Spent[cause]
			}
			return Millis(total, true) / Figure(r.Count)
		}
		r.Waiting, r.Nagle = mean(measure.Announcer, measure.Broker), mean(measure.BrokerNagle, measure.NodeNagle)
		r.Retransmission = mean(measure.Retransmission)
		for cause, shares := range map[measure.Cause]*[]string{measure.BrokerNagle: &brokerNagle, measure.NodeNagle: &nodeNagle, measure.Retransmission: &resent} {
			if part := mean(cause); part > r.Latency.Mean/20 {
				*shares = append(*shares, fmt.Sprintf("%.3f ms of the %ss' mean %.3f ms", part, role, r.Latency.Mean))
			}
		}
		if role == measure.Arbiter {
			out.Arbiter = r
		} else {
			out.Follower = r
		}
	}
	if s.Unpooled > 0 {
		out.Cautions = append(out.Cautions, fmt.Sprintf("Limit reached: the statistics leave out the last %s.", Count(s.Unpooled, "failover")))
	}
	if s.Ambiguous > 0 {
		out.Cautions = append(out.Cautions, fmt.Sprintf("In %s several nodes left together, and the capture does not show which was the arbiter. "+
			"The figures count from the first will, which may be a follower's; start the capture before the nodes connect.", Count(s.Ambiguous, "failover")))
	}
	caution := func(format string, shares []string) {
		if len(shares) > 0 {
			out.Cautions = append(out.Cautions, fmt.Sprintf(format, strings.Join(shares, ", and ")))
		}
	}
	caution("The broker's Nagle algorithm, not the election, accounts for %s: the broker held messages until a node's ACK. "+
		"Put `set_tcp_nodelay true` in mosquitto.conf and measure again before quoting these figures.", brokerNagle)
	caution("The announcer's own Nagle algorithm probably accounts for %s. In the firmware, call setNoDelay(true) after connecting.", nodeNagle)
	caution("Retransmission of lost segments accounts for %s.", resent)
	if n := out.Arbiter.SameSegment + out.Follower.SameSegment; n > 0 {
		text := fmt.Sprintf("In %s the will and the announcement shared a segment, which counts as 0 ms and 0 packets and lowers the means.", Count(n, "row"))
		if len(brokerNagle) == 0 {
			text += " With `set_tcp_nodelay true` mosquitto sends each at once."
		}
		out.Cautions = append(out.Cautions, text)
	}
	return out
}

var outcomes = []measure.Outcome{measure.Resolved, measure.Split, measure.Stalled, measure.Incomplete}

// Tally counts the failovers by outcome, as in "5 resolved, 1 split".
func (s *Summary) Tally() string {
	var parts []string
	for _, o := range outcomes {
		if s.Outcomes[o] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", s.Outcomes[o], o))
		}
	}
	return strings.Join(parts, ", ")
}

// Section gives the paper's table.
func (s *Summary) Section() Section {
	out := Section{Title: "Summary of failovers: " + s.Tally(), Table: Table{Columns: statsColumns}}
	add := func(name string, stats Stats, decimals int) {
		if stats.Count > 0 {
			out.Table.Add(stats.row(name, decimals)...)
		}
	}
	add("arbiter latency ms", s.Arbiter.Latency, 3)
	add("follower latency ms", s.Follower.Latency, 3)
	add("arbiter packets", s.Arbiter.Packets, 1)
	add("follower packets", s.Follower.Packets, 1)
	add("detection ms", s.Detection, 0)
	if s.Outcomes[measure.Split]+s.Outcomes[measure.Stalled]+s.Outcomes[measure.Incomplete] > 0 {
		out.Notes = append(out.Notes, "Latency and packets pool resolved failovers only. `willshark diagnose` explains the others.")
	}
	for _, caution := range s.Cautions {
		out.Notes = append(out.Notes, "CAUTION: "+caution)
	}
	return out
}

// Data gives one row per figure.
func (s *Summary) Data() Table {
	t := Table{Columns: []string{"role", "figure", "count", "mean", "median", "p95", "min", "max", "stddev", "ci95_low", "ci95_high"}}
	add := func(role measure.Role, figure string, s Stats) {
		t.Add(Text(role), Text(figure), Int(s.Count), s.Mean.Cell(4), s.Median.Cell(4), s.P95.Cell(4),
			s.Min.Cell(4), s.Max.Cell(4), s.StdDev.Cell(4), s.Low.Cell(4), s.High.Cell(4))
	}
	add(measure.Arbiter, "latency_ms", s.Arbiter.Latency)
	add(measure.Follower, "latency_ms", s.Follower.Latency)
	add(measure.Arbiter, "packets", s.Arbiter.Packets)
	add(measure.Follower, "packets", s.Follower.Packets)
	add("", "detection_ms", s.Detection)
	return t
}
