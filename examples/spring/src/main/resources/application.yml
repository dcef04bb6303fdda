spring:
  main:
    banner-mode: "off"
    web-application-type: none
  kafka:
    bootstrap-servers: ${BOOTSTRAP}
    consumer:
      group-id: invoicing
      auto-offset-reset: earliest
      isolation-level: read_committed
      heartbeat-interval: 1500ms
      # Keeps a batch within max.poll.interval.ms even if each price takes a second.
      max-poll-records: 50
      properties:
        session.timeout.ms: 6000
    listener:
      # Each record takes a transaction, so one thread for several partitions falls behind.
      concurrency: 2
    producer:
      transaction-id-prefix: invoicing-${INSTANCE}-
      properties:
        transaction.timeout.ms: 10000
        # A transaction waits this long whenever the previous one is still being completed.
        retry.backoff.ms: 10

logging:
  level:
    org.apache.kafka: warn
  # The stack trace of every retry would flood the log.
  exception-conversion-word: "%ex{1}"
