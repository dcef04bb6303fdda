package example;

import java.util.Map;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import org.springframework.beans.factory.annotation.Value;
import org.springframework.context.annotation.Bean;
import org.springframework.context.annotation.Configuration;
import org.springframework.context.event.EventListener;
import org.springframework.kafka.config.ContainerCustomizer;
import org.springframework.kafka.event.ConsumerStoppedEvent;
import org.springframework.kafka.listener.AfterRollbackProcessor;
import org.springframework.kafka.listener.ConcurrentMessageListenerContainer;
import org.springframework.kafka.listener.DefaultAfterRollbackProcessor;
import org.springframework.kafka.listener.ListenerExecutionFailedException;
import org.springframework.util.backoff.FixedBackOff;

/** Decides what happens to an order whose transaction failed. */
@Configuration(proxyBeanMethods = false)
class Failures {
  private static final Logger LOG = LoggerFactory.getLogger(Failures.class);

  @Bean
  AfterRollbackProcessor<Object, Object> afterRollback(@Value("${MISTAKE:}") String mistake) {
    // MISTAKE: Spring's default logs and skips a record after ten attempts without back-off.
    AfterRollbackProcessor<Object, Object> retry =
        mistake.equals("1") ? new DefaultAfterRollbackProcessor<>() : retryForEver();
    return (records, consumer, container, failure, recoverable, mode) -> {
      if (!(failure instanceof ListenerExecutionFailedException)) {
        // A commit that reported a failure may have succeeded, and a retry would repeat it.
        exit(failure);
      }
      LOG.warn("Order {} failed: {}", records.get(0).value(), String.valueOf(failure.getCause()));
      retry.process(records, consumer, container, failure, recoverable, mode);
    };
  }

  private static AfterRollbackProcessor<Object, Object> retryForEver() {
    var retry =
        new DefaultAfterRollbackProcessor<>(new FixedBackOff(200, FixedBackOff.UNLIMITED_ATTEMPTS));
    // By default some types of exception are never retried.
    retry.setClassifications(Map.of(), true);
    return retry;
  }

  /** A fenced container that carries on drops the rest of its batch without rewinding. */
  @Bean
  ContainerCustomizer<Object, Object, ConcurrentMessageListenerContainer<Object, Object>>
      stopWhenFenced() {
    return container -> container.getContainerProperties().setStopContainerWhenFenced(true);
  }

  @EventListener
  void stopped(ConsumerStoppedEvent event) {
    if (event.getReason() != ConsumerStoppedEvent.Reason.NORMAL) {
      exit(event.getReason());
    }
  }

  /** The next process resumes from the committed offsets, which are always right. */
  private static void exit(Object reason) {
    LOG.error("Exiting: {}", String.valueOf(reason));
    // System.exit would wait for the consumer thread, which is the caller.
    Runtime.getRuntime().halt(1);
  }
}
