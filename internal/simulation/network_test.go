//go:build synctests

package simulation

import (
	"bytes"
	"context"
	"encoding/binary"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/cluster"
	"github.com/weir-stream/weir/internal/history"
)

// latency is that of a request when nothing is wrong. Without any, a busy loop would stop the clock.
const latency = 2 * time.Millisecond

type mishap string

const (
	lostRequest  mishap = "lost request"
	lostResponse mishap = "lost response"
	lateRequest  mishap = "late request"
	lateResponse mishap = "late response"
	outage       mishap = "outage in place of the response"
	strayRequest mishap = "request that arrives after its connection broke"
	falseError   mishap = "an error, though it was applied" // EndTxn only
)

// trap is a mishap that waits for the next request of its kind.
type trap struct {
	key    kmsg.Key
	mishap mishap
	delay  time.Duration
}

// host is one member's place on the network.
type host struct {
	world *world
	name  string

	mu     sync.Mutex
	up     context.Context // ends when the host is cut off
	cut    context.CancelFunc
	traps  []trap
	closed bool
}

func newHost(w *world, name string) *host {
	h := &host{world: w, name: name}
	h.up, h.cut = context.WithCancel(context.Background())
	return h
}

// close breaks all connections, and refuses new ones for ever.
func (h *host) close() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.closed = true
	h.cut()
}

// isolate does the same for a while.
func (h *host) isolate(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.cut()
	time.AfterFunc(d, h.repair)
}

// repair ends an isolation, and takes the traps away.
func (h *host) repair() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.traps = nil; h.up.Err() != nil && !h.closed {
		h.up, h.cut = context.WithCancel(context.Background())
	}
}

func (h *host) set(t trap) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.traps = append(h.traps, t)
}

func (h *host) spring(key kmsg.Key) trap {
	h.mu.Lock()
	defer h.mu.Unlock()
	i := slices.IndexFunc(h.traps, func(t trap) bool { return t.key == key })
	if i < 0 {
		return trap{}
	}
	t := h.traps[i]
	h.traps = slices.Delete(h.traps, i, i+1)
	h.world.journal.note(history.Fault, h.name, "%s: %s (%v)", key.Name(), t.mishap, t.delay)
	return t
}

func (h *host) dial(ctx context.Context, network, address string) (net.Conn, error) {
	h.mu.Lock()
	up := h.up
	h.mu.Unlock()
	if up.Err() != nil {
		return nil, &net.OpError{Op: "dial", Net: network, Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	}
	broker, err := h.world.network.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	near, far := net.Pipe()
	c := &connection{Conn: near, requests: make(chan []byte, 64), closed: make(chan struct{})}
	go func() {
		// The broker's side stays open until it has answered. Unlike Kafka, kfake never expires a
		// member whose connection closed while it waited to join.
		defer broker.Close()
		defer far.Close()
		defer context.AfterFunc(up, func() { far.Close() })()
		for {
			select {
			case request := <-c.requests:
				if !h.relay(up, c, request, broker, far) {
					return
				}
			case <-c.closed:
				return
			}
		}
	}()
	return c, nil
}

// relay carries one request and its response, and reports whether the connection goes on.
func (h *host) relay(up context.Context, c *connection, request []byte, broker, client net.Conn) bool {
	key := kmsg.Key(binary.BigEndian.Uint16(request[4:]))
	t := h.spring(key)
	if t.mishap == strayRequest {
		client.Close()
	}
	if t.mishap == lostRequest || !cluster.Sleep(up, latency) || (t.mishap == lateRequest || t.mishap == strayRequest) && !cluster.Sleep(up, t.delay) {
		return false
	}
	// Any other request may arrive after its sender gave up. Kafka cannot order two commits of one
	// generation, so only ExactlyOnce promises anything while a stale one stands.
	if key == kmsg.OffsetCommit && c.isClosed() && h.world.setup.guarantee != weir.ExactlyOnce {
		return false
	}
	if key == kmsg.JoinGroup {
		request = hurryRebalance(request)
	}
	if _, err := broker.Write(request); err != nil {
		return false
	}
	response, err := readFrame(broker)
	if t.mishap == outage {
		h.isolate(t.delay)
		return false
	}
	if err != nil || t.mishap == lostResponse || t.mishap == lateResponse && !cluster.Sleep(up, t.delay) {
		return false
	}
	if t.mishap == falseError {
		const errorCodeAt = 13 // after the size, the header and the throttle time
		binary.BigEndian.PutUint16(response[errorCodeAt:], uint16(kerr.UnknownServerError.Code))
	}
	_, err = client.Write(response)
	return err == nil
}

// hurryRebalance has the broker give up on a rebalance well before its members do. Unlike Kafka,
// kfake restarts that clock with every join, so members that time out in turn would keep it going.
func hurryRebalance(join []byte) []byte {
	timeouts := func(rebalance time.Duration) []byte {
		return kbin.AppendInt32(kbin.AppendInt32(nil, int32(sessionTimeout.Milliseconds())), int32(rebalance.Milliseconds()))
	}
	return bytes.Replace(join, timeouts(rebalanceTimeout), timeouts(rebalanceTimeout/4), 1)
}

func readFrame(from io.Reader) ([]byte, error) {
	var size [4]byte
	if _, err := io.ReadFull(from, size[:]); err != nil {
		return nil, err
	}
	frame := make([]byte, len(size)+int(binary.BigEndian.Uint32(size[:])))
	_, err := io.ReadFull(from, frame[copy(frame, size[:]):])
	return frame, err
}

// connection is a client's end. Like a socket, and unlike a pipe, it buffers what is written.
type connection struct {
	net.Conn
	requests chan []byte
	closed   chan struct{}
	closing  sync.Once
}

// Write takes one whole request, which is how franz-go sends them.
func (c *connection) Write(request []byte) (int, error) {
	select {
	case c.requests <- slices.Clone(request):
		return len(request), nil
	case <-c.closed:
		return 0, net.ErrClosed
	}
}

func (c *connection) Read(into []byte) (int, error) {
	n, err := c.Conn.Read(into)
	if err != nil && c.isClosed() {
		err = net.ErrClosed
	}
	return n, err
}

func (c *connection) Close() error {
	c.closing.Do(func() { close(c.closed) })
	return c.Conn.Close()
}

func (c *connection) isClosed() bool {
	select {
	case <-c.closed:
		return true
	default:
		return false
	}
}
