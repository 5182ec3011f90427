package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"
)

// trialTimeout ends a run of scale 1 that hangs.
const trialTimeout = 3 * time.Minute

// slowFactor is how far behind the best a peer must be for one run to settle it.
const slowFactor = 3

// runner runs workloads, with a process for each run of each contender.
type runner struct {
	*options
	kafka *cluster
	setup setup
	wants map[dataset]total // of workloads that count each record once
}

// runAll goes on past a workload that fails, and returns every failure.
func (r *runner) runAll(ctx context.Context, workloads []workload) error {
	var results []result
	var failures []error
	for _, w := range workloads {
		res, err := r.runWorkload(ctx, &w)
		if err == nil {
			results = append(results, res)
			printGroup(os.Stdout, []result{res})
		} else {
			log.Printf("%s failed: %v", w.name, err)
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
			res = result{Workload: w.name, Failed: true} // so that an earlier result cannot stand for it
		}
		if r.out != "" {
			failures = append(failures, store(r.out, res))
		}
		if ctx.Err() != nil {
			break
		}
	}
	fmt.Print(legend, "\n")
	printTargets(os.Stdout, results)
	return errors.Join(failures...)
}

func (r *runner) runWorkload(ctx context.Context, w *workload) (_ result, err error) {
	data, scratch := w.data.scaled(r.scale), namePrefix+"run-"+rand.Text()[:8]
	if !w.unloaded {
		if err := r.kafka.load(ctx, data.topic(), data, nil); err != nil {
			return result{}, err
		}
	}
	defer func() { err = errors.Join(err, r.tidy(context.WithoutCancel(ctx), scratch)) }()
	res, want := newResult(w, data, r.options, r.setup), r.want(w, data)
	for round := range r.runs {
		if round == 1 && w.dropSlow {
			res.dropSlow(w.targets)
		}
		for turn := range w.contenders {
			i := (round + turn) % len(w.contenders) // a different one goes first in each round
			c, e, began := &w.contenders[i], &res.Contenders[i], time.Now()
			if e.Dropped {
				continue
			}
			o := order{
				Workload: w.name, Contender: c.name, Brokers: r.kafka.brokers, Data: data, Topic: data.topic(),
				Scratch: fmt.Sprintf("%s-%d-%d", scratch, round, i), Count: want.count(),
			}
			if w.tls {
				o.Brokers, o.CAFile = strings.Split(r.tlsBrokers, ","), r.caFile
			}
			figures, err := r.runOnce(ctx, c, &o, want, round+1)
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s: %s, run %d of %d, took %.1f s, of which %.1f s measured",
				w.name, c.name, round+1, r.runs, time.Since(began).Seconds(), float64(o.Count)/figures[rate])
			e.Runs = append(e.Runs, figures)
		}
	}
	err = res.conclude(w.targets)
	return res, err
}

func (r *runner) want(w *workload, data dataset) total {
	if w.times != nil {
		return w.want(data)
	}
	if r.wants[data] == 0 {
		r.wants[data] = w.want(data)
	}
	return r.wants[data]
}

func (r *runner) runOnce(ctx context.Context, c *contender, o *order, want total, round int) (figures, error) {
	if r.profiles != "" {
		if err := os.MkdirAll(r.profiles, 0o755); err != nil {
			return nil, err
		}
		name := strings.NewReplacer("/", "-", " ", "-", ",", "", "%", "").Replace(fmt.Sprintf("%s.%s.%d.prof", o.Workload, c.name, round))
		o.Profile = filepath.Join(r.profiles, name)
	}
	return c.spawn(ctx, o, want, time.Duration(float64(trialTimeout)*max(r.scale, 1)))
}

// tidy deletes the groups and topics of a workload's runs.
func (r *runner) tidy(ctx context.Context, scratch string) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	return errors.Join(r.kafka.deleteGroups(ctx, scratch), r.kafka.deleteTopics(ctx, scratch))
}

func (c *contender) commandLine(ctx context.Context) ([]string, error) {
	if c.command != nil {
		return c.command(ctx)
	}
	self, err := os.Executable()
	return []string{self, "-trial"}, err
}

// spawn runs the contender's process, and returns its figures only if it did the whole job.
func (c *contender) spawn(ctx context.Context, o *order, want total, timeout time.Duration) (figures, error) {
	command, err := c.commandLine(ctx)
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, timeout) // A first build may take longer than any run.
	defer cancel()
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
	// An interrupt lets it say how far it got.
	cmd.Cancel, cmd.WaitDelay = func() error { return cmd.Process.Signal(os.Interrupt) }, 5*time.Second
	output, err := cmd.Output()
	if err != nil {
		return nil, errors.Join(err, ctx.Err())
	}
	var s sample
	if err := json.Unmarshal(output, &s); err != nil {
		return nil, fmt.Errorf("reading its sample: %w", err)
	}
	switch {
	case s.Count != want.count():
		return nil, fmt.Errorf("it counted %d records, not %d", s.Count, want.count())
	case s.Checksum != want.checksum():
		return nil, fmt.Errorf("its checksum is %d, not %d", s.Checksum, want.checksum())
	}
	s.Figures.shareOut(runtime.NumCPU())
	return s.Figures, nil
}
