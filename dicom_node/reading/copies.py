"""Drops images that an export repeated under new UIDs."""

from collections.abc import Hashable
from functools import cache
from hashlib import sha256

from dicom_node.reading.decoding import stored_values
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.files import Instance
from dicom_node.reading.images import SourceImage
from dicom_node.reading.stacks import CONTRAST_TAGS, TIMING_TAGS, Stack, grouped
from inference.domain.study import UnreadablePixelsError


def without_copies(images: Stack) -> Stack:
    """Keeps the first of images that agree in position, acquisition and pixels.

    The headers alone cannot tell a copy from a second pass without times, so the pixel data of such images is read.
    """
    digest_of = cache(_digest)

    def content(image: SourceImage, *, decoded: bool) -> Hashable:
        try:
            if decoded:
                return sha256(stored_values([image])[0].astype(float).tobytes()).digest()
            return digest_of(image.instance), image.frame_number
        except (*DAMAGED_FILE_ERRORS, UnreadablePixelsError):
            return image  # the damage is reported if the volume is used

    copies: set[SourceImage] = set()
    for place in _repeated(images):
        for alike in grouped(place, lambda image: tuple(tag(image) for tag in CONTRAST_TAGS + TIMING_TAGS)).values():
            if len(alike) == 1:
                continue
            decoded = len({image.instance.syntax for image in alike}) > 1
            ordered = sorted(alike, key=lambda image: image.instance_number or 0)
            firsts = {content(image, decoded=decoded): image for image in reversed(ordered)}
            copies |= set(alike) - set(firsts.values())
    return [image for image in images if image not in copies]


def _repeated(images: Stack) -> list[Stack]:
    return [place for place in grouped(images, lambda image: image.position_mm).values() if len(place) > 1]


def _digest(instance: Instance) -> bytes:
    return sha256(instance.with_pixels().PixelData).digest()
