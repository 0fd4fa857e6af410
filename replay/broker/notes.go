package broker

import (
	"fmt"
	"slices"
	"strings"
)

// notes gathers remarks, each once, with the clients or topics that it applies to.
type notes struct {
	order []string
	about map[string][]string
}

const maxNamed = 8

// add records a remark. Its format has one %s, for the subjects.
func (n *notes) add(format, subject string) {
	subjects, known := n.about[format]
	if !known {
		if n.order = append(n.order, format); n.about == nil {
			n.about = map[string][]string{}
		}
	}
	if subject = shown([]byte(subject)); len(subjects) <= maxNamed && !slices.Contains(subjects, subject) {
		n.about[format] = append(subjects, subject)
	}
}

func (n *notes) texts() (texts []string) {
	for _, format := range n.order {
		texts = append(texts, fmt.Sprintf(format, some(n.about[format])))
	}
	return texts
}

func some(names []string) string {
	if len(names) > maxNamed {
		return strings.Join(names[:maxNamed], ", ") + " and more"
	}
	return strings.Join(names, ", ")
}

func shown(b []byte) string { return string(b[:min(len(b), maxShown)]) }
