"""The ONNX Runtime peer: the PyTorch formula, exported and run on the CPU."""

import logging
import warnings

import onnxruntime
import torch

from .case import Case
from .timing import Timed, time_on_cpu
from .torch_peers import CaseModule

# The exporter warns at length about unused optional packages and its own deprecated calls.
logging.getLogger("torch.onnx").setLevel(logging.ERROR)
warnings.filterwarnings("ignore", ".*LeafSpec", FutureWarning)


def time_ort(case: Case, threads: int) -> Timed:
    exported = torch.onnx.export(
        CaseModule(case), tuple(case.inputs.values()), input_names=list(case.inputs), verbose=False
    )
    assert exported is not None
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(
        exported.model_proto.SerializeToString(), options, providers=["CPUExecutionProvider"]
    )
    feed = {name: x.numpy() for name, x in case.inputs.items()}
    outputs = [torch.from_numpy(y) for y in session.run(None, feed)]
    return Timed(time_on_cpu(lambda: session.run(None, feed), case.seconds), outputs)
