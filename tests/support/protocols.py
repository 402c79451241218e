"""Volumes that are only headers, and a few blocks of given values for the organs."""

from datetime import datetime, timedelta
from itertools import count

import numpy as np

from inference.domain.organs import Organs
from inference.domain.structures import Structure
from inference.domain.study import Acquisition, Modality, Study, Volume
from inference.imaging.grid import Grid
from inference.phases.identify import identify

NOON = datetime(2024, 3, 1, 12)
CORONAL = ((0.0, 1.0, 0.0), (0.0, 0.0, 1.0), (1.0, 0.0, 0.0))
BLOCKS = (
    Structure.AORTA,
    Structure.PORTAL_VEIN,
    Structure.VENA_CAVA,
    Structure.LIVER,
    Structure.SPLEEN,
    Structure.KIDNEY,
)
FAT = -100  # the first row, which is rim and so is not measured
LIVER_MM = (20, 180)

# In the order of BLOCKS.
UNENHANCED = (42, 40, 42, 56, 48, 32)
EARLY_ARTERIAL = (310, 60, 55, 60, 80, 110)
LATE_ARTERIAL = (290, 140, 95, 78, 140, 190)
PORTAL = (155, 170, 125, 118, 130, 185)
DELAYED = (104, 106, 100, 88, 90, 135)

_series = count(1)


def volume(name="", levels=None, *, modality="CT", at=None, step_mm=2.5, span_mm=(0, 200), axes=None, **stated):
    """`at` is in seconds after noon. Without `levels`, reading its pixels fails the test."""
    shape = (round((span_mm[1] - span_mm[0]) / step_mm), 6, 6 * len(BLOCKS))
    grid = Grid(shape, (step_mm, 10.0, 10.0), (0.0, 0.0, span_mm[0]), axes or Grid.axes)
    number = next(_series)
    stated = {"series_instance_uid": f"1.{number}", "series_number": number, "image_type": ("ORIGINAL",)} | stated
    time = None if at is None else NOON + timedelta(seconds=at)

    def load():
        assert levels is not None, f"The pixels of {name!r} were read."
        pixels = np.tile(np.repeat(np.array(levels, np.float32), 6), (*shape[:2], 1))
        pixels[:, 0] = FAT
        return pixels

    return Volume(Modality(modality), grid, load, Acquisition(series_description=name, time=time, **stated))


def organs_of(volume):
    """A level of NaN is a structure that was not found."""
    heights = volume.grid.origin_mm[2] + np.arange(volume.grid.shape[0]) * volume.grid.spacing_mm[0]
    inside = (heights >= LIVER_MM[0]) & (heights < LIVER_MM[1])
    labels = np.repeat(np.array(BLOCKS, np.uint8), 6) * inside[:, None, None] * np.isfinite(volume.pixels)
    return Organs(volume.grid, labels, volume.pixels)


def called(*volumes, measured=True, description="", rules=None):
    """The protocol, and its calls in the order given."""
    protocol = identify(Study(volumes, description=description), organs_of if measured else None, rules)
    calls = {call.volume: call for call in protocol.calls}
    assert len(protocol.calls) == len(volumes)
    return protocol, [calls[volume] for volume in volumes]


def phases(*volumes, **options):
    return [call.phase for call in called(*volumes, **options)[1]]
