"""The outline of a lesion and the regions within it."""

from dataclasses import dataclass

import numpy as np

from inference.training.simulation.fields import Axes, Ellipsoid, Waves, directions, seed, step


@dataclass(frozen=True)
class LesionShape:
    """A lesion's outline: merged lobes with a rough surface, around the origin."""

    diameter_mm: float
    lobes: tuple[Ellipsoid, ...]
    roughness_mm: float
    surface: Waves
    margin_mm: float
    """The width over which it fades into the liver."""

    @property
    def reach_mm(self) -> float:
        return 0.54 * self.diameter_mm + 2.5 * self.roughness_mm + self.margin_mm / 2 + 1

    def depth_mm(self, axes: Axes) -> np.ndarray:
        depth = self.lobes[0].depth_mm(axes)
        for lobe in self.lobes[1:]:
            np.maximum(depth, lobe.depth_mm(axes), out=depth)
        return np.asarray(depth + float(self.roughness_mm) * self.surface.at(axes))


@dataclass(frozen=True)
class LesionRegion:
    """A part of a lesion, which lies where `offset_mm + inwards * depth + wobble_mm * waves` is positive."""

    inwards: int
    """1 for a core, -1 for a rim, 0 for patches throughout."""
    offset_mm: float
    wobble_mm: float
    waves: Waves
    softness_mm: float = 0.0
    folded: bool = False
    """Takes the size of the waves and not their sign, which gives thin sheets where they cross zero."""

    def share(self, axes: Axes, depth_mm: np.ndarray, blur_mm: float) -> np.ndarray:
        waves = -np.abs(self.waves.at(axes)) if self.folded else self.waves.at(axes)
        level = float(self.offset_mm) + self.inwards * depth_mm + float(self.wobble_mm) * waves
        return step(level, np.hypot(self.softness_mm, blur_mm))


def draw_outline(diameter_mm: float, irregularity: float, margin_mm: float, rng: np.random.Generator) -> LesionShape:
    """A random outline, with its long axis within the slice.

    `irregularity` runs from 0 for a smooth oval to 1 for a mass of many lobes.
    """
    radius, turn = diameter_mm / 2, rng.uniform(0, np.pi)
    body = radius * (1 - 0.25 * irregularity)
    flat = 0.88 - 0.2 * irregularity
    lobes = [Ellipsoid((0, 0, 0), (body * rng.uniform(flat, 1.05), body * rng.uniform(flat, 1), body), turn)]
    if irregularity > 0.15:
        long_axis = np.array([0, np.sin(turn), np.cos(turn)])
        for direction in (long_axis, -long_axis, *directions(int(5 * irregularity), rng)):
            size = radius * rng.uniform(0.6 - 0.3 * irregularity, 0.8 - 0.25 * irregularity)
            lobes.append(Ellipsoid(tuple(direction * (radius - size)), (size, size, size)))
    surface = Waves(max(6.0, radius * rng.uniform(0.6, 1.3)), seed(rng), 0.25 + 0.4 * irregularity)
    return LesionShape(diameter_mm, tuple(lobes), radius * (0.012 + 0.05 * irregularity), surface, margin_mm)


def rim(thickness_mm: float, unevenness: float, softness_mm: float, rng: np.random.Generator) -> LesionRegion:
    """The layer under a lesion's surface. Its thickness varies by the share `unevenness`."""
    return LesionRegion(
        -1, thickness_mm, unevenness * thickness_mm, Waves(8 + 3 * thickness_mm, seed(rng)), softness_mm
    )


def core(depth_mm: float, wobble_mm: float, softness_mm: float, rng: np.random.Generator) -> LesionRegion:
    """The part of a lesion that lies deeper than `depth_mm`, give or take `wobble_mm`."""
    return LesionRegion(1, -depth_mm, wobble_mm, Waves(6 + 4 * wobble_mm, seed(rng), 0.6), softness_mm)


def patches(wavelength_mm: float, rarity: float, softness: float, rng: np.random.Generator) -> LesionRegion:
    """Patches throughout a lesion.

    They fill half of it at a `rarity` of 0 and a sixth at 1, and blend with the rest at a `softness` of 4.
    """
    unit_mm = wavelength_mm / 5
    return LesionRegion(0, -rarity * unit_mm, unit_mm, Waves(wavelength_mm, seed(rng), 0.55), softness * unit_mm)


def sheets(wavelength_mm: float, thickness_mm: float, rng: np.random.Generator) -> LesionRegion:
    """Winding lines in every section, as septa and a tumour's own arteries make."""
    return LesionRegion(0, thickness_mm / 2, wavelength_mm / 4, Waves(wavelength_mm, seed(rng)), folded=True)
