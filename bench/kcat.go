package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"time"
)

// kcatReading are a consuming kcat's flags. It reads committed records by default. With its default
// queue, librdkafka stops fetching for a second each time that the queue fills.
func kcatReading(t *trial, flags ...string) []string {
	return append([]string{
		kcatName, "-b", strings.Join(t.Brokers, ","), "-K", "\t", "-X", "check.crcs=true",
		"-X", "queued.min.messages=10000000", "-X", "queued.max.messages.kbytes=2097151", "-X", "fetch.wait.max.ms=10",
	}, flags...)
}

func kcatDump(t *trial, _ string) []string { return kcatReading(t, "-C", "-t", t.Topic, "-e", "-q") }

// kcatLoad gets Weir's guarantee, codec and linger.
func kcatLoad(t *trial, file string) []string {
	return []string{
		kcatName, "-P", "-b", strings.Join(t.Brokers, ","), "-t", t.Scratch, "-K", "\t", "-z", "snappy",
		"-X", "enable.idempotence=true", "-X", fmt.Sprint("linger.ms=", linger.Milliseconds()), "-l", file,
	}
}

// kcatGroup consumes as a group, from when kcat reports its assignment until it exits. kcat has no
// handler: writing each record to a file stands in for one.
func kcatGroup(ctx context.Context, t *trial, file *os.File) error {
	command := kcatReading(t, "-G", t.Scratch, "-o", "0", "-c", strconv.Itoa(t.Count), t.Topic)
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Stdout = file
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	var line string
	for lines := bufio.NewReader(stderr); err == nil && !strings.Contains(line, "assigned:"); {
		line, err = lines.ReadString('\n')
	}
	t.meter.start()
	joining := cpuSoFar(cmd.Process.Pid)
	rest, readErr := io.ReadAll(stderr)
	err = errors.Join(err, readErr, cmd.Wait())
	t.meter.stop()
	if err != nil {
		return fmt.Errorf("kcat: %w: %s", err, rest)
	}
	t.figures[cpu] = float64(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()-joining) / float64(t.Count)
	t.noteToolMemory(cmd)
	return t.tallyLines(file)
}

// cpuSoFar is the CPU time of a running process's threads, or 0 where the system does not say.
func cpuSoFar(pid int) (sum time.Duration) {
	threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/schedstat", pid))
	for _, path := range threads {
		var ran time.Duration
		text, _ := os.ReadFile(path)
		_, _ = fmt.Sscan(string(text), &ran)
		sum += ran
	}
	return sum
}
