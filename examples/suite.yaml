# Ordinary applications under test, each beside a twin that has one mistake. See docs/applications.md.
# `make -C examples` first builds those in Java and Go.
name: apps
defaults:
  workload:
    kind: app
    app:
      env: { BOOTSTRAP: "{{ brokers }}", INSTANCE: "{{ node.name }}" }
    input:
      topic: orders
      key: customer-{{ id % 11 }}
      value: '{"order": {{ id }}, "amount": {{ id * 37 % 100 }}, "items": {{ id % 4 }}}'

x-mistake: &mistake { MISTAKE: 1 }

tests:
  # A filter, counts in RocksDB, and sums behind a second stage.
  - name: streams
    workload: &streams
      app: { build: streams, data: /state }
      group: billing
      output:
        - { topic: large-orders, id: /order, when: value.amount >= 50, ordered: true }
        - { topic: order-counts, total: long }
        - { topic: region-sums, total: long, adds: value.amount, to: "region-{{ id % 3 }}" }

  - name: streams-at-least-once
    workload:
      <<: *streams
      app: { build: streams, data: /state, env: *mistake }
    expect: [duplicate-processing, overcount]

  # A dependency, and dead letters.
  - name: spring
    workload: &spring
      app:
        build: spring
        env: { PRICES_URL: "http://prices/price" }
      services:
        prices:
          packages: [busybox]
          files: { /www/price: "3" }
          command: [busybox, httpd, -f, -h, /www]
          port: 80
      group: invoicing
      output:
        - { topic: invoices, id: /order }
        - { topic: orders-dlt, id: /order, instead_of: invoices, when: value.amount == 0 }
    schedule: &in-turn { overlap: 1 }
    faults: &outage
      - { kind: wire, action: kill-client, api: commit, early: true, duration: 1s }
      - { kind: kill, target: prices, duration: 8s }

  - name: spring-skips
    workload:
      <<: *spring
      app:
        build: spring
        env: { PRICES_URL: "http://prices/price", MISTAKE: 1 }
    schedule: *in-turn
    faults: *outage
    expect: [lost-processing]

  # None to three outputs for each input, in order.
  - name: franz-go
    workload: &franz-go
      app: { build: franz-go }
      group: shipping
      output: { topic: parcels, id: /order, count: value.items, part: /item, ordered: true }

  - name: franz-go-offsets-outside
    workload:
      <<: *franz-go
      app: { build: franz-go, env: *mistake }
    expect: [duplicate-processing]

  - name: python
    guarantee: at-least-once
    workload: &python
      app: &notifier
        packages: [python3-confluent-kafka]
        files: { /app.py: { file: python/app.py } }
        command: [python3, /app.py]
      group: notifier
      output: { topic: emails, id: /order }

  - name: python-auto-commit
    guarantee: at-least-once
    workload:
      <<: *python
      app: { <<: *notifier, env: *mistake }
    expect: [lost-processing]

  # Effects in a database.
  - name: postgres
    workload: &postgres
      app: &ledger
        packages: [python3-confluent-kafka, python3-psycopg]
        files: { /app.py: { file: postgres/app.py } }
        command: [python3, /app.py]
        env: { DATABASE: host=db user=postgres }
      services:
        db:
          packages: [postgresql]
          files:
            /start.sh: { file: postgres/start-db.sh }
            /schema.sql: { file: postgres/schema.sql }
          command: [sh, /start.sh]
          data: /data
          ready: { command: [pg_isready, -h, localhost] }
          set_up: [{ command: [psql, -h, localhost, -U, postgres, -f, /schema.sql] }]
      group: ledger
      output:
        service: db
        command: [psql, -h, localhost, -U, postgres, -Atc, select order_id from payments order by id]

  - name: postgres-repeats
    workload:
      <<: *postgres
      app: { <<: *ledger, env: { DATABASE: host=db user=postgres, MISTAKE: 1 } }
    expect: [duplicate-processing]

  - name: postgres-no-group
    workload:
      <<: *postgres
      app: { <<: *ledger, env: { DATABASE: host=db user=postgres, GROUP: "" } }
      group: null

  # Avro, with a schema registry.
  - name: avro
    workload:
      app: &converter
        packages: [python3-confluent-kafka, python3-avro]
        files:
          /app.py: { file: avro/app.py }
          /encode.py: { file: avro/encode.py }
          /decode.py: { file: avro/decode.py }
          /framing.py: { file: avro/framing.py }
        command: [python3, /app.py]
        env: { REGISTRY: "http://registry:8080/apis/ccompat/v7" }
      services:
        registry:
          build: avro/registry
          ready: { port: 8080, path: /apis/ccompat/v7/subjects }
      group: converter
      input:
        encode: { <<: *converter, command: [python3, /encode.py] }
      output:
        topic: invoices
        id: /order
        decode: { <<: *converter, command: [python3, /decode.py] }
