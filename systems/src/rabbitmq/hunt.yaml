# What a hunt varies in RabbitMQ. Under every combination here, quorum queues promise the guarantee.
settings:
  metadata:
    # Other releases have only one of the two.
    also-fixed-by: [image, version]
    options:
      khepri: { system: { metadata: khepri } }
      mnesia: { system: { metadata: mnesia } }
  queues:
    options:
      one: { workload: { partitions: 1 } }
      three: { workload: { partitions: 3 } }

# Log lines stand in for hooks.
lines:
  elected: detected a new leader
  peer-down: node .* down
  peer-up: node .* up
  started: Server startup complete
