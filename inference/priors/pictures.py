"""Cuts a lesion out of the prior study's record, to be shown beside today's."""

from collections.abc import Sequence

import numpy as np

from inference.domain.lesion import EarlierImage
from inference.domain.protocol import Phase
from inference.domain.study import Modality
from inference.priors.snapshot import Snapshot

# Enough for the same field of view as today's picture, unless the lesion has grown manyfold.
MARGIN_MM = 50.0


def earlier_images(then: Snapshot, numbers: Sequence[int]) -> tuple[EarlierImage, ...]:
    """The lesions of these numbers in each phase, the portal one first. Empty if the record's grid has lost them."""
    mask = np.isin(then.lesions, numbers)
    if not mask.any():
        return ()
    z, (_, height_mm, width_mm) = int(mask.sum((1, 2)).argmax()), then.grid.spacing_mm
    inside, margins = np.argwhere(mask[z]), np.ceil(MARGIN_MM / np.array([height_mm, width_mm])).astype(int)
    (top, left), (bottom, right) = inside.min(0), inside.max(0) + 2 * margins + 1

    def cut(values: np.ndarray, beyond: float) -> np.ndarray:
        padded = np.pad(values[z], [(margin, margin) for margin in margins], constant_values=beyond)
        return padded[top:bottom, left:right].copy()

    return tuple(
        EarlierImage(
            image.technique.phase,
            cut(image.values, np.nan),
            cut(mask, False),
            (height_mm, width_mm),
            then.modality is Modality.CT,
            image.technique.arterial_timing,
        )
        for image in sorted(then.images, key=lambda image: image.technique.phase is not Phase.PORTAL)
    )
