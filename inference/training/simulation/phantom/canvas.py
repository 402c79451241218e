"""Paints tissues and structures into a grid. Positions are (z, y, x) in mm, in a body of the usual size."""

import numpy as np
from numpy.typing import ArrayLike

from inference.domain.structures import Structure
from inference.imaging.grid import Box, Grid
from inference.training.simulation.body import AIR
from inference.training.simulation.fields import Axes, Ellipsoid, Waves, seed, within
from inference.training.simulation.tissues import Tissue

EVERYWHERE: Box = (slice(None), slice(None), slice(None))


class TissueCanvas:
    """Each voxel's tissue and structure, while the phantom is painted. `stretch` scales the body along each axis."""

    def __init__(self, grid: Grid, stretch: np.ndarray, rng: np.random.Generator) -> None:
        sides = zip(grid.shape, grid.spacing_mm, grid.origin_mm[::-1], stretch, strict=True)
        z, y, x = (((np.arange(size) * step + start) / by).astype(np.float32) for size, step, start, by in sides)
        self.axes: Axes = z, y, x
        self.rng = rng
        self.tissues = [AIR]
        self.index = np.zeros(grid.shape, np.uint8)
        self.structures = np.zeros(grid.shape, np.uint8)

    def paint(self, box: Box, mask: np.ndarray, tissue: Tissue, structure: Structure = Structure.BACKGROUND) -> None:
        """A mask of one slice is painted on all of them."""
        if tissue not in self.tissues:
            self.tissues.append(tissue)
        np.copyto(self.index[box], self.tissues.index(tissue), where=mask)
        np.copyto(self.structures[box], structure.value, where=mask)

    def holds(self, tissue: Tissue, box: Box = EVERYWHERE) -> np.ndarray:
        return np.asarray(self.index[box] == self.tissues.index(tissue))

    def waves(self, wavelength_mm: float, box: Box = EVERYWHERE) -> np.ndarray:
        z, y, x = (axis[side] for axis, side in zip(self.axes, box, strict=True))
        return Waves(wavelength_mm, seed(self.rng)).at((z, y, x))

    def vary(
        self, centre: ArrayLike, radii: ArrayLike, turn: float = 0.0, lean: tuple[float, float] = (0.0, 0.0)
    ) -> Ellipsoid:
        """This patient's version of a shape."""
        moved, scaled = np.add(centre, self.rng.uniform(-4, 4, 3)), np.multiply(radii, self.rng.uniform(0.92, 1.08, 3))
        return Ellipsoid(tuple(moved), tuple(scaled), turn + self.rng.uniform(-0.12, 0.12), lean)

    def blob(self, shape: Ellipsoid, roughness_mm: float = 1.0) -> tuple[Box, np.ndarray]:
        """A box around the shape, and the depth within it."""
        z_mm, *plane_mm = shape.radii_mm
        reach = np.array([z_mm, *(max(plane_mm) + np.abs(shape.lean) * z_mm)]) + 8
        box, axes = within(self.axes, shape.centre_mm - reach, shape.centre_mm + reach)
        return box, shape.depth_mm(axes) + roughness_mm * self.waves(45, box)
