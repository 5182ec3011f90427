package produce

import (
	"math/rand/v2"
	"testing"
)

func TestAStockNeverLendsAValueTwiceAtOnce(t *testing.T) {
	t.Parallel()
	type loan struct {
		inUse *bool
		shelf *Shelf[bool]
	}
	var (
		stock  Stock[bool]
		loans  []loan
		seen   = map[*bool]bool{}
		random = rand.New(rand.NewPCG(1, 2))
	)
	const takes = 100_000
	for range takes {
		inUse, shelf := stock.Take()
		if *inUse {
			t.Fatal("the value is still in use")
		}
		*inUse, seen[inUse], loans = true, true, append(loans, loan{inUse, shelf})
		if len(loans) > 200 {
			i := random.IntN(len(loans))
			*loans[i].inUse = false
			loans[i].shelf.Return()
			loans[i], loans = loans[len(loans)-1], loans[:len(loans)-1]
		}
	}
	if len(seen) > takes/2 {
		t.Errorf("%d takes needed %d values", takes, len(seen))
	}
}

func TestStuckValuesPinABoundedNumberOfShelves(t *testing.T) {
	t.Parallel()
	var stock Stock[int]
	shelves := map[*Shelf[int]]bool{}
	for i := range 2 * maxShelves * shelfSize {
		if _, shelf := stock.Take(); shelf != nil {
			if shelves[shelf] = true; i%shelfSize != 0 {
				shelf.Return()
			}
		}
	}
	if len(shelves) != maxShelves {
		t.Errorf("%d shelves are pinned, want %d", len(shelves), maxShelves)
	}
}
