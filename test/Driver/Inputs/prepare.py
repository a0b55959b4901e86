"""Fills a new folder with dense.kiln, its weights, an input and NumPy's result."""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

folder = Path(sys.argv[1])
shutil.rmtree(folder, ignore_errors=True)
folder.mkdir(parents=True)
shutil.copy(Path(__file__).with_name("dense.kiln"), folder)
w = (np.arange(640, dtype=np.float32).reshape(32, 20) % 7 - 2) / 8
x = np.arange(96, dtype=np.float32).reshape(3, 32) % 5 - 1
save_file({"w": w}, folder / "dense.safetensors")
save_file({"w": -w}, folder / "other.safetensors")
shards = {"weight_map": {"unused": "absent.safetensors", "w": "other.safetensors"}}
(folder / "model.safetensors.index.json").write_text(json.dumps(shards))
np.save(folder / "x.npy", x)
np.save(folder / "wide.npy", x.astype(np.float64))
np.save(folder / "y.npy", np.maximum(x @ w, 0))
np.save(folder / "off.npy", np.maximum(x @ w, 0) + np.eye(3, 20, 5, dtype=np.float32))
