"""Decodes a stack's pixels into one array in real units."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import groupby

import numpy as np

from dicom_node.reading.decoding import stored_values
from dicom_node.reading.images import SourceImage
from dicom_node.reading.layout import Layout
from dicom_node.reading.scale import Scale, scales_of
from inference.domain.study import UnreadablePixelsError
from inference.imaging.cores import THREADS

FRAMES_PER_TASK = 64  # each task parses its instance's header again


def load(layout: Layout) -> np.ndarray:
    """Decodes a stack onto its grid, as int16 where that is exact and as float32 otherwise."""
    slices = np.empty((len(layout.images), *layout.grid.shape[1:]), np.int16)
    decode = partial(_decode, scales=scales_of(layout.images))
    with ThreadPoolExecutor(THREADS) as pool:
        planes = (plane for decoded in pool.map(decode, _tasks(layout.images)) for plane in decoded)
        for index, plane in enumerate(planes):
            if plane.dtype != np.int16:
                slices = slices.astype(np.float32, copy=False)
            slices[index] = layout.turn.apply(plane)
    _refuse_blanks(slices, layout.images)
    return _onto_grid(slices, layout.indices) if layout.flaws else slices


def slice_loader(layout: Layout) -> Callable[[int], np.ndarray] | None:
    """What decodes one slice of a stack alone. None if its slices are interpolated."""
    scales = cache(partial(scales_of, layout.images))
    return None if layout.flaws else lambda index: layout.turn.apply(*_decode([layout.images[index]], scales()))


def real_values(images: Sequence[SourceImage]) -> list[np.ndarray]:
    """Decodes a few images of one stack, each in its own rows and columns."""
    scales = scales_of(images)
    return [plane for task in _tasks(images) for plane in _decode(task, scales)]


def _tasks(images: Sequence[SourceImage]) -> Iterator[list[SourceImage]]:
    for instance, group in groupby(images, key=lambda image: image.instance):
        frames = list(group)
        # Each task would inflate all of a deflated instance.
        size = len(frames) if instance.syntax.is_deflated else FRAMES_PER_TASK
        yield from (frames[start : start + size] for start in range(0, len(frames), size))


def _decode(images: list[SourceImage], scales: Mapping[SourceImage, Scale]) -> list[np.ndarray]:
    """Decodes frames of one instance."""
    return [scales[image].apply(stored, image) for image, stored in zip(images, stored_values(images), strict=True)]


def _refuse_blanks(slices: np.ndarray, images: tuple[SourceImage, ...]) -> None:
    """Raises on constant images, which a failing decoder may give without an error. A stack's ends may be blank."""
    shown = np.flatnonzero(slices.min((1, 2)) != slices.max((1, 2)))
    if not shown.size:
        raise UnreadablePixelsError(f"{images[0].name} and the rest of its stack are blank.")
    for index in np.setdiff1d(np.arange(shown[0], shown[-1]), shown):
        if images[index].instance.syntax.is_compressed:
            raise UnreadablePixelsError(f"{images[index].name} decodes to a blank between slices that are not.")


def _onto_grid(slices: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Slices that lie on the grid keep their values; the others are interpolated between their neighbours."""
    wanted = np.interp(np.arange(round(indices[-1]) + 1), indices, np.arange(len(indices)))
    volume = np.empty((len(wanted), *slices.shape[1:]), slices.dtype)
    for plane, place in zip(volume, wanted, strict=True):
        below = min(int(place), len(slices) - 2)
        mixed = slices[below] * (below + 1 - place) + slices[below + 1] * (place - below)
        plane[:] = mixed.round() if slices.dtype == np.int16 else mixed
    return volume
