// Functions is the whole levada command, with a function of its own for pipeline files. In this folder, try:
//
//	go run . run referrers.yaml --input visits=visits.csv
package main

import (
	"net/url"

	"github.com/levada-streams/levada/cli"
	"github.com/levada-streams/levada/pipeline"
)

func host(address string) (string, error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", err
	}
	return u.Hostname(), nil
}

func main() { cli.Main(pipeline.Func("host", host)) }
