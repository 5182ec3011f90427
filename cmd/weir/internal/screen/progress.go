package screen

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"
)

const (
	progressDelay    = 500 * time.Millisecond // short work shows no bar
	progressInterval = 100 * time.Millisecond
	barWidth         = 30
	clearLine        = "\r\x1b[K"
)

// Status is stderr, where messages may interrupt a progress bar. It is safe for concurrent use.
type Status struct {
	Out io.Writer

	mu    sync.Mutex
	drawn bool
}

// Write takes the bar away first.
func (s *Status) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.draw("")
	return s.Out.Write(p)
}

func (s *Status) draw(bar string) {
	if s.drawn || bar != "" {
		_, _ = io.WriteString(s.Out, clearLine+bar) // There is nowhere to report a failure.
	}
	s.drawn = bar != ""
}

// Progress shows a bar on a terminal, until stop is called. Measure runs on another goroutine,
// and returns a negative fraction if the whole is unknown.
func (s *Status) Progress(measure func() (records int64, fraction float64)) (stop func()) {
	if !IsTerminal(s.Out) {
		return func() {}
	}
	var drawing sync.WaitGroup
	began, stopped := time.Now(), make(chan struct{})
	drawing.Go(func() {
		for wait, more := progressDelay, true; more; wait = progressInterval {
			var bar string
			select {
			case <-stopped:
				more = false
			case <-time.After(wait):
				width, _ := Size(s.Out)
				records, fraction := measure()
				bar = Clip(progressLine(records, fraction, time.Since(began)), width-1)
			}
			s.mu.Lock()
			s.draw(bar)
			s.mu.Unlock()
		}
	})
	return sync.OnceFunc(func() {
		close(stopped)
		drawing.Wait()
	})
}

// progressLine words how far work has come.
func progressLine(records int64, fraction float64, elapsed time.Duration) string {
	text := fmt.Sprintf("%s  %s/s", Count(records, "record"), Rate(float64(records)/elapsed.Seconds()))
	if fraction = min(fraction, 1); fraction <= 0 {
		return text
	}
	filled, left := int(fraction*barWidth), time.Duration(float64(elapsed)*(1-fraction)/fraction)
	return fmt.Sprintf("%s%s %3.0f%%  %s  %s left", strings.Repeat("█", filled), strings.Repeat("░", barWidth-filled), fraction*100, text, Duration(left))
}
