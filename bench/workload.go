package main

import "context"

// workload is one job, the programs that compete at it, and what is expected of Weir.
type workload struct {
	name, about string
	data        dataset

	// unloaded says that the contenders produce the data themselves.
	unloaded bool

	// times says how often a correct run counts a record. The default is once.
	times func(d dataset, r *record) int

	// tls has the contenders connect with TLS.
	tls bool

	// dropSlow saves time: a peer whose first run costs over slowFactor times the best peer's CPU is
	// not run again, unless a target names it.
	dropSlow bool

	// matrix makes it a row of the published consume matrix, for which about is the label.
	matrix bool

	contenders []contender
	show       []metric
	targets    []target
}

// contender is one program's way to do a workload.
type contender struct {
	name string

	// run does the job once, in a process of its own. It starts and stops the trial's meter, and
	// adds what it handles to the trial's tally.
	run run

	// command stands in for run, for a peer that is a program of its own. It builds that program if
	// need be, and returns its command line. The program reads an [order] from its standard input and
	// writes a [sample] to its standard output, both as JSON.
	command func(context.Context) ([]string, error)
}

type run func(ctx context.Context, t *trial) error

// handler is what every contender calls for each record.
type handler func(partition int32, key, value []byte)

// consumer feeds the trial's topic to a handler until ctx ends, and then commits and leaves its
// group. It starts the meter with its first fetch request.
type consumer func(ctx context.Context, t *trial, h handler) error

// metric names a figure, with its unit.
type metric string

// The figures that the meter gives for every run.
const (
	rate    metric = "records/s"
	cpu     metric = "CPU ns/record"
	allocs  metric = "allocations/record"
	peakRSS metric = "peak RSS MiB"

	machineBusy metric = "machine busy %" // on Linux only
)

// The shares of the machine's cores, which the runner works out. On an otherwise idle machine,
// what the client did not take is the broker's.
const (
	clientShare metric = "client's % of the cores"
	brokerShare metric = "broker's % of the cores"
)

// target bounds a contender's median or, with Versus, its ratio to another contender's.
type target struct {
	Contender string   `json:"contender"`
	Metric    metric   `json:"metric"`
	Versus    string   `json:"versus,omitempty"`
	Relation  relation `json:"relation"`
	Bound     float64  `json:"bound"`
}

// bestPeer, as a target's Versus, stands for whichever contender does best by the target's metric,
// among those whose names do not start with Weir's.
const bestPeer = "the best peer"

type relation string

const (
	under   relation = "<"
	atMost  relation = "≤"
	atLeast relation = "≥"
)

func (r relation) holds(figure, bound float64) bool {
	return r == under && figure < bound || r == atMost && figure <= bound || r == atLeast && figure >= bound
}

// want returns what a correct run's tally comes to.
func (w *workload) want(d dataset) (want total) {
	for r := range d.all() {
		times := 1
		if w.times != nil {
			times = w.times(d, r)
		}
		want += total(times) * totalOf(r.key, r.value)
	}
	return want
}
