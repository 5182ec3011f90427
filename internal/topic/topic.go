// Package topic names partitions for the engine's packages.
package topic

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Partition names one partition of one topic.
type Partition struct {
	Topic     string
	Partition int32
}

func (p Partition) String() string { return fmt.Sprintf("%s/%d", p.Topic, p.Partition) }

// Offsets holds the next offset to read in each partition.
type Offsets map[Partition]int64

// ID tells a topic from an earlier one of the same name. It is zero on brokers without ids.
type ID = [16]byte

var legalName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

// IsName reports whether Kafka allows a topic of that name.
func IsName(name string) bool { return legalName.MatchString(name) && name != "." && name != ".." }

// Compare orders partitions by topic, then by number.
func Compare(a, b Partition) int {
	return cmp.Or(cmp.Compare(a.Topic, b.Topic), cmp.Compare(a.Partition, b.Partition))
}

// Sorted returns the keys of m in order.
func Sorted[V any](m map[Partition]V) []Partition {
	return slices.SortedFunc(maps.Keys(m), Compare)
}

// Group returns the partition numbers of each topic, the shape of Kafka's requests.
func Group(partitions []Partition) map[string][]int32 {
	grouped := make(map[string][]int32)
	for _, p := range partitions {
		grouped[p.Topic] = append(grouped[p.Topic], p.Partition)
	}
	return grouped
}

// Names returns each topic of the partitions once, in order.
func Names(partitions []Partition) []string {
	return slices.Sorted(maps.Keys(Group(partitions)))
}

// List words partitions for a message, and stays short when there are thousands.
func List(partitions []Partition) string {
	const most = 16
	var names []string
	for _, p := range partitions[:min(len(partitions), most)] {
		names = append(names, p.String())
	}
	if len(partitions) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), len(partitions)-most)
	}
	return strings.Join(names, ", ")
}
