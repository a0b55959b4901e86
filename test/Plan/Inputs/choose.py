"""Rewrites a tuning file of one kernel so that it names the report's second schedule."""

import json
import sys
from pathlib import Path

report, tuning = (json.loads(Path(name).read_text()) for name in sys.argv[1:])
(kernels,) = tuning["targets"].values()
(name,) = kernels
kernels[name] = report["kernels"][0]["trials"][1]["schedule"]
Path(sys.argv[2]).write_text(json.dumps(tuning))
