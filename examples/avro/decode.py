"""Turns each line of standard input from framed Avro in base64 into JSON."""

import base64
import json
import sys

import framing

for line in sys.stdin:
    print(json.dumps(framing.decode(base64.b64decode(line))), flush=True)
