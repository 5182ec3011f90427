package bench;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import org.apache.kafka.clients.consumer.KafkaConsumer;

/**
 * The Java client's ordinary loop. Its automatic commits are at least once, since they cover only
 * what came before the latest poll.
 */
final class PollLoop implements Member {
  private final Thread thread;
  private volatile boolean leaving;

  PollLoop(Job job) {
    thread = new Thread(() -> poll(job));
    thread.start();
  }

  private void poll(Job job) {
    try (var consumer = new KafkaConsumer<ByteBuffer, ByteBuffer>(job.config())) {
      consumer.subscribe(List.of(job.topic()), new Assignments(job, consumer));
      while (!leaving) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          job.handler().handle(record.key(), record.value());
        }
      }
    }
  }

  @Override
  public void leave() throws InterruptedException {
    leaving = true;
    thread.join();
  }
}
