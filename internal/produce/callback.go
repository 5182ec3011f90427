package produce

import (
	"reflect"
	"runtime"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A Receiver hears the result of one record.
type Receiver interface {
	// Unwatched returns the error for a flush to report, or nil if Finish will tell the sender.
	Unwatched(err error) error
	// Finish may block, and may use the Sender.
	Finish(err error)
}

// Message is a record whose result will go to a receiver. It may be used again, for the same
// Sender, from the moment that the receiver's Finish is called.
type Message struct {
	Record kgo.Record

	to      Receiver
	round   *Round
	held    load
	err     error
	promise func(*kgo.Record, error) // made once
}

// finish queues a result for its receiver. It runs on the client's goroutine, and never blocks.
func (s *Sender) finish(m *Message, err error) {
	if m.err = err; err != nil {
		s.Lose(m.to.Unwatched(err))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.results = append(s.results, m)
	if !s.calling {
		s.calling = true
		go Callback(func() { s.callBack(nil) })
	}
}

// callBack hands over results in order, beginning with any left over, until none is waiting.
func (s *Sender) callBack(left []*Message) {
	var (
		round *Round
		sends int
		freed load
	)
	// Ending a run of sends at once keeps this goroutine off the senders' lock.
	endRun := func() {
		if round != nil {
			s.gate.end(round, sends, freed)
		}
		round, sends, freed = nil, 0, load{}
	}
	defer func() {
		if sends > 0 { // A callback has ended the goroutine, as t.Fatal does.
			endRun()
			go Callback(func() { s.callBack(left) })
		}
	}()
	for batch := left; ; left = batch {
		for len(left) > 0 {
			m := left[0]
			if left = left[1:]; m.round != round {
				endRun()
			}
			round, sends, freed = m.round, sends+1, load{freed.records + m.held.records, freed.bytes + m.held.bytes}
			m.to.Finish(m.err)
		}
		endRun()
		if batch = s.nextBatch(batch); batch == nil {
			return
		}
	}
}

// nextBatch trades a slice that is done with for the waiting results, or nil if there are none.
func (s *Sender) nextBatch(used []*Message) []*Message {
	clear(used)
	s.mu.Lock()
	defer s.mu.Unlock()
	if used != nil {
		s.spare = used[:0]
	}
	if s.calling = len(s.results) > 0; !s.calling {
		return nil
	}
	batch := s.results
	s.results, s.spare = s.spare, nil
	return batch
}

// Callback runs user code that a flush would wait for, in such a way that the code can itself
// send, flush and close.
//
//go:noinline
func Callback(f func()) { f() }

// inCallback reports whether the caller runs below Callback, where it must not wait for callbacks
// to finish. A callback gets no context to carry that mark, so the stack is the only place to
// look. Only calls that are about to block ask.
func inCallback() bool {
	entry := reflect.ValueOf(Callback).Pointer()
	var callers [64]uintptr
	for skip := 0; ; skip += len(callers) {
		n := runtime.Callers(skip, callers[:])
		for _, pc := range callers[:n] {
			if f := runtime.FuncForPC(pc - 1); f != nil && f.Entry() == entry {
				return true
			}
		}
		if n < len(callers) {
			return false
		}
	}
}
