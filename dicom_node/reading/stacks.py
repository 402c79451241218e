"""Sorts the images of a series into stacks: one for each orientation, echo, b-value, component and pass."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise
from typing import Any

import numpy as np

from dicom_node.reading.files import UnusableError
from dicom_node.reading.images import SourceImage
from dicom_node.reading.layout import SAME_PLACE_MM, heights_mm, is_lattice
from inference.domain.study import Modality

Stack = list[SourceImage]
Tag = Callable[[SourceImage], Any]

SAME_COSINE = 1e-3  # a quarter of a pixel at the edge of a 512 matrix
SAME_SPACING = 1e-3
LEAST_OVERLAP = 0.25  # of the shorter stack; blocks of one long scan overlap by less
MOST_COPIES = 0.05  # of a stack's images; more repeated places than this are another pass
MOST_STRAYS = 0.1  # of a series' images may belong to none of its passes

CONTRAST_TAGS: tuple[Tag, ...] = (
    lambda image: image.image_type,
    lambda image: image.echo_ms,
    lambda image: image.attributes.integer("EchoNumbers"),
    lambda image: image.b_value,
    lambda image: image.attributes.text("SequenceName"),
    lambda image: image.attributes.number("InversionTime"),
    lambda image: image.attributes.number("FlipAngle"),
    lambda image: image.attributes.text("ConvolutionKernel"),
    lambda image: image.attributes.number("SliceThickness"),
)
TIMING_TAGS: tuple[Tag, ...] = (
    lambda image: image.attributes.integer("TemporalPositionIndex", "TemporalPositionIdentifier"),
    lambda image: image.time,
    lambda image: image.attributes.integer("FrameAcquisitionNumber", "AcquisitionNumber"),
    lambda image: image.triggered_time,
)
PASS_TAGS: tuple[Tag, ...] = (
    *TIMING_TAGS,
    lambda image: image.instance_number if image.frame_number else None,
    lambda image: image.attributes.integer("SeriesNumber"),  # an anonymiser may give all series one UID
)
ORDERS: tuple[Tag, ...] = (
    lambda image: image.time,
    lambda image: image.triggered_time,
    lambda image: None if image.instance_number is None else (image.instance_number, image.frame_number or 0),
)


def by_plane(images: Iterable[SourceImage]) -> list[Stack]:
    """Groups images that share a matrix, a pixel size and an orientation.

    A series has one frame of reference. Its UID is not compared, since some anonymisers give each image a new one.
    """
    exact = grouped(images, lambda i: (i.shape, i.spacing_mm, i.orientation))
    planes: list[Stack] = []
    for group in exact.values():
        if like := next((plane for plane in planes if same_plane(plane[0], group[0])), None):
            like += group
        else:
            planes.append(group)
    return planes


def by_contrast(images: Stack) -> list[Stack]:
    """Splits images of one plane by the first attribute that gives overlapping stacks, such as the echo time."""
    for tag in CONTRAST_TAGS:
        if _depth(images) == 1:
            break
        parts = list(grouped(images, tag).values())
        if 1 < len(parts) <= _depth(images) and _overlap(parts):
            return [stack for part in parts for stack in by_contrast(part)]
    return [images]


def by_pass(images: Stack) -> list[Stack]:
    """Splits images into passes that hold each position once, in order of time as far as the headers tell it."""
    heights = heights_mm(images)
    if np.ptp(heights) < SAME_PLACE_MM:
        raise UnusableError("a single slice" if len(images) == 1 else "all at one position")
    depth = _depth(images)
    # MR fills one stack in several interleaved acquisitions. On CT, images between others are another pass.
    interleaves = images[0].modality is Modality.MR and is_lattice(np.array([h for h, _ in _places(images)]))
    if depth == 1 and interleaves:
        return [images]
    for parts in _splits_by_tag(images):
        if _are_passes(parts, depth, interleaves) and _overlap(parts):
            return parts
    places = _places(images)
    if depth > 1 and len(images) - len(places) <= max(1, MOST_COPIES * len(images)):
        return [[min(place, key=lambda image: image.instance_number or 0) for _, place in places]]
    for parts in _splits_by_order(images):
        if _are_passes(parts, depth, interleaves) and _overlap_the_longest(parts):
            return parts
    if depth == 1:
        return [images]
    # Neither a scan of another body part nor a few added slices may cost the passes beside them.
    for parts in chain(_splits_by_order(images), _splits_by_tag(images)):
        strays = sum(len(part) for part in parts if not _is_even(part))
        if strays <= MOST_STRAYS * len(images) and all(_depth(part) == 1 for part in parts):
            return parts
    raise UnusableError("several images at one position, and nothing in the headers to tell their passes apart")


def _splits_by_tag(images: Stack) -> Iterator[list[Stack]]:
    """Possible splits into passes, one for each attribute that may number or time them."""
    for tag in PASS_TAGS:
        parts = grouped(images, tag)
        if None not in parts:
            yield [parts[value] for value in sorted(parts)]


def _splits_by_order(images: Stack) -> Iterator[list[Stack]]:
    """Possible splits into passes from the order of the images, whether pass by pass or position by position."""
    places = [place for _, place in _places(images)]
    for order in ORDERS:
        if any(order(image) is None for image in images):
            continue
        if len(set(map(order, images))) == len(images):
            yield _sweeps(sorted(images, key=order))
        if {len(set(map(order, place))) for place in places} == {max(map(len, places))}:
            yield [list(rank) for rank in zip(*(sorted(place, key=order) for place in places), strict=True)]


def _sweeps(images: Stack) -> list[Stack]:
    """Cuts a sequence wherever the table stops or turns back."""
    sweeps, direction = [[images[0]]], 0.0
    for image, step_mm in zip(images[1:], np.diff(heights_mm(images)), strict=True):
        if abs(step_mm) < SAME_PLACE_MM or step_mm * direction < 0:
            sweeps.append([image])
            direction = 0.0
        else:
            sweeps[-1].append(image)
            direction = step_mm
    return sweeps


def _are_passes(parts: list[Stack], depth: int, interleaves: bool) -> bool:
    if len(parts) < 2 or any(_depth(part) > 1 for part in parts):
        return False
    if len(parts) == depth:
        return True
    return not interleaves and all(_is_even(part) for part in parts)


def _is_even(images: Stack) -> bool:
    """Whether most steps are alike, which images picked by chance seldom are."""
    steps = np.diff(np.sort(heights_mm(images)))
    return len(steps) >= 4 and np.mean(np.abs(steps - np.median(steps)) < 2 * SAME_PLACE_MM) >= 0.8


def _ranges(parts: list[Stack]) -> tuple[np.ndarray, np.ndarray]:
    heights = [heights_mm([parts[0][0], *part])[1:] for part in parts]
    return np.array([part.min() for part in heights]), np.array([part.max() for part in heights])


def _overlap(parts: list[Stack]) -> bool:
    low, high = _ranges(parts)
    return bool(high.min() - low.max() >= LEAST_OVERLAP * (high - low).min() - SAME_PLACE_MM)


def _overlap_the_longest(parts: list[Stack]) -> bool:
    low, high = _ranges(parts)
    longest = np.argmax(high - low)
    return bool((np.minimum(high, high[longest]) > np.maximum(low, low[longest])).all())


def _places(images: Stack) -> list[tuple[float, Stack]]:
    """Each height in the stack, with the images that lie at it."""
    heights = heights_mm(images)
    order = np.argsort(heights, kind="stable")
    cuts = [0, *(np.flatnonzero(np.diff(heights[order]) >= SAME_PLACE_MM) + 1), len(images)]
    return [(heights[order[start]], [images[index] for index in order[start:stop]]) for start, stop in pairwise(cuts)]


def _depth(images: Stack) -> int:
    """The most images that lie at one position."""
    return max(len(place) for _, place in _places(images))


def same_plane(a: SourceImage, b: SourceImage) -> bool:
    """Whether two images agree in matrix, pixel size and orientation."""
    return (
        a.shape == b.shape
        and all(abs(x - y) < SAME_COSINE for x, y in zip(a.orientation, b.orientation, strict=True))
        and all(abs(x / y - 1) < SAME_SPACING for x, y in zip(a.spacing_mm, b.spacing_mm, strict=True))
    )


def grouped(images: Iterable[SourceImage], tag: Tag) -> dict[Any, Stack]:
    """The images by their value of the tag."""
    groups = defaultdict(list)
    for image in images:
        groups[tag(image)].append(image)
    return groups
