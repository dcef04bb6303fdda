# What the settings of RabbitMQ say of the cause of an anomaly.
settings:
  - name: "acks: auto"
    when: { consumer.acks: [auto] }
    why: the broker forgets a message as it sends it, so one that is on its way to a dead consumer is gone
    explains: [lost-write]
    cure: [workload.consumer.acks=manual]
  - name: "guarantee: exactly-once"
    when: { consumer.acks: [manual] }
    why: RabbitMQ delivers a message again if its acknowledgement is lost
    explains: [duplicate]
    cure: [guarantee=at-least-once]
