// Bench measures Weir beside its peers on Apache Kafka, and prints the figures and the targets as
// Markdown. Run it from its own folder, on an idle machine:
//
//	go run . [-brokers HOST:PORT,...] [-only REGEXP] [-contenders REGEXP] [-runs N] [-scale F] [-cpuprofile DIR] [-out FILE]
//	go run . -publish FILE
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
	tlsBrokers  string
	caFile      string
	only        regexp.Regexp
	contenders  regexp.Regexp
	runs        int
	scale       float64
	profiles    string
	out         string
	publish     string
	list, clean bool
	trial       bool
}

func main() {
	var o options
	flag.StringVar(&o.brokers, "brokers", "", "use the cluster at these `addresses`, and leave the data there for next time (default: start one)")
	flag.StringVar(&o.tlsBrokers, "tls-brokers", "", "the `addresses` at which the cluster of -brokers speaks TLS (default: skip the workloads that need it)")
	flag.StringVar(&o.caFile, "ca", "", "the PEM `file` that vouches for -tls-brokers")
	flag.TextVar(&o.only, "only", regexp.MustCompile(""), "run the workloads whose names match this `regexp`")
	flag.TextVar(&o.contenders, "contenders", regexp.MustCompile(""), "run the contenders whose names match this `regexp`, and skip targets that need others")
	flag.IntVar(&o.runs, "runs", 3, "runs of each contender")
	flag.Float64Var(&o.scale, "scale", 1, "multiply the number of records by this, up to 10")
	flag.StringVar(&o.profiles, "cpuprofile", "", "write a CPU profile of each run to this `folder`")
	flag.StringVar(&o.out, "out", "", "store the results in this JSON `file`, which keeps those of other workloads")
	flag.StringVar(&o.publish, "publish", "", "rewrite the figures and the chart in ../docs from this `file` of -out, and exit")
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
	chosen := o.choose(suite())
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
	case (o.tlsBrokers == "") != (o.caFile == "") || o.tlsBrokers != "" && o.brokers == "":
		return errors.New("-tls-brokers and -ca need each other, and -brokers")
	case o.publish != "":
		return publish(o.publish, "../docs")
	case len(chosen) == 0:
		return errors.New("no workload is left to run: see -list, and -help for -only, -contenders and -tls-brokers")
	case o.list:
		for _, w := range chosen {
			fmt.Printf("%-27s %s\n", w.name, w.about)
		}
		return nil
	}

	if o.brokers == "" {
		defer func() { err = errors.Join(err, stopKafka()) }()
		if err := o.startKafka(ctx); err != nil {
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
	r := runner{options: o, kafka: kafka, setup: describeSetup(ctx, kafka), wants: map[dataset]total{}}
	return r.runAll(ctx, chosen)
}

// choose keeps the workloads and the contenders that the options ask for and allow.
func (o *options) choose(all []workload) (chosen []workload) {
	noTLS := o.brokers != "" && o.tlsBrokers == ""
	for _, w := range all {
		w.contenders = slices.DeleteFunc(slices.Clone(w.contenders), func(c contender) bool { return !o.contenders.MatchString(c.name) })
		switch {
		case !o.only.MatchString(w.name) || len(w.contenders) == 0:
		case w.tls && noTLS:
			log.Printf("skipping %s, which needs -tls-brokers", w.name)
		default:
			chosen = append(chosen, w)
		}
	}
	return chosen
}
