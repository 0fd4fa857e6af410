// Manpages writes willshark's man pages into a folder. It is a program of its
// own so that the Markdown converter stays out of the product.
package main

import (
	"log"
	"os"

	"github.com/spf13/cobra/doc"

	"github.com/willshark/willshark/internal/cli"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run ./internal/manpages FOLDER")
	}
	root := cli.NewRoot()
	root.DisableAutoGenTag = true
	if err := doc.GenManTree(root, &doc.GenManHeader{Section: "1", Source: "willshark", Manual: "willshark manual"}, os.Args[1]); err != nil {
		log.Fatal(err)
	}
}
