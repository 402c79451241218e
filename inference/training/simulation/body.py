"""A patient as a map of tissues, which can be drawn in any phase of either modality."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import ndimage

from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.simulation.parenchyma import LiverTexture
from inference.training.simulation.tissues import LIVER, Moment, ScanConditions, Tissue

STEPS = 64
COARSE_MM = 5.0
BLUR = np.float32(0.18)

AIR = Tissue(-1000, t1=0, t2=0, dwi=0, adc=0)
LUNG = Tissue(-820, (0.4, 0.25, 0.1), t1=0.05, t2=0.15, dwi=0.05, adc=0)
FAT = Tissue(-102, (0.02, 0.06, 0.08), t1=1.9, t2=0.7, dwi=0.15, adc=200, fat_fraction=0.93)
MUSCLE = Tissue(46, (0.05, 0.18, 0.24), t1=0.72, t2=0.7, dwi=0.45, adc=1350)
MARROW = Tissue(175, (0.1, 0.2, 0.15), t1=0.95, t2=0.8, dwi=0.5, adc=500, fat_fraction=0.4)
BONE = Tissue(620, t1=0.15, t2=0.15, dwi=0.05, adc=0)
VISCERA = Tissue(40, (0.9, 1.1, 0.7), t1=0.85, t2=1.4, dwi=1.1, adc=1400)
SPLEEN = Tissue(47, (1.45, 1.35, 0.75), t1=0.7, t2=2.3, dwi=3.2, adc=850)
KIDNEY = Tissue(35, (2.7, 2.6, 1.5), t1=0.75, t2=3.0, dwi=1.9, adc=1900, early_share=0.6)
HEPATIC_VEIN = Tissue(42, (0.15, 2.3, 1.2), t1=0.55, t2=0.6, dwi=0.2, adc=900, early_share=0.1)
VENA_CAVA = Tissue(42, (0.75, 1.7, 1.15), t1=0.55, t2=0.45, dwi=0.15, adc=800, early_share=0.25)


@dataclass(frozen=True, eq=False)
class Body:
    grid: Grid
    structures: np.ndarray
    """`Structure` values."""
    tissues: tuple[Tissue, ...]
    blend: np.ndarray
    """Each voxel's place in `tissues`, in `STEPS` to a tissue: between two, it is a mix of them."""
    grain: LiverTexture
    modality: Modality | None = None
    """That of the scan it was made from, whose noise `grain` has at its own strength."""

    @cached_property
    def room(self) -> tuple[np.ndarray, np.ndarray]:
        """A thinned list of the liver's voxels, and how deep in mm each lies within it."""
        strides = np.maximum(np.round(COARSE_MM / np.array(self.grid.spacing_mm)), 1).astype(int)
        liver = self.structures[:: strides[0], :: strides[1], :: strides[2]] == Structure.LIVER
        depth_mm = ndimage.distance_transform_edt(np.pad(liver, 1), strides * self.grid.spacing_mm)[1:-1, 1:-1, 1:-1]
        return np.argwhere(liver) * strides, depth_mm[liver] - COARSE_MM / 2

    def cropped(self, margin_mm: float = 15.0) -> Body:
        """To the labelled structures, which makes every pass quicker to draw."""
        box = self.grid.box_around(self.structures > 0, margin_mm)
        return replace(self, grid=self.grid.crop(box), structures=self.structures[box], blend=self.blend[box])

    def draw(self, exam: ScanConditions, moment: Moment) -> np.ndarray:
        """Without noise, in the units of `ScanConditions.value`."""
        values = [exam.value(exam.liver if tissue is LIVER else tissue, moment) for tissue in self.tissues]
        table = np.interp(np.arange(len(values) * STEPS) / STEPS, np.arange(len(values)), values).astype(np.float32)
        image = table[self.blend]
        for axis in range(3):  # partial volume
            along = np.moveaxis(image, axis, 0)
            flow = BLUR * (along[1:] - along[:-1])
            along[:-1] += flow
            along[1:] -= flow
        return np.asarray(image)
