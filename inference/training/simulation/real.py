"""Reads the tissues of a real, labelled scan: a portal CT, or an in-phase T1-weighted MR."""

from dataclasses import replace

import numpy as np
from scipy import ndimage

from inference.domain.structures import Structure
from inference.domain.study import Modality
from inference.imaging.grid import Grid
from inference.training.simulation import body
from inference.training.simulation.body import AIR, BONE, FAT, MUSCLE, STEPS, VISCERA, Body
from inference.training.simulation.parenchyma import LiverTexture, sample_parenchyma
from inference.training.simulation.tissues import AORTA, FLUID, LIVER, PORTAL_VEIN, Tissue

Ladder = list[tuple[float, Tissue]]
"""Rising voxel values, and the tissue that each stands for."""

DENOISING_MM = 1.3
SHADING_MM = 60.0
DUCT = Tissue(25, (0.1, 0.25, 0.3), t1=0.55, t2=2.2, dwi=0.9, adc=1900)
VEIN = replace(PORTAL_VEIN, enhancement=(0.8, 2.3, 1.2))  # portal and hepatic veins look alike in these scans
ORGANS = {
    Structure.SPLEEN: body.SPLEEN,
    Structure.AORTA: AORTA,
    Structure.VENA_CAVA: body.VENA_CAVA,
    Structure.PORTAL_VEIN: PORTAL_VEIN,
    Structure.GALLBLADDER: FLUID,
    Structure.KIDNEY: body.KIDNEY,
}
CALM = 0.4
"""The share of the way to the next tissue within which a difference from the liver is mostly leftover noise."""


def body_from_scan(image: np.ndarray, labels: np.ndarray, grid: Grid, modality: Modality) -> Body:
    """A body to simulate studies in, made from a real scan whose labelled lesions become plain liver.

    `labels` are `Structure` values.
    """
    parenchyma = sample_parenchyma(image, labels == Structure.LIVER, np.random.default_rng(0))
    if parenchyma is None:
        raise ValueError("The scan's labels hold too little liver to simulate a study in.")
    structures = np.where(labels == Structure.LESION, Structure.LIVER.value, labels).astype(np.uint8)
    liver = structures == Structure.LIVER
    values = ndimage.gaussian_filter(image, DENOISING_MM / np.array(grid.spacing_mm), output=np.float32, truncate=2)
    values[liver & ndimage.maximum_filter(labels == Structure.LESION, (3, 5, 5))] = parenchyma.level
    if modality is Modality.CT:
        ladders = _ct_ladders(parenchyma.level, float(values.min()))
    else:
        values /= _liver_level(values, liver, grid, parenchyma.level)
        parenchyma = LiverTexture(1.0, parenchyma.tiles / parenchyma.level)
        ladders = _mr_ladders()

    tissues: list[Tissue] = []
    blend = np.zeros(grid.shape, np.uint16)
    for structure, ladder in ladders.items():
        mask = structures == structure
        rungs = np.interp(values[mask], [value for value, _ in ladder], np.arange(len(ladder)))
        if structure is Structure.LIVER:
            away = rungs - [tissue for _, tissue in ladder].index(LIVER)
            rungs -= away * np.exp(-((away / CALM) ** 2)) / 2
        blend[mask] = np.round((len(tissues) + rungs) * STEPS)
        tissues += [tissue for _, tissue in ladder]
    return Body(grid, structures, tuple(tissues), blend, parenchyma, modality)


def _ct_ladders(liver_hu: float, lowest_hu: float) -> dict[Structure, Ladder]:
    fat_hu = max(FAT.hu, lowest_hu)  # public scans are often clipped
    duct_hu = min(DUCT.hu, liver_hu - 40)
    return {
        Structure.BACKGROUND: [(AIR.hu, AIR), (fat_hu, FAT), (55, MUSCLE), (110, VISCERA), (190, VEIN), (500, BONE)],
        Structure.LIVER: [(min(fat_hu, duct_hu - 1), FAT), (duct_hu, DUCT), (liver_hu, LIVER), (liver_hu + 50, VEIN)],
        **{organ: [(fat_hu, FAT), (min(tissue.hu, 40), tissue)] for organ, tissue in ORGANS.items()},
    }


def _mr_ladders() -> dict[Structure, Ladder]:
    return {
        Structure.BACKGROUND: [(0.08, AIR), (0.6, MUSCLE), (0.95, VISCERA), (1.5, FAT)],
        Structure.LIVER: [(0.55, VEIN), (1.0, LIVER), (1.9, FAT)],
        **{organ: [(0.08, AIR), (0.5, tissue), (1.0, tissue), (1.6, FAT)] for organ, tissue in ORGANS.items()},
    }


def _liver_level(values: np.ndarray, liver: np.ndarray, grid: Grid, usual: float) -> np.ndarray:
    """The coil's shading: the nearby liver's signal, and far from the liver its usual one."""
    window = np.ceil(SHADING_MM / np.array(grid.spacing_mm)).astype(int)
    signal, weight = (ndimage.uniform_filter(part, window) for part in (values * liver, liver.astype(np.float32)))
    return np.asarray((signal + 0.02 * usual) / (weight + 0.02))
