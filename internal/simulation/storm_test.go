//go:build synctests

package simulation

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/weir-stream/weir"
	"github.com/weir-stream/weir/internal/history"
)

const stormSteps = 40

// storm has input arrive while things happen to the group.
func (w *world) storm() {
	ctx, cancel := context.WithCancel(w.t.Context())
	var producing sync.WaitGroup
	producerDice := w.dice.split()
	producing.Go(func() { w.produce(ctx, producerDice) })

	onMember := func(act func(*member, *dice)) func(*dice) {
		return func(d *dice) {
			if present := w.present(); len(present) > 0 {
				act(pick(d, present...), d)
			}
		}
	}
	join := func(*dice) { w.join() }
	steps := []func(*dice){
		join, join, onMember(func(m *member, _ *dice) { m.leave() }),
		onMember(w.pause), onMember(w.resume), onMember(w.commit), onMember(w.resize),
	}
	if w.seeks {
		steps = append(steps, onMember(w.seek), onMember(w.seek))
	}
	if !w.peaceful {
		steps = append(steps,
			join, onMember(func(m *member, _ *dice) { m.crash() }), onMember(w.isolate),
			onMember(w.setTrap), onMember(w.setTrap), onMember(w.setTrap),
			w.refuse, w.refuse, w.moveLeader, w.moveCoordinators)
	}
	w.join()
	for range stormSteps {
		time.Sleep(w.dice.upTo(pick(w.dice, 20*time.Millisecond, time.Second, time.Second)))
		if len(w.present()) == 0 {
			w.join()
		}
		pick(w.dice, steps...)(w.dice.split())
	}
	cancel()
	producing.Wait()
}

// present returns the members that have not been told to go.
func (w *world) present() []*member {
	return slices.DeleteFunc(slices.Clone(w.members[:]), func(m *member) bool { return m == nil || m.ctx.Err() != nil })
}

func (w *world) join() {
	if place := slices.IndexFunc(w.members[:], func(m *member) bool { return m == nil || m.gone.Load() }); place >= 0 {
		w.joined++
		w.members[place] = startMember(w, place)
	}
}

func (w *world) anyPartition(d *dice) weir.TopicPartition {
	return weir.TopicPartition{Topic: input, Partition: int32(d.below(int(w.partitions)))}
}

func (w *world) pause(m *member, d *dice) {
	tp := w.anyPartition(d)
	w.journal.note(history.Noted, m.name, "pauses %v", tp)
	m.consumer.Pause(tp)
}

func (w *world) resume(m *member, _ *dice) {
	w.journal.note(history.Noted, m.name, "resumes")
	m.consumer.ResumeAll()
}

func (w *world) commit(m *member, _ *dice) {
	w.running.Go(func() { w.journal.note(history.Noted, m.name, "Commit returned %v", m.consumer.Commit(m.ctx)) })
}

func (w *world) resize(m *member, d *dice) { w.must(m.consumer.SetConcurrency(pick(d, 0, 1, 4))) }

func (w *world) seek(m *member, d *dice) {
	w.running.Go(func() { m.seek(m.ctx, w.anyPartition(d), d) })
}

// isolate may last long enough for the member to be put out of the group, while it goes on working.
func (w *world) isolate(m *member, d *dice) {
	length := d.upTo(2 * sessionTimeout)
	w.journal.note(history.Fault, m.name, "is cut off for %v", length)
	m.host.isolate(length)
}

// refusal is a kind of request, and errors that a broker may give for it without acting on it.
type refusal struct {
	key    kmsg.Key
	errors []*kerr.Error
}

