package decode

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/pelletier/go-toml/v2"

	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/tomlfile"
)

const profileVersion = 1

// ReadProfile parses a profile in the TOML form that WriteProfile writes.
func ReadProfile(r io.Reader) (arbiter.Profile, error) {
	var file struct {
		Version int `toml:"version"`
		arbiter.Profile
	}
	if err := tomlfile.Decode(r, &file); err != nil {
		return arbiter.Profile{}, err
	}
	if file.Version > profileVersion {
		return arbiter.Profile{}, fmt.Errorf("profile version %d needs a newer willshark", file.Version)
	}
	if _, err := arbiter.NewCodec(file.Profile); err != nil {
		return arbiter.Profile{}, err
	}
	for range file.Patterns() {
		return file.Profile, nil
	}
	return arbiter.Profile{}, errors.New("it describes no message: add a [[will]] with a topic")
}

const profileHelp = `# A willshark profile. Edit it, and pass it back with --profile FILE.
#
# In topic, payload and json, {node} is the node's name, {rtt} a number,
# {any} anything and {{ a brace. json matches fields by dotted path.
# Repeat a [[section]] to give a message several forms.
`

var kindHelp = map[arbiter.Kind]string{
	arbiter.Will:     "Published by the broker when a node is gone.",
	arbiter.Online:   "Published by a node when it is back.",
	arbiter.Register: "A node's mean RTT, in s, ms or us.",
	arbiter.Announce: "A node makes itself the arbiter.",
	arbiter.Probe:    "Sent by a node to itself, to time the echo.",
}

// WriteProfile writes a reading as commented TOML.
func WriteProfile(w io.Writer, r *Reading) error {
	b := bytes.NewBufferString(profileHelp)
	for _, doubt := range r.Doubts {
		fmt.Fprintf(b, "#\n# Check: %s.\n", strings.Trim(fmt.Sprintf("%q", doubt), `"`))
	}
	fmt.Fprintf(b, "\nversion = %d\n", profileVersion)
	if err := toml.NewEncoder(b).Encode(arbiter.Profile{Name: r.Profile.Name}); err != nil {
		return err
	}
	for kind, pattern := range r.Profile.Patterns() {
		fmt.Fprintf(b, "\n# %s\n[[%s]]\n", kindHelp[kind], kind)
		if err := toml.NewEncoder(b).Encode(pattern); err != nil {
			return err
		}
	}
	_, err := b.WriteTo(w)
	return err
}
