# Real bugs in released brokers and clients, under settings that promise the guarantee. Each test passes
# only if it finds its anomaly and its signature. Its -safe twin runs the same script on a release without
# the bug, and passes only if it finds nothing. `system` has only what the script needs, since
# `shakedown bugs` lays it over the user's own.
name: bugs
defaults:
  system: { kind: kafka, nodes: 3, controllers: 1, combined: 0 }
  duration: 5s

tests:
  # c1 dies with offsets in an open transaction. c2 gets its partition, and asks for the offset again and
  # again. New partitions change c2's assignment meanwhile.
  - name: librdkafka-offset-reset
    bug:
      about: a consumer whose assignment changes while a transaction holds up its offsets starts as if it had none
      shows: [duplicate-processing, lost-processing]
      signature: [on-going transaction is blocking offset retrieval]
    system: { version: 4.4.0 }
    workload:
      kind: copy
      clients: 2
      readers: 0
      partitions: 2
      aborts: 0
      producer: { transaction.timeout.ms: 30000 }
      consumer: { topic.metadata.refresh.interval.ms: 1000 }
    script:
      - { at: 3s, kind: wire, name: dead, target: c1, api: EndTxn commit, action: kill-client, early: true }
      - { after: 7s, kind: add-partitions, key: 0 }
      - { heal: dead, after: 5s }
    expect: [duplicate-processing]

  # n4 decides to abort, and the partition loses all its replicas before the markers go out. The
  # producer's next commit then takes the aborted records along, so aborts are rare.
  - name: kafka-20734
    bug:
      about: a coordinator skips the marker of a partition that has no leader
      shows: [aborted-read, lost-write, stalled, torn-transaction, duplicate-processing, lost-processing]
      since: 4.3.0
      signature: [likely deleted already]
    system:
      <<: &outside-coordinator { nodes: 4, config: { transaction.state.log.num.partitions: 4 } }
      version: 4.4.0
    workload: &rare-aborts { kind: transactions, clients: 4, partitions: 1, aborts: 0.02, timeout: 20s }
    script: &leaderless
      - { at: 1s, kind: hold, name: decided, hook: markers-send, target: n4, where: { outcome: abort } }
      - { kind: pause, name: away, target: [n1, n2, n3] }
      - { wait: log, target: controllers, pattern: Fencing broker, count: 3 }
      - { heal: decided, after: 1s }
      - { heal: away, after: 500ms }
    expect: [aborted-read]
  - name: kafka-20734-safe
    system: { <<: *outside-coordinator, version: 4.2.1 }
    workload: *rare-aborts
    script: *leaderless

  # The coordinator logs a commit that no follower gets, and restarts before it is fenced. It then
  # commits on other brokers' partitions, and its successor aborts on the rest.
  - name: kafka-21349
    bug:
      about: a coordinator that restarts acts on a decision that was never replicated
      shows: [torn-transaction, lost-write, aborted-read, duplicate-processing, lost-processing]
      signature:
        - Sending txn markers * after loading partition
        - Truncating partition __transaction_state* due to leader epoch
    system: { version: 4.4.0 }
    workload: { kind: transactions, clients: 1, partitions: 3, steps: 16, aborts: 0 }
    script:
      - { at: 1s, kind: hold, name: fence, hook: controller-fence, ahead: true }
      - { kind: hold, name: coordinator, hook: txn-decide-commit, where: { partitions: "(.*,){2}.*" } }
      - { kind: partition, name: cut, target: coordinator, from: brokers }
      # A fetch that still waited there would get the decision, and TCP would deliver it later.
      - { heal: coordinator, after: 1s }
      - { after: 200ms, kind: kill, name: dead, target: [coordinator, c1] }
      - { heal: cut }
      - { wait: effect, of: fence }
      - { heal: dead }
      - { wait: log, target: coordinator, pattern: Completed loading transaction metadata }
      - { after: 1500ms, kind: partition, name: again, target: coordinator, from: brokers }
      - { heal: fence }
      - { wait: log, target: brokers, pattern: Initialized transactionalId }
      - { heal: again }
    expect: [torn-transaction]
    tolerate: [lost-write]

  # A commit is delayed and resent. Its first copy arrives just before a later transaction's abort.
  # The new transaction protocol fences it, which `known-bad` shows as `late-endtxn-safe`.
  - name: kafka-17754
    bug:
      about: under the old transaction protocol, a late EndTxn ends a later transaction
      shows: [aborted-read, lost-write, torn-transaction, duplicate-processing, lost-processing]
      signature: ["state is COMPLETE*, but received transaction marker result to send"]
      setting: the old transaction protocol
    system: { version: 4.4.0 }
    workload: { kind: transactions, clients: 1, partitions: 1, aborts: 0.5 }
    script:
      - { at: 1s, kind: wire, action: hold, api: EndTxn commit, before: EndTxn abort }
    expect: [aborted-read]

  # n1 loses and regains its partitions while the reply to its markers waits. That reply then removes
  # the new epoch's pending entry, so the transaction is never completed.
  - name: kafka-16352
    bug:
      about: a late reply to markers makes a coordinator forget to complete a transaction
      shows: [stalled]
      fixed: [3.8.0]
      signature: [Transaction coordinator epoch for * has changed * cancel sending transaction markers]
    system: { version: 3.7.2 }
    workload: &three-writers { kind: transactions, clients: 3, partitions: 1 }
    script: &reload
      - { at: 1s, kind: hold, name: reply, hook: markers-reply, target: n1 }
      - { kind: partition, name: others, target: [n2, n3], from: controllers }
      - { wait: log, target: controllers, pattern: Fencing broker, count: 2 }
      - { kind: partition, name: itself, target: n1, from: controllers }
      - { wait: log, target: controllers, pattern: Fencing broker 1 }
      - { heal: [itself, others] }
      - { wait: log, target: n1, pattern: Completed loading transaction metadata }
      - { wait: in-sync, size: 3 }
      - { heal: reply, after: 2s }
    expect: [stalled]
  - name: kafka-16352-safe
    system: { version: 3.8.0 }
    workload: *three-writers
    script: *reload

  # n2 tells n1 to drop records that only n1 has. While that reply waits, n1 leads and commits them.
  # n1 then follows n2 again, obeys the old reply, and is elected.
  - name: kafka-18991
    bug:
      about: a follower obeys a reply from an earlier leader epoch, and truncates committed records
      shows: [lost-write, inconsistent-offsets, replica-divergence]
      fixed: [3.9.1, 4.0.1]
      signature:
        - "shakedown hook: held * at follower-fetched"
        - Truncating partition * due to leader epoch
        - Non-monotonic update of high watermark
    system:
      <<: &two-replicas
        config: { replica.lag.time.max.ms: 30000 }
        topic: { replication.factor: 2, min.insync.replicas: 2 }
      version: 3.9.0
    workload: &many-writers { kind: log, clients: 4, partitions: 4, steps: 16 }
    script: &stale-reply
      # So that n1 keeps its thread for fetching from n2.
      - { at: 1s, kind: elect-leader, key: 3 }
      - { kind: hold, name: reply, hook: follower-fetched, target: n1, ahead: true,
          where: { reply: '.*divergingEpoch=EpochEndOffset\(epoch=\d.*' } }
      - { kind: partition, name: cut, target: n1, from: n2 }
      - { after: 1s, kind: kill, name: quiet, target: writers }
      - { kind: elect-leader, target: n1, key: 0 }
      - { heal: cut }
      - { wait: effect, of: reply }
      - { kind: elect-leader, target: n2, key: 0 }
      - { after: 3s, kind: elect-leader, target: n1, key: 0 }
      - { after: 1s, kind: pause, name: away, target: n2 }
      - { heal: reply }
      - { wait: log, target: controllers, pattern: Fencing broker 2 }
      - { heal: [away, quiet], after: 1s }
    expect: [inconsistent-offsets]
    tolerate: [lost-write, nonmonotonic-poll, int-nonmonotonic-poll, poll-skip, int-poll-skip]
  - name: kafka-18991-safe
    system: { <<: *two-replicas, version: 3.9.1 }
    workload: *many-writers
    script: *stale-reply

  # The upgrade stops after one broker, which gets its partitions back.
  - name: kafka-20322
    bug:
      about: an upgraded coordinator sends markers in a version that the other brokers refuse
      shows: [stalled]
      since: 4.2.0
      fixed: [4.2.1]
      signature: [WRITE_TXN_MARKERS with version 2 which is not enabled]
    system: &old-cluster { version: 3.9.2, config: { leader.imbalance.check.interval.seconds: 2 } }
    workload: &wide-writers { kind: transactions, clients: 3, partitions: 3 }
    script:
      - { at: 1s, kind: upgrade, target: n1, to: { version: 4.2.0 } }
      - { wait: 5s }
    expect: [stalled]
  - name: kafka-20322-safe
    system: *old-cluster
    workload: *wide-writers
    script:
      - { at: 1s, kind: upgrade, target: n1, to: { version: 4.2.1 } }
      - { wait: 5s }

  # n1 is about to send records to n3, which has not heard that n2 leads now. n1 truncates, and gets
  # n2's records at the same bytes. n3 appends those after a record that only it still has.
  - name: kafka-18723
    bug:
      about: a follower appends records that replaced those which its leader meant to send
      shows: [replica-divergence, inconsistent-offsets, lost-write]
      fixed: [3.9.1, 4.0.1]
      signature: ["shakedown hook: held * at records-send", Truncating partition * due to leader epoch]
    system:
      <<: &patient-followers
        config:
          # The held thread must serve no other connection.
          num.network.threads: 16
          replica.lag.time.max.ms: 30000
          replica.socket.timeout.ms: 30000
          request.timeout.ms: 30000
        topic: { replication.factor: 3 }
      version: 3.9.0
    workload: &equal-batches { kind: log, clients: 7, readers: 0, partitions: 1, steps: 1 }
    script: &overwritten-bytes
      - { at: 1s, kind: pause, name: later, target: [c2, c3, c4, c5] }
      - { kind: pause, name: early, target: c1 }
      # The send fails unless n1 gets at least as many records as it drops.
      - { kind: pause, name: spare, target: [c6, c7] }
      # No write may be under way, and no fetch waiting, or n2 would get c1's next record too.
      - { after: 500ms, kind: partition, name: cut, target: n1, from: n2 }
      - { heal: early, after: 700ms }
      - { after: 1s, kind: kill, name: first, target: c1 }
      - { kind: hold, name: unaware, hook: metadata-apply, target: n3, ahead: true }
      # The clients catch up meanwhile, so that the next records to be sent are n3's.
      - { kind: hold, name: asking, hook: follower-fetch, target: n3, where: { partitions: ".*log-0.*" } }
      - { heal: later }
      - { after: 1s, kind: hold, name: sending, hook: records-send, target: n1, ahead: true }
      - { heal: asking }
      - { wait: effect, of: sending }
      - { kind: elect-leader, target: n1 }
      - { heal: [cut, first, spare] }
      - { wait: log, target: n1, pattern: Truncating to offset }
      - { heal: sending, after: 4s }
      - { heal: unaware, after: 1s }
    expect: [replica-divergence]
  - name: kafka-18723-safe
    system: { <<: *patient-followers, version: 3.9.1 }
    workload: *equal-batches
    script: *overwritten-bytes

  # n2 has a transaction's records, and is away while their abort marker is written and compacted
  # away. The producer's next commit takes them along there, and n2 is elected.
  - name: kafka-compacted-marker
    bug:
      about: a replica is away while a marker or a tombstone is written and compacted, and never learns of it
      shows: [aborted-read, lost-write, replica-divergence, resurrection, torn-transaction]
      always: [replica-divergence]
      signature: [ISR updated to, Cleaning log * discarding tombstones]
    system:
      version: 4.4.0
      topic: { replication.factor: 3, cleanup.policy: compact, segment.ms: 500, delete.retention.ms: 2000 }
    workload: { kind: transactions, clients: 1, readers: 0, partitions: 1, steps: 32 }
    script:
      - { at: 1s, kind: hold, name: decided, hook: markers-send, where: { outcome: abort } }
      - { kind: kill, name: away, target: n2 }
      - { heal: decided }
      - { wait: in-sync, size: 2 }
      - { after: 2s, kind: hold, hook: marker-spent, target: n1, duration: 0s }
      - { heal: away, after: 3s }
      - { wait: in-sync, size: 3 }
      - { kind: elect-leader, target: n1 }
    expect: [aborted-read]
    # An aborted record replaces the committed one that has its record key.
    tolerate: [replica-divergence, resurrection, lost-write, torn-transaction]

  # c1 has all partitions, and gives one to c2. A new coordinator has read only the first fact when
  # the cleaner removes the second, since c1 has a later record.
  - name: kafka-19862
    bug:
      about: a coordinator cannot load a group whose log is compacted meanwhile
      shows: [stalled]
      since: 4.0.0
      fixed: [4.0.2, 4.1.2]
      signature: [Cannot set the epoch of * because the partition is still owned at epoch]
    system:
      <<: &eager-cleaner
        config:
          offsets.topic.num.partitions: 1
          offsets.load.buffer.size: 1
          log.roll.ms: 1000
          log.cleaner.backoff.ms: 250
          log.cleaner.min.cleanable.ratio: 0.01
      version: 4.1.1
    workload: &new-group
      kind: copy
      clients: 2
      readers: 0
      partitions: 2
      # The short time-outs shorten the wait for a recovery.
      producer: { transaction.timeout.ms: 6000 }
      consumer: { group.protocol: consumer, max.poll.interval.ms: 6000 }
    script: &compact-while-loading
      - { kind: hold, name: cleaner1, hook: compact, target: n1, ahead: true }
      - { kind: hold, name: cleaner2, hook: compact, target: n2, ahead: true }
      - { kind: hold, name: cleaner3, hook: compact, target: n3, ahead: true }
      - { kind: kill, name: gone, target: c2 }
      - { wait: log, pattern: fenced from the group }
      - { heal: gone, after: 1s }
      - { after: 3s, kind: pause, name: late, target: c1 }
      - { kind: add-partitions, key: 0 }
      - { heal: late, after: 1s }
      - { after: 2s, kind: hold, name: loader, hook: group-replay, ahead: true,
          where: { record: '.*CurrentMemberAssignmentValue\(memberEpoch=3,.*partitions=\[\d, \d\].*' } }
      - { kind: kill, target: group-coordinator, duration: 1s }
      - { wait: effect, of: loader }
      - { heal: [cleaner1, cleaner2, cleaner3] }
      - { wait: log, target: loader, pattern: 'cleaned log __consumer_offsets.* \d{3,}\]' }
      - { heal: loader }
    expect: [stalled]
  - name: kafka-19862-safe
    system: { <<: *eager-cleaner, version: 4.1.2 }
    workload: *new-group
    script: *compact-while-loading

  # The stream's creation is the last entry of the cluster's own log, so no server finds it committed
  # when it restarts. The new leader sends its state without the stream, and all delete it.
  - name: nats-6888
    bug:
      about: a new leader announces the cluster's state before it has applied its whole log
      shows: [stalled, lost-write, nonlinearizable]
      fixed: [2.10.23]
      signature: [Restored * messages for stream, "_meta_] Installing snapshot of 0 bytes"]
    system:
      <<: &nats { kind: nats, controllers: null, combined: null, config: { debug: true } }
      version: 2.10.22
    # Readers of a log would add later entries, for their consumers.
    workload: &one-register { kind: register, partitions: 1, timeout: 1s }
    script: &kill-all
      - { at: 1s, kind: kill, target: all, duration: 1s }
    expect: [stalled]
  - name: nats-6888-safe
    system: { <<: *nats, version: 2.10.23 }
    workload: *one-register
    script: *kill-all

  # The empty server votes for the one that is behind, while the only one with all writes is away.
  # Both were stopped cleanly, which puts the stream in a snapshot of the cluster's own log.
  - name: nats-7038
    bug:
      about: a server that has lost its disk votes for a replica that is behind
      shows: [lost-write, inconsistent-offsets, stalled]
      fixed: [2.12.0]
      signature:
        - JetStream cluster bootstrapping
        - JetStream cluster bootstrapping
        - "S-*Sending a voteResponse *granted:true"
    system: { <<: *nats, version: 2.11.17 }
    workload: &one-stream { kind: log, partitions: 1, timeout: 1s }
    script: &empty-vote
      - { at: 1s, kind: stop, name: behind, target: follower }
      - { after: 2s, kind: wipe, name: empty, target: follower }
      - { kind: stop, name: complete, target: leader }
      - { heal: [behind, empty] }
      # Time for two elections, of the cluster's leader and then the stream's.
      - { heal: complete, after: 20s }
    expect: [inconsistent-offsets]
    tolerate: [lost-write, stalled]
  - name: nats-7038-safe
    system: { <<: *nats, version: 2.12.1 }
    workload: *one-stream
    script: *empty-vote
