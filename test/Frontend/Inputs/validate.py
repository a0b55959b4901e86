"""Checks a JSON file against a schema: validate.py SCHEMA FILE."""

import json
import sys
from pathlib import Path

import jsonschema

schema, document = (json.loads(Path(name).read_text("utf-8")) for name in sys.argv[1:])
jsonschema.validate(document, schema)
