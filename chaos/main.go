//go:build linux

// Chaos puts Weir through long runs on real Apache Kafka. Run it from the repository's root:
//
//	go run ./chaos faults -duration 30m -seed 1   three brokers and seven groups, under faults
//	go run ./chaos soak -duration 20m             heap and goroutines must stay flat
//	go run ./chaos scale                          5,000 partitions, 10 MB records, 20 members
//
// Each starts its own Kafka on loopback, stops by itself, and leaves no process behind. A run that
// fails exits with 1 and keeps its logs and histories.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"syscall"
	"time"

	kafka "github.com/weir-stream/weir/internal/cluster" // This package has a cluster of its own.
)

type settings struct {
	duration time.Duration
	seed     uint64
	port     int
	external string // the addresses of a cluster that is already running
	only     string
	dir      string // for everything that the run writes
}

func main() {
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := dispatch(ctx, os.Args[1:])
	if stop(); err != nil {
		log.Fatal("FAIL: ", err)
	}
}

var errUsage = errors.New("usage: chaos faults|soak|scale [flags]")

func dispatch(ctx context.Context, args []string) error {
	if len(args) == 0 {
		return errUsage
	}
	var s settings
	var run func(context.Context, settings) error
	flags := flag.NewFlagSet(args[0], flag.ExitOnError)
	switch args[0] {
	case "faults":
		run = runFaults
		flags.DurationVar(&s.duration, "duration", 30*time.Minute, "how long to inject faults")
		flags.Uint64Var(&s.seed, "seed", 1, "picks the faults, their order and their victims")
		flags.IntVar(&s.port, "port", 24092, "the first of seven ports for Kafka")
		flags.StringVar(&s.only, "only", "", "a regular expression for the kinds of fault to inject (default all)")
	case "soak":
		run = runSoak
		flags.DurationVar(&s.duration, "duration", 20*time.Minute, "how long to run, at least a minute")
		flags.Uint64Var(&s.seed, "seed", 1, "picks the seeks")
		flags.IntVar(&s.port, "port", 24192, "the first of three ports for Kafka")
		flags.StringVar(&s.external, "brokers", "", "a running cluster's addresses, separated by commas (default a broker of its own)")
	case "scale":
		run = runScale
		flags.DurationVar(&s.duration, "duration", time.Minute, "how long to measure the idle consumer")
		flags.IntVar(&s.port, "port", 24292, "the first of three ports for Kafka")
	case memberRole:
		return runMember(ctx, args[1:])
	case gaugeRole:
		return runGauge(ctx, args[1:])
	default:
		return errUsage
	}
	if err := flags.Parse(args[1:]); err != nil || flags.NArg() > 0 {
		return errUsage
	}
	var err error
	if s.dir, err = os.MkdirTemp("", "weir-"+args[0]+"-"); err != nil {
		return err
	}
	log.Print("logs are in ", s.dir)
	if err := run(ctx, s); err != nil {
		return fmt.Errorf("%w\nthe logs are in %s", cmp.Or(context.Cause(ctx), err), s.dir)
	}
	log.Print("PASS")
	return os.RemoveAll(s.dir)
}

var sleep = kafka.Sleep

// patience bounds each wait for something that must happen.
const patience = 3 * time.Minute

// await calls check until it returns nil.
func await(ctx context.Context, what string, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if !sleep(ctx, 500*time.Millisecond) {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
	}
}

func between(r *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(r.Int64N(int64(most-least)))
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }
