"""Draws a tree of dilated bile ducts into a real liver. They are as dark or as bright as a cyst."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from inference.domain.structures import Structure
from inference.imaging.grid import Grid
from inference.training.simulation.fields import directions, share_nearby, step, tube
from inference.training.simulation.parenchyma import sample_parenchyma
from inference.training.simulation.placement import edge_mm
from inference.training.simulation.tissues import FLUID, PORTAL_VEIN, Moment, ScanConditions, Tissue

WIDTHS_MM = (4.0, 16.0)
"""At the confluence. A normal duct within the liver is under 3 mm wide."""
NARROWEST_MM = 1.8
STRETCH_MM = (7.0, 15.0)
TAPER = (0.82, 1.0)
FORK_SHARE = 0.45
MOST_STRETCHES = 9
SUBSLICES = 3
CONFLUENCE_DEPTH_MM = 16.0
CAPSULE_MM = 4.0
"""Ducts fade out this far below the capsule, or a network would learn to count fat and fissures as liver."""

Stretch = tuple[np.ndarray, np.ndarray, tuple[float, float]]
"""Its two ends in mm from the first voxel, and its radius at each."""


@dataclass(frozen=True, eq=False)
class Ducts:
    """A tree of ducts, which can be painted into any phase."""

    layers: tuple[tuple[Tissue, np.ndarray], ...]
    """Each tissue with the share of each voxel that it fills. The bile comes last."""
    confluence: np.ndarray
    """An index."""
    width_mm: float

    @property
    def mask(self) -> np.ndarray:
        """The voxels that are mostly bile."""
        return np.asarray(self.layers[-1][1] > 0.5)


def draw_ducts(labels: np.ndarray, grid: Grid, rng: np.random.Generator, width_mm: float | None = None) -> Ducts | None:
    """Within the voxels that are labelled as liver. None where there are none."""
    liver = labels == Structure.LIVER
    if not liver.any():
        return None
    room = share_nearby(liver, _window(grid, CONFLUENCE_DEPTH_MM), "constant") * liver
    confluence = rng.choice(np.argwhere(room >= 0.9 * room.max())).astype(float)
    organ = liver | (labels == Structure.LESION)
    inner = liver * np.clip(4 * share_nearby(organ, _window(grid, CAPSULE_MM)) - 3, 0, 1)
    width_mm = width_mm or rng.uniform(*WIDTHS_MM)
    trunks, start_mm = directions(int(rng.integers(2, 6)), rng), confluence * grid.spacing_mm
    tree = [each for way in trunks for each in _branch(start_mm, way, width_mm / 2, liver, grid, rng)]
    layers = [(_bile(rng), _cover(tree, grid) * inner)]
    if rng.random() < 0.5:  # a portal branch runs along each duct
        aside_mm = directions(1, rng)[0] * 1.5
        veins = [(a + aside_mm * ra, b + aside_mm * rb, (0.6 * ra, 0.6 * rb)) for a, b, (ra, rb) in tree]
        layers.insert(0, (PORTAL_VEIN, _cover(veins, grid) * inner))
    return Ducts(tuple(layers), confluence, width_mm)


def paint_ducts(
    ducts: Ducts, image: np.ndarray, liver: np.ndarray, exam: ScanConditions, moment: Moment, rng: np.random.Generator
) -> None:
    """In place, unless there is too little liver to tell its level."""
    if parenchyma := sample_parenchyma(image, liver, rng):
        for tissue, cover in ducts.layers:
            difference = exam.beside_liver(tissue, moment, parenchyma.level) - parenchyma.level
            parenchyma.paint(image, cover, cover * difference, rng)


def _window(grid: Grid, reach_mm: float) -> list[int]:
    return [2 * round(reach_mm / mm) + 1 for mm in grid.spacing_mm]


def _branch(
    start_mm: np.ndarray,
    way: np.ndarray,
    radius_mm: float,
    liver: np.ndarray,
    grid: Grid,
    rng: np.random.Generator,
    stretches: int = MOST_STRETCHES,
) -> Iterator[Stretch]:
    """Winds, narrows and forks until it is too fine to see, or leaves the liver or the image."""
    if not stretches or 2 * radius_mm < NARROWEST_MM:
        return
    way = way / np.linalg.norm(way)
    end_mm, narrowed_mm = start_mm + way * rng.uniform(*STRETCH_MM), radius_mm * rng.uniform(*TAPER)
    yield start_mm, end_mm, (radius_mm, narrowed_mm)
    end = end_mm / grid.spacing_mm
    if (end < 0).any() or (end + 1 > liver.shape).any() or not liver[tuple((end + 0.5).astype(int))]:
        return
    turn = directions(1, rng)[0]
    children = [(0.35 * turn, 1.0)]
    if rng.random() < FORK_SHARE:
        children = [(0.5 * turn, rng.uniform(0.75, 0.9)), (-1.1 * turn, rng.uniform(0.5, 0.8))]
    for bend, share in children:
        yield from _branch(end_mm, way + bend, narrowed_mm * share, liver, grid, rng, stretches - 1)


def _cover(tree: list[Stretch], grid: Grid) -> np.ndarray:
    """The share of each voxel that the tubes fill."""
    fine = grid.with_shape((grid.shape[0] * SUBSLICES, *grid.shape[1:]))
    sides = zip(fine.shape, fine.spacing_mm, fine.origin_mm[::-1], strict=True)
    z, y, x = ((np.arange(size) * mm + start).astype(np.float32) for size, mm, start in sides)
    cover, blur_mm = np.zeros(fine.shape, np.float32), edge_mm(grid)
    for start_mm, end_mm, radii_mm in tree:
        box, depth_mm = tube((z, y, x), start_mm, end_mm, radii_mm, blur_mm / 2)
        np.maximum(cover[box], step(depth_mm, blur_mm), out=cover[box])
    return np.asarray(cover.reshape(-1, SUBSLICES, *grid.shape[1:]).mean(1))


def _bile(rng: np.random.Generator) -> Tissue:
    """Ducts that still drain fill with gadoxetate, and are then brighter than the liver."""
    uptake = rng.uniform(3, 6) if rng.random() < 0.5 else 0.0
    t1, t2, dwi, hu = rng.uniform((0.3, 2.2, 0.5, 0), (0.6, 6, 2.5, 30)).tolist()
    return replace(FLUID, hu=hu, t1=t1, t2=t2, dwi=dwi, uptake=uptake)
