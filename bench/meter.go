package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"
)

// meter measures this process between the first start and the first stop.
type meter struct {
	profile   string // the file for a CPU profile, if any
	elsewhere bool   // the work is a child's, so this process's memory says nothing
	inputKiB  int    // records made beforehand, which are not the client's memory

	mu       sync.Mutex
	from, to reading
	samples  bytes.Buffer
	err      error
}

type reading struct {
	at      time.Time
	cpu     time.Duration
	allocs  uint64
	peakKiB int // 0 where the system does not say

	busyTicks, ticks int // of the whole machine
}

func (m *meter) start() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.from.at.IsZero() {
		if m.profile != "" {
			m.err = pprof.StartCPUProfile(&m.samples)
		}
		m.from = m.read()
	}
}

func (m *meter) stop() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.to.at.IsZero() {
		m.to = m.read()
		pprof.StopCPUProfile()
	}
}

func (m *meter) started() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return !m.from.at.IsZero()
}

// elapsed is the time so far, and after stop the whole.
func (m *meter) elapsed() time.Duration {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.to.at.IsZero() {
		return time.Since(m.from.at)
	}
	return m.to.at.Sub(m.from.at)
}

func (m *meter) read() reading {
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	r := reading{at: time.Now(), allocs: memory.Mallocs, peakKiB: peakKiB()}
	r.busyTicks, r.ticks = machineTicks()
	// Children count once they have been waited for, so a contender may be a command-line tool.
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		m.err = errors.Join(m.err, syscall.Getrusage(who, &usage))
		r.cpu += time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	return r
}

// peakKiB avoids getrusage, whose peak on Linux includes that of the parent process.
func peakKiB() (kib int) {
	status, _ := os.ReadFile("/proc/self/status")
	_, line, _ := bytes.Cut(status, []byte("VmHWM:"))
	_, _ = fmt.Sscan(string(line), &kib)
	return kib
}

// machineTicks returns zeros where the system does not say.
func machineTicks() (busy, all int) {
	stat, _ := os.ReadFile("/proc/stat")
	var user, nice, system, idle, ioWait, irq, softIRQ int
	_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d %d %d %d %d", &user, &nice, &system, &idle, &ioWait, &irq, &softIRQ)
	busy = user + nice + system + irq + softIRQ
	return busy, busy + idle + ioWait
}

// shareOut divides the machine's busy time between the client and the broker.
func (f figures) shareOut(cores int) {
	if busy, ok := f[machineBusy]; ok {
		f[clientShare] = 100 * f[cpu] * f[rate] / 1e9 / float64(cores)
		f[brokerShare] = max(busy-f[clientShare], 0)
	}
}

// report adds the meter's figures, and writes the profile.
func (m *meter) report(f figures, records int) error {
	if m.from.at.IsZero() || !m.to.at.After(m.from.at) {
		return errors.New("the contender did not start and stop the meter")
	}
	n := float64(records)
	f[rate] = n / m.elapsed().Seconds()
	if f[cpu] == 0 {
		f[cpu] = float64(m.to.cpu-m.from.cpu) / n
	}
	if ticks := m.to.ticks - m.from.ticks; ticks > 0 {
		f[machineBusy] = 100 * float64(m.to.busyTicks-m.from.busyTicks) / float64(ticks)
	}
	if !m.elsewhere {
		f[allocs] = float64(m.to.allocs-m.from.allocs) / n
		if m.to.peakKiB > 0 {
			f[peakRSS] = float64(m.to.peakKiB-m.inputKiB) / 1024
		}
	}
	if m.err != nil || m.profile == "" {
		return m.err
	}
	return os.WriteFile(m.profile, m.samples.Bytes(), 0o644)
}
