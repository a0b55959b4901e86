"""Checks JSON files against a schema: validate.py SCHEMA FILE..."""

import json
import sys
from pathlib import Path

import jsonschema

schema, *documents = (json.loads(Path(name).read_text("utf-8")) for name in sys.argv[1:])
for document in documents:
    jsonschema.validate(document, schema)
