package bench;

import com.sun.management.OperatingSystemMXBean;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.List;

/** The time that the process has taken. Its CPU time includes the collector's, but not the compiler's. */
record Usage(Duration wall, Duration cpu, Duration compiling) {
  private static final OperatingSystemMXBean SYSTEM =
      ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class);
  private static final List<Path> COMPILERS = findCompilers();

  static Usage now() {
    Duration compiling = compilerTime();
    return new Usage(
        Duration.ofNanos(System.nanoTime()), Duration.ofNanos(SYSTEM.getProcessCpuTime()).minus(compiling), compiling);
  }

  /** Returns the CPU time of the compiler's threads, which a service that runs for days would not spend. */
  private static Duration compilerTime() {
    long nanos = 0;
    for (Path stat : COMPILERS) {
      nanos += Long.parseLong(read(stat).split(" ")[0]);
    }
    return Duration.ofNanos(nanos);
  }

  private static List<Path> findCompilers() {
    try (var threads = Files.list(Path.of("/proc/self/task"))) {
      return threads.filter(t -> read(t.resolve("comm")).contains("CompilerThre")).map(t -> t.resolve("schedstat")).toList();
    } catch (IOException e) {
      return List.of(); // Not Linux, so the compiler's time counts.
    }
  }

  private static String read(Path file) {
    try {
      return Files.readString(file);
    } catch (IOException e) {
      return "0"; // The thread has ended.
    }
  }

  Usage minus(Usage earlier) {
    return new Usage(wall.minus(earlier.wall), cpu.minus(earlier.cpu), compiling.minus(earlier.compiling));
  }
}
