// Withkafka runs a command while one Apache Kafka broker is up, with its address
// in LEVADA_TEST_BROKERS, and exits as the command did:
//
//	go run ./tools/withkafka go test -count=1 ./...
//
// LEVADA_TEST_KAFKA names another release, such as 3.3.2, for that broker and for those that tests start, unless they are secured.
//
// With --secured the broker also has TLS, SASL and an authorizer, and the command gets the variables
// with which levada logs in by SCRAM over TLS. LEVADA_TEST_MUTUAL_TLS is a port for LEVADA_TEST_CLIENT_PEM.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/levada-streams/levada/internal/testing/apachekafka"
)

func main() {
	secured := flag.Bool("secured", false, "add TLS, SASL and an authorizer")
	if flag.Parse(); flag.NArg() == 0 {
		fmt.Fprintln(os.Stderr, "usage: withkafka [--secured] COMMAND [ARGUMENT...]")
		os.Exit(2)
	}
	if err := run(*secured, flag.Arg(0), flag.Args()[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "withkafka:", err)
		if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.ExitCode() > 0 {
			os.Exit(exit.ExitCode())
		}
		os.Exit(1)
	}
}

func run(secured bool, name string, args []string) (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	cmd := exec.CommandContext(ctx, name, args...)
	if cmd.Err != nil {
		return cmd.Err
	}
	dir, err := os.MkdirTemp("", "levada-certificates-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	cluster, env, err := start(ctx, secured, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, cluster.Close()) }()

	cmd.Env = append(append(os.Environ(), env...), "LEVADA_TEST_BROKERS="+strings.Join(cluster.Addrs(), ","))
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	p, err := apachekafka.Spawn(cmd)
	if err != nil {
		return err
	}
	return p.Wait()
}

func start(ctx context.Context, secured bool, dir string) (_ *apachekafka.Cluster, env []string, err error) {
	if !secured {
		cluster, err := apachekafka.Start(ctx, apachekafka.Options{Version: apachekafka.Tested()})
		return cluster, nil, err
	}
	s, err := apachekafka.StartSecured(ctx, dir)
	if err != nil {
		return nil, nil, err
	}
	return s.Cluster, []string{
		"LEVADA_BROKERS=" + s.SASL, "LEVADA_TLS_CA=" + s.AuthorityFile,
		"LEVADA_SASL=scram-sha-512", "LEVADA_SASL_USER=" + apachekafka.Admin, "LEVADA_SASL_PASSWORD=" + s.Password,
		"LEVADA_TEST_MUTUAL_TLS=" + s.MutualTLS, "LEVADA_TEST_CLIENT_PEM=" + s.ClientFile,
	}, nil
}
