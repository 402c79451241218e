"""Lesions for the CT classifier to learn from in real livers, where they vary more than in a textbook."""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from inference.domain.lesion import LesionType
from inference.training.simulation.kinds import LARGEST_MM, SMALLEST_MM, Design, LesionKind, draw_design, draw_hcc
from inference.training.simulation.shapes import patches
from inference.training.simulation.tissues import Tissue

SHARES = {
    LesionKind.HCC: 0.07,
    LesionKind.HCC_WITH_CAPSULE: 0.1,
    LesionKind.HCC_WITHOUT_WASHOUT: 0.1,
    LesionKind.MOSAIC_HCC: 0.1,
    LesionKind.HYPOVASCULAR_METASTASIS: 0.14,
    LesionKind.HYPERVASCULAR_METASTASIS: 0.03,
    LesionKind.RIM_METASTASIS: 0.1,
    LesionKind.HAEMANGIOMA: 0.17,
    LesionKind.FNH: 0.025,
    LesionKind.ADENOMA: 0.025,
    LesionKind.ABSCESS: 0.1,
    LesionKind.CYST: 0.04,
}
"""Without a delayed phase, FNH and adenoma can look just like HCC. They are rare here, so that such a look is never
read as benign."""
WITHOUT_APHE = 0.3
"""The share of the HCCs that wash out, and are not mosaic, whose arterial enhancement is missed or absent."""
UNEVENNESS = {LesionType.HCC: 1.0, LesionType.METASTASIS: 0.7, LesionType.ADENOMA: 0.5, LesionType.BENIGN: 0.2}
"""For each solid type, the most by which its parts differ, where 1 is the liver's portal enhancement."""


def varied_design(rng: Generator) -> Design:
    """A lesion of any kind and size, with its own pace of enhancement and, if it is solid, uneven parts."""
    kind = list(SHARES)[rng.choice(len(SHARES), p=list(SHARES.values()))]
    diameter_mm = float(np.clip(rng.lognormal(np.log(26), 0.72), SMALLEST_MM + 2, LARGEST_MM - 10))
    if kind in (LesionKind.HCC, LesionKind.HCC_WITH_CAPSULE) and rng.random() < WITHOUT_APHE:
        design = draw_hcc(rng, diameter_mm, aphe=False, washout=True, capsule=kind is LesionKind.HCC_WITH_CAPSULE)
    else:
        design = draw_design(rng, kind, diameter_mm)
    if design.type not in UNEVENNESS:
        return design
    # Washout often shows only in the delayed phase, so an HCC may still be brighter than liver in the portal one.
    lag = rng.uniform(0, 0.35) if design.type is LesionType.HCC and rng.random() < 0.6 else 0.0
    change, hu, early_share = np.array([rng.uniform(0, lag), lag, 0]), rng.uniform(-6, 2), rng.uniform(0.2, 0.9)

    def changed(tissue: Tissue, by: np.ndarray) -> Tissue:
        supply = min(tissue.enhancement[1], 1)  # what is dead stays so
        enhancement = np.maximum(tissue.enhancement + supply * by, 0)
        return replace(tissue, hu=tissue.hu + hu, enhancement=tuple(enhancement), early_share=early_share)

    unevenness = UNEVENNESS[design.type] * rng.random() * min(0.25 + diameter_mm / 60, 1)
    part = changed(design.body, change + unevenness * rng.normal(-0.2, 0.6) * np.array([1, 0.45, 0.25]))
    region = patches(max(8, diameter_mm * rng.uniform(0.25, 0.9)), rng.uniform(0, 0.8), rng.uniform(0.5, 3), rng)
    layers = [(changed(tissue, change), where) for tissue, where in design.layers]
    layers.insert(1 if layers and design.type is not LesionType.BENIGN else 0, (part, region))
    return replace(design, body=changed(design.body, change), layers=tuple(layers))
