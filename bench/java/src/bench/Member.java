package bench;

import java.util.Collection;
import java.util.Map;
import org.apache.kafka.clients.consumer.Consumer;
import org.apache.kafka.common.TopicPartition;

/** A member of a group, which feeds a topic to a handler on threads of its own. */
interface Member {
  /** Commits, and leaves the group. */
  void leave() throws Exception;

  /** A library's way to join a group. */
  interface Joiner {
    Member join(Job job);
  }

  /** What a member is to do. It may change the config. */
  record Job(Map<String, Object> config, String topic, Handler handler, Meter meter) {
    /** Starts the meter where Go's starts: with the positions known, and the first fetch next. */
    void assigned(Consumer<?, ?> consumer, Collection<TopicPartition> partitions) {
      partitions.forEach(consumer::position);
      meter.start();
    }
  }
}
