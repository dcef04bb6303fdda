# What a hunt varies in Kafka. Under every combination here, Kafka promises the workload's guarantee.
settings:
  workload:
    options:
      transactions: { workload: { kind: transactions, partitions: 3 } }
      wide: { workload: { kind: transactions, partitions: 3, steps: 12 } }
      copy: { workload: { kind: copy, partitions: 3 } }
      log: { workload: { kind: log, partitions: 3 } }
  # These leave more of the time, and of the processors, to faults.
  pace:
    options:
      brisk:
        system: { config: { broker.session.timeout.ms: 2000, replica.lag.time.max.ms: 2000 } }
  rate:
    options:
      low: { workload: { rate: 10 } }
  aborts:
    options:
      few: { workload: { aborts: 0.05 } }
      many: { workload: { aborts: 0.4 } }
  replicas:
    also-fixed-by: [default.replication.factor, topics]
    options:
      three: { system: { topic: { replication.factor: 3, min.insync.replicas: 2 } } }
      two: { system: { topic: { replication.factor: 2, min.insync.replicas: 2 } } }
      one: { system: { topic: { replication.factor: 1, min.insync.replicas: 1 } } }
  controllers:
    also-fixed-by: [combined, node_config]
    options:
      combined: {}
      separate: { system: { controllers: 1 } }
  segments:
    also-fixed-by: [log.cleanup.policy, log.segment.bytes, segment.bytes, topics]
    options:
      usual: {}
      tiny: { system: { config: { log.roll.ms: 1000, log.cleaner.backoff.ms: 250, log.cleaner.min.cleanable.ratio: 0.01 } } }
      compacted: { system: { topic: { cleanup.policy: compact } } }
  client:
    options:
      librdkafka: {}
      proxied: {}
      java: { workload: { client: java, clients: 2 } }
  transaction-protocol:
    options:
      newest: {}
      old: { system: { features: { transaction.version: 1 } } }
  group-protocol:
    options:
      classic: {}
      consumer: { workload: { consumer: { group.protocol: consumer } } }
  expiry:
    options:
      usual: {}
      short:
        system:
          config:
            transactional.id.expiration.ms: 5000
            transaction.remove.expired.transaction.cleanup.interval.ms: 1000

actions:
  cut from brokers: { step: { kind: partition, target: here, from: brokers } }
  cut from controllers: { step: { kind: partition, target: here, from: controllers } }
  pause controller: { step: { kind: pause, target: controller } }
  elect: { step: { kind: elect-leader } }
  zombie: { step: { kind: zombie }, first: true, unhooked: true }
  # The other replicas must have all that the empty one had, and a quorum's voter may not forget.
  wipe: { step: { kind: wipe, target: here }, needs: { replicas: three, controllers: separate }, alone: true }
  lose a write's answer: { step: { kind: wire, api: Produce, within: 3s }, needs: { client: proxied } }
  lose a commit's answer: { step: { kind: wire, api: EndTxn, within: 3s }, needs: { client: proxied } }

# When each hook is likely to be reached. Any other is tried now and then.
hooks:
  - when: calm
    names: [follower-append, follower-fetch, follower-fetched, high-watermarks-save, leader-append, leader-appended, records-send]
  - when: calm
    transactions: true
    names: [markers-reply, markers-send, markers-write, txn-add-partitions, txn-complete, txn-decide-abort, txn-decide-commit,
            txn-end, txn-log-append]
  - { when: calm, needs: { transaction-protocol: old }, transactions: true, names: [txn-verify] }
  - { when: calm, needs: { workload: copy }, names: [offsets-commit-in-txn] }
  - { when: calm, needs: { segments: tiny }, names: [compact, producers-snapshot, segment-roll, segments-swap] }
  - { when: fault, names: [become-follower, become-leader, controller-fence, group-load, metadata-apply] }
  - { when: fault, transactions: true, names: [txn-load, txn-loaded] }
  - when: recovery
    names: [controller-in-sync, controller-unfence, in-sync-confirmed, in-sync-propose, truncate, truncated]
