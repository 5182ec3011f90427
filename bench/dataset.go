package main

import (
	"fmt"
	"hash/crc32"
	"iter"
	"math"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// dataVersion is part of each topic's name. Raise it when the records or their batching change.
	dataVersion = 2

	keyPrefix = "account-"
	digits    = 8 // in a key's number and a value's id
	keyBytes  = len(keyPrefix) + digits
)

// dataset describes a topic's records. The same description always gives the same records.
type dataset struct {
	Records    int
	Partitions int
	Keys       int     // drawn at random; 0 gives each record its own
	Zipf       float64 // the exponent of the keys' popularity; 0 is uniform
	ValueBytes int     // 20 or more
	Padded     bool    // with one phrase, which compresses to almost nothing, in place of varied text
	Headers    bool    // three of them
	Codec      string
	BatchBytes int  // before compression
	Fixed      bool // -scale leaves it alone
}

type record struct {
	id, keyNumber int
	partition     int32
	offset        int64
	key, value    []byte
}

func (d dataset) scaled(by float64) dataset {
	if !d.Fixed {
		d.Records = max(int(float64(d.Records)*by), min(1000, flushBytes/d.ValueBytes))
	}
	return d
}

func (d dataset) topic() string {
	return fmt.Sprintf("%s%dx%dB-%s-%08x", namePrefix, d.Records, d.ValueBytes, d.Codec, crc32.ChecksumIEEE(fmt.Append(nil, dataVersion, d)))
}

// all yields the records in order of id. Each is valid until the next.
func (d dataset) all() iter.Seq[*record] {
	return func(yield func(*record) bool) {
		random := rand.New(rand.NewPCG(1, 2))
		nextKey, nextValue, ends := d.keyChooser(random), d.valueMaker(random), make([]int64, d.Partitions)
		var r record
		for r.id = 0; r.id < d.Records; r.id++ {
			r.keyNumber = nextKey(r.id)
			r.key = appendDigits(append(r.key[:0], keyPrefix...), r.keyNumber)
			r.value = nextValue(r.value[:0], r.id)
			r.partition = int32(r.keyNumber % d.Partitions)
			r.offset = ends[r.partition]
			ends[r.partition]++
			if !yield(&r) {
				return
			}
		}
	}
}

func (d dataset) keyChooser(random *rand.Rand) func(id int) int {
	switch {
	case d.Keys == 0:
		return func(id int) int { return id }
	case d.Zipf == 0:
		return func(int) int { return random.IntN(d.Keys) }
	}
	cumulative, sum := make([]float64, d.Keys), 0.0
	for rank := range cumulative {
		sum += math.Pow(float64(rank+1), -d.Zipf)
		cumulative[rank] = sum
	}
	return func(int) int {
		rank, _ := slices.BinarySearch(cumulative, random.Float64()*sum)
		return rank
	}
}

// ends returns the end offsets of the loaded topic, indexed by partition.
func (d dataset) ends() []int64 {
	ends := make([]int64, d.Partitions)
	for r := range d.all() {
		ends[r.partition]++
	}
	return ends
}

func (d dataset) count(matches func(*record) bool) (n int) {
	for r := range d.all() {
		if matches(r) {
			n++
		}
	}
	return n
}

func timestampOf(id int) time.Time { return time.UnixMilli(1_750_000_000_000 + int64(id)) }

func appendDigits(b []byte, n int) []byte {
	var text [digits]byte
	for i := digits - 1; i >= 0; i, n = i-1, n/10 {
		text[i] = '0' + byte(n%10)
	}
	return append(b, text[:]...)
}

func keyDigits(key []byte) []byte  { return key[len(keyPrefix):] }
func idDigits(value []byte) []byte { return value[len(value)-2-digits : len(value)-2] }

func keyNumberOf(key []byte) int { return parseDigits(keyDigits(key)) }
func idOf(value []byte) int      { return parseDigits(idDigits(value)) }

func parseDigits(text []byte) (n int) {
	for _, digit := range text {
		n = n*10 + int(digit-'0')
	}
	return n
}
