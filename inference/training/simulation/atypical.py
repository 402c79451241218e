"""HCC as it often really looks, faint and patchy or after chemoembolisation. These teach detection, not typing."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from inference.domain.lesion import LesionType
from inference.training.simulation.kinds import Design, Layer, LesionKind, necrosis, solid
from inference.training.simulation.shapes import core, draw_outline, patches, rim, sheets
from inference.training.simulation.tissues import Tissue


def faint_hcc(size_mm: float, rng: Generator) -> Design:
    """Compartments that each enhance in their own way, and may match the liver in any one phase."""
    arterial = rng.uniform(0.15, 1.2) if rng.random() < 0.85 else rng.uniform(-0.4, 0.1)
    contrast = np.array([arterial, rng.triangular(-0.5, -0.1, 0.35), rng.uniform(-0.45, 0)])
    hu, mosaic = rng.uniform(40, 57), rng.uniform(0.1, 1) * min(0.25 + size_mm / 50, 1.1)

    def compartment(change: np.ndarray) -> Tissue:
        tissue = solid(
            hu + 10 * min(change[1], 0), contrast + change, rng.uniform(1.0, 1.9), rng.uniform(800, 1150), rng
        )
        return replace(tissue, uptake=rng.uniform(0, 0.5), early_share=early_share)

    early_share = rng.uniform(0.25, 0.9)
    layers: list[Layer] = []
    for wavelength_mm in (max(9, size_mm * rng.uniform(0.4, 0.9)), rng.uniform(6, 14)):
        change = mosaic * (rng.normal(-0.2, 0.45) * np.array([1, 0.45, 0.25]) + rng.normal(0, 0.1, 3))
        layers.append((compartment(change), patches(wavelength_mm, rng.uniform(0, 0.9), rng.uniform(0.5, 3), rng)))
    if size_mm > rng.uniform(30, 110):
        arteries = compartment(np.array([rng.uniform(0.5, 1.6), 0.3, 0.1]))
        layers.append((arteries, sheets(rng.uniform(20, 50), rng.uniform(-0.3, 1.2), rng)))
    layers += necrosis(size_mm, 55, 0.18, rng)
    if encapsulated := rng.random() < 0.4:
        fibrous = np.array([rng.uniform(-0.1, 0.5), rng.uniform(0.1, 0.45), rng.uniform(0.2, 0.7)])
        capsule = rim(min(rng.uniform(1.2, 3.5), size_mm / 7), rng.uniform(0.1, 1.2), rng.uniform(0, 2), rng)
        layers.append((solid(46, fibrous, 0.9, 1100, rng), capsule))
    margin_mm = min(rng.exponential(1.5 if encapsulated else 3.5), size_mm / 4)
    outline = draw_outline(size_mm, rng.uniform(0, 0.9), margin_mm, rng)
    push = rng.uniform(0.1, 0.7)
    return Design(LesionKind.MOSAIC_HCC, LesionType.HCC, outline, compartment(np.zeros(3)), tuple(layers), push=push)


def treated_hcc(size_mm: float, rng: Generator) -> Design:
    """Dead in part or throughout, and filled, speckled or lined with lipiodol."""
    living = faint_hcc(size_mm, rng)
    dead = Tissue(rng.uniform(22, 45), (0.02, 0.08, 0.12), t1=rng.uniform(0.5, 1.4), t2=rng.uniform(0.7, 3), dwi=1.2)
    lipiodol = replace(dead, hu=rng.uniform(130, 500))
    depth_mm = size_mm * rng.uniform(-0.15, 0.25)
    layers = [(dead, core(depth_mm, size_mm * rng.uniform(0.03, 0.2), size_mm / 20, rng))] * (rng.random() < 0.7)
    filled = core(rng.uniform(-1, 2), size_mm * rng.uniform(0.02, 0.12), 1, rng)
    speckled = patches(rng.uniform(6, 10) + size_mm / 6, rng.uniform(-0.3, 1.8), 1, rng)
    lined = rim(size_mm * rng.uniform(0, 0.08), 2, 2, rng)
    pattern = filled if rng.random() < (0.7 if size_mm < 25 else 0.25) else speckled if rng.random() < 0.7 else lined
    return replace(living, layers=(*living.layers[:2], *layers, (lipiodol, pattern)))
