// Package testbed reads the file that describes a bench of boards.
package testbed

import (
	"cmp"
	_ "embed" // for Template
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/willshark/willshark/decode"
	"github.com/willshark/willshark/decode/arbiter"
	"github.com/willshark/willshark/internal/tomlfile"
)

const (
	version = 1
	// MaxNodes bounds a bench.
	MaxNodes = 256
	maxName  = 64
)

// Template is a commented file to start from.
//
//go:embed template.toml
var Template string

// File is a testbed file without mistakes.
type File struct {
	Version     int    `toml:"version"`
	Interface   string `toml:"interface"`
	ProfileName string `toml:"profile"`
	Broker      Broker `toml:"broker"`
	Nodes       []Node `toml:"node"`

	Folder  string           `toml:"-"`
	Profile *arbiter.Profile `toml:"-"`
	Port    uint16           `toml:"-"` // the broker's
}

// Broker is the [broker] table.
type Broker struct {
	Address     string   `toml:"address"`
	Username    string   `toml:"username"`
	PasswordEnv string   `toml:"password_env"`
	Start       bool     `toml:"start"`
	Config      []string `toml:"config"`
}

// Node is one [[node]].
type Node struct {
	Name     string   `toml:"name"`
	ID       string   `toml:"id"`
	Serial   string   `toml:"serial"`
	Baud     int      `toml:"baud"`
	ResetPin bool     `toml:"reset_pin"`
	Power    string   `toml:"power"`
	Hub      string   `toml:"hub"`
	Port     int      `toml:"port"`
	Topic    string   `toml:"topic"`
	Relay    int      `toml:"relay"`
	Off      []string `toml:"off"`
	On       []string `toml:"on"`
}

// checker collects mistakes.
type checker struct {
	path     string
	lines    map[string]int
	mistakes []error
	taken    map[string]bool
}

// Read reports every mistake with its line and key.
func Read(path string) (*File, error) {
	r, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	f, c := &File{Folder: filepath.Dir(path)}, checker{path: path, taken: map[string]bool{}}
	if c.lines, err = tomlfile.DecodeLines(r, f); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	trim(&f.Interface, &f.ProfileName, &f.Broker.Address, &f.Broker.PasswordEnv)
	c.refuse(f.Version > version, "version", "it needs a newer willshark")
	c.refuse(f.Interface == "", "interface", "it is missing; `willshark capture --list` shows the names")
	if err := f.loadProfile(); err != nil {
		c.refuse(true, "profile", err.Error())
	}
	c.broker(f)
	c.refuse(len(f.Nodes) < 2 || len(f.Nodes) > MaxNodes, "node", fmt.Sprintf("there are %d, and a testbed has from 2 to %d", len(f.Nodes), MaxNodes))
	for i := range min(len(f.Nodes), MaxNodes) {
		c.node(f, &f.Nodes[i], fmt.Sprintf("node.%d.", i+1))
	}
	return f, errors.Join(c.mistakes...)
}

func trim(texts ...*string) {
	for _, s := range texts {
		*s = strings.TrimSpace(*s)
	}
}

// refuse points at a key, or at its table if the key is missing.
func (c *checker) refuse(wrong bool, key, why string) {
	if !wrong {
		return
	}
	where, dot := c.path, strings.LastIndex(key, ".")
	table, _, _ := strings.Cut(key, ".")
	if line := cmp.Or(c.lines[key], c.lines[key[:max(dot, 0)]], c.lines[table]); line > 0 {
		where += fmt.Sprintf(": line %d", line)
	}
	if dot >= 0 {
		key = table + key[dot:]
	}
	c.mistakes = append(c.mistakes, fmt.Errorf("%s: %s: %s", where, key, why))
}

// claim refuses what an earlier node has too, which is how a copied table goes wrong.
func (c *checker) claim(key, kind, value string) {
	c.refuse(value != "" && c.taken[kind+" "+value], key, "an earlier node has the same "+kind)
	c.taken[kind+" "+value] = true
}

func (f *File) resolve(path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Folder, path)
}

