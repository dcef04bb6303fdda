"""Avro in Confluent's framing: a zero byte, a 4-byte schema id, then the body."""

import io
import json
import os
import struct
from functools import cache
from typing import Any
from urllib.request import Request, urlopen

import avro.io
import avro.schema

HEADER = struct.Struct(">BI")

FIELDS = {
    "orders": [{"name": "order", "type": "long"}, {"name": "amount", "type": "int"}],
    "invoices": [{"name": "order", "type": "long"}, {"name": "total", "type": "long"}],
}


def call_registry(path: str, body: dict[str, str] | None = None) -> Any:
    request = Request(
        os.environ["REGISTRY"].rstrip("/") + path,
        data=json.dumps(body).encode() if body else None,
        headers={"Content-Type": "application/vnd.schemaregistry.v1+json"},
    )
    with urlopen(request, timeout=10) as response:
        return json.load(response)


@cache
def register(topic: str) -> int:
    """Returns the id of the topic's schema. Registering a schema again gives the same id."""
    schema = json.dumps({"type": "record", "name": topic, "fields": FIELDS[topic]})
    return int(call_registry(f"/subjects/{topic}-value/versions", {"schema": schema})["id"])


@cache
def schema_of(schema_id: int) -> avro.schema.Schema:
    return avro.schema.parse(call_registry(f"/schemas/ids/{schema_id}")["schema"])


def encode(topic: str, value: dict[str, int]) -> bytes:
    """Leaves out any fields that the topic's schema does not have."""
    schema_id = register(topic)
    known = {field["name"]: value[field["name"]] for field in FIELDS[topic]}
    body = io.BytesIO()
    avro.io.DatumWriter(schema_of(schema_id)).write(known, avro.io.BinaryEncoder(body))
    return HEADER.pack(0, schema_id) + body.getvalue()


def decode(framed: bytes) -> Any:
    magic, schema_id = HEADER.unpack_from(framed)
    if magic != 0:
        raise ValueError(f"the first byte is {magic}, not 0")
    body = io.BytesIO(framed[HEADER.size :])
    return avro.io.DatumReader(schema_of(schema_id)).read(avro.io.BinaryDecoder(body))
