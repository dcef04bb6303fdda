"""A client of your own: `transactions` and `copy` on confluent-kafka. See docs/clients.md."""

import json
import sys
import zlib
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition, libversion

Json = dict[str, Any]


def say(word: str, **fields: object) -> None:
    print(json.dumps({"say": word, **fields}), flush=True)


def encode(value: int, least_bytes: int) -> bytes:
    body = f"{value} ".encode().ljust(least_bytes - 9, b"x") + b" "
    return body + b"%08x" % zlib.crc32(body)


def decode(payload: bytes) -> int | None:
    """The value, if the payload is intact."""
    body, checksum = payload[:-8], payload[-8:]
    return int(body.split()[0]) if body and checksum == b"%08x" % zlib.crc32(body) else None


class Client:
    """One session."""

    def __init__(self, session: Json) -> None:
        if (session["group"] or session["writes"]) and not session["transactional_id"]:
            raise ValueError("this example writes, and joins a group, only with transactions")
        if session["offsets"] != "in-transaction" or not session["rewind"]:
            raise ValueError("this example makes no mistake on purpose")
        system = session["system"]
        brokers = {"bootstrap.servers": system["bootstrap"]}
        self.partitions: dict[int, tuple[str, int]] = {
            key: (topic["name"], number)
            for topic in system["topics"]
            for number, key in enumerate(range(topic["keys"]["start"], topic["keys"]["end"]))
        }
        self.keys = {partition: key for key, partition in self.partitions.items()}
        self.group: str | None = session["group"]
        self.timeout: float = session["timeout_ms"] / 1000
        self.payload_bytes: int = session["payload_bytes"]
        self.assigned: set[int] = set()
        # What the operation has read of each key: the first offset, and one past the last.
        self.read: dict[int, tuple[int, int]] = {}
        self.has_lost_keys = self.has_begun = False
        self.unacknowledged = 0
        if session["writes"]:
            # This settles a transaction left in doubt, and only then are the group's offsets final.
            identity = {"transactional.id": session["transactional_id"]}
            self.producer = Producer(system["producer"] | brokers | identity)
            self.producer.init_transactions(self.timeout)
        self.consumer = Consumer(
            system["consumer"] | brokers | {"group.id": self.group or "unused"}
        )

    def at(self, key: int, offset: int = 0) -> TopicPartition:
        return TopicPartition(*self.partitions[key], offset)

    def assign(self, starts: list[list[int]]) -> Json:
        wanted = {key for key, _ in starts}
        added = [start for start in starts if start[0] not in self.assigned]
        self.consumer.incremental_unassign([self.at(key) for key in self.assigned - wanted])
        self.consumer.incremental_assign([self.at(*start) for start in added])
        self.assigned = wanted
        return {"outcome": "ok", "seek": added}

    def subscribe(self, keys: list[int]) -> Json:
        def revoke(_: Consumer, partitions: list[TopicPartition]) -> None:
            for partition in partitions:
                if self.read.pop(self.keys[partition.topic, partition.partition], None):
                    self.has_lost_keys = True

        topics = {self.partitions[key][0] for key in keys}
        self.consumer.subscribe(list(topics), on_revoke=revoke)
        return {"outcome": "ok"}

    def poll(self, index: int, most: int, wait: float) -> list[tuple[int, int]]:
        """Returns each record's key and value."""
        records: dict[int, list[tuple[int, int]]] = {}
        try:
            for count in range(most):
                message = self.consumer.poll(0 if count else wait)
                if message is None:
                    break
                topic, partition, offset = message.topic(), message.partition(), message.offset()
                if message.error() or topic is None or partition is None or offset is None:
                    raise KafkaException(message.error())
                key = self.keys[topic, partition]
                self.read[key] = self.read.get(key, (offset, 0))[0], offset + 1
                value = decode(message.value() or b"")
                if value is None:
                    say("corrupt", key=key, offset=offset)
                else:
                    records.setdefault(key, []).append((offset, value))
        finally:
            # What came before an error was read too.
            say("step", index=index, step=["poll", records])
        # A later generation of the group might own other keys.
        self.membership = self.consumer.consumer_group_metadata()
        return [(key, value) for key in records for _, value in records[key]]

    def begin(self) -> None:
        if not self.has_begun:
            self.producer.begin_transaction()
            self.has_begun = True

    def send(self, index: int, key: int, value: int, *source: Json) -> None:
        def report(error: object, message: Any) -> None:
            if error:
                return
            self.unacknowledged -= 1
            if message.offset() is not None:
                say("step", index=index, step=["send", key, [message.offset(), value], *source])

        self.begin()
        (topic, partition), payload = self.partitions[key], encode(value, self.payload_bytes)
        self.producer.produce(topic, payload, partition=partition, on_delivery=report)
        self.unacknowledged += 1

    def take_steps(self, request: Json) -> None:
        if request["do"] == "run":
            for index, step in enumerate(request["steps"]):
                if step[0] == "send":
                    self.send(index, key=step[1], value=step[2])
                else:
                    self.poll(index, most=500, wait=0.01)
            return
        outputs = range(request["outputs"]["start"], request["outputs"]["end"])
        inputs = [it for it in self.poll(0, len(request["values"]), wait=0.1) if it[1] >= 0]
        for index, (source, value) in enumerate(zip(inputs, request["values"], strict=False), 1):
            key = outputs[index % len(outputs)]
            say("step", index=index, step=["send", key, value, {"from": source}])
            self.send(index, key, value, {"from": source})

    def transact(self, request: Json) -> Json:
        self.read, self.has_lost_keys, self.has_begun = {}, False, False
        try:
            self.take_steps(request)
            if self.has_begun:
                self.producer.flush(self.timeout)
            if self.unacknowledged:
                # After an abort, this producer could lose its next write. See docs/findings.md.
                raise KafkaException("a send was not acknowledged")
            if self.has_lost_keys:
                # Kafka may accept offsets for a key that is now another member's.
                return self.roll_back("the group took keys away")
            if self.group and self.read:
                self.begin()
                offsets = [self.at(key, end) for key, (_, end) in self.read.items()]
                self.producer.send_offsets_to_transaction(offsets, self.membership, self.timeout)
            if request["ending"] == "abort":
                return self.roll_back("on purpose")
        except KafkaException as error:
            # Commit was never called. The next producer aborts what this one leaves open.
            return {"outcome": "fail", "error": str(error), "spent": True}
        return self.commit(request["ending"]) if self.has_begun else {"outcome": "ok"}

    def roll_back(self, error: str) -> Json:
        if self.has_begun:
            self.producer.abort_transaction(self.timeout)
        starts = [(key, first) for key, (first, _) in self.read.items()]
        for start in starts:
            self.consumer.seek(self.at(*start))
        return {"outcome": "fail", "error": error, "seek": starts}

    def commit(self, ending: str) -> Json:
        if ending == "hold":
            say("holding")
            input()
        say("committing")
        try:
            self.producer.commit_transaction(self.timeout)
        except KafkaException as error:
            # The library resends a commit, so even a refusal may answer a second attempt.
            return {"outcome": "info", "error": str(error)}
        return {"outcome": "ok"}


def main() -> None:
    say("hello", protocol=1, version=libversion()[0])
    for line in sys.stdin:
        request = json.loads(line)
        match request["do"]:
            case "open":
                try:
                    client = Client(request)
                    say("done", outcome="ok")
                except (KafkaException, ValueError) as error:
                    say("done", outcome="fail", error=str(error))
            case "assign":
                say("done", **client.assign(request["starts"]))
            case "subscribe":
                say("done", **client.subscribe(request["keys"]))
            case "run" | "copy":
                say("done", **client.transact(request))
            case unknown:
                sys.exit(f"this example cannot {unknown}")


if __name__ == "__main__":
    main()
