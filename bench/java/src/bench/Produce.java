package bench;

import java.nio.ByteBuffer;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.BooleanSupplier;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** Sends the order's records from one thread without waiting, and tallies what can be read back. */
final class Produce {
  private static final int BUFFER_BYTES = 64 << 20;

  private final Order order;
  private final int recordBytes;

  /** Keys and values, in order of id. They are off the heap, as they are for Go. */
  private final ByteBuffer records;

  /** Takes the records from the loaded topic, so that dataset.go alone says what they are. */
  Produce(Order order) {
    this.order = order;
    recordBytes = Records.KEY_BYTES + order.data().valueBytes();
    records = ByteBuffer.allocateDirect(Math.multiplyExact(order.count(), recordBytes));
    Topics.read(order, order.topic(), (key, value) ->
        records.position(Records.idOf(value) * recordBytes).put(key).put(value));
  }

  Sample sendAll() throws Exception {
    String rehearsal = order.scratch() + "-warm";
    Topics.create(order, rehearsal);
    Topics.create(order, order.scratch());
    WarmUp.repeat(over -> send(rehearsal, new Meter(), over));

    var meter = new Meter();
    send(order.scratch(), meter, () -> false);
    var tally = new Tally();
    Topics.read(order, order.scratch(), tally);
    Map<String, Double> figures = meter.figures(order.count());
    // The input is not the client's memory.
    figures.computeIfPresent("peak RSS MiB", (name, peak) -> peak - records.capacity() / 1048576.0);
    return new Sample(tally, figures);
  }

  private void send(String topic, Meter meter, BooleanSupplier over) throws Exception {
    var failure = new AtomicReference<Exception>();
    Callback done = (metadata, e) -> {
      if (e != null) {
        failure.compareAndSet(null, e);
      }
    };
    // A send has copied these by the time that it returns.
    byte[] key = new byte[Records.KEY_BYTES];
    byte[] value = new byte[order.data().valueBytes()];
    int perCheck = Math.max(1_000_000 / recordBytes, 1);
    try (var producer = new KafkaProducer<>(config(), new ByteArraySerializer(), new ByteArraySerializer())) {
      producer.partitionsFor(topic);
      meter.start();
      for (int id = 0; id < order.count() && !over.getAsBoolean(); id += perCheck) {
        for (int i = id; i < Math.min(id + perCheck, order.count()); i++) {
          records.get(i * recordBytes, key).get(i * recordBytes + key.length, value);
          producer.send(new ProducerRecord<>(topic, key, value), done);
        }
      }
      producer.flush();
      meter.stop();
    }
    if (failure.get() != null) {
      throw failure.get();
    }
  }

  private Map<String, Object> config() {
    Map<String, Object> config = order.clientConfig();
    // The guarantee, codec and linger of the Go producers.
    config.put("acks", "all");
    config.put("enable.idempotence", true);
    config.put("compression.type", "snappy");
    config.put("linger.ms", 10);
    // Batches of 200 kB are the usual advice for throughput. Each takes its full size from the
    // buffer, which needs room for two a partition: one filling, and one on its way.
    config.put("buffer.memory", BUFFER_BYTES);
    config.put("batch.size", Math.min(200_000, BUFFER_BYTES / 2 / order.data().partitions()));
    // It holds a record against this before compression.
    config.put("max.request.size", Math.max(1 << 20, 2 * recordBytes));
    return config;
  }
}
