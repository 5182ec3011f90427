// Package consume runs partitions. A record's way through it is: the pass's reader takes it from
// a fetch cursor (reader.go), and lends or queues it (admit.go, sprint.go). It becomes part of a
// job (job.go) that a worker runs (worker.go) or a stream pulls (stream.go), a failure is judged
// (failure.go), and the committer stores the progress (committer.go).
//
// Engine does that for whichever partitions it is given. Member gives it those of a consumer
// group, and Range those of a range.
//
// One mutex guards an engine and all its partitions, passes and jobs. It is never held across
// I/O or user code. Unexported methods expect it to be held unless they say otherwise.
package consume

import (
	"context"
	"errors"
	"hash/maphash"
	"sync/atomic"
	"time"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/deadletter"
	"github.com/weir-stream/weir/internal/fetch"
	"github.com/weir-stream/weir/internal/schedule"
	"github.com/weir-stream/weir/internal/topic"
)

// stuckAfter is how long a stop waits for handlers whose context has been cancelled.
const stuckAfter = time.Second

type (
	scheduler = schedule.Scheduler[*pass, batch.Record, *job]
	lane      = schedule.Lane[*pass, batch.Record, *job]
	item      = schedule.Item[batch.Record]
)

// Engine delivers the records of the partitions that it owns.
type Engine struct {
	cfg     Config
	shares  shares
	keySeed maphash.Seed
	kick    chan struct{} // asks for a commit round; nobody listens in a range

	// Set once, by connect.
	fetcher *fetch.Fetcher
	cluster *cluster.Cluster
	router  *deadletter.Router // nil if failed records have nowhere to go

	// Set once, by drive, before any pass opens.
	driver Driver
	runCtx context.Context

	stopping  context.Context // ends when the engine begins to stop
	beginStop context.CancelFunc
	alive     context.Context // ends when the background work must
	kill      context.CancelFunc
	contended atomic.Bool // there are fewer workers than partitions

	mu          lock
	changed     chan struct{} // made by a waiter, closed by notify
	owned       map[topic.Partition]*owned
	vanished    []*owned                   // disowned because their topic was recreated
	stragglers  map[topic.Partition][]*job // handlers of fenced passes that have not returned
	sched       *scheduler                 // nil until drive
	pauses      pauses
	goroutines  int
	rounds      int   // of commits, that have ended
	captureOwed bool  // the next commit round should take all progress
	err         error // why it stopped
	problems    problems
	counters    Counters

	workers
	forwarders
	memory
}

func (e *Engine) init(cfg Config) {
	e.cfg, e.shares, e.keySeed, e.kick = cfg, cfg.shares(), maphash.MakeSeed(), make(chan struct{}, 1)
	e.owned, e.stragglers = make(map[topic.Partition]*owned), make(map[topic.Partition][]*job)
	e.pullable = make(chan struct{}, 1)
	e.cfg.Log = e.mu.logger(cfg.Log)
	e.stopping, e.beginStop = context.WithCancel(context.Background())
	e.alive, e.kill = context.WithCancel(context.Background())
}

// connect makes the clients; they do no I/O yet.
func (e *Engine) connect() (err error) {
	e.fetcher, err = fetch.New(fetch.Config{Dial: e.cfg.Dial, Isolation: e.cfg.Isolation, Bytes: e.shares.fetch, Log: e.cfg.Log})
	if err != nil {
		return err
	}
	e.cluster = e.fetcher.Cluster()
	if routes := e.cfg.Routes; routes.DeadLetterTopic != "" || len(routes.RetryTopics) > 0 {
		e.router, err = deadletter.NewRouter(routes, e.cfg.Dial)
		if err == nil {
			e.spawn(e.checkRoutes)
		}
	}
	return err
}

// disconnect takes the lock itself. It waits for the engine's goroutines, but not for ever for
// those that are in user code.
func (e *Engine) disconnect() {
	e.mu.Lock()
	e.kill()
	e.dismissWorkers()
	ctx, cancel := context.WithTimeout(context.Background(), stuckAfter)
	defer cancel()
	e.await(ctx, func() bool { return e.goroutines == 0 })
	stuck := topic.Sorted(e.stragglers)
	e.mu.Unlock()

	if len(stuck) > 0 {
		e.cfg.Log.Error("stopped without handlers that ignore their cancelled context; their records will come again", "partitions", topic.List(stuck))
	}
	if e.router != nil {
		e.router.Close()
	}
	if e.fetcher != nil {
		e.fetcher.Close()
	}
}

// drive lets delivery begin. Handlers get the values of ctx, and its end stops intake.
func (e *Engine) drive(ctx context.Context, d Driver) error {
	switch {
	case e.stopping.Err() != nil:
		return errors.Join(ErrClosed, e.err)
	case e.sched != nil:
		return errors.New("the consumer is already being driven: use one of Run, RunBatch, Stream and Generations, once")
	}
	e.driver, e.runCtx = d, ctx
	e.sched = schedule.New[*pass, batch.Record, *job](e.callSize())
	e.limitWorkers()
	for _, o := range e.owned {
		e.regate(o)
	}
	return nil
}

// callSize is the most records that one call gets.
func (e *Engine) callSize() int {
	if e.driver.Batches {
		return e.cfg.BatchSize
	}
	return 1
}

// stop ends intake at once. A non-nil cause is what the consumer will report, if it is the first.
func (e *Engine) stop(cause error) {
	if e.stopping.Err() != nil {
		return
	}
	if e.err = cause; cause != nil {
		e.cfg.Log.Error("stopping", "error", cause)
	}
	e.beginStop()
	for _, o := range e.owned {
		e.regate(o)
	}
	e.notify()
}

// Stop is stop for callers without the lock.
func (e *Engine) Stop(cause error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stop(cause)
}

// spawn runs f, without the lock, on a goroutine that disconnect waits for.
func (e *Engine) spawn(f func()) {
	e.goroutines++
	go func() {
		defer func() {
			e.mu.Lock()
			defer e.mu.Unlock()
			if e.goroutines--; e.goroutines == 0 {
				e.notify()
			}
		}()
		f()
	}()
}

// await gives up the lock until the condition holds, and reports false if ctx ends first.
func (e *Engine) await(ctx context.Context, condition func() bool) bool {
	for !condition() {
		if ctx.Err() != nil {
			return false
		}
		e.sleep(ctx, nil)
	}
	return true
}

// sleep gives up the lock until notify is called, wake is signalled or ctx ends.
func (e *Engine) sleep(ctx context.Context, wake <-chan struct{}) {
	if e.changed == nil {
		e.changed = make(chan struct{})
	}
	changed := e.changed
	e.unlocked(func() {
		select {
		case <-changed:
		case <-wake:
		case <-ctx.Done():
		}
	})
}

func (e *Engine) notify() {
	if e.changed != nil {
		close(e.changed)
		e.changed = nil
	}
}

// unlocked runs f without the lock.
func (e *Engine) unlocked(f func()) {
	e.mu.Unlock()
	defer e.mu.Lock()
	f()
}

func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

type engineKey struct{}

// mark returns a context by which the engine can tell that a call comes from its own user code.
func (e *Engine) mark(ctx context.Context) context.Context {
	return context.WithValue(ctx, engineKey{}, e)
}

func (e *Engine) marked(ctx context.Context) bool { return ctx.Value(engineKey{}) == e }
