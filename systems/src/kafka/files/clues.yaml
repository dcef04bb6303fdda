# What Kafka's log lines and settings say of the cause of an anomaly.
lines:
  - name: unclean-election
    pattern: UNCLEAN partition change
    about: key
    says: elected a replica that was not in sync
    explains: &loss [lost-write, inconsistent-offsets, torn-transaction, replica-divergence]
  - name: truncation
    pattern: Truncating to offset
    about: key
    from: "Truncating to offset "
    says: truncated the log to before the record, to follow another leader
    explains: *loss
  - name: short-log
    pattern: Completed load of Log
    about: key
    from: "logEndOffset="
    says: restarted with a log that ends before the record
    explains: *loss
  - name: skipped-marker
    pattern: likely deleted already
    about: key
    precedes: true
    says: skipped a transaction's marker for this partition, which had no leader
    explains: &outcome [aborted-read, lost-write, torn-transaction, duplicate-processing, lost-processing, stalled]
  # A write also seems lost if its transaction was aborted, and another partition missed that.
  - name: skipped-marker
    pattern: likely deleted already
    about: transaction
    says: skipped the transaction's marker for a partition that had no leader
    explains: [lost-write, torn-transaction]
  - name: loaded-decision
    pattern: Sending txn markers * after loading partition
    about: transaction
    says: became coordinator, and sent markers for a decision that was in the log
    explains: &decision [aborted-read, lost-write, torn-transaction, duplicate-processing, lost-processing]
  - name: truncated-decision
    pattern: Truncating partition __transaction_state* due to leader epoch
    after: loaded-decision
    says: then truncated the log of transactions, so the next coordinator may never have had that decision
    explains: *decision
  - name: timed-out
    pattern: Completed rollback of ongoing transaction
    about: transaction
    says: aborted the transaction, since it had timed out
    explains: [lost-write, torn-transaction]
  - name: other-outcome
    pattern: "state is *, but received transaction marker result to send"
    about: transaction
    says: was asked to end a transaction that had already ended the other way
    explains: *outcome
  - name: offset-reset
    pattern: on-going transaction is blocking offset retrieval
    says: gave up waiting for the committed offset of a partition, and started where `auto.offset.reset` says
    explains: [duplicate-processing, lost-processing]
  - name: cancelled-markers
    pattern: Transaction coordinator epoch for * has changed * cancel sending transaction markers
    says: gave a transaction's markers up, since the reply came after a new election
    explains: [stalled]
  - name: refused-version
    pattern: with version * which is not enabled
    says: refused a request as being of an unknown version
    explains: [stalled]
  - name: failed-load
    pattern: Failed to load metadata from
    says: became coordinator, and could not load the groups
    explains: [stalled]
  - name: compaction
    pattern: Cleaning log * discarding tombstones
    about: key
    says: compacted the log, which drops old markers and tombstones
    explains: [aborted-read, lost-write, torn-transaction, replica-divergence, resurrection]
    unless: two records have that offset

settings:
  - name: acks=1
    when: { producer.acks: ["1"] }
    why: the leader acknowledges a write that no other replica has
    explains: *loss
    cure: &all [workload.producer.acks=all]
  - name: acks=0
    when: { producer.acks: ["0"] }
    why: nobody acknowledges a write
    explains: *loss
    cure: *all
  - name: unclean.leader.election.enable=true
    when: { broker.unclean.leader.election.enable: ["true"] }
    why: a replica that lacks acknowledged writes may be elected
    explains: *loss
    line: unclean-election
    cure: [system.config.unclean.leader.election.enable=false]
  - name: min.insync.replicas=1
    when: { broker.unclean.leader.election.enable: ["true"], broker.min.insync.replicas: ["1", ""] }
    why: a leader goes on acknowledging writes when it alone is in sync
    explains: *loss
    line: unclean-election
    cure: [system.config.min.insync.replicas=2]
  - name: the topic's unclean.leader.election.enable=true
    when: { topic.unclean.leader.election.enable: ["true"] }
    why: a replica that lacks acknowledged writes may be elected
    explains: *loss
    line: unclean-election
    cure: [system.topic.unclean.leader.election.enable=false]
  - name: eligible.leader.replicas.version=0
    when: { features.eligible.leader.replicas.version: ["0"] }
    why: the last replica in sync is elected again, even if it has lost writes that others have
    explains: *loss
    faults: [power, wipe]
    cure: [system.features.eligible.leader.replicas.version=1]
  - name: flush.messages unset
    when: { topic.flush.messages: [""], broker.log.flush.interval.messages: [""] }
    why: Kafka acknowledges a write before it is on any disk
    explains: *loss
    faults: [power]
    cure: [system.topic.flush.messages=1]
  - name: isolation.level=read_uncommitted
    when: { consumer.isolation.level: [read_uncommitted], transactions: ["true"] }
    why: readers get records whatever becomes of their transaction
    explains: [aborted-read, precommitted-read, G1c, poll-skip, int-poll-skip]
    needs_no_fault: true
    cure: [workload.consumer.isolation.level=read_committed]
  - name: enable.idempotence=false
    when: { producer.enable.idempotence: ["false"] }
    why: a broker cannot tell that it has stored a write that is sent again
    explains: [duplicate]
    cure: [workload.producer.enable.idempotence=true, workload.producer.acks=all]
  - name: message.timeout.ms
    when: { client: [librdkafka], transactions: ["false"], producer.enable.idempotence: ["true"], producer.message.timeout.ms: ["!0"] }
    why: after a message times out, librdkafka takes a new epoch and resends others that are stored already
    explains: [duplicate]
    cure: [workload.producer.message.timeout.ms=0]
  - name: transaction.partition.verification.enable=false
    when: { broker.transaction.partition.verification.enable: ["false"] }
    why: a write that arrives after its abort opens a transaction that no coordinator will end, and readers stop there
    explains: [stalled, aborted-read]
    cure: [system.config.transaction.partition.verification.enable=true]
  - name: the old transaction protocol
    when: { client: ["!java"], transactions: ["true"] }
    why: &unnamed an EndTxn does not say which transaction it ends, so a late one ends the next
    explains: *decision
    faults: [wire]
    proof: &old-request ["held EndTxn * (v1)", "held EndTxn * (v2)", "held EndTxn * (v3)", "held EndTxn * (v4)"]
    cure: [workload.client=java]
  - name: the old transaction protocol
    when: { client: [java], transactions: ["true"] }
    why: *unnamed
    explains: *decision
    faults: [wire]
    proof: *old-request
    cure: [system.features.transaction.version=2]
  - name: "workload.offsets: after-transaction"
    when: { workload.offsets: [after-transaction] }
    why: a copier that dies between its transaction and its commit of offsets does the work again
    explains: [duplicate-processing]
    cure: [workload.offsets=in-transaction]
  - name: "workload.rewind: false"
    when: { workload.rewind: ["false"] }
    why: an abort does not move a consumer back, so its next commit passes over what it had read
    explains: [lost-processing]
    needs_no_fault: true
    cure: [workload.rewind=true]
  - name: "workload.renew: false"
    when: { workload.renew: ["false"] }
    why: the client kept its producer after it aborted an unacknowledged send. librdkafka gives that sequence number to the next send, which the broker takes for a duplicate and does not store
    explains: [lost-write, torn-transaction]
    cure: [workload.renew=true]
