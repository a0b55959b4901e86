"""A suite that pins how a model compiles. With kiln and FileCheck on the path: lit examples/lit"""

import tempfile

import lit.formats

config.name = "model"
config.suffixes = [".kiln"]
config.test_format = lit.formats.ShTest()
config.test_exec_root = f"{tempfile.gettempdir()}/model-tests"
