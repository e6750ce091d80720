//go:build unix

package main

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
)

func main() {
	runIfNode()
	faults := flag.Int("faults", 200, "how many faults to cause")
	seed := flag.Uint64("seed", rand.Uint64N(1e9), "what chooses the faults and the input")
	period := flag.Duration("soak", 0, "keep tasks moving for this long, instead of causing faults")
	flag.Parse()
	if flag.NArg() > 0 || *faults < 1 || *period < 0 {
		fmt.Fprintln(os.Stderr, "faults takes no arguments, and -faults and -soak must be positive")
		os.Exit(2)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	fmt.Println("Seed", *seed)
	var err error
	if *period > 0 {
		err = soak(ctx, os.Stdout, *seed, *period)
	} else {
		err = hurt(ctx, os.Stdout, *seed, schedule(*seed, *faults))
	}
	stop()
	if err != nil {
		fmt.Fprintf(os.Stderr, "Failed with seed %d: %v\n", *seed, err)
		os.Exit(1)
	}
	fmt.Println("Passed")
}
