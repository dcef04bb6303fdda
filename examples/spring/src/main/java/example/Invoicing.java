package example;

import com.fasterxml.jackson.core.JsonProcessingException;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.time.Duration;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.http.client.SimpleClientHttpRequestFactory;
import org.springframework.kafka.annotation.KafkaListener;
import org.springframework.kafka.core.KafkaTemplate;
import org.springframework.web.client.RestClient;

/** Prices each order and sends an invoice for it. */
@SpringBootApplication(proxyBeanMethods = false)
public class Invoicing {
  record Order(long order, long amount) {}

  record Invoice(long order, long total) {}

  private final KafkaTemplate<String, String> kafka;
  private final ObjectMapper json;
  private final RestClient prices;

  Invoicing(
      KafkaTemplate<String, String> kafka,
      ObjectMapper json,
      @Value("${PRICES_URL}") String pricesUrl) {
    this.kafka = kafka;
    this.json = json;
    var requests = new SimpleClientHttpRequestFactory();
    requests.setConnectTimeout(Duration.ofSeconds(1));
    requests.setReadTimeout(Duration.ofSeconds(1));
    prices = RestClient.builder().requestFactory(requests).baseUrl(pricesUrl).build();
  }

  public static void main(String[] args) {
    SpringApplication.run(Invoicing.class, args);
  }

  /** Runs in a Kafka transaction that also commits the offset of the record. */
  @KafkaListener(topics = "orders")
  void invoice(ConsumerRecord<String, String> record) throws JsonProcessingException {
    Order order = json.readValue(record.value(), Order.class);
    if (order.amount() == 0) {
      kafka.send("orders-dlt", record.key(), record.value());
      return;
    }
    long price = Long.parseLong(prices.get().retrieve().body(String.class).strip());
    var invoice = new Invoice(order.order(), order.amount() * price);
    kafka.send("invoices", record.key(), json.writeValueAsString(invoice));
  }
}
