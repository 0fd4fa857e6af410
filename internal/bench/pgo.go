//go:build unix

package main

import (
	"io"
	"os"
	"runtime/pprof"
	"slices"

	"github.com/willshark/willshark/internal/cli"
)

// profile runs the commands in this process, over every load, and writes where the time went.
func (b *bench) profile(path string, recipes []recipe) {
	var loads []load
	root := b.folder
	for _, r := range recipes { // all are made first, to keep that out of the profile
		b.folder = must(os.MkdirTemp(root, "load"))
		loads = append(loads, r.make())
	}
	f := must(os.Create(path))
	check(pprof.StartCPUProfile(f))
	for _, l := range loads {
		for _, args := range slices.Repeat(commands, b.runs) {
			cmd := cli.NewRoot()
			cmd.SetArgs(slices.Concat(args, []string{l.path}))
			cmd.SetOut(io.Discard)
			cmd.SetErr(io.Discard)
			_ = cmd.Execute() // a verdict comes as an error
		}
	}
	pprof.StopCPUProfile()
	check(f.Close())
}
