"""Opens an ONNX file. Its runtime is an extra."""

from pathlib import Path
from typing import Any

from inference.models.card import ModelError

ONNX_FILE = "models/model.onnx"


def open_onnx(path: Path) -> Any:
    """A session that runs the file on the CPU. Its one input has the axes batch, channel and three of space."""
    try:
        import onnxruntime
    except ImportError as error:
        raise ModelError("An ONNX model needs its runtime: pip install 'liver-node[onnx]'") from error
    onnxruntime.disable_telemetry_events()
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), providers=["CPUExecutionProvider"])
    except Exception as error:  # the runtime's errors have no other base
        raise ModelError(f"{path} cannot be loaded as an ONNX file that holds its own weights: {error}") from error
    if [len(each.shape) for each in session.get_inputs()] != [5]:
        raise ModelError(f"{path} must take one input, with the axes batch, channel and three of space.")
    return session
