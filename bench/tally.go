package main

import (
	"context"
	"encoding/binary"
	"sync"
	"sync/atomic"
)

// total holds a count of records in its low half and the sum of their digests in its high half,
// so that one addition, in any order, updates both.
type total uint64

func (t total) count() int       { return int(uint32(t)) }
func (t total) checksum() uint32 { return uint32(t >> 32) }

func totalOf(key, value []byte) total { return total(digest(key, value))<<32 | 1 }

// digest covers what tells records apart: the key's number, the value's id and its length. The
// other bytes are left to the batch's CRC, since hashing them would cost as much as consuming them.
func digest(key, value []byte) uint32 {
	h := binary.LittleEndian.Uint64(keyDigits(key))*odd + binary.LittleEndian.Uint64(idDigits(value)) + uint64(len(value))
	return uint32(stir(stir(h)) >> 32)
}

const odd = 0x9e3779b97f4a7c15

func stir(h uint64) uint64 { return (h ^ h>>32) * odd }

// tally is the handlers' total, kept in cells so that cores do not contend for it.
type tally struct {
	partitions []cell
	local      sync.Pool // of *cell: in effect, one for each core

	mu     sync.Mutex
	pooled []*cell // every cell that local has held
}

type cell struct {
	atomic.Uint64
	_ [120]byte // to a cache line of its own
}

func newTally(partitions int) *tally {
	t := &tally{partitions: make([]cell, partitions)}
	t.local.New = func() any {
		t.mu.Lock()
		defer t.mu.Unlock()
		c := new(cell)
		t.pooled = append(t.pooled, c)
		return c
	}
	return t
}

// add is the handler for workloads that run one record of a partition at a time.
func (t *tally) add(partition int32, key, value []byte) {
	t.partitions[partition].Add(uint64(totalOf(key, value)))
}

// addParallel is the handler for those that run many.
func (t *tally) addParallel(_ int32, key, value []byte) {
	c := t.local.Get().(*cell)
	c.Add(uint64(totalOf(key, value)))
	t.local.Put(c)
}

func (t *tally) total() (sum total) {
	for i := range t.partitions {
		sum += total(t.partitions[i].Load())
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, c := range t.pooled {
		sum += total(c.Load())
	}
	return sum
}

// await returns when the tally has reached a count.
func (t *tally) await(ctx context.Context, count int) error {
	return until(ctx, func() bool { return t.total().count() >= count })
}
