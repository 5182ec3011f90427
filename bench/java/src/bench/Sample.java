package bench;

import java.util.Map;

/** The answer to an order: the sample in trial.go. */
record Sample(int count, long checksum, Map<String, Double> figures) {
  Sample(Tally tally, Map<String, Double> figures) {
    this(tally.count(), tally.checksum(), figures);
  }
}
