# What the log lines and settings of NATS say of the cause of an anomaly. Some lines need `debug`.
first_offset: 1
lines:
  - name: empty-start
    pattern: JetStream cluster bootstrapping
    says: started with no data
    explains: &all [lost-write, inconsistent-offsets, replica-divergence, nonlinearizable, stalled]
  - name: short-stream
    pattern: Restored * messages for stream
    about: key
    from: "Restored "
    says: restarted with a stream that ends before the record
    explains: [lost-write, inconsistent-offsets]
  - name: elected
    pattern: new stream leader for
    about: key
    says: was elected to lead the stream
    explains: [lost-write, inconsistent-offsets]
  - name: empty-snapshot
    pattern: "_meta_] Installing snapshot of 0 bytes"
    says: took on a state of the cluster that has no stream
    explains: *all

settings:
  - name: jetstream.sync_interval unset
    when: { server.jetstream.sync_interval: [""] }
    why: NATS acknowledges a write at once, and syncs it to disk only every two minutes
    explains: *all
    faults: [power]
    cure: [system.config.jetstream.sync_interval=always]
  - name: "deduplicate: false"
    when: { producer.deduplicate: ["false"], producer.retries: ["!0"] }
    why: a message that is sent again has no id by which to know it
    explains: [duplicate]
    cure: [workload.producer.deduplicate=true]
  - name: reads that are not confirmed
    when: { consumer.reads: [direct, leader] }
    why: a server that is cut off answers from its own copy
    explains: [nonlinearizable]
    cure: [workload.consumer.reads=confirmed]
