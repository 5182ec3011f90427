package bench;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;

/** The time of the whole machine's cores, as meter.go reads it. */
record Ticks(long busy, long all) {
  static Ticks now() {
    try {
      String[] words = Files.readAllLines(Path.of("/proc/stat")).get(0).split(" +");
      long[] ticks = Arrays.stream(words, 1, 8).mapToLong(Long::parseLong).toArray();
      long all = Arrays.stream(ticks).sum();
      long idle = ticks[3] + ticks[4];
      return new Ticks(all - idle, all);
    } catch (IOException e) {
      return new Ticks(0, 0); // Not Linux.
    }
  }

  Ticks minus(Ticks earlier) {
    return new Ticks(busy - earlier.busy, all - earlier.all);
  }
}
