package bench;

import com.google.gson.FieldNamingPolicy;
import com.google.gson.Gson;
import com.google.gson.GsonBuilder;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;

/** Is one contender for one run: reads an order from standard input, and prints the answer. */
public final class Main {
  private static final Gson JSON =
      new GsonBuilder().setFieldNamingPolicy(FieldNamingPolicy.UPPER_CAMEL_CASE).create();

  public static void main(String[] args) throws Exception {
    // A client's threads would keep the process alive after a failure, with the run never ending.
    Thread.setDefaultUncaughtExceptionHandler((thread, failure) -> {
      failure.printStackTrace();
      Runtime.getRuntime().halt(1);
    });
    Order order = JSON.fromJson(new InputStreamReader(System.in, StandardCharsets.UTF_8), Order.class);
    Record answer = switch (args[0]) {
      case "consume" -> new Consume(order, PollLoop::new).drain();
      case "spring" -> new Consume(order, SpringListener::new).drain();
      case "by-key" -> new Consume(order, ParallelByKey::new).drainSlowly();
      case "produce" -> new Produce(order).sendAll();
      case "latency" -> new Arrivals(order, Integer.parseInt(args[1])).time();
      default -> throw new IllegalArgumentException("no job named " + args[0]);
    };
    System.out.println(JSON.toJson(answer));
    System.exit(0);
  }
}
