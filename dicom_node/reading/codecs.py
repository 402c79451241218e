"""A pydicom decoding plugin for JPEG-LS and JPEG 2000 that frees the GIL, so that slices decode in parallel."""

from collections.abc import Callable

import imagecodecs
import numpy as np
from pydicom import uid
from pydicom.pixels import get_decoder
from pydicom.pixels.decoders.base import DecodeRunner

PLUGIN = "imagecodecs"
DECODERS: dict[str, Callable[..., np.ndarray]] = {
    **dict.fromkeys((uid.JPEGLSLossless, uid.JPEGLSNearLossless), imagecodecs.jpegls_decode),
    **dict.fromkeys((uid.JPEG2000Lossless, uid.JPEG2000), imagecodecs.jpeg2k_decode),
}


def is_available(syntax: str) -> bool:
    """Whether this plugin decodes a transfer syntax. pydicom asks for this function by name."""
    return syntax in DECODERS


def decode_frame(encoded: bytes, runner: DecodeRunner) -> bytes:
    """The pixels of one compressed frame."""
    # With a buffer of the size that the header states, a stream that claims more is refused.
    room = bytearray(runner.rows * runner.columns * runner.bits_allocated // 8)
    pixels = DECODERS[runner.transfer_syntax](encoded, out=room)
    if pixels.shape != (runner.rows, runner.columns):
        raise ValueError("The compressed image has another size than its header states.")
    runner.set_option("bits_allocated", 8 * pixels.itemsize)
    return pixels.tobytes()


for _syntax in DECODERS:
    get_decoder(_syntax).add_plugin(PLUGIN, (__name__, decode_frame.__name__))
