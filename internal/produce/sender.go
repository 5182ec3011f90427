package produce

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// Sender makes a franz-go client safe to share. No caller's context reaches the client, where it
// could fail its neighbours' records. No user code runs on the client's goroutine, where it could
// not send or flush. And a record keeps its place in the buffer until its callback has returned,
// so that slow callbacks slow the senders and fill no memory.
type Sender struct {
	kafka  *kgo.Client // nil if records leave by another way, and sends are only counted
	closed error       // what a record fails with when Close cuts it off
	gate   gate
	known  sync.Map      // topics whose partitions the client has learned
	done   chan struct{} // closed when Close has nothing left to do

	_ [64]byte // senders write above this line and results below; keep them in separate cache lines

	mu        sync.Mutex
	results   []*Message // waiting for their callbacks
	spare     []*Message
	calling   bool // a goroutine is working through results
	lost      int  // unwatched failures since the last flush
	firstLost error
}

// NewSender returns a sender that owns the client, which may be nil.
func NewSender(kafka *kgo.Client, closed error) *Sender {
	s := &Sender{kafka: kafka, closed: closed, done: make(chan struct{})}
	s.gate.current = newRound()
	if kafka != nil {
		s.gate.limit.records, _ = kafka.OptValue(kgo.MaxBufferedRecords).(int64)
		if s.gate.limit.bytes, _ = kafka.OptValue(kgo.MaxBufferedBytes).(int64); s.gate.limit.bytes == 0 {
			s.gate.limit.bytes = math.MaxInt64
		}
	}
	return s
}

// Begin opens a send, which End, Start or Fail must follow. It returns nil after Close.
func (s *Sender) Begin() *Round { return s.gate.begin() }

// End ends a send.
func (s *Sender) End(r *Round) { s.gate.end(r, 1, load{}) }

// Start buffers the record, once there is room, and ends the send when the receiver has its result.
func (s *Sender) Start(ctx context.Context, r *Round, m *Message, to Receiver) {
	bytes := size(&m.Record)
	if err := s.admit(ctx, bytes); err != nil {
		s.Fail(r, m, to, err)
		return
	}
	if m.promise == nil {
		m.promise = func(_ *kgo.Record, err error) { s.finish(m, s.translate(err)) }
	}
	m.to, m.round, m.held = to, r, load{1, bytes}
	s.kafka.Produce(context.Background(), &m.Record, m.promise)
}

// Fail is Start for a record that will not be sent. The round is nil if Begin refused it.
func (s *Sender) Fail(r *Round, m *Message, to Receiver, err error) {
	m.to, m.round, m.held = to, r, load{}
	s.finish(m, err)
}

// Send writes the record without lingering, and waits for the result. If ctx ends first the record
// is abandoned: it may still be written, and the caller must not touch it again.
func (s *Sender) Send(ctx context.Context, r *Round, record *kgo.Record) (abandoned bool, err error) {
	bytes := size(record)
	if err := s.admit(ctx, bytes); err != nil {
		return false, err
	}
	s.gate.fork(r)
	write := func() error {
		defer s.gate.end(r, 1, load{1, bytes})
		return s.translate(s.writeNow(record))
	}
	if ctx.Done() == nil {
		return false, write()
	}
	written := make(chan error, 1)
	go func() { written <- write() }()
	select {
	case err := <-written:
		return false, err
	case <-ctx.Done():
		return true, fmt.Errorf("gave up waiting, and the message may still be written: %w", ctx.Err())
	}
}

// size is what franz-go counts against its own limit.
func size(r *kgo.Record) int64 {
	bytes := len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		bytes += len(h.Key) + len(h.Value)
	}
	return int64(bytes)
}

func (s *Sender) writeNow(r *kgo.Record) error {
	if _, known := s.known.Load(r.Topic); known {
		return s.kafka.ProduceSync(context.Background(), r).FirstErr()
	}
	// ProduceSync cuts the linger short only if it already knows the topic's partitions.
	written := make(chan error, 1)
	s.kafka.Produce(context.Background(), r, func(_ *kgo.Record, err error) { written <- err })
	defer s.hurry()()
	err := <-written
	if err == nil {
		s.known.Store(r.Topic, nil)
	}
	return err
}

func (s *Sender) translate(err error) error {
	if err == nil {
		return nil
	}
	if errors.Is(err, kgo.ErrClientClosed) {
		return s.closed
	}
	// A record that runs out of time or retries may fail with the network's last error alone.
	if _, network := errors.AsType[net.Error](err); network || errors.Is(err, io.EOF) {
		return fmt.Errorf("gave up reaching the broker, which may or may not have the message: %w", err)
	}
	return err
}

// hurry keeps what is buffered from lingering, until stop is called.
func (s *Sender) hurry() (stop func()) {
	ctx, stop := context.WithCancel(context.Background())
	if s.kafka != nil {
		go s.kafka.Flush(ctx) // fails only when stopped
	}
	return stop
}

// admit waits until the buffer has room for a record, and takes it.
func (s *Sender) admit(ctx context.Context, bytes int64) error {
	for overdraw := false; ; {
		if err := ctx.Err(); err != nil {
			return err
		}
		room := s.gate.take(bytes, overdraw)
		if room == nil {
			return nil
		}
		// Room comes when callbacks return, so one of them cannot wait for it. The client's own
		// limit still holds it back.
		if overdraw = inCallback(); overdraw {
			continue
		}
		stop := s.hurry()
		select {
		case <-room:
		case <-ctx.Done():
		}
		stop()
	}
}
