"""Turns each Avro order into an Avro invoice with the total in cents, exactly once.

Any failure ends the process. The next one ends the open transaction and resumes from the committed
offsets, so nothing here has to rewind.
"""

import logging
import os
import signal
import time
from contextlib import closing
from threading import Event

from confluent_kafka import Consumer, KafkaException, Message, Producer, TopicPartition

import framing

log = logging.getLogger("converter")


class Converter:
    def __init__(self, consumer: Consumer, producer: Producer) -> None:
        self.consumer = consumer
        self.producer = producer
        self.batch: list[Message] = []
        consumer.subscribe(["orders"], on_assign=self.assigned, on_revoke=self.revoked)

    def assigned(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Commits name the generation that read the orders, so that the broker rejects a zombie's.
        self.membership = consumer.consumer_group_metadata()
        log.info("assigned %s", [p.partition for p in partitions])

    def revoked(self, consumer: Consumer, partitions: list[TopicPartition]) -> None:
        # Every rebalance revokes all partitions, and their next owners read these orders again.
        self.batch.clear()

    def collect(self) -> None:
        deadline = time.monotonic() + 0.2
        while len(self.batch) < 500 and time.monotonic() < deadline:
            record = self.consumer.poll(0.05)
            if record is None:
                continue
            if error := record.error():
                if error.fatal():
                    raise KafkaException(error)
                log.warning("consuming: %s", error)
                continue
            self.batch.append(record)

    def convert(self) -> None:
        self.producer.begin_transaction()
        positions: dict[int, int] = {}
        for record in self.batch:
            order = framing.decode(record.value() or b"")
            invoice = {"order": order["order"], "total": order["amount"] * 100}
            self.producer.produce("invoices", framing.encode("invoices", invoice), record.key())
            partition, offset = record.partition(), record.offset()
            assert partition is not None and offset is not None
            positions[partition] = offset + 1
        offsets = [TopicPartition("orders", *position) for position in positions.items()]
        self.producer.send_offsets_to_transaction(offsets, self.membership)
        self.producer.commit_transaction()
        self.batch.clear()


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    stopping = Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    producer = Producer(
        {
            "bootstrap.servers": os.environ["BOOTSTRAP"],
            "transactional.id": "converter-" + os.environ["INSTANCE"],
            "transaction.timeout.ms": 10000,
        }
    )
    producer.init_transactions()
    settings = {
        "bootstrap.servers": os.environ["BOOTSTRAP"],
        "group.id": "converter",
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "session.timeout.ms": 6000,
        "heartbeat.interval.ms": 1500,
        "enable.auto.commit": False,
    }
    with closing(Consumer(settings)) as consumer:
        converter = Converter(consumer, producer)
        log.info("started")
        while not stopping.is_set():
            converter.collect()
            if converter.batch:
                converter.convert()


if __name__ == "__main__":
    main()
