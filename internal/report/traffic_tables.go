package report

import (
	"fmt"
	"strings"
)

// TrafficTables names the tables of a Traffic, in their order.
var TrafficTables = []string{"clients", "sessions", "rtt", "topics", "types", "times", "token-types", "token-nodes"}

// Messages counts what a capture holds of either protocol.
func Messages(packets, tokens int) string {
	switch mqtt, token := Count(packets, "MQTT packet"), Count(tokens, "token message"); {
	case tokens == 0:
		return mqtt
	case packets == 0:
		return token
	default:
		return mqtt + " (" + token + ")"
	}
}

// Headline gives the totals.
func (t *Traffic) Headline() string {
	text := fmt.Sprintf("%s, %s and %s", Count(t.Frames, "frame"), Messages(t.Packets, t.TokenMessages), Count(t.Bytes, "byte"))
	if t.Duration.Known() {
		text += fmt.Sprintf(" in %.3f s", t.Duration/1000)
	}
	if t.Copies > 0 {
		text += fmt.Sprintf("; %d of the frames are copies, and count for no client", t.Copies)
	}
	return text
}

func (v Volume) row(name string, more ...Cell) []Cell {
	return append([]Cell{Text(name), Int(v.Frames), Int(v.Packets), Int(v.Bytes)}, more...)
}

// Table returns one of TrafficTables, with column names fit for CSV.
func (t *Traffic) Table(name string) (table Table) {
	switch name {
	case "clients":
		table.Columns = strings.Fields("client frames mqtt_packets bytes published delivered retransmissions connections")
		for _, c := range t.Clients {
			table.Add(c.row(c.Client, Int(c.Published), Int(c.Delivered), Int(c.Retransmissions), Int(c.Connections))...)
		}
	case "sessions":
		return t.sessions()
	case "rtt":
		table.Columns = strings.Fields("client registered_rtt_ms wire_rtt_ms probe_to_echo_ms probes registrations")
		for _, c := range t.Clients {
			if c.Probes+c.Registrations > 0 {
				table.Add(Text(c.Client), c.RegisteredRTT.Cell(3), c.WireRTT.Cell(3), c.Echo.Cell(3), Int(c.Probes), Int(c.Registrations))
			}
		}
	case "topics":
		table.Columns = strings.Fields("topic frames mqtt_packets bytes published delivered")
		for _, topic := range t.Topics {
			table.Add(topic.row(topic.Topic, Int(topic.Published), Int(topic.Delivered))...)
		}
	case "types":
		table.Columns = strings.Fields("type frames mqtt_packets bytes")
		for _, kind := range t.Types {
			table.Add(kind.row(kind.Type)...)
		}
	case "token-types":
		table.Columns = strings.Fields("type messages bytes copies")
		for _, v := range t.TokenTypes {
			table.Add(Text(v.Type), Int(v.Messages), Int(v.Bytes), Int(v.Copies))
		}
	case "token-nodes":
		table.Columns = strings.Fields("node type messages bytes copies")
		for _, v := range t.TokenNodes {
			table.Add(Int(int(*v.Node)), Text(v.Type), Int(v.Messages), Int(v.Bytes), Int(v.Copies))
		}
	case "times":
		table.Columns = strings.Fields("exchange count mean_ms median_ms p95_ms min_ms max_ms max_frame")
		for _, x := range t.Times {
			table.Add(Text(x.Exchange), Int(x.Count), x.Mean.Cell(3), x.Median.Cell(3), x.P95.Cell(3), x.Min.Cell(3), x.Max.Cell(3), Int(x.MaxFrame))
		}
	}
	return table
}

func (t *Traffic) sessions() Table {
	table := Table{Columns: strings.Fields("client client_id mqtt keepalive_s start_s end_s ending will")}
	orUnknown := func(s *string) Cell {
		if s == nil {
			return Text("unknown")
		}
		return Text(*s)
	}
	for _, c := range t.Clients {
		for _, s := range c.Sessions {
			id, will, end := orUnknown(s.ClientID), "unknown", (s.End / 1000).Cell(3)
			if s.ConnectFrame.Known() {
				if will = "none"; s.ClientID == nil {
					id = Text("")
				}
			}
			if w := s.Will; w != nil {
				if will = fmt.Sprintf("%s = %s (QoS %d", w.Topic, w.Payload, w.QoS); w.Retain {
					will += ", retained"
				}
				will += ")"
			}
			if !s.End.Known() {
				end = Text("")
			}
			table.Add(Text(c.Client), id, orUnknown(s.Version), (s.KeepAlive / 1000).Cell(0), (s.Start / 1000).Cell(3), end, Text(s.Ending), Text(will))
		}
	}
	return table
}

var trafficTitles = map[string]string{
	"clients": "Clients", "sessions": "Sessions", "rtt": "Mean round-trip times", "topics": "Topics", "types": "Packet types",
	"times": "Times at the capture point", "token-types": "Token messages", "token-nodes": "Token messages by sender",
}

// Section shows a table's first rows to people, or all of them if top is 0.
func (t *Traffic) Section(name string, top int) Section {
	s := Section{Title: trafficTitles[name], Table: t.Table(name)}
	rows := len(s.Table.Rows)
	if rows == 0 {
		return Section{}
	}
	for i, column := range s.Table.Columns {
		s.Table.Columns[i] = strings.ReplaceAll(column, "_", " ")
	}
	if top > 0 && rows > top {
		s.Table.Rows, s.Notes = s.Table.Rows[:top], []string{fmt.Sprintf("And %d more; --top 0 shows all.", rows-top)}
	}
	if name == "rtt" {
		s.Notes = append(s.Notes, "Wire RTT is probe to echo plus the link's shortest round trip. What a node registers above it is jitter, or waiting inside the node.")
	}
	return s
}
