package report

import (
	"cmp"
	"encoding/xml"
	"strings"

	"github.com/willshark/willshark/replay"
)

type junitSuites struct {
	XMLName xml.Name     `xml:"testsuites"`
	Suites  []junitSuite `xml:"testsuite"`
}

type junitSuite struct {
	Name     string      `xml:"name,attr"`
	Tests    int         `xml:"tests,attr"`
	Failures int         `xml:"failures,attr"`
	Skipped  int         `xml:"skipped,attr"`
	Cases    []junitCase `xml:"testcase"`
}

type junitCase struct {
	Class   string       `xml:"classname,attr"`
	Name    string       `xml:"name,attr"`
	Failure *junitDetail `xml:"failure"`
	Skipped *junitDetail `xml:"skipped"`
}

type junitDetail struct {
	Message string `xml:"message,attr"`
	Text    string `xml:",chardata"`
}

// JUnit writes a suite for each check, with a test for each node. One without a capture's name is called fallback.
func JUnit(checks []Replay, fallback string) ([]byte, error) {
	var all junitSuites
	for _, check := range checks {
		suite := junitSuite{Name: Plain(cmp.Or(check.Capture, fallback))}
		failures := map[string]*junitDetail{}
		for _, v := range check.Violations {
			s := v.Section()
			if failures[v.Node.Name] == nil {
				failures[v.Node.Name] = &junitDetail{Message: Plain(s.Title)}
			}
			for _, line := range append([]string{s.Title}, s.Lines...) {
				failures[v.Node.Name].Text += Plain(line) + "\n"
			}
		}
		if check.Verdict == replay.Inconclusive {
			reason := strings.Join(append([]string{check.Headline()}, check.Notes...), " ")
			suite.Cases, suite.Skipped = []junitCase{{Class: suite.Name, Name: "replay", Skipped: &junitDetail{Message: Plain(reason)}}}, 1
		} else {
			for _, node := range check.Nodes {
				suite.Cases = append(suite.Cases, junitCase{Class: suite.Name, Name: Plain(node), Failure: failures[node]})
			}
		}
		suite.Tests, suite.Failures = len(suite.Cases), len(failures)
		all.Suites = append(all.Suites, suite)
	}
	b, err := xml.MarshalIndent(all, "", "  ")
	return append(append([]byte(xml.Header), b...), '\n'), err
}
