package produce

import (
	"sync"
	"sync/atomic"
)

const (
	shelfSize = 64

	// maxShelves covers the default buffer. It bounds what a few stuck messages can pin.
	maxShelves = 1024
)

// Stock lends out values of T, so that a message need not be allocated. They are reused by the
// shelf and not one by one: results come back by partition, which would scatter a plain pool
// until its cache misses cost more than allocating does.
type Stock[T any] struct {
	spare sync.Pool // of *Shelf[T]
	inUse atomic.Int32

	mu   sync.Mutex
	open *Shelf[T]
	rest []T // of the open shelf
}

// Shelf is neighbouring values, which are reused once all have come back.
type Shelf[T any] struct {
	values [shelfSize]T
	stock  *Stock[T]
	out    atomic.Int32
}

// Take returns a value as its last user left it, and the shelf to Return it to. With too many
// shelves in use it returns a new value, and no shelf.
func (s *Stock[T]) Take() (*T, *Shelf[T]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.rest) == 0 {
		if s.inUse.Load() == maxShelves {
			return new(T), nil
		}
		if s.open, _ = s.spare.Get().(*Shelf[T]); s.open == nil {
			s.open = &Shelf[T]{stock: s}
		}
		s.inUse.Add(1)
		s.open.out.Store(shelfSize)
		s.rest = s.open.values[:]
	}
	value := &s.rest[0]
	s.rest = s.rest[1:]
	return value, s.open
}

// Return says that one of the shelf's values is no longer in use.
func (s *Shelf[T]) Return() {
	if s.out.Add(-1) == 0 {
		s.stock.inUse.Add(-1)
		s.stock.spare.Put(s)
	}
}
