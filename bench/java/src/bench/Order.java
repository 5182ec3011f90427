package bench;

import com.google.gson.annotations.SerializedName;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/**
 * What to do: the part of the order in trial.go that the Java peers need. Groups and topics whose
 * names start with scratch are deleted afterwards.
 */
record Order(
    List<String> brokers,
    @SerializedName("CAFile") String caFile,
    Dataset data,
    String topic,
    int count,
    String scratch) {

  record Dataset(int partitions, int keys, int valueBytes) {}

  /** Returns the settings that every client shares. */
  Map<String, Object> clientConfig() {
    Map<String, Object> config = new HashMap<>();
    config.put("bootstrap.servers", brokers);
    // The system sizes the socket's buffers, as it does for Go. The defaults are 128 KiB at most.
    config.put("receive.buffer.bytes", -1);
    config.put("send.buffer.bytes", -1);
    if (!caFile.isEmpty()) {
      config.put("security.protocol", "SSL");
      config.put("ssl.truststore.type", "PEM");
      config.put("ssl.truststore.location", caFile);
    }
    return config;
  }

  /** Returns the settings of a consumer with a backlog, and with Weir's guarantee. */
  Map<String, Object> consumerConfig() {
    Map<String, Object> config = clientConfig();
    config.put("isolation.level", "read_committed");
    config.put("check.crcs", true);
    config.put("allow.auto.create.topics", false);
    config.put("auto.offset.reset", "earliest");
    // These give views of the record, where those for byte arrays copy it.
    config.put("key.deserializer", ByteBufferDeserializer.class);
    config.put("value.deserializer", ByteBufferDeserializer.class);
    // About a megabyte: many small records share the cost of a poll, and large ones fit the heap.
    config.put("max.poll.records", Math.max(1_000_000 / data.valueBytes(), 10));
    // A fetch of partitions that have run dry would hold up the others for half a second. With a
    // backlog fetches are full anyway, so a higher fetch.min.bytes would only delay the last.
    config.put("fetch.max.wait.ms", 10);
    return config;
  }
}
