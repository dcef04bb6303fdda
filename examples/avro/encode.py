"""Turns each line of standard input from a JSON order into framed Avro in base64."""

import base64
import json
import sys

import framing

for line in sys.stdin:
    print(base64.b64encode(framing.encode("orders", json.loads(line))).decode(), flush=True)
