package example;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.UncheckedIOException;
import java.time.Duration;
import java.util.Properties;
import java.util.concurrent.CountDownLatch;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Grouped;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Picks out large orders, counts orders by customer and sums their amounts by region. */
public final class Billing {
  private static final Logger LOG = LoggerFactory.getLogger(Billing.class);
  private static final ObjectMapper JSON = new ObjectMapper();

  public static void main(String[] args) throws InterruptedException {
    var streams = new KafkaStreams(topology(), settings());
    var failed = new CountDownLatch(1);
    streams.setStateListener(
        (state, previous) -> {
          LOG.info("{} -> {}", previous, state);
          if (state == KafkaStreams.State.ERROR) {
            failed.countDown();
          }
        });
    Runtime.getRuntime().addShutdownHook(new Thread(() -> streams.close(Duration.ofSeconds(10))));
    streams.start();
    failed.await();
    System.exit(1);
  }

  private static Topology topology() {
    var builder = new StreamsBuilder();
    KStream<String, String> orders =
        builder.stream("orders", Consumed.with(Serdes.String(), Serdes.String()));

    orders.filter((customer, order) -> field(order, "amount") >= 50).to("large-orders");

    orders
        .groupByKey()
        .count(Materialized.as("counts"))
        .toStream()
        .to("order-counts", Produced.with(Serdes.String(), Serdes.Long()));

    orders
        .map((customer, order) -> KeyValue.pair(region(order), field(order, "amount")))
        .groupByKey(Grouped.with("by-region", Serdes.String(), Serdes.Long()))
        .reduce(Long::sum, Materialized.as("sums"))
        .toStream()
        .to("region-sums", Produced.with(Serdes.String(), Serdes.Long()));

    return builder.build();
  }

  private static Properties settings() {
    var settings = new Properties();
    settings.put(StreamsConfig.APPLICATION_ID_CONFIG, "billing");
    settings.put(StreamsConfig.BOOTSTRAP_SERVERS_CONFIG, System.getenv("BOOTSTRAP"));
    settings.put(StreamsConfig.STATE_DIR_CONFIG, "/state");
    settings.put(StreamsConfig.COMMIT_INTERVAL_MS_CONFIG, 500);
    settings.put(StreamsConfig.REPLICATION_FACTOR_CONFIG, -1);
    settings.put(StreamsConfig.PROCESSING_GUARANTEE_CONFIG, StreamsConfig.EXACTLY_ONCE_V2);
    settings.put(ConsumerConfig.ISOLATION_LEVEL_CONFIG, "read_committed");
    settings.put(ConsumerConfig.SESSION_TIMEOUT_MS_CONFIG, 6000);
    settings.put(ConsumerConfig.HEARTBEAT_INTERVAL_MS_CONFIG, 1500);
    settings.put(StreamsConfig.mainConsumerPrefix("auto.offset.reset"), "earliest");
    if ("1".equals(System.getenv("MISTAKE"))) {
      // MISTAKE: the default is at_least_once, so orders replayed after a crash count twice.
      settings.remove(StreamsConfig.PROCESSING_GUARANTEE_CONFIG);
    }
    return settings;
  }

  private static String region(String order) {
    return "region-" + field(order, "order") % 3;
  }

  private static long field(String order, String name) {
    try {
      return JSON.readTree(order).required(name).asLong();
    } catch (JsonProcessingException e) {
      throw new UncheckedIOException(e);
    }
  }
}
