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
	"strings"
	"time"
)

// trialTimeout ends a run of scale 1 that hangs.
const trialTimeout = 90 * time.Second

// runner runs workloads, with a process for each run of each contender.
type runner struct {
	*options
	kafka *cluster
}

// runAll goes on past a workload that fails, and returns every failure.
func (r *runner) runAll(ctx context.Context, workloads []workload) error {
	var results []result
	var failures []error
	for _, w := range workloads {
		res, err := r.runWorkload(ctx, &w)
		if err == nil {
			results = append(results, res)
			printFigures(os.Stdout, &res)
			if r.out != "" {
				err = store(r.out, res)
			}
		}
		if err != nil {
			log.Printf("%s failed", w.name)
			failures = append(failures, fmt.Errorf("%s: %w", w.name, err))
		}
		if ctx.Err() != nil {
			break
		}
	}
	printTargets(os.Stdout, results)
	return errors.Join(failures...)
}

func (r *runner) runWorkload(ctx context.Context, w *workload) (result, error) {
	data := w.data.scaled(r.scale)
	if !w.unloaded {
		if err := r.kafka.load(ctx, data); err != nil {
			return result{}, err
		}
	}
	res, want := newResult(w, data, r.options), w.want(data)
	for round := range r.runs {
		for turn := range w.contenders {
			i := (round + turn) % len(w.contenders) // a different one goes first in each round
			c, began := &w.contenders[i], time.Now()
			figures, err := r.runOnce(ctx, w, c, data, want, round+1)
			if err != nil {
				return result{}, fmt.Errorf("%s: %w", c.name, err)
			}
			log.Printf("%s: %s, run %d of %d, took %.1f s", w.name, c.name, round+1, r.runs, time.Since(began).Seconds())
			res.Contenders[i].Runs = append(res.Contenders[i].Runs, figures)
		}
	}
	return res, res.conclude(w.targets)
}

func (r *runner) runOnce(ctx context.Context, w *workload, c *contender, data dataset, want total, round int) (_ figures, err error) {
	o := order{
		Workload: w.name, Contender: c.name, Brokers: r.kafka.brokers, Data: data, Topic: data.topic(),
		Scratch: namePrefix + "run-" + rand.Text(), Count: want.count(),
	}
	if r.profiles != "" {
		if err := os.MkdirAll(r.profiles, 0o755); err != nil {
			return nil, err
		}
		name := strings.NewReplacer("/", "-", " ", "-", ",", "", "%", "").Replace(fmt.Sprintf("%s.%s.%d.prof", w.name, c.name, round))
		o.Profile = filepath.Join(r.profiles, name)
	}
	defer func() { err = errors.Join(err, r.tidy(context.WithoutCancel(ctx), o.Scratch)) }()
	ctx, cancel := context.WithTimeout(ctx, time.Duration(float64(trialTimeout)*max(r.scale, 1)))
	defer cancel()
	return c.spawn(ctx, &o, want)
}

func (r *runner) tidy(ctx context.Context, scratch string) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	_, err := r.kafka.DeleteGroups(ctx, scratch) // A group that was never made is no error here.
	return errors.Join(err, r.kafka.deleteTopics(ctx, scratch))
}

func (c *contender) commandLine(ctx context.Context) ([]string, error) {
	if c.command != nil {
		return c.command(ctx)
	}
	self, err := os.Executable()
	return []string{self, "-trial"}, err
}

// spawn runs the contender's process, and returns its figures only if it did the whole job.
func (c *contender) spawn(ctx context.Context, o *order, want total) (figures, error) {
	command, err := c.commandLine(ctx)
	if err != nil {
		return nil, err
	}
	input, err := json.Marshal(o)
	if err != nil {
		return nil, err
	}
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
	return s.Figures, nil
}
