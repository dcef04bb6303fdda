# What a hunt varies in NATS. Under every combination here, JetStream promises the guarantee.
settings:
  workload:
    options:
      log: { workload: { kind: log, partitions: 2, timeout: 1s } }
      register: { workload: { kind: register, partitions: 2, readers: 2, timeout: 1s } }
  replicas:
    options:
      three: { system: { nodes: 3, replicas: 3 } }
      five: { system: { nodes: 5, replicas: 5 } }
      one: { system: { nodes: 3, replicas: 1 } }
  sync:
    options:
      usual: {}
      always: { system: { config: { jetstream.sync_interval: always } } }

actions:
  kill controller: { step: { kind: kill, target: controller } }
  kill all: { step: { kind: kill, target: brokers } }

# Log lines stand in for hooks.
lines:
  stream-elected: new stream leader
  cluster-elected: Self is new JetStream cluster metadata leader
  restored: Restored .* messages for stream
  catching-up: (?i)catchup
  route-lost: Router connection closed
