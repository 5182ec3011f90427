package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
)

const (
	usualValueBytes = 100
	textBytes       = 8 << 20 // so much more than a batch that its records rarely share a passage
)

var (
	events    = []string{"created", "paid", "packed", "shipped", "delivered", "returned"}
	countries = []string{"DE", "US", "GB", "FR", "JP", "BR", "IN", "NL"}
	places    = []string{"the sorting centre", "the regional depot", "customs", "the parcel shop", "the airport hub"}
)

// valueMaker returns a function that fills an empty b with a JSON object of the dataset's size.
// Each ends in its id and two more bytes.
func (d dataset) valueMaker(random *rand.Rand) func(b []byte, id int) []byte {
	const beforeID, afterID = `","id":"`, `"}`
	if d.ValueBytes < usualValueBytes {
		start := fmt.Sprintf(`{"%*s":"`, d.ValueBytes-len(`{"":"`)-digits-len(afterID), "order")
		return func(b []byte, id int) []byte { return append(appendDigits(append(b, start...), id), afterID...) }
	}
	note := d.noteMaker(random)
	return func(b []byte, id int) []byte {
		b = append(append(b, `{"event":"order.`...), events[random.IntN(len(events))]...)
		b = append(append(b, `","country":"`...), countries[random.IntN(len(countries))]...)
		b = strconv.AppendInt(append(b, `","cents":`...), random.Int64N(100_000), 10)
		b = strconv.AppendInt(append(b, `,"sku":`...), random.Int64N(1000), 10)
		b = append(b, `,"note":"`...)
		noteEnd := d.ValueBytes - len(beforeID) - digits - len(afterID)
		b = append(b, note(max(noteEnd-len(b), 0))...)
		return append(appendDigits(append(b[:noteEnd], beforeID...), id), afterID...)
	}
}

// noteMaker gives the text that brings a value up to its size.
func (d dataset) noteMaker(random *rand.Rand) func(size int) string {
	if d.Padded || d.ValueBytes == usualValueBytes {
		padding := strings.Repeat("handle with care; ", d.ValueBytes/10)
		return func(size int) string { return padding[:size] }
	}
	text := trackingLog(textBytes + d.ValueBytes)
	return func(size int) string { return text[random.IntN(textBytes):][:size] }
}

// trackingLog mixes stock phrases with numbers, so that lz4 and snappy shrink it about 3:1.
func trackingLog(size int) string {
	random := rand.New(rand.NewPCG(3, 4))
	var text strings.Builder
	for text.Grow(size + 200); text.Len() < size; {
		fmt.Fprintf(&text, "parcel %014x was %s at %s in %s, weighing %d g, and the customer was told by email; ",
			random.Uint64()>>8, events[random.IntN(len(events))], places[random.IntN(len(places))],
			countries[random.IntN(len(countries))], random.IntN(30_000))
	}
	return text.String()
}
