package main

// interfaceWorkloads put each way to consume beside a franz-go loop that makes the same promise.
func interfaceWorkloads() []workload {
	long, short := orders(backlog), orders(1_000_000)
	beside := func(scenario func(consumer) run, weir consumer, franz func(pooled bool) consumer) []contender {
		return []contender{
			{name: weirName, run: scenario(weir)},
			{name: franzName, run: scenario(franz(false))},
			{name: poolsName, run: scenario(franz(true))},
		}
	}
	costs := []metric{cpu, rate, allocs, peakRSS}
	half := []target{{weirName, cpu, bestPeer, atMost, 0.5}}
	return []workload{{
		name: "interface/at-most-once", about: "Run with AtMostOnce, beside a loop that commits each poll before handling it",
		data: long, contenders: beside(drain, weirAtMostOnce, franzAtMostOnce), show: costs, targets: half,
	}, {
		name: "interface/no-guarantee", about: "Run with NoGuarantee, beside a loop that commits whatever was polled",
		data: long, contenders: beside(drain, weirNoGuarantee, franzNoGuarantee), show: costs, targets: half,
	}, {
		name: "interface/generations", about: "Generations, beside a goroutine for each assigned partition",
		data: long, contenders: beside(drain, weirGenerations, franzPerPartition), show: costs, targets: half,
	}, {
		name: "interface/replay", about: "Replay, beside a loop with no group",
		data: long, contenders: beside(drain, weirReplay, franzNoGroup), show: costs, targets: half,
	}, {
		name: "interface/unordered", about: "Run with Unordered, beside workers that share each poll; 64 workers",
		data: short, contenders: beside(drainParallel, weirUnordered, franzUnordered), show: costs, targets: half,
	}, {
		name: "interface/batch-by-key", about: "RunBatch by key, beside lanes that each get their share of a poll; 1,024 workers",
		data: short, contenders: beside(drainParallel, weirBatchByKey, franzLanes), show: costs, targets: half,
	}, {
		name: "interface/json", about: "100 B of JSON decoded into a struct of six fields, partitions in parallel",
		data: short,
		contenders: []contender{
			{name: weirName, run: drain(weirJSON)},
			{name: franzName + " with encoding/json", run: drain(franzJSON)},
		},
		show: costs, targets: append(half, target{weirName, rate, bestPeer, atLeast, 2}),
	}, {
		// The peak memory of a run that has to load the topic would mean nothing.
		name: "interface/avro", about: "As interface/json, in Avro with a schema id; both use github.com/twmb/avro",
		data: short, unloaded: true,
		contenders: []contender{
			{name: weirName, run: drainAvro(weirAvro)},
			{name: franzName + " with sr.Serde", run: drainAvro(franzAvro)},
		},
		show: []metric{cpu, rate, allocs},
	}, {
		name: "interface/telemetry", about: "OpenTelemetry's SDK with metrics and unsampled traces. Weir starts a span for each record and times it in a histogram; kotel starts two and times nothing",
		data: short,
		contenders: []contender{
			{name: weirName, run: drain(withSDK(weirTelemetry))},
			{name: franzName + " with kotel", run: drain(withSDK(franzTelemetry))},
		},
		show: costs,
	}}
}
