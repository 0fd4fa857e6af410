// Willshark captures, decodes, measures and replays MQTT and token traffic.
package main

import (
	"os"

	"github.com/willshark/willshark/internal/cli"
)

func main() { os.Exit(cli.Main()) }
