package bench;

import io.confluent.parallelconsumer.ParallelConsumerOptions;
import io.confluent.parallelconsumer.ParallelConsumerOptions.CommitMode;
import io.confluent.parallelconsumer.ParallelConsumerOptions.ProcessingOrder;
import io.confluent.parallelconsumer.ParallelEoSStreamProcessor;
import io.confluent.parallelconsumer.ParallelStreamProcessor;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/** Confluent's Parallel Consumer in key order, with a thread for each worker. */
final class ParallelByKey implements Member {
  private final ParallelStreamProcessor<ByteBuffer, ByteBuffer> processor;

  ParallelByKey(Job job) {
    job.config().put("enable.auto.commit", false);
    var consumer = new KafkaConsumer<ByteBuffer, ByteBuffer>(job.config());
    var options = ParallelConsumerOptions.<ByteBuffer, ByteBuffer>builder()
        .consumer(consumer)
        .ordering(ProcessingOrder.KEY)
        .maxConcurrency(Consume.WORKERS)
        .commitMode(CommitMode.PERIODIC_CONSUMER_ASYNCHRONOUS) // its fastest, and at least once
        // The default buffer fills from one partition, which has fewer keys than there are workers.
        .messageBufferSize(50_000)
        .build();
    processor = new ParallelEoSStreamProcessor<>(options) {
      {
        // Threads are slow to start, and a service starts them once, so it happens before the meter.
        getWorkerThreadPool().get().prestartAllCoreThreads();
      }
    };
    processor.subscribe(List.of(job.topic()), new Assignments(job, consumer));
    processor.poll(context -> job.handler().handle(context.key(), context.value()));
  }

  @Override
  public void leave() {
    processor.closeDontDrainFirst();
  }
}
