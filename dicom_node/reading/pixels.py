"""Decodes a stack's pixels into one array in real units."""

import os
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np
import pydicom
from pydicom.pixels import iter_pixels

from dicom_node.reading import codecs
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.images import SourceImage
from dicom_node.reading.layout import Layout
from inference.domain.study import Modality, UnreadablePixelsError

THREADS = min(os.cpu_count() or 1, 4)  # beyond this, parsing the headers under the GIL is the limit
FRAMES_PER_TASK = 64  # each task parses its instance's header again
AIR_HU = -1024
INT16 = np.iinfo(np.int16)


def load(layout: Layout) -> np.ndarray:
    """Decodes a stack onto its grid, as int16 where that is exact and as float32 otherwise."""
    slices = np.empty((len(layout.images), *layout.grid.shape[1:]), np.int16)
    tasks = _tasks(layout.images)
    with ThreadPoolExecutor(THREADS) as pool:
        planes = (plane for decoded in pool.map(_decode, tasks) for plane in decoded)
        for index, plane in enumerate(planes):
            if plane.dtype != np.int16:
                slices = slices.astype(np.float32, copy=False)
            slices[index] = layout.turn.apply(plane)
    _refuse_blanks(slices, layout.images)
    return _onto_grid(slices, layout.indices) if layout.flaws else slices


def _tasks(images: Sequence[SourceImage]) -> Iterator[list[SourceImage]]:
    for instance, group in groupby(images, key=lambda image: image.instance):
        frames = list(group)
        # Each task would inflate all of a deflated instance.
        size = len(frames) if instance.header.file_meta.TransferSyntaxUID.is_deflated else FRAMES_PER_TASK
        yield from (frames[start : start + size] for start in range(0, len(frames), size))


def _decode(images: list[SourceImage]) -> list[np.ndarray]:
    """Decodes frames of one instance."""
    instance = images[0].instance
    syntax = instance.header.file_meta.TransferSyntaxUID
    indices = [(image.frame_number or 1) - 1 for image in images]
    plugin = codecs.PLUGIN if codecs.is_available(syntax) else ""
    try:
        source = pydicom.dcmread(instance.path) if syntax.is_deflated else instance.path
        planes = iter_pixels(source, indices=indices, decoding_plugin=plugin)
        return [_in_real_units(plane.reshape(image.shape), image) for image, plane in zip(images, planes, strict=True)]
    except DAMAGED_FILE_ERRORS as error:
        raise UnreadablePixelsError(f"{_name(images[0])} cannot be decoded ({syntax.name}).") from error


def _in_real_units(stored: np.ndarray, image: SourceImage) -> np.ndarray:
    slope = image.attributes.number("RescaleSlope") or 1.0
    intercept = image.attributes.number("RescaleIntercept") or 0.0
    values = stored.astype(np.float32)
    values *= slope
    values += intercept
    if not np.isfinite(values).all():
        raise ValueError("The rescale gives no finite values.")
    if image.modality is Modality.CT:
        np.maximum(values, AIR_HU, out=values)  # scanners pad the corners with values far below air
    whole = slope.is_integer() and intercept.is_integer() and stored.dtype.kind in "iu"
    return values.astype(np.int16) if whole and INT16.min <= values.min() <= values.max() <= INT16.max else values


def _refuse_blanks(slices: np.ndarray, images: tuple[SourceImage, ...]) -> None:
    """Raises on constant images, which a failing decoder may give without an error. A stack's ends may be blank."""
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


def _name(image: SourceImage) -> str:
    return f"Image {image.instance_number or '?'} of series {image.attributes.text('SeriesNumber') or '?'}"
