package history

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/weir-stream/weir"
)

// script reads events of the form "[member] kind [offset [call or generation]]", separated by
// commas. "handled" is short for a call that starts and finishes. The log holds the keys x, x and y
// at 0, 1 and 2, and member a owns it.
func script(text string) []Event {
	events := []Event{
		{Kind: Produced, Topic: "t", Offset: 0, Key: "x"},
		{Kind: Produced, Topic: "t", Offset: 1, Key: "x"},
		{Kind: Produced, Topic: "t", Offset: 2, Key: "y"},
		{Kind: Assigned, Topic: "t", Member: "a"},
	}
	for i, step := range strings.Split(text, ",") {
		words := append(strings.Fields(step), "", "")
		e := Event{Time: int64(i), Topic: "t"}
		if len(words[0]) == 1 {
			e.Member, words = words[0], words[1:]
		}
		e.Kind = Kind(words[0])
		e.Offset, _ = strconv.ParseInt(words[1], 10, 64)
		e.Call, _ = strconv.ParseInt(words[2], 10, 64)
		if e.Kind == Assigned {
			e.Generation, e.Call = int32(e.Call), 0
		}
		if e.Kind == "handled" {
			e.Kind, e.Call = Started, int64(100+i)
			events = append(events, e)
			e.Kind = Finished
		}
		events = append(events, e)
	}
	return events
}

