"""Sends an email request for each order, at least once."""

import json
import logging
import os
import signal
from contextlib import closing
from threading import Event

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, Producer

log = logging.getLogger("notifier")


def notify(producer: Producer, records: list[Message]) -> None:
    """Returns only if the brokers have acknowledged an email for every order."""
    reports: list[KafkaError | None] = []
    for record in records:
        if error := record.error():
            if error.fatal():
                raise KafkaException(error)
            log.warning("consuming: %s", error)
            continue
        order = json.loads(record.value() or b"")
        producer.produce(
            "emails",
            key=record.key(),
            value=json.dumps({"order": order["order"]}),
            on_delivery=lambda error, _: reports.append(error),
        )
    producer.flush()
    for report in reports:
        if report is not None:
            raise KafkaException(report)


def commit(consumer: Consumer) -> None:
    try:
        consumer.commit(asynchronous=False)
    except KafkaException as failure:
        # The next commit covers these orders, or the partition's next owner repeats them.
        if failure.args[0].code() != KafkaError._NO_OFFSET:
            log.warning("committing: %s", failure)


def main() -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    stopping = Event()
    signal.signal(signal.SIGTERM, lambda *_: stopping.set())

    brokers = {"bootstrap.servers": os.environ["BOOTSTRAP"]}
    settings = {
        **brokers,
        "group.id": "notifier",
        "auto.offset.reset": "earliest",
        "isolation.level": "read_committed",
        "session.timeout.ms": 6000,
        "heartbeat.interval.ms": 1500,
        "enable.auto.commit": False,
    }
    if os.environ.get("MISTAKE") == "1":
        # MISTAKE: by default a timer commits what has been read, whether or not it has been sent.
        del settings["enable.auto.commit"]

    producer = Producer({**brokers, "enable.idempotence": True})
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe(
            ["orders"],
            on_assign=lambda _, owned: log.info("assigned %s", [p.partition for p in owned]),
        )
        log.info("started")
        while not stopping.is_set():
            notify(producer, consumer.consume(500, timeout=0.1))
            commit(consumer)


if __name__ == "__main__":
    main()
