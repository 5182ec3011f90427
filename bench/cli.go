package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
)

// tool is a command line that dumps the trial's topic to its standard output, or loads a file into
// the scratch topic. Each line is a key, a tab and a value.
type tool func(t *trial, file string) []string

func weirDump(t *trial, _ string) []string {
	return []string{"weir", "consume", t.Topic, "-b", strings.Join(t.Brokers, ","), "--format", "{key}\t{value}"}
}

func weirLoad(t *trial, file string) []string {
	return []string{"weir", "produce", t.Scratch, file, "-b", strings.Join(t.Brokers, ","), "--key-separator", "\t"}
}

func dumpWith(dump tool) run {
	return withFile(func(ctx context.Context, t *trial, file *os.File) error {
		if err := t.timeTool(ctx, dump(t, file.Name()), file); err != nil {
			return err
		}
		return t.tallyLines(file)
	})
}

func (t *trial) tallyLines(file *os.File) error {
	if _, err := file.Seek(0, 0); err != nil {
		return err
	}
	lines := bufio.NewScanner(file)
	lines.Buffer(make([]byte, 2*t.Data.ValueBytes+batchBytes), 0)
	for lines.Scan() {
		key, value, _ := bytes.Cut(lines.Bytes(), []byte("\t"))
		t.tally.add(0, key, value)
	}
	return lines.Err()
}

func loadWith(load tool) run {
	return withFile(func(ctx context.Context, t *trial, file *os.File) error {
		lines := bufio.NewWriterSize(file, batchBytes)
		for r := range t.Data.all() {
			fmt.Fprintf(lines, "%s\t%s\n", r.key, r.value) // Flush returns the first error.
		}
		if err := errors.Join(lines.Flush(), t.createScratch(ctx)); err != nil {
			return err
		}
		if err := t.timeTool(ctx, load(t, file.Name()), nil); err != nil {
			return err
		}
		return t.kafka.readBack(ctx, t.Scratch, t.tally.add)
	})
}

// withFile gives a run an empty file.
func withFile(use func(context.Context, *trial, *os.File) error) run {
	return func(ctx context.Context, t *trial) error {
		file, err := os.CreateTemp("", namePrefix+"*.tsv")
		if err != nil {
			return err
		}
		return errors.Join(use(ctx, t, file), file.Close(), os.Remove(file.Name()))
	}
}

// timeTool meters a whole command, its start and its connecting included. The weir command is that
// of this checkout.
func (t *trial) timeTool(ctx context.Context, command []string, stdout *os.File) (err error) {
	if command[0] == "weir" {
		if command[0], err = build(ctx, "weir", "..", "./cmd/weir"); err != nil {
			return err
		}
	}
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	var stderr bytes.Buffer
	if cmd.Stderr = &stderr; stdout != nil {
		cmd.Stdout = stdout
	}
	t.meter.start()
	err = cmd.Run()
	t.meter.stop()
	if err != nil {
		return fmt.Errorf("%s: %w: %s", command[0], err, &stderr)
	}
	t.noteToolMemory(cmd)
	return nil
}

// noteToolMemory puts a finished command's peak in place of this process's figures for memory.
func (t *trial) noteToolMemory(cmd *exec.Cmd) {
	t.meter.elsewhere = true
	if usage, ok := cmd.ProcessState.SysUsage().(*syscall.Rusage); ok {
		t.figures[peakRSS] = float64(usage.Maxrss) / 1024
	}
}