func TestCheckTellsBreachesFromTheirLookAlikes(t *testing.T) {
	t.Parallel()
	const (
		all = "a handled 0, a handled 1, a handled 2, "
		end = ", calm, committed 3"
	)
	var (
		ordered   = Promises{}
		byKey     = Promises{Ordering: weir.ByKey}
		unordered = Promises{Ordering: weir.Unordered}
		atMost    = Promises{Guarantee: weir.AtMostOnce}
		exactly   = Promises{Guarantee: weir.ExactlyOnce}
	)
	for _, c := range []struct {
		name     string
		promises Promises
		history  string
		want     Breach
	}{
		{"all is handled", ordered, all + "a committed 3" + end, ""},
		{"a record is lost", atMost, "a handled 0, a handled 1" + end, NeverHandled},
		{"a crash loses a record", atMost, "a handled 0, a crashed, b assigned 2, b handled 2" + end, ""},
		{"a clean handover loses a record", atMost, "a handled 0, a handled 1, a revoked, b assigned 3" + end, NeverHandled},
		{"records are removed", ordered, "expired 1, compacted 1, a handled 2" + end, ""},

		{"a commit passes a running record", unordered, "a started 0 1, a handled 1, a committed 2", CommitPastWork},
		{"a commit passes a failure", ordered, "a started 0 1, a failed 0 1, a committed 1", CommitPastWork},
		{"a commit passes a dead letter", ordered, "a started 0 1, a failed 0 1, a committed 1, dead-lettered 0", ""},
		{"an owner starts too far on", ordered, "a handled 0, a crashed, b assigned 2", CommitPastWork},
		{"a commit passes what was handed over", Promises{Guarantee: weir.NoGuarantee}, "a started 0 1, a committed 1", ""},

		{"a commit goes back", ordered, all + "a committed 2, a committed 1", CommitWentBack},
		{"an owner starts too far back", ordered, all + "a committed 2, b assigned 1", CommitWentBack},
		{"a seek takes it back", ordered, all + "a committed 2, a seeking 1, a committed 1, a sought 1", ""},
		{"truncation takes it back", ordered, all + "a committed 3, truncated 1, a committed 1, a handled 1", ""},
		{"an old owner hears late", ordered, all + "b assigned 1, b committed 3, a committed 1" + end, ""},
		{"a start is stored before it is announced", ordered, "a revoked, b assigned 0, b seeking 2, b sought 2, a committed 2, a assigned 2", ""},
		{"an old owner starts late", ordered, all + "c assigned 0 3, c committed 3, b assigned 0 2" + end, ""},
		{"a newer owner starts too far back", ordered, all + "c assigned 0 3, c committed 3, b assigned 0 4", CommitWentBack},
		{"records are given back", atMost, "a committed 3, a handled 0, a committed 1", ""},

		{"a record overtakes its key", byKey, "a handled 1", OutOfOrder},
		{"a record overtakes a retry", byKey, "a started 0 1, a failed 0 1, a handled 1", OutOfOrder},
		{"a key goes back", byKey, all + "a handled 0", OutOfOrder},
		{"a record overtakes another key", byKey, "a handled 2, a handled 0", ""},
		{"a new owner repeats a key", byKey, all + "a crashed, b assigned 0, b handled 0", ""},
		{"a batch is retried", byKey, "a started 0 1, a started 1 1, a failed 0 1, a failed 1 1, a started 0 2, a started 1 2", ""},

		{"a key runs twice", byKey, "a started 0 1, a started 0 2", RanTwiceAtOnce},
		{"a key runs twice across a seek", byKey, "a started 0 1, a seeking 0, a sought 0, a started 0 2", RanTwiceAtOnce},
		{"a key runs in two members", byKey, "a started 0 1, b assigned 0, b started 0 1", RanTwiceAtOnce},
		{"a member was cut off", byKey, "a started 0 1, fault, b assigned 0, b started 0 1", ""},
		{"two keys run", byKey, "a started 0 1, a started 2 2", ""},

		{"a record is repeated", atMost, "a handled 0, a crashed, b assigned 0, b handled 0", Repeated},
		{"a seek repeats a record", atMost, "a handled 0, a seeking 0, a sought 0, a handled 0", ""},

		{"each output is there once", exactly, all + "output 0, output 1, output 2" + end, ""},
		{"an output is there twice", exactly, all + "output 0, output 0", OutputRepeated},
		{"a dead letter is there twice", exactly, "dead-lettered 0, dead-lettered 0", OutputRepeated},
		{"a dead letter has output too", exactly, all + "output 0, dead-lettered 0", OutputRepeated},
		{"an output is missing", exactly, all + "output 0, output 2" + end, OutputMissing},
		{"a replay has no output", exactly, all + "output 0, output 1, a output 2 102, a seeking 2, a sought 2, a handled 2" + end, OutputMissing},
		{"a replay has its output", exactly, all + "output 0, a seeking 0, a sought 0, a handled 0, output 0", ""},
		{"an abort repeats calls", exactly, all + all + "output 0, output 1, output 2" + end, ""},
		{"an abort takes back a dead letter", exactly, "a started 0 1, a failed 0 1, a handled 1, a handled 0, a handled 1, a output 0 103, a output 1 104", ""},
		{"an output overtakes a retry", exactly, "a started 0 1, a failed 0 1, a handled 1, a handled 0, a output 0 103, a output 1 102", OutOfOrder},
		{"a failure has output", exactly, "a started 0 1, a failed 0 1, a output 0 1", OutputOfFailure},

		{"an aborted record is delivered", ordered, "aborted 3, a handled 3", AbortedDelivered},
		{"a commit passes an aborted record", ordered, all + "aborted 3, a committed 5", ""},

		{"a skipped record comes", unordered, "a seeking 2, a sought 2, a handled 0", SeekUndone},
		{"the next owner misses the seek", ordered, "a seeking 2, a sought 2, a crashed, b assigned 0", SeekUndone},
		{"an old ack counts", ordered, "a started 0 1, a seeking 0, a sought 0, a finished 0 1, a committed 1", SeekUndone},
		{"a seek skips records", ordered, "a seeking 2, a committed 2, a sought 2, a handled 2" + end, ""},
		{"a failed seek is lost", ordered, "a seeking 2, a seek-failed 2, a crashed, b assigned 0, b handled 0", ""},
		{"an old owner misses the seek", ordered, "a handled 0, fault, b assigned 0, b seeking 2, b sought 2, a handled 1", ""},

		{"the commit stops", ordered, all + "calm, committed 2", Stalled},
		{"the faults go on", ordered, all + "committed 2", ""},
	} {
		var got []Breach
		violations := Check(c.promises, script(c.history))
		for _, v := range violations {
			got = append(got, v.Breach)
		}
		if want := slices.DeleteFunc([]Breach{c.want}, func(b Breach) bool { return b == "" }); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %q", c.name, violations, want)
		}
	}
}

func TestHistoriesMergeFromFiles(t *testing.T) {
	t.Parallel()
	events := script("a started 0 1, b started 0 1, a finished 0 1")
	slices.SortStableFunc(events, func(a, b Event) int { return strings.Compare(a.Member, b.Member) })
	file, err := json.Marshal(events)
	if err != nil {
		t.Fatal(err)
	}
	var read []Event
	if err := json.Unmarshal(file, &read); err != nil {
		t.Fatal(err)
	}
	if got := Check(Promises{}, read); len(got) != 1 || got[0].Breach != RanTwiceAtOnce {
		t.Errorf("got %v, want the overlap of a and b", got)
	}
}