func (f *File) loadProfile() error {
	switch strings.ToLower(f.ProfileName) {
	case "":
		return nil
	case arbiter.Default().Name:
		f.Profile = new(arbiter.Default())
		return nil
	}
	r, err := os.Open(f.resolve(f.ProfileName))
	if err != nil {
		return fmt.Errorf(`%w; name a file, or "default"`, err)
	}
	defer r.Close()
	p, err := decode.ReadProfile(r)
	if err == nil && (len(p.Announce) == 0 || len(p.Will) == 0) {
		err = errors.New("a failover needs a [[will]] and an [[announce]]")
	}
	if f.Profile = &p; err != nil {
		return fmt.Errorf("%s: %w", f.ProfileName, err)
	}
	return nil
}

func (c *checker) broker(f *File) {
	b := &f.Broker
	host, port, err := net.SplitHostPort(b.Address)
	if err != nil {
		host, port = strings.Trim(b.Address, "[]"), "1883"
	}
	number, err := strconv.ParseUint(port, 10, 16)
	_, notIP := netip.ParseAddr(host)
	wrong := err != nil || number == 0 || host == "" || notIP != nil && strings.ContainsAny(host, "/@: ")
	c.refuse(wrong, "broker.address", `give HOST or HOST:PORT, as in "localhost:1883"`)
	c.refuse(!wrong && b.Start && notIP != nil, "broker.address", "a private broker needs an IP address of this host to listen on")
	c.refuse(len(b.Config) > 0 && !b.Start, "broker.config", "it applies only with start = true")
	c.refuse(b.PasswordEnv != "" && b.Username == "", "broker.password_env", "it needs a username")
	b.Address, f.Port = net.JoinHostPort(host, port), uint16(number)
}

var kinds = []string{"uhubctl", "tasmota", "reset", "command", "manual"}

func (c *checker) node(f *File, n *Node, at string) {
	trim(&n.Name, &n.ID, &n.Serial, &n.Power, &n.Hub, &n.Topic)
	n.Power = strings.ToLower(n.Power)
	c.refuse(n.Name == "" || len(n.Name) > maxName, at+"name", fmt.Sprintf("give a name of up to %d bytes", maxName))
	c.claim(at+"name", "name", strings.ToLower(n.Name)) // names become files
	c.claim(at+"id", "id", n.ID)
	c.claim(at+"serial", "serial port", n.Serial)
	c.refuse(n.Baud < 0, at+"baud", "it cannot be negative")
	c.refuse(n.Serial == "" && (n.Baud != 0 || n.ResetPin || n.Power == "reset"), at+"serial", `it is missing, and baud, reset_pin and power = "reset" need it`)
	if strings.Contains(n.Serial, "/") { // COM3 is no path
		n.Serial = f.resolve(n.Serial)
	}
	if !slices.Contains(kinds, n.Power) {
		c.refuse(true, at+"power", fmt.Sprintf("%q is none of %s", n.Power, strings.Join(kinds, ", ")))
		return
	}
	for _, k := range []struct {
		key, kind       string
		given, optional bool
	}{
		{"hub", "uhubctl", n.Hub != "", false}, {"port", "uhubctl", n.Port != 0, false},
		{"topic", "tasmota", n.Topic != "", false}, {"relay", "tasmota", n.Relay != 0, true},
		{"off", "command", len(n.Off) > 0, false}, {"on", "command", len(n.On) > 0, false},
	} {
		c.refuse(k.kind == n.Power && !k.given && !k.optional, at+k.key, fmt.Sprintf("it is missing, and power = %q needs it", k.kind))
		c.refuse(k.kind != n.Power && k.given, at+k.key, fmt.Sprintf("it belongs to power = %q", k.kind))
	}
	c.refuse(n.Port < 0, at+"port", "ports count from 1")
	c.refuse(n.Relay < 0, at+"relay", "relays count from 1")
	c.refuse(strings.ContainsAny(n.Topic, "+#") || strings.HasPrefix(n.Topic, "cmnd/"), at+"topic", `give the plug's Topic alone, as in "plug2"`)
	switch n.Power {
	case "uhubctl":
		c.claim(at+"port", "hub and port", fmt.Sprint(n.Hub, " ", n.Port))
	case "tasmota":
		c.claim(at+"topic", "plug", fmt.Sprint(n.Topic, " ", max(n.Relay, 1)))
	}
}