// requests returns what this setup's members send.
func (w *world) requests() []refusal {
	var (
		leader      = []*kerr.Error{kerr.NotLeaderForPartition, kerr.UnknownLeaderEpoch, kerr.KafkaStorageError}
		coordinator = []*kerr.Error{kerr.NotCoordinator, kerr.CoordinatorLoadInProgress, kerr.CoordinatorNotAvailable}
		member      = append([]*kerr.Error{kerr.RebalanceInProgress}, coordinator...)
		transaction = append([]*kerr.Error{kerr.ConcurrentTransactions}, coordinator...)
		commit      = append([]*kerr.Error{kerr.RequestTimedOut, kerr.UnknownServerError}, member...) // The first is applied.
	)
	all := []refusal{
		{kmsg.Fetch, leader}, {kmsg.ListOffsets, leader}, {kmsg.OffsetForLeaderEpoch, leader},
		{kmsg.Metadata, []*kerr.Error{kerr.LeaderNotAvailable}},
		{kmsg.FindCoordinator, []*kerr.Error{kerr.CoordinatorNotAvailable}},
		{kmsg.Produce, []*kerr.Error{kerr.NotLeaderForPartition, kerr.NotEnoughReplicas, kerr.NotEnoughReplicasAfterAppend}},
		{kmsg.OffsetFetch, coordinator}, {kmsg.OffsetCommit, commit}, {kmsg.OffsetCommit, commit},
	}
	if w.setup.protocol == kip848 {
		all = append(all, refusal{kmsg.ConsumerGroupHeartbeat, coordinator})
	} else {
		all = append(all, refusal{kmsg.Heartbeat, member}, refusal{kmsg.JoinGroup, coordinator}, refusal{kmsg.SyncGroup, member})
	}
	if w.setup.guarantee == weir.ExactlyOnce {
		all = append(all,
			refusal{kmsg.InitProducerID, transaction}, refusal{kmsg.AddOffsetsToTxn, transaction},
			refusal{kmsg.TxnOffsetCommit, commit}, refusal{kmsg.TxnOffsetCommit, commit},
			refusal{kmsg.EndTxn, transaction}, refusal{kmsg.EndTxn, []*kerr.Error{kerr.UnknownServerError}})
	}
	return all
}

func (w *world) setTrap(m *member, d *dice) {
	// The request that stores progress is the one whose fate matters most.
	storing := kmsg.OffsetCommit
	if w.setup.guarantee == weir.ExactlyOnce {
		storing = kmsg.EndTxn
	}
	other := pick(d, w.requests()...).key
	t := trap{key: pick(d, storing, other, other), mishap: pick(d, lostRequest, lostResponse, lateRequest, lateResponse, outage)}
	if t.mishap != lostRequest && t.mishap != lostResponse {
		// The longest outlast the timeouts of a commit and of a transaction.
		t.delay = pick(d, d.upTo(time.Second), d.upTo(10*time.Second), 10*time.Second+d.upTo(5*time.Second))
	}
	if t.key == kmsg.EndTxn && d.oneIn(3) {
		t = trap{key: t.key, mishap: falseError}
	}
	if w.setup.guarantee == weir.ExactlyOnce && d.oneIn(3) {
		t = trap{key: pick(d, kmsg.EndTxn, kmsg.TxnOffsetCommit, kmsg.OffsetCommit), mishap: strayRequest, delay: d.upTo(2 * time.Second)}
	}
	for range pick(d, 1, 1, 3) {
		m.host.set(t)
	}
}

func (w *world) refuse(d *dice) {
	r := pick(d, w.requests()...)
	fault := kfake.Fault{Keys: []kmsg.Key{r.key}, Err: pick(d, r.errors...), Count: 1 + d.below(4)}
	fault.When = func(r kmsg.Request) bool {
		end, ok := r.(*kmsg.EndTxnRequest)
		return !ok || end.TransactionalID != inputProducer
	}
	w.journal.note(history.Fault, "", "the next %d %s requests get %s", fault.Count, r.key.Name(), fault.Err.Message)
	w.refusals = append(w.refusals, w.brokers.Fault(fault))
}

func (w *world) moveLeader(d *dice) {
	topic, partition, broker := pick(d, input, input, output, deadLetters), w.anyPartition(d).Partition, int32(d.below(3))
	w.journal.note(history.Fault, "", "broker %d now leads %s/%d", broker, topic, partition)
	w.must(w.brokers.MoveTopicPartition(topic, partition, broker))
}

func (w *world) moveCoordinators(*dice) {
	w.journal.note(history.Fault, "", "the coordinators move")
	w.brokers.RehashCoordinators()
}
