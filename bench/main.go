// Bench measures Weir beside its peers on Apache Kafka, and prints the figures and the targets as
// Markdown. Run it from its own folder, on an idle machine:
//
//	go run . [-brokers HOST:PORT,...] [-only REGEXP] [-runs N] [-scale F] [-cpuprofile DIR] [-out FILE]
//
// The workloads are the tables in suite*.go. It exits with 1 if a run fails, and 0 if a target is
// merely missed.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

type options struct {
	brokers     string
	only        regexp.Regexp
	runs        int
	scale       float64
	profiles    string
	out         string
	list, clean bool
	trial       bool
}

func main() {
	var o options
	flag.StringVar(&o.brokers, "brokers", "", "use the cluster at these `addresses`, and leave the data there for next time (default: start one)")
	flag.TextVar(&o.only, "only", regexp.MustCompile(""), "run the workloads whose names match this `regexp`")
	flag.IntVar(&o.runs, "runs", 3, "runs of each contender")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the number of records by this, up to 10")
	flag.StringVar(&o.profiles, "cpuprofile", "", "write a CPU profile of each run to this `folder`")
	flag.StringVar(&o.out, "out", "", "store the results in this JSON `file`, which keeps those of other workloads")
	flag.BoolVar(&o.list, "list", false, "list the workloads, and exit")
	flag.BoolVar(&o.clean, "clean", false, "delete the benchmark's topics from -brokers, and exit")
	flag.BoolVar(&o.trial, "trial", false, "be one contender for one run, as standard input says (the benchmark passes this to itself)")
	flag.Parse()
	log.SetFlags(0)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := o.execute(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}

func (o *options) execute(ctx context.Context) (err error) {
	chosen := slices.DeleteFunc(suite(), func(w workload) bool { return !o.only.MatchString(w.name) })
	switch {
	case o.trial:
		return serveTrial(ctx, os.Stdin, os.Stdout)
	case flag.NArg() > 0:
		return fmt.Errorf("unexpected argument %q: choose workloads with -only", flag.Arg(0))
	case o.runs < 1:
		return errors.New("-runs must be at least 1")
	case !(o.scale > 0 && o.scale <= 10):
		return errors.New("-scale must be above 0 and at most 10")
	case o.clean && o.brokers == "":
		return errors.New("-clean needs -brokers")
	case len(chosen) == 0:
		return fmt.Errorf("no workload matches %q: see -list", &o.only)
	case o.list:
		for _, w := range chosen {
			fmt.Printf("%-20s %s\n", w.name, w.about)
		}
		return nil
	}

	if o.brokers == "" {
		defer func() { err = errors.Join(err, stopKafka()) }()
		if o.brokers, err = startKafka(ctx); err != nil {
			return err
		}
	}
	kafka, err := dialCluster(ctx, strings.Split(o.brokers, ","))
	if err != nil {
		return err
	}
	defer kafka.Close()
	if o.clean {
		return kafka.deleteTopics(ctx, namePrefix)
	}
	return (&runner{options: o, kafka: kafka}).runAll(ctx, chosen)
}
