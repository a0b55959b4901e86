import json
import os
import subprocess
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file


def test_the_c_program_embeds_a_sentence(kiln, target, tmp_path, pytestconfig):
    root, random = pytestconfig.rootpath, np.random.default_rng(1)
    weights = tmp_path / "model.safetensors"
    program = [root / "examples/minilm/minilm.kiln", "--param=V=9", "--dim=B=1", "--dim=S=4"]
    declared = json.loads(kiln("compile", *program, "--emit=json"))["weights"]
    save_file({w["key"]: random.standard_normal(w["shape"], "f") / 16 for w in declared}, weights)
    program += ["--weights", weights, "-o", tmp_path]
    inputs = {"input_ids": [1, 8, 2, 0], "attention_mask": [1, 1, 1, 0], "token_type_ids": [0] * 4}
    save_file({name: np.array([row]) for name, row in inputs.items()}, tmp_path / "in.safetensors")
    kiln("run", *program, "--target=reference", "--input", tmp_path / "in.safetensors")
    [expected] = map(np.load, tmp_path.glob("*.npy"))

    kiln("compile", *program, "--target", target)
    [compiled] = tmp_path.glob("*/minilm.o")
    runtime = Path(os.environ["KILN"]).parents[1] / "lib/libkiln_runtime.a"
    flags = ["-DSENTENCES=1", "-DTOKENS=4", "-I.", "-I", root / "include/kiln/Runtime", "-pthread"]
    sources = [root / "examples/minilm/embed.c", compiled, runtime]
    subprocess.run(["cc", *flags, *sources], cwd=compiled.parent, check=True)
    command = ["./a.out", "minilm.weights.safetensors"]
    printed = subprocess.check_output(command, cwd=compiled.parent, input="1 8 2\n", text=True)
    assert np.allclose(np.array(printed.split(), float), expected[0], rtol=0, atol=1e-6)
