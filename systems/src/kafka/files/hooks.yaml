# Kafka's hooks, by the first release that has them. A name never changes its meaning.
3.6.0:
  txn-init:
    about: A coordinator takes a request for a producer id
    class: kafka.coordinator.transaction.TransactionCoordinator
    method: handleInitProducerId
    facts: { transactional_id: "0" }
  txn-add-partitions:
    about: A coordinator takes a request to add partitions to a transaction
    class: kafka.coordinator.transaction.TransactionCoordinator
    method: handleAddPartitionsToTransaction
    facts: { transactional_id: "0", partitions: "3" }
  txn-verify:
    about: A coordinator is asked whether a partition is in a transaction
    class: kafka.coordinator.transaction.TransactionCoordinator
    method: handleVerifyPartitionsInTransaction
    facts: { transactional_id: "0", partitions: "3" }
  txn-end:
    about: A coordinator takes a request to commit or abort
    class: kafka.coordinator.transaction.TransactionCoordinator
    method: handleEndTransaction
    facts: { transactional_id: "0", outcome: "3" }
  txn-log-append:
    about: A coordinator is about to log any change of a transaction
    class: kafka.coordinator.transaction.TransactionStateManager
    method: appendTransactionToLog
    facts: { transactional_id: "0", state: "2.txnState", partitions: "2.topicPartitions" }
  txn-decide-commit:
    about: A coordinator is about to log its decision to commit
    class: kafka.coordinator.transaction.TransactionStateManager
    method: appendTransactionToLog
    facts: { transactional_id: "0", state: "2.txnState", partitions: "2.topicPartitions" }
    where: { state: "prepare_?commit" }
  txn-decide-abort:
    about: A coordinator is about to log its decision to abort
    class: kafka.coordinator.transaction.TransactionStateManager
    method: appendTransactionToLog
    facts: { transactional_id: "0", state: "2.txnState", partitions: "2.topicPartitions" }
    where: { state: "prepare_?abort" }
  markers-send:
    about: A coordinator has logged a decision, and is about to address its markers
    class: kafka.coordinator.transaction.TransactionMarkerChannelManager
    method: addTxnMarkersToSend
    facts: { transactional_id: "2.transactionalId", outcome: "1", partitions: "2.topicPartitions" }
  markers-write:
    about: A leader takes a request to write markers
    class: kafka.server.KafkaApis
    method: handleWriteTxnMarkersRequest
  markers-reply:
    about: A coordinator is about to read the reply to its markers
    class: kafka.coordinator.transaction.TransactionMarkerRequestCompletionHandler
    method: onComplete
  txn-complete:
    about: All markers are written, and the coordinator is about to log that
    class: kafka.coordinator.transaction.TransactionMarkerChannelManager
    method: writeTxnCompletion
    facts: { transactional_id: "0.transactionalId" }
  txn-load:
    about: A new coordinator is about to read its log
    class: kafka.coordinator.transaction.TransactionStateManager
    method: loadTransactionMetadata
    facts: { partition: "0" }
  txn-loaded:
    about: A new coordinator has read its log, and has not acted on it
    class: kafka.coordinator.transaction.TransactionStateManager
    method: loadTransactionMetadata
    on: return
    facts: { partition: "0" }
  txn-unload:
    about: A coordinator resigns
    class: kafka.coordinator.transaction.TransactionCoordinator
    method: onResignation
    facts: { number: "0" }
  txn-expire-ids:
    about: A coordinator is about to forget idle transactional ids
    class: kafka.coordinator.transaction.TransactionStateManager
    method: writeTombstonesForExpiredTransactionalIds
    facts: { partition: "0" }
  group-load:
    about: A broker becomes a coordinator of groups
    class: kafka.coordinator.group.GroupCoordinator org.apache.kafka.coordinator.group.GroupCoordinatorService
    method: onElection
    facts: { number: "0" }
  group-unload:
    about: A coordinator of groups resigns
    class: kafka.coordinator.group.GroupCoordinator org.apache.kafka.coordinator.group.GroupCoordinatorService
    method: onResignation
    facts: { number: "0" }
  offsets-commit:
    about: A coordinator takes a commit of offsets
    class: kafka.server.KafkaApis
    method: handleOffsetCommitRequest
  offsets-commit-in-txn:
    about: A coordinator takes a commit of offsets in a transaction
    class: kafka.server.KafkaApis
    method: handleTxnOffsetCommitRequest
  become-leader:
    about: A broker is about to apply a change to a partition that it leads
    class: kafka.cluster.Partition
    method: makeLeader
    facts: { partition: "this.topicPartition" }
  become-follower:
    about: A broker is about to apply a change to a partition that it follows
    class: kafka.cluster.Partition
    method: makeFollower
    facts: { partition: "this.topicPartition" }
  leader-append:
    about: A leader is about to append records
    class: kafka.cluster.Partition
    method: appendRecordsToLeader
    facts: { partition: "this.topicPartition" }
  leader-appended:
    about: A leader has appended records, and has not answered
    class: kafka.cluster.Partition
    method: appendRecordsToLeader
    on: return
    facts: { partition: "this.topicPartition" }
  records-send:
    about: A leader is about to send records straight from a segment
    class: org.apache.kafka.common.record.FileRecords org.apache.kafka.common.record.internal.FileRecords
    method: writeTo
    facts: { segment: "this.file" }
  follower-fetch:
    about: A follower is about to fetch from one leader
    class: kafka.server.AbstractFetcherThread
    method: processFetchRequest
    facts: { partitions: "0" }
  follower-fetched:
    about: A follower has the reply to a fetch, and has not acted on it
    class: kafka.server.RemoteLeaderEndPoint
    method: fetch
    on: return
    facts: { reply: "result" }
  follower-append:
    about: A follower is about to append what it has fetched
    class: kafka.cluster.Partition
    method: appendRecordsToFollowerOrFutureReplica
    facts: { partition: "this.topicPartition" }
  truncate:
    about: A follower is about to truncate its log
    class: kafka.cluster.Partition
    method: truncateTo
    facts: { partition: "this.topicPartition", offset: "0" }
  truncated:
    about: A follower has truncated its log
    class: kafka.cluster.Partition
    method: truncateTo
    on: return
    facts: { partition: "this.topicPartition", offset: "0" }
  in-sync-propose:
    about: A leader is about to ask for another in-sync set
    class: kafka.cluster.Partition
    method: submitAlterPartition
    facts: { partition: "this.topicPartition" }
  in-sync-confirmed:
    about: A leader is about to apply the controller's new in-sync set
    class: kafka.cluster.Partition
    method: handleAlterPartitionUpdate
    facts: { partition: "this.topicPartition" }
  segment-roll:
    about: A log is about to start a segment
    class: kafka.log.UnifiedLog org.apache.kafka.storage.internals.log.UnifiedLog
    method: roll
    facts: { partition: "this.localLog.topicPartition" }
  segments-swap:
    about: The cleaner is about to put compacted segments in place
    class: kafka.log.UnifiedLog org.apache.kafka.storage.internals.log.UnifiedLog
    method: replaceSegments
    facts: { partition: "this.localLog.topicPartition" }
  compact:
    about: The cleaner is about to compact a log
    class: kafka.log.Cleaner org.apache.kafka.storage.internals.log.Cleaner
    method: doClean
    facts: { partition: "0.topicPartition" }
  marker-spent:
    about: The cleaner has found a marker whose transaction has no records left
    class: kafka.log.CleanedTransactionMetadata org.apache.kafka.storage.internals.log.CleanedTransactionMetadata
    method: onControlBatchRead
    on: return
    facts: { spent: "result" }
    where: { spent: "true" }
  producers-snapshot:
    about: A log is about to save its producers' state
    class: org.apache.kafka.storage.internals.log.ProducerStateManager
    method: takeSnapshot
    facts: { partition: "this.topicPartition" }
  producers-reload:
    about: A log is about to rebuild its producers' state
    class: org.apache.kafka.storage.internals.log.ProducerStateManager
    method: truncateAndReload
    facts: { partition: "this.topicPartition" }
  high-watermarks-save:
    about: A broker is about to save its high watermarks
    class: kafka.server.ReplicaManager
    method: checkpointHighWatermarks
  metadata-apply:
    about: A broker is about to apply the controller's changes to its partitions
    class: kafka.server.ReplicaManager
    method: applyDelta
  broker-ready:
    about: A starting broker is about to ask to be unfenced
    class: kafka.server.BrokerLifecycleManager org.apache.kafka.server.BrokerLifecycleManager
    method: setReadyToUnfence
  controller-fence:
    about: The controller is about to fence a broker
    class: org.apache.kafka.controller.ReplicationControlManager
    method: handleBrokerFenced
    facts: { broker: "0" }
    target: controller
  controller-unfence:
    about: The controller is about to unfence a broker
    class: org.apache.kafka.controller.ReplicationControlManager
    method: handleBrokerUnfenced
    facts: { broker: "0" }
    target: controller
  controller-in-sync:
    about: The controller takes a request for another in-sync set
    class: org.apache.kafka.controller.ReplicationControlManager
    method: alterPartition
    facts: { broker: "1.brokerId" }
    target: controller
  quorum-elected:
    about: A controller has won an election
    class: org.apache.kafka.raft.KafkaRaftClient
    method: onBecomeLeader
    target: servers
4.0.0:
  share-acknowledge:
    about: A leader takes a share group's acknowledgements
    class: kafka.server.share.SharePartition
    method: acknowledge
    facts: { partition: "this.topicIdPartition.topicPartition" }
  group-replay:
    about: A coordinator of groups is about to apply a record of its log, as it loads or writes it
    class: org.apache.kafka.coordinator.group.GroupCoordinatorShard
    method: replay
    facts: { record: "3" }
