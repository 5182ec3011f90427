package bench;

import java.nio.ByteBuffer;
import java.util.Collection;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;
import org.springframework.kafka.core.DefaultKafkaConsumerFactory;
import org.springframework.kafka.listener.BatchMessageListener;
import org.springframework.kafka.listener.ConsumerAwareRebalanceListener;
import org.springframework.kafka.listener.ContainerProperties;
import org.springframework.kafka.listener.KafkaMessageListenerContainer;

/** Spring Kafka's container with a batch listener, which it calls once a poll and not once a record. */
final class SpringListener implements Member {
  private final KafkaMessageListenerContainer<ByteBuffer, ByteBuffer> container;

  SpringListener(Job job) {
    var properties = new ContainerProperties(job.topic());
    properties.setMessageListener((BatchMessageListener<ByteBuffer, ByteBuffer>) records -> {
      for (var record : records) {
        job.handler().handle(record.key(), record.value());
      }
    });
    // By default it waits for a commit after each poll. This is Weir's interval, and still at least once.
    properties.setAckMode(ContainerProperties.AckMode.TIME);
    properties.setAckTime(1000);
    properties.setSyncCommits(false);
    properties.setConsumerRebalanceListener(new ConsumerAwareRebalanceListener() {
      @Override
      public void onPartitionsAssigned(Consumer<?, ?> consumer, Collection<TopicPartition> partitions) {
        job.assigned(consumer, partitions);
      }
    });
    container = new KafkaMessageListenerContainer<>(new DefaultKafkaConsumerFactory<>(job.config()), properties);
    container.start();
  }

  @Override
  public void leave() {
    container.stop();
  }
}
