package infer_test

import (
	"fmt"
	"strings"
	"testing"
)

func numbered(format string, first int) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, first+i) }
}

func listed(names string) func(int) string {
	return func(i int) string { return strings.Split(names, ",")[i] }
}

var (
	addresses = numbered("10.0.0.%d", 11)
	integers  = numbered("%d", 1)
	macs      = func(i int) string {
		return fmt.Sprintf("5C:CF:7F:%02X:%02X:%02X", byte(i*37), byte(255-i*11), byte(0xAB+i))
	}
	words = listed("ash,birch,cedar,elm,fir,gum,hazel,ivy,juniper,kapok,larch,maple,nutmeg,oak,pine,quince,rowan,spruce,teak,willow")
	rooms = listed("居間,台所,寝室,玄関,浴室,書斎,廊下,車庫,屋根,地下,庭,倉庫,和室,洋室,客間,食堂,納戸,縁側,階段,物置")
)

func dialects() map[string]dialect {
	all := map[string]dialect{
		"default":            {},
		"no probe":           {probe: "-"},
		"probe by id":        {probe: "ping/<id> <uptime>"},
		"flat topics":        {probe: "<n> x", register: "r <n>,<ms>", announce: "a <n>", will: "w <n>"},
		"rtt first":          {register: "r <ms>,<n>"},
		"seconds":            {register: "r <n> <s>"},
		"microseconds":       {register: "r <n> <us>"},
		"whole ms":           {register: "r <n> <whole>"},
		"padded":             {register: "r <n>,<padded>"},
		"suffix ms":          {register: "r <n> <ms>ms"},
		"suffix µs":          {register: "r <n> <us>µs"},
		"suffix msec":        {register: "r <n> <ms>msec"},
		"suffix apart":       {register: "r <n>: <s> s"},
		"other numbers":      {register: "r <seq>,<n>,<uptime>,<rssi>,<ms>,<heap>"},
		"µs beside heap":     {register: "r <n>,<heap>,<us>"},
		"key=value":          {register: "r id=<n>&rtt=<seq>&t=<ms>", announce: "a id=<n>", will: "w id=<n>"},
		"NULs":               {register: "r <n>,<ms>\x00\x00", announce: "a <n>\x00", will: "w <n>\x00"},
		"CRLF":               {register: "r <n>,<ms>\r\n", announce: "a <n>\r\n", will: "w <n>\r\n"},
		"lines":              {register: "r <n>\r\n<ms>\r\n"},
		"swapped":            {probe: "x/will/<n> <seq>", register: "x/arbiter <n>,<ms>", announce: "x/will <n>", will: "x/register <n>"},
		"lying keys":         {register: `temp {"rtt":<seq>,"name":"esp","temp":<ms>,"unit":"<n>"}`, announce: `lwt {"dead":"<n>"}`, will: `leader {"leader":"<n>"}`},
		"beside id":          {register: `r {"client":"<id>","n":"<n>","v":<ms>}`},
		"selector digit":     {register: "bus 1,<n>,<ms>", announce: "bus 2,<n>", will: "bus 3,<n>"},
		"selector only":      {register: "bus 1,<n>,<ms>", announce: "bus 2,<n>,0", will: "bus 3,<n>,0"},
		"selector code":      {register: `bus {"t":1,"n":"<n>","v":<ms>}`, announce: `bus {"t":2,"n":"<n>","v":0}`, will: `bus {"t":3,"n":"<n>","v":0}`},
		"selector hello":     {register: `bus {"t":"r","n":"<n>","v":<ms>}`, announce: `bus {"t":"a","n":"<n>"}`, will: `bus {"t":"w","n":"<n>"}`, hello: `bus {"t":"h","n":"<n>"}`},
		"selector twins":     {register: `bus {"t":"r","n":"<n>","v":<ms>}`, telemetry: `bus {"t":"m","n":"<n>","v":<heap>}`},
		"status flag":        {will: `s {"n":"<n>","up":false}`, hello: `s {"n":"<n>","up":true}`},
		"status digit":       {will: "s/<n> 0", hello: "s/<n> 1"},
		"status role":        {will: "s/<n> offline", hello: "s/<n> online", announce: "s/<n> leader", reaction: "s/<n> follower"},
		"term":               {announce: "a <n>,<term>", twice: true},
		"term first":         {announce: "a <term>:<n>", twice: true},
		"previous":           {announce: "a <n>,<previous>", twice: true},
		"previous words":     {announce: "a <n> replaces <previous>", twice: true, names: words},
		"reason":             {announce: "a <n> <reason>", twice: true},
		"json extras":        {announce: `a {"old":"<previous>","new":"<n>","term":<term>,"why":"<reason>"}`, twice: true},
		"announced rtt":      {announce: "a <n>,<ms>"},
		"reboot":             {reboots: true, hello: "hello <n>"},
		"reboot flag":        {reboots: true, will: `s {"n":"<n>","up":false}`, hello: `s {"n":"<n>","up":true}`},
		"dated will":         {will: `w {"n":"<n>","since":<uptime>,"ip":"<ip>"}`},
		"will sentence":      {will: "w Node <n> (<ip>) is gone.", announce: "a I am <n>, the leader!"},
		"name and address":   {register: "r <n>,<ip>,<ms>"},
		"arrays":             {register: `r ["<n>",<seq>,<ms>]`, announce: `a ["<n>"]`, will: `w ["<n>"]`},
		"quoted rtt":         {register: `r {"n":"<n>","v":"<ms> ms"}`},
		"nearly json":        {register: "r {n:<n>,v:<ms>}", announce: "a {n:<n>}"},
		"name twice":         {register: `n/<n>/r {"n":"<n>","v":<ms>}`, announce: "n/<n>/a <n>", will: "n/<n>/w <n>"},
		"empty will":         {will: "w/<n>"},
		"empty announcement": {announce: "a/<n>"},
		"shared probe":       {probe: "echo <n>,<seq>"},
		"beside temperature": {register: "r <n>,<temp>,<ms>"},
		"repeats":            {repeats: true},
		"clears":             {clears: true},
		"follower dies":      {follower: true},
		"hello":              {hello: "hello <n>"},
		"telemetry":          {telemetry: "sensors <n>,<heap>"},
		"temperature":        {telemetry: "sensors/<n> <temp>"},
		"heartbeat":          {heartbeat: "beat <n>,<seq>"},
		"bare heartbeat":     {heartbeat: "beat <n>"},
		"reaction":           {reaction: "ack <n>"},
		"bystanders":         {bystanders: true},
		"every decoy":        {hello: "hello <n>", telemetry: "sensors <n>,<heap>", heartbeat: "beat <n>", bystanders: true, follower: true},
	}
	for _, separator := range strings.Split(",;:| \t=-_/", "") {
		all[fmt.Sprintf("separator %q", separator)] = dialect{register: "r <n>" + separator + "<ms>"}
	}
	layouts := map[string]dialect{
		"text":   {register: "r <n>:<ms>"},
		"topic":  {register: "n/<n>/r <ms>", announce: "n/<n>/a yes", will: "n/<n>/status Offline", hello: "n/<n>/status Online"},
		"json":   {register: `r {"dev":{"id":"<n>"},"m":{"seq":<seq>,"v":<ms>,"rssi":<rssi>}}`, announce: `a {"dev":{"id":"<n>"},"term":<term>}`, will: `w {"dev":{"id":"<n>"}}`},
		"both":   {register: "n/<n>/r <n>,<ms>", announce: "n/<n>/a <n>", will: "n/<n>/w <n>"},
		"shared": {register: "bus REG <n> <whole>", announce: "bus LEAD <n>", will: "bus GONE <n>"},
	}
	names := map[string]func(int) string{
		"addresses": addresses, "MACs": macs, "integers": integers, "words": words,
		"CJK": rooms, "client ids": clientID, "dashes": numbered("esp-lab-%02d", 1),
	}
	for layout, d := range layouts {
		for kind, name := range names {
			d.names = name
			all[kind+" in "+layout] = d
		}
	}
	return all
}

