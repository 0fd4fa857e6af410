package cli

import (
	"errors"
	"fmt"
	"net"
	"runtime"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/willshark/willshark/capture"
	"github.com/willshark/willshark/internal/report"
)

type captureCommand struct {
	liveFlags
	list             bool
	fileSize, buffer byteSize
}

func init() { register(newCapture) }

func newCapture() *cobra.Command {
	c := &captureCommand{buffer: 96 << 20} // holds 50,000 full Ethernet frames
	cmd := &cobra.Command{
		Use:   "capture -i INTERFACE -w FILE",
		Short: "Record traffic to a pcapng file",
		Long: `Records with the kernel's timestamps until Ctrl-C, --duration or --count, and
reports the frames that were dropped. The file stays valid after a kill or a
full disk. Record on the broker's host, and start before the nodes connect.

Linux needs no other program. Other systems need dumpcap or tcpdump.`,
		Example: `  willshark capture --list
  willshark capture -i wlan0 --port 1883 -w run.pcapng
  willshark capture -i any --port 1883 -w soak.pcapng --file-size 100M --files 20`,
		Args: cobra.NoArgs,
		RunE: c.run,
	}
	c.add(cmd)
	f := cmd.Flags()
	f.BoolVarP(&c.list, "list", "D", false, "list the interfaces")
	f.IntVarP(&c.config.Count, "count", "c", 0, "stop after `N` frames")
	f.Var(&c.fileSize, "file-size", "begin another numbered file at this size, such as 100M")
	f.IntVar(&c.config.Save.Files, "files", 0, "with --file-size, keep only the newest `N` files")
	f.Var(&c.buffer, "buffer", "the kernel's room for a burst")
	f.BoolVar(&c.config.Promiscuous, "promiscuous", false, "also take frames addressed to other hosts, as on a mirror port")
	return cmd
}

func (c *captureCommand) run(cmd *cobra.Command, _ []string) error {
	switch save := c.config.Save.Path; {
	case c.list:
		return listInterfaces(cmd)
	case c.config.Interface == "":
		return errors.New("name an interface with -i; `willshark capture --list` shows them")
	case save == "":
		return errors.New("name the file to write with -w, or - for standard output")
	case save == "-" && isTerminal(cmd.OutOrStdout()):
		return errors.New("a capture is not text; send it to a pipe or a file")
	}
	c.config.Save.FileSize, c.config.Buffer = int64(c.fileSize), int(min(c.buffer, 1<<31-1))
	live, err := c.listen(cmd)
	if err != nil {
		return err
	}
	status := newBar(cmd)
	var f capture.Frame
	for live.Next(cmd.Context(), &f) == nil {
		if status.isDue() {
			status.draw(report.Count(live.Frames(), "frame"))
		}
	}
	return live.Close()
}

func interfaces() (report.Table, error) {
	table := report.Table{Columns: []string{"interface", "state", "addresses"}}
	devices, err := net.Interfaces()
	for _, device := range devices {
		state := "down"
		if device.Flags&net.FlagUp != 0 {
			state = "up"
		}
		addresses, _ := device.Addrs() // it may have gone since
		table.Add(report.Text(device.Name), report.Text(state), report.Text(strings.Trim(fmt.Sprint(addresses), "[]")))
	}
	if runtime.GOOS == "linux" {
		table.Add(report.Text("any"), report.Text("up"), report.Text("all of the above"))
	}
	return table, err
}

func listInterfaces(cmd *cobra.Command) error {
	table, err := interfaces()
	if err != nil {
		return err
	}
	out := report.NewPrinter(cmd.OutOrStdout(), report.AsTable)
	out.Show(report.Section{Table: table})
	return out.Close()
}

func completeInterface(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	table, _ := interfaces() // completion has nowhere to show an error
	for _, row := range table.Rows {
		names = append(names, row[0].Text)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// byteSize is a flag such as 100M. Its units are powers of 1024.
type byteSize int64

func (b *byteSize) Type() string { return "size" }

func (b *byteSize) String() string {
	if *b > 0 && *b%(1<<20) == 0 {
		return fmt.Sprintf("%dM", *b>>20)
	}
	return strconv.FormatInt(int64(*b), 10)
}

func (b *byteSize) Set(s string) error {
	s = strings.ToUpper(strings.TrimSpace(s))
	number := strings.TrimRight(s, "KMGIB ")
	unit := strings.TrimSuffix(strings.TrimSuffix(strings.TrimSpace(s[len(number):]), "B"), "I")
	scale, known := map[string]float64{"": 1, "K": 1 << 10, "M": 1 << 20, "G": 1 << 30}[unit]
	n, err := strconv.ParseFloat(number, 64)
	if n *= scale; err == nil && known && n >= 1 && n < 1<<50 {
		*b = byteSize(n)
		return nil
	}
	return errors.New("give a size such as 500K, 100M or 2G")
}
