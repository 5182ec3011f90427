package main

import (
	"context"
	"encoding/binary"
	"net"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// dialWatched is for clients with no hook on their requests. It calls onFetch just before the
// connection's first fetch request.
func dialWatched(ctx context.Context, network, address string, onFetch func(net.Conn)) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &watchedConn{Conn: conn, onFetch: onFetch}, nil
}

// watchedConn expects one writer at a time, and each request's size and key at the start of a write.
type watchedConn struct {
	net.Conn
	onFetch func(net.Conn) // nil once called
	left    int            // bytes of the current request
}

func (c *watchedConn) Write(b []byte) (int, error) {
	if c.onFetch != nil && c.left == 0 && len(b) >= 6 {
		c.left = 4 + int(binary.BigEndian.Uint32(b))
		if kmsg.Key(binary.BigEndian.Uint16(b[4:])) == kmsg.Fetch {
			c.onFetch(c.Conn)
			c.onFetch = nil
		}
	}
	c.left -= len(b)
	return c.Conn.Write(b)
}
