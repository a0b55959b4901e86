"""Writes ONNX files that must be refused into the present folder."""

from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

node = helper.make_node


def save(name, nodes, shape=(2,), dtype=TensorProto.FLOAT, weights=(), functions=(), opset=20):
    inputs = [helper.make_tensor_value_info("x", dtype, shape)]
    outputs = [helper.make_empty_tensor_value_info("y")]
    model = helper.make_model(
        helper.make_graph(nodes, name, inputs, outputs, weights),
        opset_imports=[helper.make_opsetid("", opset)],
        functions=functions,
    )
    Path(f"{name}.onnx").write_bytes(model.SerializeToString())


def save_external(name, location, offset=0):
    weight = TensorProto(name="w", data_type=TensorProto.FLOAT, dims=[32])
    weight.data_location = TensorProto.EXTERNAL
    for key, value in {"location": location, "offset": offset}.items():
        weight.external_data.add(key=key, value=str(value))
    save(f"inner/{name}", [node("Add", ["x", "w"], ["y"])], [32], weights=[weight])


relu = [node("Relu", ["x"], ["y"])]
save(
    "missing",
    [
        node("Det", ["x"], ["a"], "first"),
        node("Det", ["a"], ["b"], "second"),
        node("Fancy", ["b"], ["y"], "/layer.0/Fancy", domain="com.example"),
    ],
)
save("open", relu, ["batch", None])
save("old", relu, opset=6)
save("string", relu, dtype=TensorProto.STRING)
save("attribute", [node("Relu", ["x"], ["y"], "act", slope=2)])
save("undefined", [node("Relu", ["z"], ["y"], "act")])
save("data", [node("Reshape", ["x", "x"], ["y"], "view")], dtype=TensorProto.INT64)
three = numpy_helper.from_array(np.ones(3, np.float32), "w")
save("shapes", [node("Add", ["x", "w"], ["y"], "sum")], weights=[three])
three.raw_data = three.raw_data[:8]
save("short", [node("Add", ["x", "w"], ["y"])], [3], weights=[three])
again = [node("Again", ["x"], ["y"], domain="local")]
save("recursive", again, functions=[helper.make_function("local", "Again", "x", "y", again, [])])
Path("cut.onnx").write_bytes(Path("missing.onnx").read_bytes()[:40])
Path("pointer.onnx").write_text("version https://git-lfs.github.com/spec/v1\n")

Path("inner").mkdir()
for data in ["outside.bin", "inner/beside.bin"]:
    Path(data).write_bytes(bytes(128))
Path("inner/link.bin").symlink_to("../outside.bin")
save_external("up", "../outside.bin")
save_external("absolute", Path("outside.bin").resolve())
save_external("link", "link.bin")
save_external("absent", "absent.bin")
save_external("offset", "beside.bin", 4)
save_external("beside", "beside.bin")
