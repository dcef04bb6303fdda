# A client of your own, in Python: see docs/clients.md.
name: python-client
defaults:
  system: { kind: kafka, nodes: 1 }
  workload:
    clients: 2
    client:
      packages: [python3-confluent-kafka]
      files: { /client.py: { file: ../../clients/python/client.py } }
      command: [python3, /client.py]
  duration: 3s
  script:
    - { at: 1s, kind: zombie, target: c1 }
    - { at: 2s, kind: kill, target: c2, duration: 1s }
tests:
  - { name: python-client, workload: { kind: transactions } }
  - { name: python-copier, workload: { kind: copy } }
