"""Decodes images to their stored values."""

from collections.abc import Sequence

import numpy as np
from pydicom.pixels import iter_pixels

from dicom_node.reading import codecs
from dicom_node.reading.errors import DAMAGED_FILE_ERRORS
from dicom_node.reading.images import SourceImage
from inference.domain.study import UnreadablePixelsError


def stored_values(images: Sequence[SourceImage]) -> list[np.ndarray]:
    """One array for each image. The images are frames of one instance."""
    instance = images[0].instance
    syntax = instance.syntax
    indices = [(image.frame_number or 1) - 1 for image in images]
    plugin = codecs.PLUGIN if codecs.is_available(syntax) else ""
    try:
        source = instance.with_pixels() if syntax.is_deflated or not instance.header.preamble else instance.path
        planes = iter_pixels(source, indices=indices, decoding_plugin=plugin, transfer_syntax_uid=syntax)
        return [plane.reshape(image.shape) for image, plane in zip(images, planes, strict=True)]
    except DAMAGED_FILE_ERRORS as error:
        raise UnreadablePixelsError(f"{images[0].name} cannot be decoded ({syntax.name}).") from error
