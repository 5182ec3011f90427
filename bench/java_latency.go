package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// rehearsals is how many times the data is sent to warm the JVM, over a second each time.
const rehearsals = 4

// javaEndToEnd is [endToEnd] for the Java client. The producer is the one that every consumer has,
// so it stays in this process, which is all that the meter sees. The two sides share the wall clock.
func javaEndToEnd(perSecond int) run {
	return func(ctx context.Context, t *trial) error {
		if err := t.readScratch(ctx); err != nil {
			return err
		}
		command, err := javaCommand(ctx, currentClient, "latency", strconv.Itoa(rehearsals+1))
		if err != nil {
			return err
		}
		input, err := json.Marshal(t.order)
		if err != nil {
			return err
		}
		ctx, kill := context.WithCancel(ctx)
		defer kill()
		cmd := exec.CommandContext(ctx, command[0], command[1:]...)
		cmd.Stdin, cmd.Stderr = bytes.NewReader(input), os.Stderr
		output, err := cmd.StdoutPipe()
		if err != nil {
			return err
		}
		if err := cmd.Start(); err != nil {
			return err
		}
		if err = t.feedJava(ctx, time.Second/time.Duration(perSecond), output); err != nil {
			kill()
		}
		return errors.Join(err, cmd.Wait())
	}
}

// feedJava is the other side of Arrivals.java.
func (t *trial) feedJava(ctx context.Context, gap time.Duration, output io.Reader) error {
	lines := bufio.NewReader(output)
	if _, err := lines.ReadString('\n'); err != nil {
		return fmt.Errorf("waiting for it to join: %w", err)
	}
	t.meter.start()
	defer t.meter.stop()
	for range rehearsals {
		if _, err := t.feed(ctx, time.Second/time.Duration(t.Data.Records)); err != nil {
			return err
		}
	}
	sent, err := t.feed(ctx, gap)
	if err != nil {
		return err
	}
	var report struct {
		sample
		Started []int64
	}
	if err := json.NewDecoder(lines).Decode(&report); err != nil {
		return fmt.Errorf("reading its report: %w", err)
	}
	t.tally.partitions[0].Add(uint64(report.Checksum)<<32 | uint64(report.Count))
	took := make([]float64, len(sent))
	for id := range took {
		took[id] = millis(time.UnixMicro(report.Started[id]).Sub(sent[id]))
	}
	t.noteLatencies(took)
	return nil
}
