"""The golden tests. lit provides `config`, and lit.site.cfg.py.in fills in the build's paths."""

import os
import runpy
import shlex
import shutil

import lit.formats

config.name = "Kiln"
config.test_format = lit.formats.ShTest()
config.substitutions += [(name, shlex.quote(path)) for name, path in config.paths.items()]
config.environment["PATH"] = os.pathsep.join([*config.tool_folders, os.environ["PATH"]])
config.environment.update(setting.split("=", 1) for setting in config.extra_environment)

hardware = runpy.run_path(f"{config.test_source_root}/hardware.py")
features = {
    "ptxas": shutil.which("ptxas"),
    "qemu-aarch64": shutil.which("qemu-aarch64") and shutil.which("aarch64-linux-gnu-gcc"),
    "cuda-gpu": hardware["has_cuda_gpu"](),
    "avx512": hardware["has_avx512"](),
}
config.available_features.update(name for name, present in features.items() if present)