func TestDialects(t *testing.T) {
	for name, d := range dialects() {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachWay(t, d, []int{2, 4, 20}, func(t *testing.T, f *fleet) {
				r := f.evidence.Infer()
				if f.check(t, r); !r.Confirmed || r.Partial {
					t.Errorf("the failover does not confirm %+v", r)
				}
			})
		})
	}
}

func TestArbiterDeadBeforeCapture(t *testing.T) {
	for kind, names := range map[string]func(int) string{"addresses": addresses, "MACs": macs, "integers": integers, "words": words, "client ids": clientID} {
		t.Run(kind, func(t *testing.T) {
			eachWay(t, dialect{names: names, deadBefore: true}, []int{3, 20}, func(t *testing.T, f *fleet) { f.check(t, f.evidence.Infer()) })
		})
	}
}

func TestStalledElection(t *testing.T) {
	for name, d := range dialects() {
		d.stalls, d.twice = true, false
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			eachWay(t, d, []int{2, 12}, func(t *testing.T, f *fleet) {
				r := f.evidence.Infer()
				if r.Confirmed {
					t.Errorf("confirmed without a failover: %v", r.Profile)
				}
				// With no failover, a heartbeat looks like an announcement, and a fleet without probes like telemetry.
				if d.heartbeat == "" && !d.repeats && d.probe != "-" {
					f.check(t, r)
				}
			})
		})
	}
}

func TestTelemetryIsNoElection(t *testing.T) {
	for name, d := range map[string]dialect{
		"text":    {telemetry: "sensors <n>,<temp>"},
		"births":  {telemetry: "sensors/<n> <temp>", hello: "hello <n>"},
		"tasmota": {telemetry: `tele/<n>/SENSOR {"t":<temp>}`, hello: "tele/<n>/LWT Online", will: "tele/<n>/LWT Offline"},
		"two":     {telemetry: "sensors/<n> <temp>", register: "heap/<n> <heap>", follower: true},
	} {
		if d.probe, d.announce = "-", "-"; d.register == "" {
			d.register = "-"
		}
		t.Run(name, func(t *testing.T) {
			eachWay(t, d, []int{2, 4, 20}, func(t *testing.T, f *fleet) {
				if r := f.evidence.Infer(); r.Confirmed || r.Partial || r.Profile.Announce != nil || r.Profile.Register != nil {
					t.Errorf("taken for an election: %+v", r)
				}
			})
		})
	}
}

func TestDoubts(t *testing.T) {
	for name, c := range map[string]struct {
		dialect
		want string
	}{
		"one reading":       {dialect{}, ""},
		"two RTTs":          {dialect{register: `r {"n":"<n>","a":<ms>,"b":<ms>}`}, "registered RTT"},
		"two announcements": {dialect{heartbeat: "beat <n>", repeats: true}, "announcement"},
	} {
		t.Run(name, func(t *testing.T) {
			eachWay(t, c.dialect, []int{4}, func(t *testing.T, f *fleet) {
				if got := strings.Join(f.evidence.Infer().Doubts, "; "); !strings.Contains(got, c.want) || c.want == "" && got != "" {
					t.Errorf("doubts are %q, want %q", got, c.want)
				}
			})
		})
	}
}
