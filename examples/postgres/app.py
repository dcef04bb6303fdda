"""Inserts one payment for each order into PostgreSQL, exactly once."""

import json
import logging
import os
import signal
from contextlib import closing
from threading import Event

import psycopg
from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    TopicPartition,
)

log = logging.getLogger("ledger")

GROUP = os.environ.get("GROUP", "ledger")
MISTAKE = os.environ.get("MISTAKE") == "1"

# Locks the partition's row until the transaction ends. Changes no row if the order is already done.
ADVANCE = """
    INSERT INTO positions (partition, next_offset) VALUES (%s, %s + 1)
    ON CONFLICT (partition) DO UPDATE SET next_offset = excluded.next_offset
    WHERE positions.next_offset < excluded.next_offset
"""
INSERT = "INSERT INTO payments (order_id, amount) VALUES (%(order)s, %(amount)s)"


def store(database: psycopg.Connection, records: list[Message]) -> None:
    with database.transaction():
        # Every instance locks partitions in the same order, so two cannot deadlock.
        for record in sorted(records, key=lambda record: record.partition() or 0):
            if error := record.error():
                if error.fatal():
                    raise KafkaException(error)
                log.warning("consuming: %s", error)
                continue
            # MISTAKE: relies on Kafka's commit alone, so a crash before it repeats the inserts.
            if MISTAKE or database.execute(ADVANCE, (record.partition(), record.offset())).rowcount:
                database.execute(INSERT, json.loads(record.value() or b""))


def commit(consumer: Consumer) -> None:
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as failure:
        # The next commit covers these orders, or the partition's next owner reads them again.
        if failure.args[0].code() != KafkaError._NO_OFFSET:
            log.warning("committing: %s", failure)


def assign_all(consumer: Consumer, database: psycopg.Connection) -> None:
    topic = consumer.list_topics("orders", timeout=10).topics["orders"]
    if topic.error:
        raise KafkaException(topic.error)
    rows = database.execute("SELECT partition, next_offset FROM positions")
    done: dict[int, int] = dict(rows.fetchall())
    starts = {partition: done.get(partition, OFFSET_BEGINNING) for partition in topic.partitions}
    consumer.assign([TopicPartition("orders", *start) for start in starts.items()])
    log.info("assigned %s", starts)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    stopping = Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    settings = {
        "bootstrap.servers": os.environ["BOOTSTRAP"],
        # The client demands a group id even if it never joins or commits.
        "group.id": GROUP or "unused",
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "session.timeout.ms": 6000,
        "heartbeat.interval.ms": 1500,
        "enable.auto.commit": False,
    }
    with (
        psycopg.connect(os.environ["DATABASE"], autocommit=True, connect_timeout=5) as database,
        closing(Consumer(settings)) as consumer,
    ):
        # A frozen instance must not keep its locks from the partition's next owner.
        database.execute("SET idle_in_transaction_session_timeout = '5s'")
        log.info("started")
        if GROUP:
            consumer.subscribe(
                ["orders"],
                on_assign=lambda _, owned: log.info("assigned %s", [p.partition for p in owned]),
            )
        else:
            assign_all(consumer, database)
        while not stopping.is_set():
            if records := consumer.consume(500, timeout=0.1):
                store(database, records)
            if GROUP:
                commit(consumer)


if __name__ == "__main__":
    main()
