package bench;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.List;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;

/** Does the chores around the measured part of a run. */
final class Topics {
  /** Returns when every partition has a leader that answers. */
  static void create(Order order, String topic) throws ExecutionException, InterruptedException {
    int count = order.data().partitions();
    try (Admin admin = Admin.create(order.clientConfig());
        var consumer = new KafkaConsumer<>(order.consumerConfig())) {
      admin.createTopics(List.of(new NewTopic(topic, Optional.of(count), Optional.empty()))).all().get();
      consumer.endOffsets(partitions(order, topic));
    }
  }

  /** Gives the handler every record of a topic, with no group. */
  static void read(Order order, String topic, Handler handler) {
    try (var consumer = new KafkaConsumer<ByteBuffer, ByteBuffer>(order.consumerConfig())) {
      if (consumer.partitionsFor(topic).isEmpty()) {
        throw new IllegalStateException("there is no topic " + topic + ": is the workload marked as unloaded?");
      }
      consumer.assign(partitions(order, topic));
      var ends = consumer.endOffsets(consumer.assignment());
      while (ends.keySet().stream().anyMatch(p -> consumer.position(p) < ends.get(p))) {
        for (var record : consumer.poll(Duration.ofMillis(100))) {
          handler.handle(record.key(), record.value());
        }
      }
    }
  }

  private static List<TopicPartition> partitions(Order order, String topic) {
    return IntStream.range(0, order.data().partitions()).mapToObj(p -> new TopicPartition(topic, p)).toList();
  }
}
