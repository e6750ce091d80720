// Levada runs stream processing jobs that are described in a pipeline file, on Kafka or on
// local files. Records go to standard output as JSON Lines, and all else to standard error.
package main

import "github.com/levada-streams/levada/cli"

func main() { cli.Main() }
