package template

import (
	"encoding/json"
	"strconv"
	"strings"
)

const (
	maxJSON  = 64 << 10
	maxDepth = 8
)

// Fields flattens a JSON object or array to its leaves, keyed by dotted path.
// Strings lose their quotes. It returns nil for any other payload.
func Fields(payload string) map[string]string {
	payload = strings.TrimLeft(payload, " \t\r\n")
	if len(payload) > maxJSON || payload == "" || payload[0] != '{' && payload[0] != '[' {
		return nil
	}
	fields := map[string]string{}
	if flatten(fields, "", json.RawMessage(payload), 0) != nil {
		return nil
	}
	return fields
}

func flatten(fields map[string]string, path string, raw json.RawMessage, depth int) error {
	children := map[string]json.RawMessage{}
	switch {
	case raw[0] == '"':
		var text string
		err := json.Unmarshal(raw, &text)
		fields[path] = text
		return err
	case raw[0] == '{' && depth < maxDepth:
		if err := json.Unmarshal(raw, &children); err != nil {
			return err
		}
	case raw[0] == '[' && depth < maxDepth:
		var items []json.RawMessage
		if err := json.Unmarshal(raw, &items); err != nil {
			return err
		}
		for i, item := range items {
			children[strconv.Itoa(i)] = item
		}
	default:
		fields[path] = string(raw)
	}
	if depth > 0 {
		path += "."
	}
	for key, child := range children {
		if err := flatten(fields, path+key, child, depth+1); err != nil {
			return err
		}
	}
	return nil
}
