package deadletter

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/weir-stream/weir/internal/batch"
	"github.com/weir-stream/weir/internal/topic"
)

var errNoOrigin = errors.New("not a dead letter: no header names its original topic")

// Origin is where a record was when it first failed.
type Origin struct {
	topic.Partition
	Offset        int64
	Timestamp     time.Time // zero if unknown
	LogAppendTime bool
}

// Letter is what the headers of a dead letter or a retry record say.
type Letter struct {
	Origin
	Group                       string
	ErrorType, ErrorText, Stack string
	Attempts, Redrives          int
}

// Parse reads the first origin and the latest failure. Only the origin's topic, partition and
// offset are required.
func Parse(h batch.Headers) (Letter, error) {
	origin, err := parseOrigin(h)
	if err != nil {
		return Letter{}, err
	}
	redrives, err := parseRedrives(h)
	if err != nil {
		return Letter{}, err
	}
	group, _ := h.Last(groupHeader)
	letter := Letter{Origin: origin, Group: string(group), Attempts: Attempts(h), Redrives: redrives}
	for name, value := range h.All() {
		switch fact(string(name)) {
		case errorType, errorCause: // Spring's cause comes second, and says more than its wrapper.
			letter.ErrorType = string(value)
		case errorText:
			letter.ErrorText = string(value)
		case errorStack:
			letter.Stack = string(value)
		}
	}
	return letter, nil
}

// parseOrigin takes the first of each header, because Spring can append a set on every hop.
func parseOrigin(h batch.Headers) (Origin, error) {
	prefix, ok := originPrefix(h)
	if !ok {
		return Origin{}, errNoOrigin
	}
	get := func(name string) []byte {
		value, _ := first(h, prefix+name)
		return value
	}
	name := string(get(originTopic))
	if !topic.IsName(name) {
		return Origin{}, fmt.Errorf("header %s does not hold a topic's name", prefix+originTopic)
	}
	partition, ok := signed(get(originPartition))
	if !ok || len(get(originPartition)) != 4 || partition < 0 {
		return Origin{}, fmt.Errorf("header %s does not hold a partition as 4 bytes", prefix+originPartition)
	}
	offset, ok := signed(get(originOffset))
	if !ok || len(get(originOffset)) != 8 || offset < 0 {
		return Origin{}, fmt.Errorf("header %s does not hold an offset as 8 bytes", prefix+originOffset)
	}
	origin := Origin{
		Partition:     topic.Partition{Topic: name, Partition: int32(partition)},
		Offset:        offset,
		LogAppendTime: string(get(originTimestampType)) == logAppendTime,
	}
	if millis, ok := signed(get(originTimestamp)); ok && millis >= 0 {
		origin.Timestamp = time.UnixMilli(millis)
	}
	return origin, nil
}

// originPrefix returns the prefix of the earliest header that names an original topic.
func originPrefix(h batch.Headers) (string, bool) {
	for name := range h.All() {
		switch string(name) {
		case deadPrefix + originTopic:
			return deadPrefix, true
		case retryPrefix + originTopic:
			return retryPrefix, true
		}
	}
	return "", false
}

func parseRedrives(h batch.Headers) (int, error) {
	value, ok := h.Last(redrivesHeader)
	if !ok {
		return 0, nil
	}
	n, err := strconv.Atoi(string(value))
	if err != nil || n < 0 || n >= math.MaxInt32 {
		return 0, fmt.Errorf("header %s does not hold a count", redrivesHeader)
	}
	return n, nil
}
