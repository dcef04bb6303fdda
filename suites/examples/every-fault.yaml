# Each built-in fault once: a way to see that all of them work on a host.
name: every-fault
tests:
  - name: every-fault
    system: { controllers: 1 }
    workload: { kind: transactions }
    duration: 60s
    schedule: { interval: 1s, overlap: 1, duration: 2s }
    faults:
      - kill
      - stop
      - { kind: pause, duration: 5s }
      - rolling-restart
      - { kind: partition, duration: 5s }
      - loss
      - delay
      - { kind: throttle, kib-per-second: 16 }
      - reset
      - cpu-limit
      - slow-disk
      - power
      - wipe
      - { kind: disk-full, size: 1024 }
      - { kind: corrupt, files: "*/log-*/*.log", mode: truncate }
      - clock
      - elect-leader
      - reassign
      - add-partitions
      - zombie
      - { kind: upgrade, target: one, to: { config: { num.io.threads: 4 } } }
      - { kind: wire, api: Produce }
      - { kind: hold, hook: leader-appended }

  # These need a cluster of another shape.
  - name: operators
    system:
      nodes: 4
      controllers: 2
      quorum: dynamic
      disks: 2
      config: { transactional.id.expiration.ms: 12000, transaction.remove.expired.transaction.cleanup.interval.ms: 500 }
    duration: 5s
    schedule: { interval: 1s, overlap: 1, duration: 2s }
    faults: [disk-failure, remove-broker, remove-controller, expire-ids]

  - name: nats
    system: { kind: nats, nodes: 4 }
    duration: 5s
    schedule: { interval: 1s, overlap: 1, duration: 10s }
    faults: [remove-peer, remove-server]

  - name: app
    guarantee: at-least-once
    workload:
      kind: app
      app:
        packages: [python3-confluent-kafka]
        files: { /app.py: { file: ../../examples/python/app.py } }
        command: [python3, /app.py]
        env: { BOOTSTRAP: "{{ brokers }}", INSTANCE: "{{ node.name }}" }
      group: notifier
      input: { topic: orders, value: '{"order": {{ id }}}' }
      output: { topic: emails, id: /order }
    schedule: { overlap: 1 }
    faults: [expire-session, redeploy, scale]
