"""Decodes a stack's pixels into one array in real units."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import pydicom
from pydicom import uid
from pydicom.pixels import iter_pixels

from dicom_node.reading.files import DAMAGE
from dicom_node.reading.images import Image
from dicom_node.reading.layout import Layout
from inference.study import Modality, UnreadablePixelsError

PLUGINS = {
    **dict.fromkeys(uid.JPEGLSTransferSyntaxes, "pyjpegls"),
    **dict.fromkeys(uid.JPEG2000TransferSyntaxes, "pylibjpeg"),
    uid.RLELossless: "pydicom",
}
"""pydicom would try GDCM first, which is slower and may abort the process on damaged bytes."""
AIR_HU = -1024
INT16 = np.iinfo(np.int16)


def load(layout: Layout) -> np.ndarray:
    """int16 where that is exact, else float32."""
    slices = np.empty((len(layout.images), *layout.grid.shape[1:]), np.int16)
    in_file = defaultdict(list)
    for index, image in enumerate(layout.images):
        in_file[image.instance].append(index)
    for indices in in_file.values():
        for index, plane in zip(indices, _decode([layout.images[index] for index in indices]), strict=True):
            if plane.dtype != np.int16:
                slices = slices.astype(np.float32, copy=False)
            slices[index] = layout.turn.apply(plane)
    _refuse_blanks(slices, layout.images)
    return _onto_grid(slices, layout.indices) if layout.flaws else slices


def _decode(images: list[Image]) -> Iterator[np.ndarray]:
    """The images are frames of one instance."""
    instance = images[0].instance
    syntax = instance.header.file_meta.TransferSyntaxUID
    indices = [(image.frame_number or 1) - 1 for image in images]
    try:
        source = pydicom.dcmread(instance.path) if syntax.is_deflated else instance.path
        planes = iter_pixels(source, indices=indices, decoding_plugin=PLUGINS.get(syntax, ""))
        for image, stored in zip(images, planes, strict=True):
            yield _in_real_units(stored.reshape(image.shape), image)
    except DAMAGE as error:
        raise UnreadablePixelsError(f"{_name(images[0])} cannot be decoded ({syntax.name}).") from error


def _in_real_units(stored: np.ndarray, image: Image) -> np.ndarray:
    slope = image.attributes.number("RescaleSlope") or 1.0
    intercept = image.attributes.number("RescaleIntercept") or 0.0
    values = stored.astype(np.float32)
    values *= slope
    values += intercept
    if image.modality is Modality.CT:
        np.maximum(values, AIR_HU, out=values)  # scanners pad the corners with values far below air
    whole = slope.is_integer() and intercept.is_integer() and stored.dtype.kind in "iu"
    return values.astype(np.int16) if whole and INT16.min <= values.min() <= values.max() <= INT16.max else values


def _refuse_blanks(slices: np.ndarray, images: tuple[Image, ...]) -> None:
    """A failing decoder may give a constant image without a word. At the ends of a stack, blanks can be real."""
    shown = np.flatnonzero(slices.min((1, 2)) != slices.max((1, 2)))
    if not shown.size:
        raise UnreadablePixelsError(f"{_name(images[0])} and the rest of its stack are blank.")
    for index in np.setdiff1d(np.arange(shown[0], shown[-1]), shown):
        if images[index].instance.header.file_meta.TransferSyntaxUID.is_compressed:
            raise UnreadablePixelsError(f"{_name(images[index])} decodes to a blank between slices that are not.")


def _onto_grid(slices: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Slices that lie on the grid keep their values; the others are interpolated between their neighbours."""
    wanted = np.interp(np.arange(round(indices[-1]) + 1), indices, np.arange(len(indices)))
    volume = np.empty((len(wanted), *slices.shape[1:]), slices.dtype)
    for plane, place in zip(volume, wanted, strict=True):
        below = min(int(place), len(slices) - 2)
        mixed = slices[below] * (below + 1 - place) + slices[below + 1] * (place - below)
        plane[:] = mixed.round() if slices.dtype == np.int16 else mixed
    return volume


def _name(image: Image) -> str:
    return f"Image {image.instance_number or '?'} of series {image.attributes.text('SeriesNumber') or '?'}"
