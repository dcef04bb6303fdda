# What a hunt varies in Kafka. Under every combination here, Kafka promises the workload's guarantee.
settings:
  workload:
    weights: { log: 0.3 }
    options:
      transactions: { workload: { kind: transactions, partitions: 3, steps: 8 } }
      wide: { workload: { kind: transactions, partitions: 3, steps: 16 } }
      copy: { workload: { kind: copy, partitions: 3 } }
      log: { workload: { kind: log, partitions: 3 } }
  # Whether a broker is missed before it can restart, or only after, as with Kafka's own time-outs.
  pace:
    weights: { patient: 2 }
    options:
      brisk: { system: { config: { broker.session.timeout.ms: 2000, replica.lag.time.max.ms: 2000 } } }
      patient: { system: { config: { broker.session.timeout.ms: 7000, replica.lag.time.max.ms: 2000 } } }
  # A setting with one option does not vary. These leave more of the time, and of the processors, to faults.
  retries:
    options:
      quick: { system: { config: { replica.fetch.backoff.ms: 400, replica.fetch.wait.max.ms: 200 } } }
  rate:
    options:
      low: { workload: { rate: 8 } }
  timeout:
    options:
      short: { workload: { timeout: 3s } }
  # After a few restarts, one broker would lead everything. They move back before the next episode aims.
  leaders:
    options:
      spread: { system: { config: { leader.imbalance.check.interval.seconds: 1 } } }
  # Each hook of one move catches a transaction of its own, on one coordinator.
  writers:
    options:
      four: { workload: { clients: 4 } }
  coordinators:
    options:
      one: { system: { config: { transaction.state.log.num.partitions: 1, offsets.topic.num.partitions: 1 } } }
  aborts:
    options:
      few: { workload: { aborts: 0.05 } }
      many: { workload: { aborts: 0.4 } }
  replicas:
    weights: { three: 2, all-three: 1.5 }
    also-fixed-by: [default.replication.factor, topics]
    options:
      three: { system: { topic: { replication.factor: 3, min.insync.replicas: 2 } } }
      all-three: { system: { topic: { replication.factor: 3, min.insync.replicas: 3 } } }
      two: { system: { topic: { replication.factor: 2, min.insync.replicas: 2 } } }
      one: { system: { topic: { replication.factor: 1, min.insync.replicas: 1 } } }
  controllers:
    also-fixed-by: [combined, node_config]
    options:
      combined: {}
      separate: { system: { controllers: 1 } }
  disks:
    weights: { one: 2 }
    also-fixed-by: [log.dirs, log.dir]
    options:
      one: {}
      two: { system: { disks: 2 } }
  segments:
    also-fixed-by: [log.cleanup.policy, log.segment.bytes, segment.bytes, topics]
    options:
      usual: {}
      tiny: { system: { config: { log.roll.ms: 1000, log.cleaner.backoff.ms: 250, log.cleaner.min.cleanable.ratio: 0.01 } } }
      compacted: { system: { topic: { cleanup.policy: compact, segment.ms: 500, delete.retention.ms: 1500 } } }
  client:
    weights: { librdkafka: 3, java: 0.7 }
    options:
      librdkafka: {}
      java: { workload: { client: java, clients: 3 } }
  # A proxy hides from a client that a broker is down.
  wire:
    weights: { proxied: 2 }
    options:
      direct: {}
      proxied: {}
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
  cut from brokers: { step: { kind: partition, target: here, from: brokers }, opens: 2 }
  cut from controllers: { step: { kind: partition, target: here, from: controllers }, needs: { controllers: separate } }
  # Under a fault, nobody may be able to say which is active.
  pause controller: { step: { kind: pause, target: controller }, opens: 0.5, calm: true }
  pause controllers: { step: { kind: pause, target: controllers }, needs: { controllers: separate }, opens: 0.5 }
  elect: { step: { kind: elect-leader }, opens: 0.7, calm: true }
  # These need a cluster that works in order to heal, and an episode may end at any moment.
  reassign: { step: { kind: reassign, target: leader }, opens: 0.7, alone: true }
  fail a disk: { step: { kind: disk-failure, target: leader }, opens: 1.5, lasts: 3s, alone: true }
  zombie: { step: { kind: zombie }, opens: 0.5, calm: true, unhooked: true }
  # The other replicas must have all that the empty one had, and a quorum's voter may not forget.
  wipe: { step: { kind: wipe, target: here }, needs: { replicas: three, controllers: separate }, opens: 0.5, alone: true }
  # Any one client may be idle, so these hit all.
  lose writes' answers: &wire
    step: &request { kind: wire, target: clients, api: Produce, count: 10, within: 2s }
    needs: { wire: proxied }
    opens: 1.5
    lasts: 1500ms
    calm: true
    unhooked: true
  deliver writes late: { <<: *wire, step: { <<: *request, action: hold } }
  lose outcomes' answers: { <<: *wire, transactions: true, step: { <<: *request, api: EndTxn } }
  deliver outcomes late: { <<: *wire, transactions: true, step: { <<: *request, api: EndTxn, action: hold, until: Produce } }
  kill a client in mid-transaction:
    { <<: *wire, transactions: true, step: { kind: wire, api: EndTxn, action: kill-client, early: true, within: 2s } }

# When each hook is likely to be reached, and on which node. Any other is tried now and then.
# Of those on one node, the ones that hold up a single request come first, and those that hold up all come last.
hooks:
  # The guarantee is made here, so these count for more.
  - &coordinator
    when: calm
    on: txn-coordinator
    transactions: true
    weight: 3
    names: [txn-end, txn-decide-commit, txn-decide-abort, markers-send, txn-add-partitions, txn-complete, markers-reply]
  - { <<: *coordinator, needs: { transaction-protocol: old }, names: [txn-verify] }
  - { when: calm, on: group-coordinator, needs: { workload: copy }, names: [offsets-commit-in-txn] }
  - { when: calm, on: leader, transactions: true, names: [markers-write] }
  - { when: calm, on: leader, names: [leader-appended, leader-append, records-send] }
  - { when: calm, on: leader, needs: { segments: tiny }, names: [segment-roll, producers-snapshot, compact, segments-swap] }
  - { when: calm, on: one, names: [follower-fetch, follower-fetched, follower-append] }
  - { when: fault, names: [become-follower, become-leader, group-load, metadata-apply] }
  - { when: fault, transactions: true, names: [txn-load, txn-loaded] }
  - { when: recovery, names: [in-sync-confirmed, in-sync-propose, truncate, truncated] }
  # Any server may be the active controller by then.
  - { when: fault, on: servers, names: [controller-fence] }
  - { when: recovery, on: servers, names: [controller-in-sync, controller-unfence] }
